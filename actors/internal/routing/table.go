// Package routing matches topics to subscribers: the table of filters, and the immutable route sets that are made from it.
// It knows a subscriber only by its rank.
package routing

import (
	"bytes"
	"hash/maphash"
	"iter"
	"strings"

	"actormq/actors/internal/record"
	"actormq/actors/internal/slab"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
	"actormq/internal/base/selector"
)

// PlainRank is set in the rank of a subscriber that has no queue. Any other's rank is its queue's id.
const PlainRank = 1 << 63

// FilterID is a filter's number in its Table, for as long as it is there; 0 for none.
type FilterID uint32

// List is one subscriber's filters, in the order of their coming. The subscriber keeps it, and the Table changes it.
type List struct {
	first  FilterID
	length uint32
}

// Len is their number.
func (l List) Len() int { return int(l.length) }

// Table holds topic filters. Adding, finding and removing one takes the same time however many there are, and
// only one with a selector takes a pointer. The zero Table is empty. It is not safe for concurrent use.
type Table struct {
	rows      slab.Rows[row]
	texts     slab.Bytes
	byKey     slab.Index // those past the first of their subscriber, which most have alone
	names     names      // of the first filter of each name
	selectors map[FilterID]*selector.Selector
}

// seed keeps clients from choosing names that collide. No result depends on it.
var seed = maphash.MakeSeed()

// row is a filter.
type row struct {
	rank  uint64
	text  slab.Value // its name and, if it is unusual, the rest
	rings [2]struct{ previous, next FilterID }
	kind  message.DestinationKind // 0 in a row that is free
	qos   uint8
	flags flags
}

// Each filter is in two circular lists.
type ring int

const (
	ofSubscriber ring = iota
	ofName            // unless it is a member of a shared subscription
)

type flags uint16

const (
	noLocal flags = 1 << iota
	mqtt
	retainAsPublished
	leadingWildcard
	member      // of a shared subscription, whose own filter does the matching
	selective   // it has a selector
	unusual     // it has a Share, an ID, a Client or a During
	firstOfName // the one that names finds
	keyed       // it is in byKey
)

func (t *Table) row(id FilterID) *row { return t.rows.At(uint32(id)) }

// Len is the number of filters.
func (t *Table) Len() int { return t.rows.Len() }

// End is greater than every filter's id.
func (t *Table) End() FilterID { return FilterID(t.rows.End()) }

// Has reports whether a filter has this id.
func (t *Table) Has(id FilterID) bool { return t.row(id).kind != 0 }

// Rank returns that of a filter's subscriber.
func (t *Table) Rank(id FilterID) uint64 { return t.row(id).rank }

// Find returns a subscriber's filter with this record.FilterKey, or 0.
func (t *Table) Find(list List, key []byte) FilterID {
	if list.length == 0 {
		return 0
	}
	for n := range t.byKey.Find(uint32(maphash.Bytes(seed, key))) {
		if t.hasKey(FilterID(n), key) {
			return FilterID(n)
		}
	}
	if t.row(list.first).flags&keyed == 0 && t.hasKey(list.first, key) {
		return list.first
	}
	return 0
}

func (t *Table) hasKey(id FilterID, key []byte) bool {
	f := t.Get(id)
	return bytes.Equal(key, record.FilterKey(t.row(id).rank, &f.Filter))
}

// Put adds a subscriber's filter, or replaces the one with its key, which keeps its id.
func (t *Table) Put(list *List, rank uint64, key []byte, f *record.StoredFilter) FilterID {
	id := t.Find(*list, key)
	if id != 0 {
		t.fill(id, f)
		return id
	}
	id = FilterID(t.rows.Add(row{rank: rank}))
	if t.fill(id, f); list.length > 0 {
		t.byKey.Add(uint32(maphash.Bytes(seed, key)), uint32(id))
		t.row(id).flags |= keyed
	}
	list.first, list.length = t.join(ofSubscriber, list.first, id), list.length+1
	if f.Share == "" {
		if hash := hashOf(f.To); t.join(ofName, t.named(f.To, hash), id) == id {
			t.names.add(f.To, hash, id)
			t.row(id).flags |= firstOfName
		}
	}
	return id
}

func (t *Table) fill(id FilterID, f *record.StoredFilter) {
	r, rest := t.row(id), f.Share != "" || f.ID != 0 || f.Client != "" || f.During != 0
	leads := message.LiteralPrefix(f.To.Name) == ""
	r.kind, r.qos = f.To.Kind, f.QoS
	r.flags = r.flags&(firstOfName|keyed) | flags(pack.Flags(f.NoLocal, f.MQTT, f.RetainAsPublished, leads, f.Share != "", f.Selector != nil, rest))
	var short [128]byte
	text := pack.Text(short[:0], f.To.Name)
	if rest {
		text = pack.Text(pack.Text(pack.Uint(pack.Uint(text, f.During), uint64(f.ID)), f.Share), f.Client)
	}
	t.texts.Set(&r.text, text)
	if delete(t.selectors, id); f.Selector != nil {
		if t.selectors == nil {
			t.selectors = make(map[FilterID]*selector.Selector)
		}
		t.selectors[id] = f.Selector
	}
}

