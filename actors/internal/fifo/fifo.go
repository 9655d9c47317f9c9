// Package fifo is a first-in, first-out list.
package fifo

import "slices"

// Queue holds no memory while it is empty. The zero value is ready to use.
type Queue[T any] struct{ items []T }

// Len is the number of items.
func (q *Queue[T]) Len() int { return len(q.items) }

// All returns the items, the oldest first, until the next change.
func (q *Queue[T]) All() []T { return q.items }

// First returns the oldest item.
func (q *Queue[T]) First() *T { return &q.items[0] }

// Push adds an item.
func (q *Queue[T]) Push(item T) { q.items = append(q.items, item) }

// Grow makes room for n more.
func (q *Queue[T]) Grow(n int) { q.items = slices.Grow(q.items, n) }

// Pop removes the oldest item.
func (q *Queue[T]) Pop() {
	var zero T
	if q.items[0] = zero; len(q.items) == 1 {
		q.items = nil
	} else {
		q.items = q.items[1:]
	}
}

// RemoveFunc removes the items that remove picks.
func (q *Queue[T]) RemoveFunc(remove func(T) bool) { q.items = slices.DeleteFunc(q.items, remove) }

// Rare is a Queue for what is nearly always empty, in a thing of which there are many. It then takes one word.
type Rare[T any] struct{ queue *Queue[T] }

// Len is the number of items.
func (r *Rare[T]) Len() int { return len(r.All()) }

// All returns the items, the oldest first, until the next change.
func (r *Rare[T]) All() []T {
	if r.queue == nil {
		return nil
	}
	return r.queue.items
}

// First returns the oldest item.
func (r *Rare[T]) First() *T { return r.queue.First() }

// Push adds an item.
func (r *Rare[T]) Push(item T) {
	if r.queue == nil {
		r.queue = new(Queue[T])
	}
	r.queue.Push(item)
}

// Pop removes the oldest item.
func (r *Rare[T]) Pop() {
	if r.queue.Pop(); r.queue.Len() == 0 {
		r.queue = nil
	}
}

// Take removes all the items, and returns them.
func (r *Rare[T]) Take() (items []T) {
	items, r.queue = r.All(), nil
	return items
}

// Replace has it hold these items instead.
func (r *Rare[T]) Replace(items []T) {
	if r.queue = nil; len(items) > 0 {
		r.queue = &Queue[T]{items}
	}
}
