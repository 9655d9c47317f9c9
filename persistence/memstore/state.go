package memstore

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/google/btree"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/damage"
)

// State is a commit.State in memory. It outlives the stores opened on it, as a disk would.
type State struct {
	mu      sync.RWMutex
	entries *btree.BTreeG[item]
	mark    commit.Mark

	used, capacity atomic.Int64
}

type item struct {
	group             persistence.GroupID
	persistence.Entry // with no value if it is damaged
}

func (it item) bytes() int64 { return int64(len(it.Key) + len(it.Value)) }

func (it item) check() error {
	if it.Value == nil {
		return damage.In("", "%s cannot be read", damage.Record(it.group, it.Key))
	}
	return nil
}

// NewState returns a state that holds nothing.
func NewState() *State {
	return &State{entries: btree.NewG(16, func(a, b item) bool {
		if a.group != b.group {
			return a.group < b.group
		}
		return bytes.Compare(a.Key, b.Key) < 0
	})}
}

// Mark implements commit.State.
func (s *State) Mark() commit.Mark {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.mark
}

// Apply makes the writes, all at once, and keeps copies of their bytes.
func (s *State) Apply(writes []commit.Write, mark commit.Mark) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range writes {
		for _, entry := range w.Batch {
			if len(entry.Value) == 0 {
				old, _ := s.entries.Delete(item{w.Group, entry})
				s.used.Add(-old.bytes())
			} else {
				s.put(item{w.Group, persistence.Entry{Key: bytes.Clone(entry.Key), Value: bytes.Clone(entry.Value)}})
			}
		}
	}
	s.mark = mark
	return nil
}

func (s *State) put(it item) {
	old, _ := s.entries.ReplaceOrInsert(it)
	s.used.Add(it.bytes() - old.bytes())
}

// Damage makes a committed record unreadable until it is deleted or replaced, and reports whether there is one.
func (s *State) Damage(group persistence.GroupID, key []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	it, found := s.entries.Get(item{group, persistence.Entry{Key: key}})
	if found {
		s.put(item{group, persistence.Entry{Key: it.Key}})
	}
	return found
}

// Scan implements commit.Reader.
func (s *State) Scan(group persistence.GroupID, r persistence.Range) ([]persistence.Entry, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	page := commit.Page{Range: r}
	s.entries.AscendGreaterOrEqual(item{group, persistence.Entry{Key: commit.Start(r)}}, func(it item) bool {
		return it.group == group && bytes.HasPrefix(it.Key, r.Prefix) && page.Add(it.Entry)
	})
	for i := 0; i < len(page.Entries) && !r.PastDamage; i++ {
		if err := (item{group, page.Entries[i]}).check(); err != nil {
			return nil, err
		}
	}
	return page.Entries, nil
}

// Get implements commit.Reader.
func (s *State) Get(group persistence.GroupID, key []byte) ([]byte, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if it, found := s.entries.Get(item{group, persistence.Entry{Key: key}}); found {
		return it.Value, it.check()
	}
	return nil, nil
}

// Snapshot implements commit.State.
func (s *State) Snapshot() commit.Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &State{entries: s.entries.Clone(), mark: s.mark}
}

// Groups implements commit.Snapshot.
func (s *State) Groups() ([]persistence.GroupID, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var groups []persistence.GroupID
	s.entries.Ascend(func(it item) bool {
		if len(groups) == 0 || groups[len(groups)-1] != it.group {
			groups = append(groups, it.group)
		}
		return true
	})
	return groups, nil
}

// Release implements commit.Snapshot.
func (s *State) Release() {}

// Close implements commit.State. The entries stay, for the next store.
func (s *State) Close() error { return nil }
