package trace

// Ring keeps the latest items. It grows with use, so a quiet group pays little.
type Ring[T any] struct {
	items  []T
	oldest int
}

// Len is the number of items.
func (r *Ring[T]) Len() int { return len(r.items) }

// CanGrow reports whether the ring is shorter than most, and at a point where it can take one more.
func (r *Ring[T]) CanGrow(most int) bool { return len(r.items) < most && r.oldest == 0 }

// Next returns the place for a new item: a new one if CanGrow has allowed that, or else the oldest's.
func (r *Ring[T]) Next(grow bool) *T {
	if grow {
		var zero T
		r.items = append(r.items, zero)
		return &r.items[len(r.items)-1]
	}
	item := &r.items[r.oldest]
	if r.oldest++; r.oldest == len(r.items) {
		r.oldest = 0
	}
	return item
}

// Snapshot copies the items, the oldest first.
func (r *Ring[T]) Snapshot() []T {
	return append(append(make([]T, 0, len(r.items)), r.items[r.oldest:]...), r.items[:r.oldest]...)
}
