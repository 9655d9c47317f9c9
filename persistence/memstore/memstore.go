// Package memstore is a store in memory, for tests and simulation. Its syncs can be
// held back or failed, its disk limited or declared full, and its records damaged.
package memstore

import (
	"sync"

	"actormq/internal/base/host"
	"actormq/persistence"
	"actormq/persistence/commit"
)

// Store is a persistence.Store whose every step is a task of its Host.
type Store struct {
	*commit.Store
	host  host.Host
	state *State

	mu      sync.Mutex
	holding bool
	proceed func() // the sync that is being held
	syncErr error
	full    bool
}

// New returns an empty store.
func New(h host.Host) *Store { return Open(h, NewState()) }

// Open returns a store on the state that an earlier one left.
func Open(h host.Host, state *State) *Store {
	s := &Store{host: h, state: state}
	s.Store = commit.New(&engine{State: state, store: s}, commit.Options{Host: h, Room: s.room, Admit: state.Admit, BeforeSync: s.beforeSync})
	return s
}

// Crash loses all that is not synced, and returns the store as the next start finds it.
// Whoever still waits on the old one gets an error, or no answer if its syncs are held.
func (s *Store) Crash() *Store {
	s.FailSyncs(persistence.ErrClosed)
	return Open(s.host, s.state)
}

// HoldSyncs keeps every sync from finishing until ReleaseSyncs.
func (s *Store) HoldSyncs() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holding = true
}

// Held reports whether a sync is waiting for ReleaseSyncs.
func (s *Store) Held() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.proceed != nil
}

// ReleaseSyncs lets the held sync finish, and later ones too.
func (s *Store) ReleaseSyncs() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.proceed != nil {
		s.host.Go(s.proceed)
	}
	s.holding, s.proceed = false, nil
}

// FailSyncs makes the next sync fail with err, which is the end of the store.
func (s *Store) FailSyncs(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.syncErr = err
}

// Groups is that of the store's State.
func (s *Store) Groups() ([]persistence.GroupID, error) { return s.state.Groups() }

// SetCapacity is that of the store's State.
func (s *Store) SetCapacity(bytes int64) { s.state.SetCapacity(bytes) }

// Damage is that of the store's State.
func (s *Store) Damage(group persistence.GroupID, key []byte) bool { return s.state.Damage(group, key) }

// SetFull decides whether Room reports a full disk. An overdraft is still granted.
func (s *Store) SetFull(full bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.full = full
}

func (s *Store) room(bytes, queuedBytes int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.full && bytes >= 0 {
		return persistence.ErrFull
	}
	return s.state.Room(bytes, queuedBytes)
}

// beforeSync makes each sync a task of its own, so that others can run while it is under way.
func (s *Store) beforeSync(proceed func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holding {
		s.proceed = proceed
	} else {
		s.host.Go(proceed)
	}
}

type engine struct {
	*State
	store *Store
	round []commit.Write
	last  persistence.Index
}

func (e *engine) Append(round []commit.Write, last persistence.Index) error {
	e.round, e.last = round, last
	return nil
}

func (e *engine) Sync() error {
	e.store.mu.Lock()
	defer e.store.mu.Unlock()
	if e.store.syncErr != nil {
		return e.store.syncErr
	}
	return e.Apply(e.round, commit.Mark{Applied: e.last})
}

func (e *engine) Applied() persistence.Index { return e.Mark().Applied }
