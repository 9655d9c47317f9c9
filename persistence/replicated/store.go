// Package replicated is a store that is kept on several nodes. Groups are spread over a fixed number of shards,
// each of which is a Raft group whose log carries their batches. Only the leader of a group's shard can open it.
//
// A batch is plain puts and deletes, so to apply it twice does no harm. The whole package rests on what follows from
// that: a replica's records may be ahead of the index that it has stored as applied, and replaying the log makes them right.
package replicated

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"actormq/internal/base/host"
	"actormq/persistence"
	"actormq/persistence/commit"
)

const (
	// Tick is the time between heartbeats, and the unit of every timeout. A node that was paused has missed no tick.
	Tick = 100 * time.Millisecond

	defaultShards   = 16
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

	Node  string
	Nodes []string // all of them
	// Send copies a frame for another node, and reports whether it could. A bulk frame must not hold up the others.
	Send func(to string, bulk bool, frame []byte) bool

	// Shards is how many hold the groups of a cluster that is formed now; 0 for the default.
	Shards int
	// LogBytes bounds the applied entries that are kept in memory for nodes that lag; 0 for the default.
	LogBytes int
	// EntryBytes bounds an entry of the log, and a page of a snapshot; 0 for the default, which is also the most.
	EntryBytes int

	// Changed is told when the answer of Leader or Cluster may have changed.
	Changed func()
	// Applied is given each write once a Replica shows it. After a restart some are given again.
	Applied func(commit.Write)
	// Replaced is told of a shard whose records have changed by other means.
	Replaced func(Shard)
	// Fatal is told why this node cannot be part of the cluster.
	Fatal func(error)
}

// Store is a persistence.Store, and one node's part in the cluster.
type Store struct {
	options Options
	loop    loop
	records persistence.Handle // of nodeGroup

	// The loop's own.
	record   nodeRecord
	saving   bool // the record, which tells others nothing new until it is synced
	hasData  bool // of a single node
	replicas []*replica
	peers    []*peer
	logBytes int
	room     room
	leaving  bool
	frame    []byte // scratch

	quorumRoom, quorumOverdrawn atomic.Int64

	mu        sync.Mutex
	published published
}

// published is what the loop shows to other tasks.
type published struct {
	cluster uint64
	shards  []shardState
	reports map[string]*report // the latest of each node, this one included
	down    map[string]string  // why each is not heard
}

type shardState struct {
	leader string
	term   *term // while this node leads, and has applied all that came before
	view   *view
}

// Open reads what the node knows of its cluster, and has it take its part. It blocks on the disk.
func Open(options Options) (*Store, error) {
	options.Nodes = slices.Sorted(slices.Values(options.Nodes))
	options.Shards, options.LogBytes = cmp.Or(options.Shards, defaultShards), cmp.Or(options.LogBytes, defaultLogBytes)
	options.EntryBytes = min(cmp.Or(options.EntryBytes, entryBytes), entryBytes)
	s := &Store{options: options, published: published{reports: map[string]*report{}, down: map[string]string{}}}
	s.loop.host, s.loop.afterPass = options.Host, s.advance
	s.quorumRoom.Store(ampleRoom)
	for _, name := range options.Nodes {
		if name != options.Node {
			s.peers, s.published.down[name] = append(s.peers, &peer{name: name, silent: silenceTicks}), neverHeard
		}
	}
	if err := s.loadRecord(); err != nil {
		return nil, err
	}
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
	s.measureRoom()
	if s.tickPeers(); len(s.peers) == 0 && !s.record.formed() && !s.saving {
		s.found()
	}
	for _, r := range s.replicas {
		r.contain(r.tick)
	}
	s.endSuspicion()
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

// Shard numbers a Raft group. Shard 0 holds persistence.System alone.
type Shard int

func shardOf(group persistence.GroupID, shards int) Shard {
	if group == persistence.System {
		return 0
	}
	return 1 + Shard(int(group-1)%shards)
}

// ShardOf returns the shard that holds a group, or false until the cluster has formed.
func (s *Store) ShardOf(group persistence.GroupID) (Shard, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.published.shards == nil {
		return 0, false
	}
	return shardOf(group, len(s.published.shards)-1), true
}

func (s *Store) stateOf(group persistence.GroupID) shardState {
	shard, formed := s.ShardOf(group)
	if !formed {
		return shardState{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.published.shards[shard]
}

func (s *Store) publish(shard Shard, state shardState) {
	s.mu.Lock()
	changed := s.published.shards[shard] != state
	s.published.shards[shard] = state
	s.mu.Unlock()
	if changed {
		s.options.Changed()
	}
}

// Cluster returns the number that sets this cluster apart from all others, or 0 until it has formed.
func (s *Store) Cluster() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.published.cluster
}

// Leader returns the node that leads a group's shard, as far as this one knows, or "".
// If it is this node and the group can be opened, it also returns the term, and else 0.
func (s *Store) Leader(group persistence.GroupID) (node string, term uint64) {
	state := s.stateOf(group)
	if state.term != nil {
		term = state.term.number
	}
	return state.leader, term
}

// Leaders returns that of each shard, as Leader does.
func (s *Store) Leaders() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	leaders := make([]string, len(s.published.shards))
	for i := range leaders {
		leaders[i] = s.published.shards[i].leader
	}
	return leaders
}

// Open implements persistence.Store. The handle belongs to one term. When that ends its OnFailure is told
// persistence.ErrDeposed, even if it is idle, and the batches that are not confirmed may or may not be committed.
func (s *Store) Open(group persistence.GroupID) (persistence.Handle, error) {
	if t := s.stateOf(group).term; t != nil {
		return t.open(group)
	}
	return nil, persistence.ErrDeposed
}

// errNotLoaded is the outcome of reading a replica that is not running.
var errNotLoaded = errors.New("this node's replica is not loaded")

// Replica returns a reader of what this node has applied of a group, be it the leader or not.
func (s *Store) Replica(group persistence.GroupID) (commit.Reader, error) {
	if v := s.stateOf(group).view; v != nil {
		return v, nil
	}
	return nil, errNotLoaded
}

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

// Leave has the node hand over all that it leads, and seek to lead nothing more.
func (s *Store) Leave() {
	s.loop.post(func() {
		s.leaving = true
		s.gossip()
		for _, r := range s.replicas {
			r.contain(r.handOverIfUnfit)
		}
	})
}

// Mend has the node copy all its records from the others again, since some are damaged.
// It reports false, and does nothing, until all its replicas are loaded.
func (s *Store) Mend(cause error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.published.shards == nil || slices.ContainsFunc(s.published.shards, func(state shardState) bool { return state.view == nil }) {
		return false
	}
	return s.loop.post(func() {
		s.saveRecord(s.record, func(error) {}) // no other node has this one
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
	s.frame = appendFrame(s.frame[:0], s.record.Cluster, c)
	return s.options.Send(to.name, bulk, s.frame)
}
