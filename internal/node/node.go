// Package node wires a broker together: the store, the actors and the listeners.
package node

import (
	"context"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/connectors/listen"
	"actormq/internal/config"
	"actormq/internal/host"
	"actormq/persistence/datadir"
	"actormq/supervisor"
)

// Node is a running broker.
type Node struct {
	Store  *datadir.Store
	Tree   *supervisor.Tree
	Broker *actors.Broker
	// Ports are where it listens, in the order of the configuration.
	Ports []Port

	log     *zap.Logger
	sockets *listen.Server
	failed  chan error
}

// Port is an open listener.
type Port struct {
	Protocol config.Protocol
	Address  net.Addr
}

// Start recovers the data folder and opens the listeners. Its error is one line, for the operator.
func Start(cfg *config.Config, log *zap.Logger) (_ *Node, err error) {
	n := &Node{log: log, failed: make(chan error, 1)}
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
	group, err := n.Broker.OpenGroup(config.DefaultGroup, 1, actors.Settings{})
	if err != nil {
		return nil, err
	}
	if n.sockets, err = listen.NewServer(cfg.MaxConnections, log); err != nil {
		return nil, err
	}
	server := &conn.Server{Host: host.Real{}, Log: log, Gate: conn.OpenGate{Group: group}, Supervisor: n.Tree.Connections}
	for _, l := range cfg.Listeners {
		speak := protocols[l.Protocol]
		if speak == nil {
			continue
		}
		address, err := n.sockets.Listen(listen.Endpoint{Name: string(l.Protocol), Address: string(l.Address)},
			func(socket conn.Socket) { server.Serve(string(l.Protocol), socket, speak) })
		if err != nil {
			return nil, err
		}
		n.Ports = append(n.Ports, Port{l.Protocol, address})
	}
	return n, nil
}

// Failed yields the error of a write or sync that failed. The broker confirms nothing after it.
func (n *Node) Failed() <-chan error { return n.failed }

// Stop closes the clients, commits what they had sent, and closes the store.
// If ctx ends first it stops waiting for the clients; nothing confirmed is at risk.
func (n *Node) Stop(ctx context.Context) error {
	if n.sockets != nil {
		n.sockets.StopAccepting()
		defer n.sockets.Close()
	}
	var draining sync.WaitGroup
	for _, group := range n.Broker.Groups() {
		draining.Add(1)
		group.Drain(actors.ErrShutdown, draining.Done)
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
	// The queues have yet to store which messages their consumers left unacknowledged.
	for !n.Tree.Quiet() && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	n.Tree.Stop()
	return n.Store.Close()
}
