package inspect

import (
	"bytes"
	"maps"
	"slices"

	"actormq/actors"
	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/keys"
	"actormq/persistence/memstore"
)

// Recorder is a store that notes what it is given. It is not safe for concurrent use.
type Recorder struct {
	persistence.Store
	inspector *Inspector
	wrote     func(keys.Kind)
	handles   map[persistence.GroupID]*handle // the latest of each group
}

// Record wraps the store of one start. wrote hears of each record that is put or deleted.
func (in *Inspector) Record(store persistence.Store, wrote func(keys.Kind)) *Recorder {
	return &Recorder{store, in, wrote, make(map[persistence.GroupID]*handle)}
}

// Open implements persistence.Store.
func (r *Recorder) Open(group persistence.GroupID) (persistence.Handle, error) {
	opened, err := r.Store.Open(group)
	if err != nil {
		return nil, err
	}
	r.handles[group] = &handle{Handle: opened, recorder: r}
	return r.handles[group], nil
}

// Flush has all that was submitted synced, and returns a function that reports whether it is.
func (r *Recorder) Flush() (done func() bool) {
	waiting := len(r.handles)
	for _, group := range slices.Sorted(maps.Keys(r.handles)) {
		r.handles[group].Barrier(func(error) { waiting-- })
	}
	return func() bool { return waiting == 0 }
}

// snapshot returns what the disk would have of a group if all that has been submitted were synced, without some kinds of record.
func (r *Recorder) snapshot(group persistence.GroupID, without ...keys.Kind) (*memstore.State, error) {
	h, state := r.handles[group], memstore.NewState()
	var writes []commit.Write
	if err := persistence.Each(h, nil, func(stored persistence.Entry) error {
		writes = append(writes, commit.Write{Group: group, Batch: persistence.Batch{stored}})
		return nil
	}); err != nil {
		return nil, err
	}
	for _, batch := range h.unsynced { // some may be synced by now, and to apply those again changes nothing
		writes = append(writes, commit.Write{Group: group, Batch: batch})
	}
	for i := range writes {
		writes[i].Batch = slices.DeleteFunc(slices.Clone(writes[i].Batch), func(e persistence.Entry) bool { return slices.Contains(without, keys.Kind(e.Key[0])) })
	}
	return state, state.Apply(writes, commit.Mark{})
}

type handle struct {
	persistence.Handle
	recorder  *Recorder
	unsynced  []persistence.Batch
	submitted int
}

// Submit implements persistence.Handle.
func (h *handle) Submit(batch persistence.Batch, done func(persistence.Index, error)) {
	kept := make(persistence.Batch, len(batch))
	for i, entry := range batch {
		kept[i] = persistence.Entry{Key: bytes.Clone(entry.Key), Value: bytes.Clone(entry.Value)}
		if m := actors.StoredMessage(kept[i]); m != nil {
			h.recorder.inspector.copies[m.ID] = numberOf(m)
		}
		h.recorder.wrote(keys.Kind(entry.Key[0]))
	}
	if h.unsynced, h.submitted = append(h.unsynced, kept), h.submitted+1; done == nil {
		h.Handle.Submit(batch, nil)
		return
	}
	through := h.submitted
	h.Handle.Submit(batch, func(index persistence.Index, err error) {
		h.unsynced = h.unsynced[len(h.unsynced)-(h.submitted-through):]
		done(index, err)
	})
}
