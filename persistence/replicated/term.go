package replicated

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	pb "go.etcd.io/raft/v3/raftpb"

	"actormq/persistence"
	"actormq/persistence/commit"
)

// term is a shard as a store, for as long as this node leads it. It is the engine of a commit.Store, which gathers the
// groups' batches into rounds. One round is under way at a time, and its sync is its commit.
type term struct {
	replica *replica
	number  uint64
	front   *commit.Store
	ended   atomic.Bool

	// These pass between the front's writer and the loop.
	round     []byte // empty for barriers alone
	committed bool

	// The loop's own.
	proceed  func()
	proposed bool
	index    uint64 // of the round's last entry, once that is known

	mu      sync.Mutex
	handles map[persistence.GroupID]*handle // nil once the term is ending
}

func newTerm(r *replica, number uint64) *term {
	t := &term{replica: r, number: number, handles: map[persistence.GroupID]*handle{}}
	t.front = commit.New((*engine)(t), commit.Options{Host: r.store.options.Host, SyncBarriers: true, BeforeSync: func(proceed func()) {
		if !r.store.loop.run(func() { t.begin(proceed) }) {
			proceed()
		}
	}})
	return t
}

func (t *term) begin(proceed func()) {
	if t.proceed, t.proposed, t.index = proceed, false, 0; t.ended.Load() {
		t.finish(false)
	} else {
		t.replica.contain(t.propose)
	}
}

// propose gives Raft the round, which it refuses while it hands the shard over. What it has taken is never proposed again.
func (t *term) propose() {
	r := t.replica
	if r.advance(); t.proceed == nil || t.proposed { // it may have a new term that has not been seen
		return
	}
	if len(t.round) == 0 {
		// A leader that has been deposed unawares knows nothing of new subscriptions, so even this needs a majority.
		t.proposed = true
		r.confirmLeader(func() { t.finish(true) })
		return
	}
	if r.raft.Step(&pb.Message{Type: pb.MsgProp.Enum(), From: new(r.record.id), Entries: entriesOf(t.round, r.store.options.EntryBytes)}) == nil {
		t.proposed = true
		r.advance()
		t.index = r.log.last().index
	}
}

func (t *term) applied(index uint64) {
	if t.index != 0 && index >= t.index {
		t.finish(true)
	}
}

func (t *term) finish(committed bool) {
	if t.proceed != nil {
		t.committed = committed
		t.replica.store.options.Host.Go(t.proceed)
		t.proceed, t.index = nil, 0
	}
}

// end tells each handle's owner first, so that none takes a failed read for a fault of the disk.
func (t *term) end() {
	t.mu.Lock()
	handles := t.handles
	t.handles = nil
	t.mu.Unlock()
	for _, group := range slices.Sorted(maps.Keys(handles)) {
		handles[group].tell(persistence.ErrDeposed)
	}
	t.ended.Store(true)
	t.front.Fail(persistence.ErrDeposed)
	t.finish(false)
}

func (t *term) open(group persistence.GroupID) (persistence.Handle, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.handles == nil {
		return nil, persistence.ErrDeposed
	}
	opened, err := t.front.Open(group)
	if err != nil {
		return nil, err
	}
	t.handles[group] = &handle{Handle: opened, term: t}
	return t.handles[group], nil
}

// takeAway ends a group's handle as the end of the term would, and returns its successor.
func (t *term) takeAway(group persistence.GroupID) (persistence.Handle, error) {
	t.mu.Lock()
	h := t.handles[group]
	t.mu.Unlock()
	if h != nil {
		h.tell(persistence.ErrDeposed)
	}
	return t.open(group)
}

// handle is one that also tells of the end of its term.
type handle struct {
	persistence.Handle
	term *term

	mu        sync.Mutex
	onFailure func(error)
	deposed   bool
}

func (h *handle) OnFailure(f func(error)) {
	h.mu.Lock()
	h.onFailure = f
	deposed := h.deposed
	h.mu.Unlock()
	if h.Handle.OnFailure(h.tell); deposed {
		h.Barrier(func(error) {})
	}
}

func (h *handle) tell(err error) {
	h.mu.Lock()
	f := h.onFailure
	if h.deposed {
		err = persistence.ErrDeposed
	}
	h.onFailure, h.deposed = nil, h.deposed || errors.Is(err, persistence.ErrDeposed)
	h.mu.Unlock()
	if f != nil {
		f(err)
	}
}

// engine is the term as its front sees it.
type engine term

func (*engine) Applied() persistence.Index { return 0 }

func (*engine) Close() error { return nil }

// Append can reuse its buffer, since Raft clones the entries that it is proposed.
func (e *engine) Append(round []commit.Write, _ persistence.Index) error {
	if e.round = e.round[:0]; len(round) > 0 {
		e.round = appendRound(e.round, round)
	}
	return nil
}

func (e *engine) Sync() error {
	if cap(e.round) > 2*entryBytes {
		e.round = nil
	}
	if !e.committed {
		return persistence.ErrDeposed
	}
	return nil
}

// Scan and Get look at the term after the read, since by its end the replica may have applied another leader's rounds.
func (e *engine) Scan(group persistence.GroupID, r persistence.Range) ([]persistence.Entry, error) {
	entries, err := e.replica.view.Scan(group, r)
	if e.ended.Load() {
		return nil, persistence.ErrDeposed
	}
	return entries, err
}

func (e *engine) Get(group persistence.GroupID, key []byte) ([]byte, error) {
	value, err := e.replica.view.Get(group, key)
	if e.ended.Load() {
		return nil, persistence.ErrDeposed
	}
	return value, err
}
