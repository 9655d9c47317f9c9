package node

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/host"
	"actormq/internal/server/auth"
	"actormq/internal/server/config"
	"actormq/internal/server/directory"
	"actormq/persistence"
	"actormq/supervisor"
)

// Core is all of a broker that stands between its sockets and its store. The simulator runs it too.
type Core struct {
	Tree      *supervisor.Tree
	Broker    *actors.Broker
	Directory *directory.Directory
	Gate      *auth.Gate
	// Connections makes the actors of new sockets.
	Connections *conn.Server

	host host.Host
	log  *zap.Logger
}

// CoreOptions are what a Core runs on.
type CoreOptions struct {
	Host   host.Host
	System *supervisor.System
	Store  persistence.Store
	Log    *zap.Logger
	Config *config.Config
	// MemoryBytes bounds what all groups together hold in memory; 0 for no bound.
	MemoryBytes int64
	// Local says that no other machine can reach the broker.
	Local bool
}

// Open loads the directory and starts every group. It waits for the disk. After an error, Stop the core.
func (c *Core) Open(o CoreOptions) error {
	c.host, c.log, c.Tree = o.Host, o.Log, o.System.Start(o.Host, o.Log)
	c.Broker = actors.NewBroker(actors.Options{
		Host: o.Host, Store: o.Store, Log: o.Log, Supervisor: c.Tree.Groups, DebugFaults: o.Config.DebugFaults, MemoryBytes: o.MemoryBytes,
	})
	if err := c.openGroups(o.Store, o.Config); err != nil {
		return err
	}
	c.Gate = auth.NewGate(o.Host, c.Directory, c.running, o.Local)
	c.Connections = &conn.Server{Host: o.Host, Log: o.Log, Gate: c.Gate, Supervisor: c.Tree.Connections}
	return nil
}

// Serve speaks a protocol on a new socket, or closes the socket if there is no such connector.
func (c *Core) Serve(protocol config.Protocol, socket conn.Socket) {
	if speak := protocols[protocol]; speak != nil {
		c.Connections.Serve(string(protocol), socket, speak)
	} else {
		socket.Close()
	}
}

// Stop closes the clients, and submits what they had sent. If ctx ends first it stops waiting for them.
func (c *Core) Stop(ctx context.Context) {
	if c.Directory != nil {
		c.Directory.Close()
	}
	c.drain(ctx, actors.ErrShutdown, c.Broker.Groups()...)
	// The queues have yet to store which messages their consumers left unacknowledged.
	c.poll(ctx, c.Tree.Quiet)
	c.Tree.Stop()
}

// drain closes the groups' clients, and waits until they have left or ctx ends.
func (c *Core) drain(ctx context.Context, cause error, groups ...*actors.Group) {
	var drained atomic.Int64
	for _, group := range groups {
		group.Drain(cause, func() { drained.Add(1) })
	}
	c.poll(ctx, func() bool { return drained.Load() == int64(len(groups)) })
}

// poll waits until the condition holds or ctx ends.
func (c *Core) poll(ctx context.Context, condition func() bool) {
	over := func() bool { return condition() || ctx.Err() != nil }
	for host.Await(c.host, over); !over(); {
		time.Sleep(time.Millisecond)
	}
}
