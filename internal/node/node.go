// Package node wires a broker together: the store, the groups, the logins and the listeners.
package node

import (
	"context"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/connectors/listen"
	"actormq/internal/admin"
	"actormq/internal/auth"
	"actormq/internal/config"
	"actormq/internal/directory"
	"actormq/internal/host"
	"actormq/persistence/datadir"
	"actormq/supervisor"
)

// Node is a running broker.
type Node struct {
	Store     *datadir.Store
	Tree      *supervisor.Tree
	Broker    *actors.Broker
	Directory *directory.Directory
	Gate      *auth.Gate
	// Ports are where it listens, in the order of the configuration.
	Ports []Port

	config  *config.Config // as at the start
	log     *zap.Logger
	sockets *listen.Server
	http    []net.Listener
	admin   *admin.Server // nil without an HTTP port
	failed  chan error
}

// Start recovers the data folder and opens the listeners. Its error is one line, for the operator.
func Start(cfg *config.Config, log *zap.Logger) (_ *Node, err error) {
	n := &Node{config: cfg, log: log, failed: make(chan error, 1)}
	if n.Ports, err = LoadPorts(cfg); err != nil {
		return nil, err
	}
	n.Store, err = datadir.Open(cfg.Data, datadir.Options{
		Logger: log, Host: host.Real{}, Fatal: func(err error) { n.failed <- err },
		Guard: datadir.Guard{MinFreeBytes: int64(cfg.Disk.MinFree), MaxBytes: int64(cfg.Disk.Max)},
	})
	if err != nil {
		return nil, err
	}
	n.Tree = supervisor.Start(host.Real{}, log)
	n.Broker = actors.NewBroker(actors.Options{Host: host.Real{}, Store: n.Store, Log: log, Supervisor: n.Tree.Groups, DebugFaults: cfg.DebugFaults})
	defer func() {
		if err != nil {
			_ = n.Stop(context.Background())
		}
	}()
	if err := n.openGroups(); err != nil {
		return nil, err
	}
	if err := n.openPorts(); err != nil {
		return nil, err
	}
	n.serveHTTP()
	return n, nil
}

// Failed yields the error of a write or sync that failed. The broker confirms nothing after it.
func (n *Node) Failed() <-chan error { return n.failed }

// Stop closes the clients, commits what they had sent, and closes the store.
// If ctx ends first it stops waiting for the clients; nothing confirmed is at risk.
func (n *Node) Stop(ctx context.Context) error {
	if n.admin != nil {
		n.admin.Close()
	}
	if n.sockets != nil {
		n.sockets.StopAccepting()
		defer n.sockets.Close()
	}
	if n.Directory != nil {
		n.Directory.Close()
	}
	drain(ctx, actors.ErrShutdown, n.Broker.Groups()...)
	// The queues have yet to store which messages their consumers left unacknowledged.
	for !n.Tree.Quiet() && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	n.Tree.Stop()
	return n.Store.Close()
}

// drain closes the groups' clients, and waits until they have left or ctx ends.
func drain(ctx context.Context, cause error, groups ...*actors.Group) {
	var draining sync.WaitGroup
	for _, group := range groups {
		draining.Add(1)
		group.Drain(cause, draining.Done)
	}
	drained := make(chan struct{})
	go func() {
		draining.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-ctx.Done():
	}
}
