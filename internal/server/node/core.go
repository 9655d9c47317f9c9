package node

import (
	"context"
	"sync/atomic"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/host"
	"actormq/internal/server/auth"
	"actormq/internal/server/bridge"
	"actormq/internal/server/cluster"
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
	Bridges     *bridge.Runner
	// Member is nil on a single node.
	Member *cluster.Member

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
	// Cluster makes the broker one node of several. Its store is then the replicated one, and Store is not used.
	Cluster *cluster.Options
	// WrapStore, if not nil, stands between the broker and its replicated store.
	WrapStore func(persistence.Store) persistence.Store
}

// Open loads the directory and starts every group. It waits for the disk. After an error, Stop the core.
// A node of a cluster does neither until it has met the others: give its Member a network next.
func (c *Core) Open(o CoreOptions) error {
	if c.log != o.Log { // a Node has set it already, and reads it during a slow recovery
		c.log = o.Log
	}
	c.host, c.Tree = o.Host, o.System.Start(o.Host, o.Log)
	open := c.openAlone
	if o.Cluster != nil {
		open = c.openMember
	}
	if err := open(o); err != nil {
		return err
	}
	c.Gate = auth.NewGate(o.Host, c.Directory, c.running, o.Local)
	c.Gate.Configure(o.Config.Console)
	if c.Gate.Log, c.Gate.Refused = o.Log, c.loginRefused; c.Member != nil {
		c.Gate.Cluster = c.Member
		c.Member.Start(cluster.Parts{
			Broker: c.Broker, Directory: c.Directory, Groups: watcher{c},
			Serve: func(protocol string, socket conn.Socket) { c.Serve(config.Protocol(protocol), socket) },
		})
	}
	return nil
}

func (c *Core) makeBroker(o CoreOptions, store persistence.Store, within *actors.Cluster) {
	c.Broker = actors.NewBroker(actors.Options{
		Name: string(o.Config.BrokerName),
		Host: o.Host, Store: store, Log: o.Log, Supervisor: c.Tree.Groups, DebugFaults: o.Config.DebugFaults, MemoryBytes: o.MemoryBytes, Cluster: within,
	})
	c.Connections = &conn.Server{Host: o.Host, Log: o.Log, Gate: gate{c}, BrokerName: c.Broker.Name, Supervisor: c.Tree.Connections, Relays: within != nil}
	c.Connections.Refused = c.loginRefused
	c.makeBridges()
}

func (c *Core) openAlone(o CoreOptions) error {
	c.makeBroker(o, o.Store, nil)
	return c.openGroups(o.Store, o.Config)
}

func (c *Core) openMember(o CoreOptions) error {
	member, err := cluster.Open(o.Host, o.Log, *o.Cluster)
	if err != nil {
		return err
	}
	var store persistence.Store = member.Store
	if o.WrapStore != nil {
		store = o.WrapStore(store)
	}
	c.makeBroker(o, store, member.ForBroker())
	c.Member, c.Directory = member, directory.OpenReplica(o.Host, store, o.Config, o.Log, member.Spread)
	return nil
}

// Serve speaks a protocol on a new socket, or closes the socket if there is no such connector.
func (c *Core) Serve(protocol config.Protocol, socket conn.Socket) {
	if speak := connectorOf(protocol); speak != nil {
		c.Connections.Serve(string(protocol), socket, speak)
	} else {
		socket.Close()
	}
}

// Stop closes the clients, and submits what they had sent. If ctx ends first it stops waiting for them.
func (c *Core) Stop(ctx context.Context) {
	defer c.Tree.Stop()
	if c.Broker == nil {
		return
	}
	if c.Bridges.Stop(); c.Member != nil {
		c.Member.StopServing()
		defer c.Member.Stop(ctx)
	}
	if c.Directory != nil {
		c.Directory.Close()
	}
	c.drain(ctx, actors.ErrShutdown, c.Broker.Groups()...)
	// The queues have yet to store which messages their consumers left unacknowledged.
	host.Poll(ctx, c.host, c.Tree.Quiet)
}

// drain closes the groups' clients, and waits until they have left or ctx ends.
func (c *Core) drain(ctx context.Context, cause error, groups ...*actors.Group) {
	var drained atomic.Int64
	for _, group := range groups {
		group.Drain(cause, func() { drained.Add(1) })
	}
	host.Poll(ctx, c.host, func() bool { return drained.Load() == int64(len(groups)) })
}
