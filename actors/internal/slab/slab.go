// Package slab stores millions of small things in a few large blocks that hold no pointers, which the garbage
// collector need not look into. Things are known by number, and 0 is none. No block is ever
// copied once it is full, and nothing is safe for concurrent use. Freed places are used again, and are not given back.
package slab

// blockItems is the length of a block. The first grows to it, so a small slab is small.
const blockItems = 1024

// Array is a list that grows at its end. The zero value is empty.
type Array[T any] struct {
	blocks [][]T
	length uint32
}

// Len is the number of items.
func (a *Array[T]) Len() uint32 { return a.length }

// At returns an item's place, which is valid until the array grows.
func (a *Array[T]) At(i uint32) *T { return &a.blocks[i/blockItems][i%blockItems] }

// Reach is At, after adding zero items as far as it takes.
func (a *Array[T]) Reach(i uint32) *T {
	var zero T
	for ; a.length <= i; a.length++ {
		if a.length%blockItems == 0 {
			a.blocks = append(a.blocks, make([]T, 0, min(a.length, blockItems)))
		}
		last := &a.blocks[len(a.blocks)-1]
		*last = append(*last, zero)
	}
	return a.At(i)
}

// Rows is a table whose rows keep their numbers. The zero value is empty.
type Rows[T any] struct {
	rows Array[T]
	free []uint32
}

// Add stores a row, and returns its number.
func (r *Rows[T]) Add(row T) (n uint32) {
	if last := len(r.free) - 1; last >= 0 {
		n, r.free = r.free[last], r.free[:last]
	} else {
		n = r.End()
	}
	*r.rows.Reach(n) = row
	return n
}

// At returns a row's place, which is valid until the next Add. A removed row is zero.
func (r *Rows[T]) At(n uint32) *T { return r.rows.At(n) }

// Remove frees a row's number.
func (r *Rows[T]) Remove(n uint32) {
	var zero T
	*r.At(n), r.free = zero, append(r.free, n)
}

// Len is the number of rows.
func (r *Rows[T]) Len() int { return int(r.End()) - 1 - len(r.free) }

// End is greater than every row's number.
func (r *Rows[T]) End() uint32 { return max(r.rows.Len(), 1) }
