// Package commit is the front half of every store: handles and their epochs, and
// the one writer that gathers what is waiting, taking groups in turn, under one sync.
// An Engine is the back half.
package commit

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"actormq/internal/base/host"
	"actormq/persistence"
)

// Write is one batch on its way to the disk.
type Write struct {
	Group persistence.GroupID
	Batch persistence.Batch
}

// Reader reads committed entries. Its methods are safe for concurrent use.
type Reader interface {
	Scan(group persistence.GroupID, r persistence.Range) ([]persistence.Entry, error)
	Get(group persistence.GroupID, key []byte) ([]byte, error)
}

// Engine keeps the entries. One writer calls Append and Sync in turn, and never
// again once either has failed.
type Engine interface {
	Reader
	// Applied returns the index of the last batch that survived the previous run.
	Applied() persistence.Index
	// Append takes a round of batches, of which the last has the given index.
	// The slice stays valid until Sync returns.
	Append(round []Write, last persistence.Index) error
	// Sync makes the round durable, and then visible to readers.
	Sync() error
	Close() error
}

// Options are a Store's surroundings. Only Host is required.
type Options struct {
	Host host.Host
	// RoundBytes bounds a round, unless one batch is larger; 0 leaves it at a few megabytes.
	RoundBytes int
	// Room answers Store.RoomFor, given the bytes that are submitted or reserved, and not yet committed.
	Room func(batchBytes, queuedBytes int64) error
	// Admit may refuse a batch of LargeBytes or more that the disk could not hold. Neither may block.
	Admit func(batchBytes, queuedBytes int64) error
	// Fatal is told, once, of the failure after which the store confirms nothing more.
	Fatal func(error)
	// BeforeSync holds each sync back until it calls proceed, which it may do at once.
	BeforeSync func(proceed func())
	// SyncBarriers gives the engine even a round that has barriers alone, as an empty one.
	SyncBarriers bool
}

// Delay returns a BeforeSync that makes each sync wait for as long as next says.
func Delay(h host.Host, next func() time.Duration) func(proceed func()) {
	return func(proceed func()) {
		if d := next(); d > 0 {
			h.AfterFunc(d, proceed)
		} else {
			h.Go(proceed)
		}
	}
}

// Store is a persistence.Store over an Engine.
type Store struct {
	engine   Engine
	throttle Throttle // the engine, if it is one
	options  Options
	syncs    atomic.Uint64
	queued   atomic.Int64 // the weight of the requests that are not yet answered

	reads    readGate
	reading  sync.RWMutex // held by readers, so that the engine is not closed under them
	released bool         // the engine is closed

	mu        sync.Mutex
	rested    sync.Cond // the writer has stopped working
	lanes     map[persistence.GroupID]*lane
	turns     []*lane // the lanes that have requests, next first
	parked    []*lane // those that the throttle deferred
	urgent    int     // requests in the turns that must not wait for company
	lazySince time.Time
	lazyTimer host.Timer
	phase     phase
	ticket    uint64 // names the one task or proceed call that may take up the writer's work
	closed    bool
	failure   error
	reserved  reservations

	// The writer's own.
	index  persistence.Index
	round  []Write
	weight int
	served []*lane
	behind bool // the last round left requests out
}

// New returns a store that owns the engine.
func New(engine Engine, options Options) *Store {
	options.RoundBytes = min(cmp.Or(options.RoundBytes, mostRoundBytes), mostRoundBytes)
	s := &Store{engine: engine, options: options, index: engine.Applied(), lanes: map[persistence.GroupID]*lane{}}
	s.rested.L = &s.mu
	s.throttle, _ = engine.(Throttle)
	s.reads.groups = map[persistence.GroupID]readers{}
	return s
}

// Open implements persistence.Store. Batches that earlier handles submitted are still
// committed, and the new handle's first Barrier waits for them.
func (s *Store) Open(group persistence.GroupID) (persistence.Handle, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, persistence.ErrClosed
	}
	l := s.lanes[group]
	if l == nil {
		l = &lane{group: group}
		s.lanes[group] = l
	}
	if l.current != nil {
		l.current.refusal = persistence.ErrStale
	}
	l.current = &handle{store: s, lane: l}
	return l.current, nil
}

// Syncs counts the rounds committed since the store was opened.
func (s *Store) Syncs() uint64 { return s.syncs.Load() }

// Fail makes the store confirm nothing more, for a cause found outside the writer.
func (s *Store) Fail(err error) {
	s.mu.Lock()
	first := s.failure == nil
	if first {
		s.failure = err
	}
	s.mu.Unlock()
	s.Resume()
	if first && s.options.Fatal != nil {
		s.options.Fatal(err)
	}
}

// Close implements persistence.Store. It does the remaining work itself, a sync that
// BeforeSync holds included, so it waits only for a task that is running.
// It must not be called from a callback.
func (s *Store) Close() error {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return nil
	}
	s.closed = true
	s.unpark()
	if s.lazyTimer != nil {
		s.lazyTimer.Stop()
	}
	for s.phase == working {
		s.rested.Wait()
	}
	s.work()

	s.reading.Lock()
	defer s.reading.Unlock()
	s.released = true
	err := s.engine.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure != nil {
		return s.failure
	}
	return err
}
