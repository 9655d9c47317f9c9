package journal

import (
	"bytes"
	"runtime"
	"slices"

	"actormq/persistence"
	"actormq/persistence/commit"
)

func (j *journal) Get(group persistence.GroupID, key []byte) ([]byte, error) {
	j.mu.RLock()
	if entry, found := j.index.get(group, key); found {
		defer j.mu.RUnlock()
		return append([]byte(nil), entry.Value...), nil
	}
	state := j.state.Snapshot()
	j.mu.RUnlock()
	defer state.Release()
	return state.Get(group, key)
}

func (j *journal) Scan(group persistence.GroupID, r persistence.Range) ([]persistence.Entry, error) {
	page := commit.Page{Range: r}
	for {
		changes, more, state := j.changes(group, page.Rest())
		err := merge(&page, changes, more, state, group)
		state.Release()
		if err != nil {
			return nil, err
		}
		if !more || page.Full() {
			return page.Entries, nil
		}
		page.Range.From = persistence.After(changes[len(changes)-1].Key)
	}
}

// changes copies out the journal's first writes in a range, says whether it may have more,
// and returns the state that they apply to.
func (j *journal) changes(group persistence.GroupID, r persistence.Range) (changes []persistence.Entry, more bool, state commit.Snapshot) {
	j.mu.RLock()
	defer j.mu.RUnlock()
	puts, valueBytes, keyBytes := 0, 0, 0
	j.index.ascend(group, r, func(entry persistence.Entry) bool {
		changes = append(changes, entry)
		keyBytes += len(entry.Key)
		valueBytes += len(entry.Value)
		puts += min(len(entry.Value), 1)
		more = commit.Reached(r, puts, valueBytes) || len(changes) >= stepSlots
		return !more
	})
	slab := make([]byte, 0, keyBytes+valueBytes)
	keep := func(b []byte) []byte {
		slab = append(slab, b...)
		return slices.Clip(slab[len(slab)-len(b):])
	}
	for i, entry := range changes {
		changes[i] = persistence.Entry{Key: keep(entry.Key), Value: keep(entry.Value)}
	}
	return changes, more, j.state.Snapshot()
}

// merge fills a page with the state's entries as the changes leave them.
// If there are more changes, it stops at the last that it was given.
func merge(page *commit.Page, changes []persistence.Entry, more bool, state commit.Reader, group persistence.GroupID) error {
	r := page.Rest()
	r.PastDamage = true // damage that a change covers is none
	var stored []persistence.Entry
	for ended := false; !page.Full() && (len(changes) > 0 || !more); {
		if len(stored) == 0 && !ended {
			var err error
			if stored, err = state.Scan(group, r); err != nil {
				return err
			}
			if ended = !commit.Filled(r, stored); !ended {
				r = widen(r, stored[len(stored)-1].Key)
			}
		}
		order := 1
		switch {
		case len(changes) > 0 && len(stored) > 0:
			order = bytes.Compare(changes[0].Key, stored[0].Key)
		case len(changes) > 0:
			order = -1
		case len(stored) == 0:
			return nil
		}
		var next persistence.Entry
		if order >= 0 {
			next, stored = stored[0], stored[1:]
		}
		if order <= 0 {
			next, changes = changes[0], changes[1:]
		}
		if order > 0 && next.Value == nil && !page.Range.PastDamage {
			var err error // Get says what is wrong
			if next.Value, err = state.Get(group, next.Key); err != nil {
				return err
			}
		}
		if len(next.Value) > 0 || order > 0 && page.Range.PastDamage {
			page.Add(next)
		}
	}
	return nil
}

// widen returns the range that follows a page which deletes have thinned out.
// A small page grows, lest a long run of them be crossed one entry at a time.
func widen(r persistence.Range, last []byte) persistence.Range {
	r.From = persistence.After(last)
	if r.Limit > 0 && r.Limit < 256 {
		r.Limit *= 4
	}
	if r.MaxBytes > 0 && r.MaxBytes < 256<<10 {
		r.MaxBytes *= 4
	}
	return r
}

// Groups lists those that may hold entries, in rising order.
func (s *Store) Groups() (groups []persistence.GroupID, err error) {
	err = s.Read(persistence.System, func() error {
		j := s.journal
		j.mu.RLock()
		recent, state := j.index.groups(), j.state.Snapshot()
		j.mu.RUnlock()
		defer state.Release()
		groups, err = state.Groups()
		groups = slices.Compact(slices.Sorted(slices.Values(append(groups, recent...))))
		return err
	})
	return groups, err
}

// Snapshot is all groups' entries as one commit left them. It holds up no writer,
// but what is deleted meanwhile keeps its disk space until Release.
type Snapshot struct {
	Applied persistence.Index
	changes map[persistence.GroupID]persistence.Batch
	memory  []*mapping // what the changes refer to
	state   commit.Snapshot
	store   *commit.Store
}

// Snapshot returns the store's entries as of the last commit.
func (s *Store) Snapshot() *Snapshot {
	j := s.journal
	j.mu.RLock()
	defer j.mu.RUnlock()
	var writes []commit.Write
	var lent [fileCount]bool
	j.index.ordered.Ascend(func(l *leaf) bool {
		writes = j.index.collect(writes, l, func(s slot) bool { lent[s.file] = true; return true })
		return true
	})
	snapshot := &Snapshot{Applied: j.applied, changes: map[persistence.GroupID]persistence.Batch{}, state: j.state.Snapshot(), store: s.Store}
	for i := range lent {
		if lent[i] {
			j.segments[i].lent.Store(true)
			snapshot.memory = append(snapshot.memory, j.segments[i].memory)
		}
	}
	for _, w := range writes {
		snapshot.changes[w.Group] = w.Batch
	}
	return snapshot
}

// Get returns a value, or nil if there is none.
func (s *Snapshot) Get(group persistence.GroupID, key []byte) (value []byte, err error) {
	defer runtime.KeepAlive(s.memory)
	changes := s.changes[group]
	if i, found := slices.BinarySearchFunc(changes, key, func(e persistence.Entry, key []byte) int { return bytes.Compare(e.Key, key) }); found {
		return append([]byte(nil), changes[i].Value...), nil
	}
	err = s.store.Read(group, func() (err error) {
		value, err = s.state.Get(group, key)
		return err
	})
	return value, err
}

// Each visits a group's entries in key order, a page at a time. The bytes are only lent.
func (s *Snapshot) Each(group persistence.GroupID, visit func(persistence.Batch) error) error {
	defer runtime.KeepAlive(s.memory)
	r, changes := persistence.Range{Limit: 4096, MaxBytes: 1 << 20}, s.changes[group]
	for {
		page := commit.Page{Range: r}
		err := s.store.Read(group, func() error { return merge(&page, changes, false, s.state, group) })
		if err != nil || len(page.Entries) == 0 {
			return err
		}
		if err := visit(page.Entries); err != nil {
			return err
		}
		r.From = persistence.After(page.Entries[len(page.Entries)-1].Key)
		for len(changes) > 0 && bytes.Compare(changes[0].Key, r.From) < 0 {
			changes = changes[1:]
		}
	}
}

// Release ends the snapshot.
func (s *Snapshot) Release() { s.state.Release() }
