package slab

import (
	"iter"
	"math"
	"slices"
)

// Index finds the rows of a table by the hashes of their keys, in 12 to 16 bytes a row. The table has the keys, and compares them.
// It grows by doubling, which reads no key and takes some milliseconds for a million rows. The zero value is empty.
type Index struct {
	buckets []uint32    // the first row of each; their number is a power of two
	links   Array[link] // by row
	count   int
}

// link is zero for a row that is not in the index.
type link struct{ hash, next uint32 }

// end is the next of a bucket's last row.
const end = math.MaxUint32

func (x *Index) bucket(hash uint32) *uint32 { return &x.buckets[int(hash)&(len(x.buckets)-1)] }

// Find yields the rows that were added with this hash. The index must not change meanwhile.
func (x *Index) Find(hash uint32) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		if x.count == 0 {
			return
		}
		for row := *x.bucket(hash); row != end; {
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
	if x.count++; x.count > len(x.buckets) {
		x.grow()
	}
	l := x.links.Reach(row)
	l.hash = hash
	x.push(l, row)
}

func (x *Index) push(l *link, row uint32) {
	first := x.bucket(l.hash)
	l.next, *first = *first, row
}

func (x *Index) grow() {
	x.buckets = slices.Repeat([]uint32{end}, max(2*len(x.buckets), 8))
	for row := range x.links.Len() {
		if l := x.links.At(row); l.next != 0 {
			x.push(l, row)
		}
	}
}

// Remove undoes Add, and returns the hash.
func (x *Index) Remove(row uint32) (hash uint32) {
	l := x.links.At(row)
	at := x.bucket(l.hash)
	for *at != row {
		at = &x.links.At(*at).next
	}
	hash, *at, *l = l.hash, l.next, link{}
	x.count--
	return hash
}
