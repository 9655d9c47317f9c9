package backlog

import (
	"cmp"
	"hash/fnv"
	"maps"
	"slices"
)

// Credit is what a consumer can still take. All the Backlogs that serve it draw on the
// same credit at the same time, so Take may fail although Available has just said yes.
type Credit interface {
	Available() bool
	// Take uses up one message's worth. The last message may overshoot in bytes, so that any size moves.
	Take(bytes int32) bool
}

// Consumer is one taker of messages. The exported fields are set before Attach.
type Consumer struct {
	ID        uint64 // rises with the time of subscribing
	Filter    Filter // nil for all messages
	Credit    Credit
	Exclusive bool
	Priority  int
	Browser   bool

	starved    bool // it had no credit for a message, and is passed over until Wake
	told       bool // a Handover has said so
	woken      bool // a Handover has to answer Wake
	readAnswer bool // a page has been read for it since Wake
	draining   bool
	closed     bool
	ended      bool // its browse
	view       *view
	outbox     []Entry
	lastRun    int // the length of the last outbox, to size the next
}

// hasCredit is asked only when there may be a message for the consumer.
func (c *Consumer) hasCredit() bool {
	if c.closed || c.starved {
		return false
	}
	c.starved = !c.Credit.Available()
	return !c.starved
}

// Wake says that a starved consumer has credit again. A Handover answers it, once the consumer has had its chance.
func (c *Consumer) Wake() { c.starved, c.told, c.woken, c.readAnswer = false, false, true, false }

// Drain asks for a Dry handover, as soon as there is nothing more for the consumer.
func (c *Consumer) Drain() { c.draining = true }

// Attach adds a consumer.
func (b *Backlog) Attach(c *Consumer) {
	i := slices.IndexFunc(b.views, func(v *view) bool { return !v.browsing && sameFilter(v.filter, c.Filter) })
	if i >= 0 && !c.Browser {
		c.view = b.views[i]
		b.rebalance(c.view)
	} else {
		c.view = &view{filter: c.Filter, browsing: c.Browser, until: b.tail.Serial}
		b.addLanes(c.view)
		b.views = append(b.views, c.view)
	}
	c.view.consumers, c.view.ranked = append(c.view.consumers, c), c.view.ranked || c.Priority != 0
	at, _ := slices.BinarySearchFunc(b.consumers, c, func(a, b *Consumer) int { return cmp.Compare(a.ID, b.ID) })
	b.consumers = slices.Insert(b.consumers, at, c)
}

func sameFilter(a, b Filter) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.String() == b.String()
}

// ResumeBrowse has a browser that was attached to a failed predecessor go on after pos.
func (c *Consumer) ResumeBrowse(pos Position) {
	for _, l := range c.view.lanes {
		if l.number < pos.Lane() {
			l.cursor = c.view.until
		} else if l.number == pos.Lane() {
			l.cursor = pos.Serial()
		}
	}
}

// Hold records that a message went out before this Backlog was made, to holder or,
// if that is nil, into a transaction. bond is as from Entry.Bond.
func (b *Backlog) Hold(holder *Consumer, pos Position, bond uint64) {
	held := lease{holder: holder}
	switch {
	case holder == nil || bond == 0:
	case bond > buckets:
		b.groups.assign(bond, holder)
	default:
		held.bucket = uint32(bond)
		holder.view.stick(held.bucket, holder)
	}
	b.leases[pos] = held
	b.withdraw(pos)
}

// Close gives a consumer nothing more. Messages that it never saw go back uncounted. Those in keep are
// part of a transaction, and stay out until settled or returned. Until Detach it keeps its message groups
// and its place as the exclusive consumer, or a successor could overtake what the transaction returns.
func (b *Backlog) Close(c *Consumer, keep []Position) {
	c.closed = true
	slices.Sort(keep)
	var unseen []Position
	for pos, l := range b.leases {
		if l.holder != c {
			continue
		}
		if _, kept := slices.BinarySearch(keep, pos); !kept {
			unseen = append(unseen, pos)
		}
	}
	slices.Sort(unseen)
	for _, pos := range unseen {
		b.release(pos)
	}
}

// Detach removes a consumer. Whatever it still holds goes back uncounted.
func (b *Backlog) Detach(c *Consumer) {
	is := func(other *Consumer) bool { return other == c }
	b.consumers = slices.DeleteFunc(b.consumers, is)
	if c.view.consumers = slices.DeleteFunc(c.view.consumers, is); len(c.view.consumers) == 0 {
		b.advanceHeads()
		b.views = slices.DeleteFunc(b.views, func(v *view) bool { return v == c.view })
	}
	maps.DeleteFunc(b.groups, func(_ uint64, owner *Consumer) bool { return owner == c })
	maps.DeleteFunc(c.view.sticky, func(_ uint32, owner *Consumer) bool { return owner == c })
	b.Close(c, nil)
}

// refusal is the consumers that cannot take one message, and why the last of them could not.
type refusal struct {
	by     []*Consumer
	reason Reason
}

// Decline puts back a message that its holder cannot take, for another consumer.
// Once none is left that could, the message is removed for this reason.
func (b *Backlog) Decline(holder *Consumer, slot Slot, reason Reason) {
	if b.leases[slot.Pos].holder != holder {
		return
	}
	if b.declined == nil {
		b.declined = make(map[Position]refusal)
	}
	others := slices.DeleteFunc(b.declined[slot.Pos].by, func(c *Consumer) bool { return c.closed })
	b.declined[slot.Pos] = refusal{append(others, holder), reason}
	b.Return(holder, slot, 0)
}

// anyoneLeftFor reports whether a consumer that has not declined a message would be offered it.
func (b *Backlog) anyoneLeftFor(e *Entry, declined []*Consumer, exclusive *Consumer) bool {
	return slices.ContainsFunc(b.consumers, func(c *Consumer) bool {
		return !c.closed && !c.Browser && (exclusive == nil || exclusive == c) && !slices.Contains(declined, c) && b.wanted(c.view, e)
	})
}

// GroupKey stands for a message group's name. It is 0 for none.
func GroupKey(name string) uint64 {
	if name == "" {
		return 0
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name))
	return hash.Sum64() | 1<<63
}

// groupOwners says which consumer has each message group. Past maxGroups, new
// groups share a fixed number of buckets, which keeps their order in bounded memory.
type groupOwners map[uint64]*Consumer

const (
	maxGroups    = 65536
	groupBuckets = 1024
)

func (g groupOwners) owner(key uint64) *Consumer { return cmp.Or(g[key], g[key%groupBuckets]) }

func (g *groupOwners) assign(key uint64, c *Consumer) {
	if *g == nil {
		*g = make(groupOwners)
	}
	if len(*g) >= maxGroups {
		key %= groupBuckets
	}
	(*g)[key] = c
}
