// Package node wires a broker together: the store, the groups, the logins and the listeners.
package node

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"actormq/connectors/listen"
	"actormq/internal/base/host"
	"actormq/internal/server/admin"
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

	config  *config.Config // as at the start
	sockets *listen.Server
	admin   *admin.Server
	failed  chan error
}

// Start recovers the data folder and opens the listeners. Its error is one line, for the operator.
func Start(cfg *config.Config, log *zap.Logger) (*Node, error) { return start(cfg, log, datadir.Open) }

type storeOpener func(dir string, options datadir.Options) (*datadir.Store, error)

func start(cfg *config.Config, log *zap.Logger, open storeOpener) (_ *Node, err error) {
	n := &Node{Core: Core{log: log}, config: cfg, admin: admin.NewServer(log), failed: make(chan error, 1)}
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
	memory := memoryAllowance(cfg.Memory, log)
	memory.limitHeap()
	if err := n.probesDuring(func() error { return n.recoverData(open, memory.forGroups()) }); err != nil {
		return nil, err
	}
	if err := n.openPorts(); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(n.Ports, func(p Port) bool { return p.Protocol == config.HTTP }) {
		n.admin.Start(admin.Options{Broker: n.Broker, Tree: n.Tree, Store: n.Store, Directory: n.Directory, Gate: n.Gate, Outages: n.Broker.Outages})
	}
	memory.report(log)
	n.warnOf(cfg)
	return n, nil
}

func (n *Node) recoverData(open storeOpener, memoryBytes int64) (err error) {
	cfg, log := n.config, n.log
	n.Store, err = open(cfg.Data, datadir.Options{
		Logger: log, Host: host.Real{}, Fatal: func(err error) { n.failed <- err },
		Guard: datadir.Guard{MinFreeBytes: int64(cfg.Disk.MinFree), MaxBytes: int64(cfg.Disk.Max)},
	})
	if err != nil {
		return err
	}
	return n.Open(CoreOptions{
		Host: host.Real{}, System: supervisor.NewSystem(log), Store: n.Store, Log: log, Config: cfg,
		MemoryBytes: memoryBytes, Local: !slices.ContainsFunc(n.Ports, Port.exposesMessages),
	})
}

// Failed yields the error of a write or sync that failed. The broker confirms nothing after it.
func (n *Node) Failed() <-chan error { return n.failed }

// Stop closes the clients, commits what they had sent, and closes the store.
// If ctx ends first it stops waiting for the clients; nothing confirmed is at risk.
func (n *Node) Stop(ctx context.Context) error {
	n.admin.Close()
	n.sockets.StopAccepting()
	defer n.sockets.Close()
	if n.Broker == nil { // the store did not open
		return nil
	}
	n.Core.Stop(ctx)
	return n.Store.Close()
}
