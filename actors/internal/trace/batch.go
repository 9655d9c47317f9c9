package trace

import (
	"sync"

	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// Batch gathers one client's deliveries and acknowledgements, so that they take the trace's lock once for many.
// The zero value is empty, and an empty one holds no memory.
type Batch struct{ steps *batchSteps }

type batchSteps struct {
	count int
	items [64]struct {
		id    message.ID
		place Place
		kind  StepKind
	}
}

var idleBatches = sync.Pool{New: func() any { return new(batchSteps) }}

// Add takes a step in, and reports whether the batch is full.
func (b *Batch) Add(id message.ID, place Place, kind StepKind) (full bool) {
	if b.steps == nil {
		b.steps = idleBatches.Get().(*batchSteps)
	}
	item := &b.steps.items[b.steps.count]
	item.id, item.place, item.kind = id, place, kind
	b.steps.count++
	return b.steps.count == len(b.steps.items)
}

// Empty reports whether there is nothing to flush.
func (b *Batch) Empty() bool { return b.steps == nil }

// Flush notes the steps of a batch that is not empty, and empties it. It needs no lock.
func (t *Trace) Flush(now int64, b *Batch, client string) {
	items := b.steps.items[:b.steps.count]
	client = record.Clip(client)
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range items {
		item := &items[i]
		s := t.steps.add(now, len(client)+item.place.texts(), false)
		s.ID, s.Place, s.Client, s.Removal, s.Kind, s.Reason = item.id, item.place, client, nil, item.kind, 0
	}
	clear(items)
	b.steps.count = 0
	idleBatches.Put(b.steps)
	b.steps = nil
}
