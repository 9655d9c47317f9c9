package node

import (
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"actormq/internal/server/admin"
	"actormq/internal/server/config"
)

// quickRecovery is how long the HTTP port stays shut at a start. Scripts take an open
// port for a broker that is ready, and no liveness probe gives up this soon.
const quickRecovery = time.Second

// probesDuring runs the recovery, and opens the HTTP port meanwhile if it takes long.
func (n *Node) probesDuring(recovery func() error) error {
	var opening sync.WaitGroup
	recovered := make(chan struct{})
	opening.Go(func() {
		select {
		case <-recovered:
		case <-time.After(quickRecovery):
			_ = n.openHTTP() // it is tried again after the recovery, which cannot be cut short
			for _, p := range n.Ports {
				if p.Address != nil {
					n.log.Info("still recovering the data; until then only /livez is served", zap.Stringer("listener", p))
				}
			}
		}
	})
	defer opening.Wait()
	defer close(recovered)
	return recovery()
}

// openHTTP opens the HTTP ports that are not open yet.
func (n *Node) openHTTP() error {
	for i := range n.Ports {
		if p := &n.Ports[i]; p.Protocol == config.HTTP && p.Address == nil {
			if err := n.openPort(p); err != nil {
				return err
			}
		}
	}
	return nil
}

// startAdmin opens the operator's API. A node of a cluster answers the others even if it has no HTTP port.
func (n *Node) startAdmin() {
	if n.adminStarted {
		return
	}
	options := admin.Options{
		Broker: n.Broker, Tree: n.Tree, Store: n.Store, StoreLimit: int64(n.config.Disk.Max),
		Directory: n.Directory, Gate: n.Gate, Bridges: n.Bridges, Outages: n.Broker.Outages, Reload: n.reread, Audit: n.audit,
	}
	if n.Mesh != nil {
		n.declared.Store(declarationOf(n.config))
		options.Cluster = &admin.Cluster{
			Member: n.Member, Requests: n.Mesh.Requests(), Dial: n.Mesh.DialRequests, CaughtUp: n.caughtUp.Load,
			Declared: func() map[string]string { return n.declared.Load().digests },
			Peers:    func() []string { return n.declared.Load().peers },
		}
	} else if !slices.ContainsFunc(n.Ports, func(p Port) bool { return p.Protocol == config.HTTP }) {
		return
	}
	n.adminStarted = true
	n.admin.Start(options)
}
