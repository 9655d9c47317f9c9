package commit

import (
	"cmp"
	"fmt"

	"actormq/persistence"
)

// request is a batch, a barrier, or the refusal of either, which keeps its place in line.
type request struct {
	handle  *handle
	batch   persistence.Batch
	bytes   int
	done    func(persistence.Index, error)
	barrier func(error)
	refusal error
	index   persistence.Index
	urgent  bool
}

func (r *request) answer(err error) {
	if r.refusal != nil {
		err = r.refusal
	}
	if err != nil {
		r.handle.failed(err)
	}
	switch {
	case r.barrier != nil:
		r.barrier(err)
	case r.done != nil && err != nil:
		r.done(0, err)
	case r.done != nil:
		r.done(r.index, nil)
	}
}

// lane is one group's line. It outlives the group's handles, so order holds across epochs.
type lane struct {
	group     persistence.GroupID
	current   *handle
	queued    []request
	lazyBytes int
	urgent    int // how many of them must not wait for company
	parked    bool
	taken     []request // in the writer's hands
}

type handle struct {
	store *Store
	lane  *lane

	// Guarded by store.mu.
	refusal   error // the outcome of every further request
	failure   error // the first that a request was answered with
	onFailure func(error)
}

func (h *handle) OnFailure(f func(error)) {
	h.store.mu.Lock()
	h.onFailure = f
	failure := h.failure
	h.store.mu.Unlock()
	if failure != nil {
		h.enqueue(request{refusal: failure})
	}
}

// failed tells the handle's owner of its first failure.
func (h *handle) failed(err error) {
	h.store.mu.Lock()
	h.failure = cmp.Or(h.failure, err)
	tell, failure := h.onFailure, h.failure
	h.onFailure = nil
	h.store.mu.Unlock()
	if tell != nil {
		tell(failure)
	}
}

// entryOverheadBytes weighs an entry beyond its bytes, so that a flood of deletes counts too.
const entryOverheadBytes = 32

func (h *handle) Submit(batch persistence.Batch, done func(persistence.Index, error)) {
	r := request{batch: batch, done: done, urgent: done != nil}
	for i := range batch {
		if n := len(batch[i].Key); n > persistence.MaxKeyBytes {
			r.refusal = fmt.Errorf("a key of %d bytes is over the limit of %d", n, persistence.MaxKeyBytes)
		}
		r.bytes += len(batch[i].Key) + len(batch[i].Value) + entryOverheadBytes
	}
	h.enqueue(r)
}

func (h *handle) Barrier(done func(error)) { h.enqueue(request{barrier: done, urgent: true}) }

func (h *handle) enqueue(r request) {
	s, l := h.store, h.lane
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case h.refusal != nil:
		r.refusal = h.refusal
	case s.closed:
		r.refusal = persistence.ErrClosed
	case r.refusal == nil:
		r.refusal = s.admit(int64(r.bytes - entryOverheadBytes*len(r.batch)))
	}
	if r.handle, h.refusal = h, r.refusal; r.refusal != nil {
		r.batch, r.bytes = nil, 0
		r.urgent = r.urgent || h.failure == nil || h.onFailure != nil
	}
	if !r.urgent && len(r.batch) == 0 {
		return
	}
	if !r.urgent {
		l.lazyBytes += r.bytes
		r.urgent = l.lazyBytes >= turnBytes
	}
	l.queued = append(l.queued, r)
	s.queued.Add(int64(r.bytes))
	if r.urgent {
		l.urgent++
	}
	if l.parked {
		return
	}
	if r.urgent {
		s.urgent++
	}
	if len(l.queued) == 1 {
		s.turns = append(s.turns, l)
	}
	s.wake()
}

func (h *handle) Scan(r persistence.Range) (entries []persistence.Entry, err error) {
	err = h.store.Read(h.lane.group, func() error {
		entries, err = h.store.engine.Scan(h.lane.group, r)
		return err
	})
	return entries, err
}

func (h *handle) Get(key []byte) (value []byte, err error) {
	err = h.store.Read(h.lane.group, func() error {
		value, err = h.store.engine.Get(h.lane.group, key)
		return err
	})
	return value, err
}
