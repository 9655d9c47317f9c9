package replicated

import (
	"errors"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/replicated/layout"
)

// published is what the loop shows to other tasks. Store.mu guards it.
type published struct {
	membership
	number  int
	names   []string
	shards  []shardState
	commits []commits
	heard   map[string]heard // from each node, this one included

	elections map[Shard]Elections
}

type heard struct {
	report *report // the latest, if any
	down   string  // why it is no longer heard
}

type shardState struct {
	leader string
	term   *term // while this node leads, and has applied all that came before
	view   *view // while this node holds the shard
	loaded bool
	// released is the last move for which it has closed a group.
	released uint64
}

// stateOf returns the id under which a group is stored, and its shard as far as that concerns the group.
func (p *published) stateOf(group persistence.GroupID) (persistence.GroupID, shardState) {
	l := p.Layout
	if l == nil {
		return group, shardState{}
	}
	state := p.shards[l.ShardOf(group)]
	if m := l.Move; m.Number != 0 && m.Group == group && !m.Switched && state.released >= m.Number {
		state.term = nil
	}
	return l.StoredAs(group), state
}

func (s *Store) stateOf(group persistence.GroupID) (persistence.GroupID, shardState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.published.stateOf(group)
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
	return s.published.Cluster
}

// Layout returns the latest that this node knows, or nil until it is part of a cluster.
func (s *Store) Layout() *layout.Layout {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.published.Layout
}

// Nodes returns the names of the members in order, or of the peers until this node is one. The caller must not change them.
func (s *Store) Nodes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.published.names
}

// Up reports whether a node is this one, or is being heard.
func (s *Store) Up(node string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.published.heard[node]
	return node == s.options.Node || last.report != nil && last.down == ""
}

// Serves reports whether a node is up, and willing to lead.
func (s *Store) Serves(node string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, l := s.published.heard[node], s.published.Layout
	return last.report != nil && last.down == "" && last.report.standing == Serving && l != nil && l.Node(node) != nil && !l.Node(node).Removing
}

// ShardOf returns the shard that holds a group, or false until the cluster has formed.
func (s *Store) ShardOf(group persistence.GroupID) (Shard, bool) {
	if l := s.Layout(); l != nil {
		return l.ShardOf(group), true
	}
	return 0, false
}

// Leader returns the node that leads a group's shard, as far as this one knows, or "".
// If it is this node and the group can be opened, it also returns the term, and else 0.
func (s *Store) Leader(group persistence.GroupID) (node string, term uint64) {
	_, state := s.stateOf(group)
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

// Open implements persistence.Store. The handle belongs to one term, and one shard. When it loses either, its OnFailure is told
// persistence.ErrDeposed, even if it is idle, and the batches that are not confirmed may or may not be committed.
func (s *Store) Open(group persistence.GroupID) (persistence.Handle, error) {
	s.mu.Lock() // so that a group which is being released is either refused, or found open
	defer s.mu.Unlock()
	if stored, state := s.published.stateOf(group); state.term != nil {
		return state.term.open(stored)
	}
	return nil, persistence.ErrDeposed
}

// errNotLoaded is the outcome of reading a replica that is not running.
var errNotLoaded = errors.New("this node's replica is not loaded")

// Replica returns a reader of what this node has applied of a group, be it the leader or not. It fails if the node does not hold the group.
func (s *Store) Replica(group persistence.GroupID) (commit.Reader, error) {
	if _, state := s.stateOf(group); state.view == nil {
		return nil, errNotLoaded
	}
	return replicaReader{s}, nil
}

// replicaReader finds the group anew for each read, so that none reads what a move has left behind.
type replicaReader struct{ store *Store }

func (r replicaReader) Get(group persistence.GroupID, key []byte) ([]byte, error) {
	if stored, state := r.store.stateOf(group); state.view != nil {
		return state.view.Get(stored, key)
	}
	return nil, errNotLoaded
}

func (r replicaReader) Scan(group persistence.GroupID, x persistence.Range) ([]persistence.Entry, error) {
	if stored, state := r.store.stateOf(group); state.view != nil {
		return state.view.Scan(stored, x)
	}
	return nil, errNotLoaded
}
