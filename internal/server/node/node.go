// Package node wires a broker together: the store, the groups, the logins and the listeners.
package node

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"actormq/connectors/listen"
	"actormq/internal/base/host"
	"actormq/internal/server/admin"
	"actormq/internal/server/audit"
	"actormq/internal/server/cluster/link"
	"actormq/internal/server/config"
	"actormq/persistence/datadir"
	"actormq/supervisor"
)

// Node is a running broker.
type Node struct {
	Core
	Store *datadir.Store
	// Ports are where it listens, in the order of the configuration.
	Ports []Port
	// Mesh is nil on a single node.
	Mesh *link.Mesh

	config  *config.Config // as at the start
	sockets *listen.Server
	admin   *admin.Server
	audit   *audit.Log
	failed  chan error
	// declared sums up the configuration in force, on a node of a cluster.
	declared atomic.Pointer[declaration]
	caughtUp atomic.Bool

	reloading    sync.Mutex // guards these too, and Ports
	source       Source
	inForce      *config.Config
	adminStarted bool
	retiredTLS   []*listen.Certificates // of removed listeners that may still have clients

	stopWatching context.CancelFunc
	watching     sync.WaitGroup
}

// Start recovers the data folder and opens the listeners. Its error is one line, for the operator.
func Start(cfg *config.Config, log *zap.Logger) (*Node, error) { return start(cfg, log, datadir.Open) }

type storeOpener func(dir string, options datadir.Options) (*datadir.Store, error)

func start(cfg *config.Config, log *zap.Logger, open storeOpener) (_ *Node, err error) {
	n := &Node{Core: Core{log: log}, config: cfg, inForce: cfg, admin: admin.NewServer(log), failed: make(chan error, 1)}
	if n.Ports, err = LoadPorts(cfg); err != nil {
		return nil, err
	}
	if n.sockets, err = listen.NewServer(cfg.MaxConnections, log); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = n.Stop(context.Background())
		}
	}()
	if cfg.Cluster.On() {
		if err := n.listenForPeers(); err != nil {
			return nil, err
		}
	}
	memory := memoryAllowance(cfg.Memory, log)
	memory.limitHeap()
	local := !slices.ContainsFunc(n.Ports, Port.exposesMessages) // a slow recovery must not read the ports, which are being opened
	if err := n.probesDuring(func() error { return n.recoverData(open, memory.forGroups(), local) }); err != nil {
		return nil, err
	}
	n.openAudit()
	if err := n.openPorts(); err != nil {
		return nil, err
	}
	if n.Mesh != nil {
		n.Mesh.Start(n.Member)
		var ctx context.Context
		ctx, n.stopWatching = context.WithCancel(context.Background())
		n.watching.Go(func() { n.watchStore(ctx) })
		n.watching.Go(func() { n.logReadiness(ctx) })
	}
	n.startAdmin()
	memory.report(log)
	n.warnOf(cfg)
	return n, nil
}

func (n *Node) recoverData(open storeOpener, memoryBytes int64, local bool) (err error) {
	cfg, log := n.config, n.log
	options := datadir.Options{
		Logger: log, Host: host.Real{}, Fatal: func(err error) { n.fail(fmt.Errorf("the disk failed: %w", err)) },
		Guard:     datadir.Guard{MinFreeBytes: int64(cfg.Disk.MinFree), MaxBytes: int64(cfg.Disk.Max)},
		InCluster: cfg.Cluster.On(),
	}
	if n.Store, err = open(cfg.Data, options); err != nil {
		return err
	}
	within, err := n.clusterOptions()
	if err != nil {
		return err
	}
	err = n.Open(CoreOptions{
		Host: host.Real{}, System: supervisor.NewSystem(log), Store: n.Store, Log: log, Config: cfg, Cluster: within,
		MemoryBytes: memoryBytes, Local: local,
	})
	if err != nil {
		return err
	}
	return n.Store.ForgetTorn()
}

// Failed yields why the broker has to stop, such as a write or sync that failed. It confirms nothing after that.
func (n *Node) Failed() <-chan error { return n.failed }

func (n *Node) fail(err error) {
	select {
	case n.failed <- err:
	default:
	}
}

// Stop closes the clients, commits what they had sent, and closes the store.
// If ctx ends first it stops waiting for the clients; nothing confirmed is at risk.
func (n *Node) Stop(ctx context.Context) error {
	n.admin.Close()
	n.sockets.StopAccepting()
	defer n.sockets.Close()
	if n.stopWatching != nil {
		n.stopWatching()
		n.watching.Wait()
	}
	if n.Tree != nil {
		n.Core.Stop(ctx)
	}
	if n.Mesh != nil {
		n.admin.ClosePeers()
		n.Mesh.Close()
	}
	if n.audit != nil {
		n.audit.Close()
	}
	if n.Store == nil {
		return nil
	}
	return n.Store.Close()
}
