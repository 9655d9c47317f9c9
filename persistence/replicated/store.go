// Package replicated is a store that is kept on several nodes. Groups are spread over a fixed number of shards, each
// of which is a Raft group on some of the nodes, whose log carries their batches. Only the leader of a group's shard can open it.
//
// A batch is plain puts and deletes, so to apply it twice does no harm. The whole package rests on what follows from
// that: a replica's records may be ahead of the index that it has stored as applied, and replaying the log makes them right.
package replicated

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"actormq/internal/base/host"
	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/replicated/layout"
)

const (
	// Tick is the time between heartbeats, and the unit of every timeout. A node that was paused has missed no tick.
	Tick = 100 * time.Millisecond

	defaultShards   = 16
	defaultReplicas = 3
	defaultLogBytes = 64 << 20
)

// Local is a node's own store. It holds the node's replicas of all groups, and their logs.
type Local interface {
	persistence.Store
	// Groups lists those that may hold records, in rising order. It may block on the disk.
	Groups() ([]persistence.GroupID, error)
}

// Options are what a Store runs on. None of its functions may block.
type Options struct {
	Host   host.Host
	Log    *zap.Logger
	Random *rand.Rand
	Local  Local
	// Torn says that the local store lost its last write. It may have been synced, and damaged since.
	Torn bool
	// Rejoins says that the node has been part of a cluster. Even with an empty store, it must not found another.
	Rejoins bool

	Node string
	About
	// Peers has the addresses of the nodes, this one included, that form a cluster if none of them has one.
	Peers map[string]string
	// Send copies a frame for another node, and reports whether it could. A bulk frame must not hold up the others.
	Send func(to string, bulk bool, frame []byte) bool

	// Shards is how many hold the groups of a cluster that is formed now, and Replicas how many nodes hold each; 0 for the default.
	Shards, Replicas int
	// LogBytes bounds the applied entries that are kept in memory for nodes that lag; 0 for the default.
	LogBytes int
	// EntryBytes bounds an entry of the log, and a page of a snapshot; 0 for the default, which is also the most.
	EntryBytes int

	// Changed is told when the answer of Leader, Layout or Up may have changed.
	Changed func()
	// Applied is given each write once a Replica shows it. After a restart some are given again.
	Applied func(commit.Write)
	// Replaced is told of a shard whose records have changed by other means.
	Replaced func(Shard)
	// Fatal is told why this node cannot be part of the cluster.
	Fatal func(error)
}

func (o *Options) names() []string { return slices.Sorted(maps.Keys(o.Peers)) }

// About is what a node says of itself that only a restart can change.
type About struct {
	Version string // of its release
	// Format is the latest stored format that it can read.
	Format int
	Zone   string
}

// Standing says whether a node wants to lead.
type Standing uint8

// The standings.
const (
	Serving Standing = iota
	// Drained leads only what no other node can.
	Drained
	// Stopping is Drained, and about to end.
	Stopping
)

// Store is a persistence.Store, and one node's part in the cluster.
type Store struct {
	options Options
	loop    loop
	records persistence.Handle // of nodeGroup

	// The loop's own.
	record     nodeRecord // in force
	saved      nodeRecord // last written, and in force once it is synced
	hasData    bool       // of a single node
	refused    bool       // Fatal has been told
	replicas   []*replica
	leaderless []int // ticks in a row, for each shard
	self       *peer
	peers      []*peer
	ticks      int
	logBytes   int
	room       room
	standing   Standing
	frame      []byte // scratch

	quorumRoom, quorumOverdrawn atomic.Int64

	mu        sync.Mutex
	published published
}

// Open reads what the node knows of its cluster, and has it take its part. It blocks on the disk.
func Open(options Options) (*Store, error) {
	options.Shards, options.LogBytes = cmp.Or(options.Shards, defaultShards), cmp.Or(options.LogBytes, defaultLogBytes)
	options.Replicas, options.EntryBytes = cmp.Or(options.Replicas, defaultReplicas), min(cmp.Or(options.EntryBytes, entryBytes), entryBytes)
	s := &Store{options: options, self: &peer{name: options.Node}, published: published{heard: map[string]heard{}}}
	s.loop.host, s.loop.afterPass = options.Host, s.advance
	s.quorumRoom.Store(ampleRoom)
	if err := s.loadRecord(); err != nil {
		return nil, err
	}
	s.showRecord(nil)
	s.loop.post(func() {
		if s.record.formed() {
			s.startReplicas()
		}
		s.tick()
	})
	return s, nil
}

func (s *Store) tick() {
	s.options.Host.AfterFunc(Tick, func() { s.loop.run(s.tick) })
	s.ticks++
	s.measureRoom()
	s.tickPeers()
	s.drawUp()
	for _, r := range s.replicas {
		r.contain(r.tick)
		if s.leaderless[r.shard]++; s.leaderOf(r.shard) != nil {
			s.leaderless[r.shard] = 0
		}
	}
	s.endSuspicion()
	s.noteCommits()
	s.gossip()
}

