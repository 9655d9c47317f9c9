package slab

import (
	"iter"
	"math/bits"
)

// Index finds the rows of a table by the hashes of their keys, in 12 bytes a row. The table has the keys, and compares them.
// It is a linear hash table (Litwin, 1980), which grows by one bucket at a time. The zero value is empty.
type Index struct {
	buckets Array[uint32] // the first row of each
	links   Array[link]   // by row
	count   uint32
}

type link struct{ hash, next uint32 }

// bucket picks by as many low bits as tell the buckets apart, or by one fewer if that bucket is yet to be split off.
func (x *Index) bucket(hash uint32) *uint32 {
	length := x.buckets.Len()
	mask := uint32(1)<<bits.Len32(length-1) - 1
	if hash&mask >= length {
		mask >>= 1
	}
	return x.buckets.At(hash & mask)
}

// Find yields the rows that were added with this hash. The index must not change meanwhile.
func (x *Index) Find(hash uint32) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		if x.count == 0 {
			return
		}
		for row := *x.bucket(hash); row != 0; {
			l := x.links.At(row)
			if l.hash == hash && !yield(row) {
				return
			}
			row = l.next
		}
	}
}

// Add enters a row that is not there.
func (x *Index) Add(hash, row uint32) {
	if x.count++; x.count > x.buckets.Len() {
		x.split()
	}
	x.links.Reach(row).hash = hash
	x.push(row)
}

func (x *Index) push(row uint32) {
	l := x.links.At(row)
	first := x.bucket(l.hash)
	l.next, *first = *first, row
}

// split adds a bucket, and gives it its share of the one that stood in for it.
func (x *Index) split() {
	fresh := x.buckets.Len()
	var row uint32
	if fresh > 0 {
		old := x.bucket(fresh)
		row, *old = *old, 0
	}
	for x.buckets.Reach(fresh); row != 0; {
		next := x.links.At(row).next
		x.push(row)
		row = next
	}
}

// Remove undoes Add, and returns the hash.
func (x *Index) Remove(row uint32) (hash uint32) {
	l := x.links.At(row)
	at := x.bucket(l.hash)
	for *at != row {
		at = &x.links.At(*at).next
	}
	*at = l.next
	x.count--
	return l.hash
}
