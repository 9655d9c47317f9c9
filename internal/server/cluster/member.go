// Package cluster makes a broker one node of several. The store is replicated; this package runs the groups
// that the node leads, keeps its copy of the directory, and passes other groups' clients to their leaders.
package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/host"
	"actormq/internal/server/directory"
	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/replicated"
)

// Options say which cluster a node is part of.
type Options struct {
	Node string
	replicated.About
	// Peers has the addresses of the nodes with which this one forms a cluster, or of some of the one that it is part of. It includes this node.
	Peers map[string]string
	Local replicated.Local
	// Torn says that the local store lost its last write.
	Torn bool
	// Rejoins says that the node has been part of a cluster, whatever its store holds now.
	Rejoins bool
	Random  *rand.Rand
	// Fatal is told why this node cannot be part of the cluster. It must not block.
	Fatal func(error)
	// These are as in replicated.Options.
	Shards, Replicas, LogBytes, EntryBytes int
}

// Parts are those of the broker that a Member drives.
type Parts struct {
	Broker    *actors.Broker
	Directory *directory.Directory
	// Groups starts, configures and stops a group's actors.
	Groups directory.Watcher
	// Serve speaks a protocol on a socket.
	Serve func(protocol string, socket conn.Socket)
}

// Member is a node's part in its cluster. It is the link.Handler of the node's network, and the auth.Cluster of its gate.
type Member struct {
	refusals refusalBudget
	Store    *replicated.Store

	host    host.Host
	log     *zap.Logger
	options Options
	parts   Parts
	workers host.Routines

	peers     peers
	directory directoryCopy
	groups    runner
	router    router
	drained   atomic.Bool

	mu                sync.Mutex
	started, stopping bool
	ticks             int
}

// Open reads what the node knows of its cluster. It blocks on the disk. Start the member before its network.
func Open(h host.Host, log *zap.Logger, options Options) (_ *Member, err error) {
	m := &Member{host: h, log: log, options: options}
	m.peers.init(m)
	m.directory.init(m)
	m.groups.init(m)
	m.router.member = m
	m.Store, err = replicated.Open(replicated.Options{
		Host: h, Log: log, Random: options.Random, Local: options.Local, Torn: options.Torn, Rejoins: options.Rejoins,
		Node: options.Node, About: options.About, Peers: options.Peers, Send: m.peers.sendToStore,
		Shards: options.Shards, Replicas: options.Replicas, LogBytes: options.LogBytes, EntryBytes: options.EntryBytes,
		Changed: m.changed, Applied: m.applied, Replaced: m.replaced, Fatal: options.Fatal,
	})
	return m, err
}

// Node returns this node's name.
func (m *Member) Node() string { return m.options.Node }

// ForBroker returns what the broker's actors have to know.
func (m *Member) ForBroker() *actors.Cluster {
	return &actors.Cluster{
		Node: func() uint8 { return uint8(m.Store.Layout().Node(m.Node()).Number) },
		Name: func() string { return replicated.Name(m.Store.Cluster()) },
	}
}

// Start has the member drive the broker.
func (m *Member) Start(parts Parts) {
	m.parts = parts
	parts.Directory.Watch(&m.groups)
	m.mu.Lock()
	m.started = true
	m.mu.Unlock()
	m.changed()
	m.host.AfterFunc(replicated.Tick, m.tick)
}

func (m *Member) running() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.started && !m.stopping
}

// changed follows a change of leaders.
func (m *Member) changed() {
	if m.running() {
		m.directory.worker.wake()
		m.groups.worker.wake()
		m.router.wake()
	}
}

func (m *Member) applied(w commit.Write) {
	if w.Group == persistence.System {
		m.directory.recordsChanged(w.Batch)
	} else if m.running() {
		m.parts.Broker.Replicated(w)
	}
}

func (m *Member) replaced(shard replicated.Shard) {
	if shard == 0 {
		m.directory.recordsChanged(nil)
	} else if m.running() {
		m.parts.Broker.DropStandbys(func(group persistence.GroupID) bool {
			holder, _ := m.Store.ShardOf(group)
			return holder == shard
		})
	}
}

// reviewTicks part the looks for what no event has told of, such as a load that a lost term cut short.
const reviewTicks = 10

func (m *Member) tick() {
	if !m.running() {
		return
	}
	m.peers.tick()
	m.router.retry()
	if m.closedToClients() != nil {
		m.dismissClients()
	}
	if m.ticks++; m.ticks%reviewTicks == 0 {
		m.changed()
		m.balance()
	}
	m.host.AfterFunc(replicated.Tick, m.tick)
}

// StopServing refuses new clients, and starts no more groups. Drain the running ones next, and then Stop.
func (m *Member) StopServing() {
	m.mu.Lock()
	m.stopping = true
	m.mu.Unlock()
	m.router.retry()
}

// handOverTime bounds the wait for other nodes to take over.
const handOverTime = 2 * time.Second

var errStopping = errors.New("the node is stopping")

// Stop commits what the groups have submitted, hands their shards over, and leaves the local store to be closed.
func (m *Member) Stop(ctx context.Context) {
	m.StopServing()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer m.host.AfterFunc(handOverTime, cancel).Stop()
	if m.parts.Broker != nil {
		m.flush(ctx)
	}
	m.Store.Stand(replicated.Stopping)
	host.Poll(ctx, m.host, m.handedOver)
	m.peers.closeTunnels(errStopping)
	_ = m.Store.Close() // it cannot fail
	m.workers.Wait(m.host)
}

func (m *Member) flush(ctx context.Context) {
	var handles []persistence.Handle
	for _, g := range m.parts.Broker.Groups() {
		m.parts.Broker.CloseGroup(g.Name) // first, or its actors would take the fence for a fault of the disk
		if h, err := m.Store.Open(g.ID); err == nil {
			handles = append(handles, h)
		}
	}
	committed := make(chan error, len(handles))
	for _, h := range handles {
		h.Barrier(func(err error) { committed <- err })
	}
	host.Poll(ctx, m.host, func() bool { return len(committed) == len(handles) })
}

// handedOver reports whether the node leads nothing that another could.
func (m *Member) handedOver() bool {
	status := m.Store.Status()
	return !slices.ContainsFunc(status.Shards, func(s replicated.ShardStatus) bool { return s.Leader == m.Node() }) ||
		!slices.ContainsFunc(status.Nodes, func(n replicated.NodeStatus) bool {
			return n.Name != m.Node() && n.Down == "" && n.Standing == replicated.Serving
		})
}
