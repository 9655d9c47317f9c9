package journal

import (
	"bytes"
	"math"
	"slices"

	"github.com/google/btree"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/keys"
)

// index finds the latest write of every key that is in the journal. It holds offsets, not
// bytes, and orders stems, not keys: a message costs it one slot in an array, and no allocation.
type index struct {
	segments *[fileCount]segment
	byName   map[string]*leaf
	ordered  *btree.BTreeG[*leaf]
	recent   *leaf
	name     []byte // scratch
}

// leaf holds the keys of one stem.
type leaf struct {
	name    string // the group, then the stem
	slots   []slot // in key order
	segment uint64 // the last that wrote to it
}

func (l *leaf) group() persistence.GroupID { return persistence.GroupID(be.Uint32([]byte(l.name[:4]))) }

// slot is where a key's latest write stands.
type slot struct {
	low  uint32 // with high, the offset; so a slot takes 8 bytes
	rank uint16
	high uint8
	file uint8
}

// rank orders the keys of one stem. Only keys that are longer than it by two or more share theirs, which is odd.
func rank(key []byte, stemBytes int) uint16 {
	switch len(key) - stemBytes {
	case 0:
		return 0
	case 1:
		return 2 + 2*uint16(key[stemBytes])
	}
	return 3 + 2*uint16(key[stemBytes])
}

func newIndex(segments *[fileCount]segment) index {
	return index{
		segments: segments, byName: map[string]*leaf{},
		ordered: btree.NewG(16, func(a, b *leaf) bool { return a.name < b.name }),
	}
}

func leafName(b []byte, group persistence.GroupID, key []byte) []byte {
	return append(be.AppendUint32(b, uint32(group)), stem(key)...)
}

// stem is commit.Stem, except that neighbouring queues' counts share one too: a fan-out writes them all.
func stem(key []byte) []byte {
	const boxStemBytes = 8
	if len(key) > boxStemBytes && keys.Kind(key[0]) == keys.Totals {
		return key[:boxStemBytes]
	}
	return commit.Stem(key)
}

func (x *index) entry(s slot) persistence.Entry {
	return x.segments[s.file].entry(int(uint64(s.high)<<32 | uint64(s.low)))
}

// find returns the place of a key among the slots of its leaf, and whether it is there.
func (x *index) find(l *leaf, key []byte) (int, bool) {
	r, low, high := rank(key, len(l.name)-4), 0, len(l.slots)
	if high == 0 || l.slots[high-1].rank < r {
		return high, false
	}
	for low < high {
		middle := (low + high) / 2
		order := int(l.slots[middle].rank) - int(r)
		if order == 0 && r%2 == 1 {
			order = bytes.Compare(x.entry(l.slots[middle]).Key, key)
		}
		switch {
		case order == 0:
			return middle, true
		case order < 0:
			low = middle + 1
		default:
			high = middle
		}
	}
	return low, false
}

// add records the writes of the batches that stand in a segment's image between two offsets.
func (x *index) add(number uint64, start, end int) {
	file := uint8(number % fileCount)
	seg := &x.segments[file]
	var writer persistence.GroupID
	record := func(group persistence.GroupID, entry persistence.Entry, at int) {
		writer = group
		l := x.leafFor(group, entry.Key)
		if l.segment != number {
			l.segment = number
			seg.leaves = append(seg.leaves, l)
		}
		s := slot{low: uint32(at), high: uint8(uint64(at) >> 32), rank: rank(entry.Key, len(l.name)-4), file: file}
		if i, found := x.find(l, entry.Key); found {
			l.slots[i] = s
		} else {
			l.slots = slices.Insert(l.slots, i, s)
		}
	}
	for start < end {
		leaves := len(seg.leaves)
		next := eachEntry(seg.image[:end], start, record)
		seg.costs.charge(number, writer, next-start+leafCost*(len(seg.leaves)-leaves))
		start = next
	}
}

func (x *index) leafFor(group persistence.GroupID, key []byte) *leaf {
	x.name = leafName(x.name[:0], group, key)
	if x.recent != nil && x.recent.name == string(x.name) {
		return x.recent
	}
	l := x.byName[string(x.name)]
	if l == nil {
		l = &leaf{name: string(x.name)}
		x.byName[l.name] = l
		x.ordered.ReplaceOrInsert(l)
	}
	x.recent = l
	return l
}

// forget drops a leaf's slots in one file, and the leaf if they were its last.
func (x *index) forget(l *leaf, file uint8) {
	l.slots = slices.DeleteFunc(l.slots, func(s slot) bool { return s.file == file })
	if len(l.slots) == 0 {
		delete(x.byName, l.name)
		x.ordered.Delete(l)
		x.recent = nil
	}
}

// get returns a key's latest write, whose value is empty if it was a delete.
func (x *index) get(group persistence.GroupID, key []byte) (persistence.Entry, bool) {
	var buffer [64]byte
	if l := x.byName[string(leafName(buffer[:0], group, key))]; l != nil {
		if i, found := x.find(l, key); found {
			return x.entry(l.slots[i]), true
		}
	}
	return persistence.Entry{}, false
}

// ascend visits the latest writes in a range, deletes included, while visit returns true.
func (x *index) ascend(group persistence.GroupID, r persistence.Range, visit func(persistence.Entry) bool) {
	start := commit.Start(r)
	first := &leaf{name: string(leafName(nil, group, start))}
	x.ordered.AscendGreaterOrEqual(first, func(l *leaf) bool {
		if l.group() != group {
			return false
		}
		from := 0
		if l.name == first.name {
			from, _ = x.find(l, start)
		}
		for _, s := range l.slots[from:] {
			if entry := x.entry(s); !bytes.HasPrefix(entry.Key, r.Prefix) || !visit(entry) {
				return false
			}
		}
		return true
	})
}

// groups lists those that have writes, deletes included.
func (x *index) groups() (groups []persistence.GroupID) {
	for next, found := persistence.GroupID(0), true; found; {
		found = false
		x.ordered.AscendGreaterOrEqual(&leaf{name: string(leafName(nil, next, nil))}, func(l *leaf) bool {
			groups, next, found = append(groups, l.group()), l.group()+1, l.group() < math.MaxUint32
			return false
		})
	}
	return groups
}

// collect appends a leaf's writes, those in the slots that pass, to writes that sort before them.
func (x *index) collect(writes []commit.Write, l *leaf, pass func(slot) bool) []commit.Write {
	group := l.group()
	for _, s := range l.slots {
		if !pass(s) {
			continue
		}
		if len(writes) == 0 || writes[len(writes)-1].Group != group {
			writes = append(writes, commit.Write{Group: group})
		}
		w := &writes[len(writes)-1]
		if len(w.Batch) == cap(w.Batch) { // append's own small steps would copy a large batch five times over
			w.Batch = slices.Grow(w.Batch, max(len(l.slots), 2*len(w.Batch)))
		}
		w.Batch = append(w.Batch, x.entry(s))
	}
	return writes
}
