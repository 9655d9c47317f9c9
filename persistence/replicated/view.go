package replicated

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/replicated/layout"
)

// view is a commit.Reader of all that a replica has applied. The local store shows a write only after its sync, and to
// wait for that would put a second sync before each confirmation. So the latest rounds are laid over what it returns.
type view struct {
	local   Local
	damaged func(error)

	// A reader takes oldest before it asks the local store, and follows the list after. It then has every
	// round that the store may have shown it, and so sees each round whole.
	oldest atomic.Pointer[overlay] // the last that is synced
	newest *overlay                // the loop's own

	mu      sync.Mutex
	handles map[persistence.GroupID]persistence.Handle
}

type overlay struct {
	writes []commit.Write
	next   atomic.Pointer[overlay]
}

func newView(local Local, damaged func(error)) *view {
	v := &view{local: local, damaged: damaged, newest: new(overlay), handles: map[persistence.GroupID]persistence.Handle{}}
	v.oldest.Store(v.newest)
	return v
}

func (v *view) handle(group persistence.GroupID) (h persistence.Handle, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.handles == nil {
		return nil, errNotLoaded
	}
	if h = v.handles[group]; h == nil {
		if h, err = v.local.Open(group); err == nil {
			v.handles[group] = h
		}
	}
	return h, err
}

// close keeps a late reader from opening a group, which would fence the replica's successor.
func (v *view) close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.handles = nil
}

func (v *view) add(writes []commit.Write) {
	o := &overlay{writes: writes}
	v.newest.next.Store(o)
	v.newest = o
}

// forgetThrough drops the rounds up to one that is synced.
func (v *view) forgetThrough(synced *overlay) {
	if synced == v.newest { // or an idle replica would keep its last round, however large
		v.add(nil)
		synced = v.newest
	}
	v.oldest.Store(synced)
}

// each visits the writes of the rounds that follow.
func (o *overlay) each(visit func(commit.Write)) {
	for o = o.next.Load(); o != nil; o = o.next.Load() {
		for _, w := range o.writes {
			visit(w)
		}
	}
}

func (v *view) check(err error) error {
	if errors.Is(err, persistence.ErrDamaged) {
		v.damaged(err)
	}
	return err
}

// Get implements commit.Reader.
func (v *view) Get(group persistence.GroupID, key []byte) ([]byte, error) {
	h, err := v.handle(group)
	if err != nil {
		return nil, err
	}
	since := v.oldest.Load()
	value, err := h.Get(key)
	since.each(func(w commit.Write) {
		for i := 0; i < len(w.Batch) && w.Group == group; i++ {
			if bytes.Equal(w.Batch[i].Key, key) {
				value, err = w.Batch[i].Value, nil
			}
		}
	})
	return value, v.check(err)
}

// Scan implements commit.Reader.
func (v *view) Scan(group persistence.GroupID, r persistence.Range) ([]persistence.Entry, error) {
	h, err := v.handle(group)
	if err != nil {
		return nil, err
	}
	for page := (commit.Page{Range: r}); ; {
		since, rest := v.oldest.Load(), page.Rest()
		stored, err := h.Scan(rest)
		if err != nil {
			return nil, v.check(err)
		}
		var through []byte // nil if the store has no more
		if commit.Filled(rest, stored) {
			through = stored[len(stored)-1].Key
		}
		changes := since.changes(group, rest, through)
		if changes == nil && page.Entries == nil {
			return stored, nil
		}
		if layOver(&page, stored, changes); page.Full() || through == nil {
			return page.Entries, nil
		}
		page.Range.From = persistence.After(through)
	}
}

// changes returns, in key order, the last write of each key in a range. through ends the range, unless it is nil.
func (o *overlay) changes(group persistence.GroupID, r persistence.Range, through []byte) (changes []persistence.Entry) {
	start := commit.Start(r)
	o.each(func(w commit.Write) {
		for i := 0; i < len(w.Batch) && w.Group == group; i++ {
			if key := w.Batch[i].Key; bytes.HasPrefix(key, r.Prefix) && bytes.Compare(key, start) >= 0 && (through == nil || bytes.Compare(key, through) <= 0) {
				changes = append(changes, w.Batch[i])
			}
		}
	})
	slices.Reverse(changes)
	slices.SortStableFunc(changes, func(a, b persistence.Entry) int { return bytes.Compare(a.Key, b.Key) })
	return slices.CompactFunc(changes, func(a, b persistence.Entry) bool { return bytes.Equal(a.Key, b.Key) })
}

// layOver fills a page with stored entries as the changes leave them.
func layOver(page *commit.Page, stored, changes []persistence.Entry) {
	for !page.Full() && len(stored)+len(changes) > 0 {
		if len(changes) == 0 || len(stored) > 0 && bytes.Compare(stored[0].Key, changes[0].Key) < 0 {
			page.Add(stored[0])
			stored = stored[1:]
			continue
		}
		if len(stored) > 0 && bytes.Equal(stored[0].Key, changes[0].Key) {
			stored = stored[1:]
		}
		if change := changes[0]; len(change.Value) > 0 { // a reader may keep it, and must not keep the whole round with it
			page.Add(persistence.Entry{Key: bytes.Clone(change.Key), Value: bytes.Clone(change.Value)})
		}
		changes = changes[1:]
	}
}

// groups lists those of a shard that may hold records, in rising order. It blocks on the disk.
func (v *view) groups(shard Shard, l *layout.Layout) ([]persistence.GroupID, error) {
	since := v.oldest.Load()
	groups, err := v.local.Groups()
	since.each(func(w commit.Write) { groups = append(groups, w.Group) })
	groups = slices.DeleteFunc(groups, func(g persistence.GroupID) bool { return private(g) || l.ShardStoring(g) != shard })
	slices.Sort(groups)
	return slices.Compact(groups), err
}
