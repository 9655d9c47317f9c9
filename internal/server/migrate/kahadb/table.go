package kahadb

import (
	"cmp"
	"hash/maphash"
	"slices"
)

// messageKey stands for a message's id in one destination. Its 96 bits of hash make a collision far less likely than a flipped bit.
type messageKey struct {
	high        [2]uint32
	low         uint32
	destination uint32
}

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func keyOf(destination uint32, id []byte) messageKey {
	high := maphash.Bytes(seeds[0], id)
	return messageKey{[2]uint32{uint32(high), uint32(high >> 32)}, uint32(maphash.Bytes(seeds[1], id)), destination}
}

// entry is a message that is still owed to someone. It is all the memory that a message takes, and has no pointers.
type entry struct {
	key   messageKey
	at    location // 0 in a free entry
	order location
	// serial numbers the messages of a topic.
	serial uint32
}

// slot is an entry's number in its table, from 1.
type slot uint32

const chunkEntries = 1 << 12

// table holds entries in chunks, so that growing copies none, and finds them by open addressing.
type table struct {
	scratch *scratch
	chunks  [][]entry
	free    []slot
	buckets []slot // a power of two, at most three quarters full
	count   int
}

func (t *table) at(s slot) *entry { return &t.chunks[(s-1)/chunkEntries][(s-1)%chunkEntries] }

func (t *table) home(key messageKey) int {
	return int(key.low+key.destination*0x9e3779b9) & (len(t.buckets) - 1)
}

// bucket returns the one that has the key, or the empty one where it belongs.
func (t *table) bucket(key messageKey) int {
	i := t.home(key)
	for t.buckets[i] != 0 && t.at(t.buckets[i]).key != key {
		i = (i + 1) & (len(t.buckets) - 1)
	}
	return i
}

// find returns 0 if no entry has the key.
func (t *table) find(key messageKey) slot {
	if t.count == 0 {
		return 0
	}
	return t.buckets[t.bucket(key)]
}

// add takes an entry whose key is new.
func (t *table) add(e entry) {
	var s slot
	if t.count++; 4*t.count > 3*len(t.buckets) {
		t.buckets = allocate[slot](t.scratch, max(16, 2*len(t.buckets)))
		for s, e := range t.all {
			t.buckets[t.bucket(e.key)] = s
		}
	}
	if last := len(t.free) - 1; last >= 0 {
		s, t.free = t.free[last], t.free[:last]
		*t.at(s) = e
	} else {
		if s = slot(t.count); s == 1 {
			t.chunks = [][]entry{nil} // an mKahaDB may have thousands of small stores
		} else if s%chunkEntries == 1 {
			t.chunks = append(t.chunks, allocate[entry](t.scratch, chunkEntries)[:0])
		}
		chunk := &t.chunks[len(t.chunks)-1]
		*chunk = append(*chunk, e)
	}
	t.buckets[t.bucket(e.key)] = s
}

// remove moves later keys back into the hole, so that no search ends early.
func (t *table) remove(s slot) {
	mask, hole := len(t.buckets)-1, t.bucket(t.at(s).key)
	for i := (hole + 1) & mask; t.buckets[i] != 0; i = (i + 1) & mask {
		if home := t.home(t.at(t.buckets[i]).key); (i-home)&mask >= (i-hole)&mask {
			t.buckets[hole], hole = t.buckets[i], i
		}
	}
	t.buckets[hole], *t.at(s), t.free, t.count = 0, entry{}, append(t.free, s), t.count-1
}

// all yields the entries, which may be removed meanwhile.
func (t *table) all(yield func(slot, *entry) bool) {
	for c, chunk := range t.chunks {
		for i := range chunk {
			if chunk[i].at != 0 && !yield(slot(c*chunkEntries+i+1), &chunk[i]) {
				return
			}
		}
	}
}

// inOrder lists the entries as they are to be delivered. After it, the table can no longer be searched or changed.
func (t *table) inOrder() []slot {
	slots := t.buckets[:0]
	for s := range t.all {
		slots = append(slots, s)
	}
	t.buckets, t.free = nil, nil
	slices.SortFunc(slots, func(a, b slot) int {
		x, y := t.at(a), t.at(b)
		return cmp.Or(cmp.Compare(x.order, y.order), cmp.Compare(x.at, y.at))
	})
	return slots
}

// serials is a set of numbers, as sorted runs. A subscription's backlog is usually one run.
type serials []run

type run struct{ first, last int64 }

func (s serials) search(n int64) (int, bool) {
	return slices.BinarySearchFunc(s, n, func(r run, n int64) int {
		if r.last < n {
			return -1
		}
		return max(cmp.Compare(r.first, n), 0)
	})
}

func (s serials) has(n int64) bool {
	_, found := s.search(n)
	return found
}

// push adds a number above all the others.
func (s *serials) push(n int64) {
	if last := len(*s) - 1; last >= 0 && (*s)[last].last == n-1 {
		(*s)[last].last = n
	} else {
		*s = append(*s, run{n, n})
	}
}

func (s *serials) remove(n int64) {
	i, found := s.search(n)
	if !found {
		return
	}
	switch r := &(*s)[i]; {
	case r.first == r.last && i == 0:
		*s = (*s)[1:]
	case r.first == r.last:
		*s = slices.Delete(*s, i, i+1)
	case n == r.first:
		r.first++
	case n == r.last:
		r.last--
	default:
		rest := run{n + 1, r.last}
		r.last = n - 1
		*s = slices.Insert(*s, i+1, rest)
	}
}

// merged makes a set of runs that may overlap.
func merged(runs []run) (all serials) {
	slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(a.first, b.first) })
	for _, r := range runs {
		if last := len(all) - 1; last >= 0 && r.first <= all[last].last+1 {
			all[last].last = max(all[last].last, r.last)
		} else {
			all = append(all, r)
		}
	}
	return all
}