// advance follows each pass of the loop, so that all that came in it shares one write.
func (s *Store) advance() {
	for _, r := range s.replicas {
		if r.stepped {
			r.contain(r.advance)
		}
	}
}

// Shard numbers a Raft group.
type Shard = layout.Shard

// Inspect calls look with the last entry that this node has applied of a shard, or with 0 if it lacks records.
// Nothing more is applied until look returns, so heartbeats wait for it too.
func (s *Store) Inspect(shard Shard, look func(applied uint64)) {
	s.loop.post(func() {
		if r := s.replicas[shard]; r.loaded && !r.lacksState() {
			look(r.applied.index)
		} else {
			look(0)
		}
	})
}

// CatchUp calls done, unless the store is closed first, once the local store has all that was committed in the
// shard before the call. It needs a leader, and gives up after the timeout.
func (s *Store) CatchUp(shard Shard, timeout time.Duration, done func(error)) {
	s.loop.post(func() {
		if int(shard) >= len(s.replicas) || s.replicas[shard].stopped {
			s.options.Host.Go(func() { done(errNotLoaded) })
			return
		}
		r := s.replicas[shard]
		r.contain(func() { r.catchUp(int(timeout/Tick), done) })
	})
}

// Transfer hands a shard that this node leads to another, if that is fit to lead it now.
func (s *Store) Transfer(shard Shard, to string) {
	s.loop.post(func() {
		r := s.replicas[shard]
		r.contain(func() { r.transfer(func(p *peer) bool { return p.name == to }) })
	})
}

// Stand sets the node's standing. Unless that is Serving, it hands over all that it leads.
func (s *Store) Stand(standing Standing) {
	s.loop.post(func() {
		if s.standing != Stopping {
			s.standing = standing
		}
		s.gossip()
		for _, r := range s.replicas {
			r.contain(r.handOverIfUnfit)
		}
	})
}

// leaving reports whether the node had better lead nothing.
func (s *Store) leaving() bool {
	return s.standing != Serving || s.record.Layout.Node(s.options.Node).Removing
}

// Mend has the node copy all its records from the others again, since some are damaged.
// It reports false, and does nothing, until all its replicas are loaded.
func (s *Store) Mend(cause error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.published.shards == nil || slices.ContainsFunc(s.published.shards, func(state shardState) bool { return !state.loaded }) {
		return false
	}
	return s.loop.post(func() {
		s.saveRecord(nil) // no other node has this one
		for _, r := range s.replicas {
			r.contain(func() { r.foundDamage(cause) })
		}
	})
}

// Close implements persistence.Store. It leaves the local store open. Unlike that it commits nothing more, so wait for a Barrier first.
func (s *Store) Close() error {
	var closed atomic.Bool
	finished := make(chan struct{})
	if s.loop.post(func() {
		for _, r := range s.replicas {
			r.stop()
		}
		s.loop.stop()
		closed.Store(true)
		close(finished)
	}) {
		host.Await(s.options.Host, closed.Load)
		<-finished
	}
	return nil
}

// Receive takes a frame that another node sent, and keeps none of it. An error says that the frame is malformed.
func (s *Store) Receive(from string, frame []byte) error {
	cluster, content, err := decodeFrame(frame)
	if err != nil {
		return fmt.Errorf("a frame from %s: %w", from, err)
	}
	s.loop.run(func() {
		if p := s.peer(from); p != nil {
			s.receive(p, cluster, content)
		}
	})
	return nil
}

func (s *Store) receive(from *peer, cluster uint64, content content) {
	switch c := content.(type) {
	case *report:
		s.takeReport(from, cluster, c)
	case forShard:
		if cluster == s.record.Cluster && int(c.shard()) < len(s.replicas) {
			r := s.replicas[c.shard()]
			r.contain(func() { r.receive(from, c) })
		}
	}
}

// Unlinked says that frames to and from a node may have been lost. Without the link for those that are not bulk, the node is down.
func (s *Store) Unlinked(node string, bulk bool, cause error) {
	s.loop.post(func() {
		p := s.peer(node)
		if p == nil {
			return
		}
		if !bulk {
			s.markDown(p, cause.Error())
		}
		for _, r := range s.replicas {
			r.contain(func() { r.unlinked(p, bulk) })
		}
	})
}

func (s *Store) send(to *peer, bulk bool, c content) bool {
	if to == s.self { // it leads both shards of a move
		_, copied, _ := decodeFrame(appendFrame(nil, 0, c))
		return s.loop.post(func() { s.receive(to, s.record.Cluster, copied) })
	}
	s.frame = appendFrame(s.frame[:0], s.record.Cluster, c)
	return s.options.Send(to.name, bulk, s.frame)
}
