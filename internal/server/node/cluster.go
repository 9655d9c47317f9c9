package node

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/internal/base/release"
	"actormq/internal/server/cluster"
	"actormq/internal/server/cluster/link"
	"actormq/internal/server/config"
	"actormq/persistence/datadir"
	"actormq/persistence/replicated"
)

// LoadCredentials returns what a node proves itself with.
func LoadCredentials(c *config.Cluster) (*link.Credentials, error) {
	if c.Secret != "" {
		return link.FromSecret(c.Secret)
	}
	return link.FromFiles(c.TLS.Certificate, c.TLS.Key, c.TLS.Authorities)
}

func (n *Node) listenForPeers() error {
	c := &n.config.Cluster
	credentials, err := LoadCredentials(c)
	if err != nil {
		return err
	}
	// A node that was killed keeps its ports and its folder until the kernel has freed its memory.
	const tries, pause = 10, 100 * time.Millisecond
	for try := 1; ; try++ {
		n.Mesh, err = link.Listen(link.Options{Node: c.Node, Listen: c.ListenAddress(), Credentials: credentials, Log: n.log})
		if !errors.Is(err, syscall.EADDRINUSE) || try == tries {
			return err
		}
		time.Sleep(pause)
	}
}

// clusterOptions returns nil for a single node, and refuses one whose store is a cluster's.
func (n *Node) clusterOptions() (*cluster.Options, error) {
	c := &n.config.Cluster
	if c.On() {
		if err := n.checkImports(); err != nil {
			return nil, err
		}
		return &cluster.Options{
			Node: c.Node, About: replicated.About{Version: release.Version, Format: datadir.Format, Zone: c.Zone},
			Peers: c.Peers, Replicas: c.Replicas, Local: n.Store, Torn: n.Store.Torn(), Rejoins: n.Store.MarkedInCluster(), Fatal: n.fail,
			Random: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), // the generator is seeded by the operating system
		}, nil
	}
	name, err := replicated.Member(n.Store)
	if name != "" {
		err = datadir.InCluster(n.config.Data)
	}
	return nil, err
}

// checkImports keeps a half-imported folder out of a cluster, in which the import could be neither finished nor undone.
func (n *Node) checkImports() error {
	if n.Store.MarkedInCluster() {
		return nil
	}
	groups, _ := n.Store.Groups() // what cannot be read is for the cluster to report and mend
	for _, id := range groups {
		if err := actors.CheckImported(n.Store, id); errors.Is(err, actors.ErrHalfImported) {
			return fmt.Errorf("the data folder %s cannot start a cluster: %w", n.config.Data, err)
		}
	}
	return nil
}

// watchStore keeps the data folder and the cluster told of each other, until ctx ends.
func (n *Node) watchStore(ctx context.Context) {
	looks := time.NewTicker(replicated.Tick)
	defer looks.Stop()
	var marked, mending, whole bool
	var progress catchUp
	for {
		select {
		case <-ctx.Done():
			return
		case <-looks.C:
		}
		if !marked && n.Member.Store.Cluster() != 0 {
			marked = n.Store.MarkInCluster() == nil
		}
		if damage := n.Store.Stats().Damage; marked && !mending && damage != "" {
			mending = n.Member.Store.Mend(errors.New(damage))
		}
		if !n.caughtUp.Load() {
			n.caughtUp.Store(progress.reached(n.Member.Status()))
		}
		if marked && !whole && n.isWhole() {
			if whole = true; n.Store.DiscardReplaced() != nil {
				n.log.Warn("cannot delete the damaged store that this node has replaced", zap.String("data", n.config.Data))
			}
		}
	}
}

// logReadiness says why the node cannot serve, once that has lasted longer than an election should, and when it can again.
func (n *Node) logReadiness(ctx context.Context) {
	looks := time.NewTicker(time.Second)
	defer looks.Stop()
	for last, logged := "", ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-looks.C:
		}
		why := n.Member.Unready()
		if why == "" && logged != "" {
			n.log.Info("this node can serve")
			logged = ""
		} else if why == last && why != logged {
			n.log.Warn("this node cannot serve", zap.String("cause", why))
			logged = why
		}
		last = why
	}
}

func (n *Node) isWhole() bool {
	return slices.ContainsFunc(n.Member.Status().Nodes, func(s cluster.NodeStatus) bool { return s.Name == n.Member.Node() && s.State == cluster.Up })
}