// Get undoes Put.
func (t *Table) Get(id FilterID) record.StoredFilter {
	f := t.Borrow(id)
	f.To.Name = strings.Clone(f.To.Name)
	return f
}

// Borrow is Get with a name that is valid only until the table changes.
func (t *Table) Borrow(id FilterID) (f record.StoredFilter) {
	r := t.row(id)
	text := pack.NewReader(t.texts.Get(r.text))
	f.To, f.QoS = message.Destination{Kind: r.kind, Name: slab.Lend(text.Bytes())}, r.qos
	f.NoLocal, f.MQTT, f.RetainAsPublished = r.flags&noLocal != 0, r.flags&mqtt != 0, r.flags&retainAsPublished != 0
	if r.flags&unusual != 0 {
		f.During, f.ID, f.Share, f.Client = text.Uint(), uint32(text.Uint()), text.Text(), text.Text()
	}
	if r.flags&selective != 0 {
		f.Selector = t.selectors[id]
	}
	return f
}

// During returns that field of a filter, without the cost of Get.
func (t *Table) During(id FilterID) uint64 {
	text := pack.NewReader(t.texts.Get(t.row(id).text))
	text.Bytes()
	return text.Uint()
}

// Peek returns a filter's destination without copying the name, which is valid only until the table changes.
func (t *Table) Peek(id FilterID) message.Destination {
	r := t.row(id)
	name := pack.NewReader(t.texts.Get(r.text)).Bytes()
	return message.Destination{Kind: r.kind, Name: slab.Lend(name)}
}

// Remove takes a filter out of the table, and off its subscriber's list.
func (t *Table) Remove(list *List, id FilterID) {
	r := t.row(id)
	if next := t.leave(ofSubscriber, id); list.first == id {
		list.first = next
	}
	list.length--
	if r.flags&member == 0 {
		if next := t.leave(ofName, id); r.flags&firstOfName != 0 && next != 0 {
			t.names.hand(id, next)
			t.row(next).flags |= firstOfName
		} else if r.flags&firstOfName != 0 {
			t.names.remove(t.Peek(id), id)
		}
	}
	if r.flags&keyed != 0 {
		t.byKey.Remove(uint32(id))
	}
	t.texts.Set(&r.text, nil)
	delete(t.selectors, id)
	t.rows.Remove(uint32(id))
}

// Of yields a subscriber's filters. The loop may remove the one that it is given.
func (t *Table) Of(list List) iter.Seq[FilterID] {
	return func(yield func(FilterID) bool) {
		id := list.first
		for range list.length {
			next := t.row(id).rings[ofSubscriber].next
			if !yield(id) {
				return
			}
			id = next
		}
	}
}

// Leader returns the filter that Leads those with just this name, or 0 if none has it.
func (t *Table) Leader(to message.Destination) FilterID { return t.named(to, hashOf(to)) }

// Taker is a subscriber that has a filter with a topic's very name.
type Taker struct {
	Rank  uint64
	Alone bool // it has no other filter
}

// Takers yields those of a topic, given its Leader.
func (t *Table) Takers(topic string, leader FilterID) iter.Seq[Taker] {
	return func(yield func(Taker) bool) {
		hidden := hiddenFrom(topic)
		for id, more := leader, leader != 0; more; more = id != leader {
			r := t.row(id)
			if !hidden.from(r.flags&mqtt != 0, r.flags&leadingWildcard != 0) && !yield(Taker{r.rank, r.rings[ofSubscriber].next == id}) {
				return
			}
			id = r.rings[ofName].next
		}
	}
}

// Leads reports whether a filter stands for all that have its name. Exactly one of them does.
func (t *Table) Leads(id FilterID) bool { return t.row(id).flags&firstOfName != 0 }

// named returns the first filter with this very name, or 0.
func (t *Table) named(to message.Destination, hash uint32) FilterID {
	for n := range t.names.index.Find(hash) {
		if t.Peek(FilterID(n)) == to {
			return FilterID(n)
		}
	}
	return 0
}

// join puts a filter last in the ring that begins with first, which may be 0, and returns the ring's first.
func (t *Table) join(in ring, first, id FilterID) FilterID {
	own := &t.row(id).rings[in]
	if first == 0 {
		own.previous, own.next = id, id
		return id
	}
	head := &t.row(first).rings[in]
	own.previous, own.next = head.previous, first
	t.row(head.previous).rings[in].next, head.previous = id, id
	return first
}

// leave undoes join, and returns the next in the ring, or 0 if none is left.
func (t *Table) leave(in ring, id FilterID) FilterID {
	own := t.row(id).rings[in]
	if own.next == id {
		return 0
	}
	t.row(own.previous).rings[in].next, t.row(own.next).rings[in].previous = own.next, own.previous
	return own.next
}

// HasSelectors reports whether any filter has one.
func (t *Table) HasSelectors() bool { return len(t.selectors) > 0 }
