package actors

import "slices"

// fifo is a queue that holds no memory while it is empty.
type fifo[T any] struct{ items []T }

func (q *fifo[T]) len() int    { return len(q.items) }
func (q *fifo[T]) all() []T    { return q.items }
func (q *fifo[T]) first() *T   { return &q.items[0] }
func (q *fifo[T]) push(item T) { q.items = append(q.items, item) }
func (q *fifo[T]) grow(n int)  { q.items = slices.Grow(q.items, n) }

func (q *fifo[T]) pop() {
	var zero T
	if q.items[0] = zero; len(q.items) == 1 {
		q.items = nil
	} else {
		q.items = q.items[1:]
	}
}

func (q *fifo[T]) removeFunc(remove func(T) bool) { q.items = slices.DeleteFunc(q.items, remove) }
