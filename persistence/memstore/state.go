package memstore

import (
	"bytes"
	"sync"

	"github.com/google/btree"

	"actormq/persistence"
	"actormq/persistence/commit"
)

// State is a commit.State in memory. It outlives the stores opened on it, as a disk would.
type State struct {
	mu      sync.RWMutex
	entries *btree.BTreeG[item]
	mark    commit.Mark
}

type item struct {
	group persistence.GroupID
	persistence.Entry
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
				s.entries.Delete(item{w.Group, entry})
			} else {
				s.entries.ReplaceOrInsert(item{w.Group, persistence.Entry{Key: bytes.Clone(entry.Key), Value: bytes.Clone(entry.Value)}})
			}
		}
	}
	s.mark = mark
	return nil
}

// Scan implements commit.Reader.
func (s *State) Scan(group persistence.GroupID, r persistence.Range) ([]persistence.Entry, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	page := commit.Page{Range: r}
	s.entries.AscendGreaterOrEqual(item{group, persistence.Entry{Key: commit.Start(r)}}, func(it item) bool {
		return it.group == group && bytes.HasPrefix(it.Key, r.Prefix) && page.Add(it.Entry)
	})
	return page.Entries, nil
}

// Get implements commit.Reader.
func (s *State) Get(group persistence.GroupID, key []byte) ([]byte, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	it, _ := s.entries.Get(item{group, persistence.Entry{Key: key}})
	return it.Value, nil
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
