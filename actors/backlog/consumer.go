package backlog

import (
	"cmp"
	"hash/fnv"
	"maps"
	"slices"
)

// Credit is a position, not an increment, so a repeated grant cannot double it.
// The last message may overshoot Bytes, so that one larger than the window still moves.
type Credit struct{ Count, Bytes uint64 }

// Consumer is one taker of messages. The exported fields are set before Attach.
type Consumer struct {
	ID        uint64 // rises with the time of subscribing
	Filter    Filter // nil for all messages
	Exclusive bool
	Priority  int
	Browser   bool
	Sent      Credit // what it has been handed so far

	limit    Credit
	draining bool
	ended    bool // its browse
	view     *view
	outbox   []Entry
}

func (c *Consumer) hasCredit() bool {
	return c.Sent.Count < c.limit.Count && c.Sent.Bytes < c.limit.Bytes
}

// Grant sets how far the consumer may be served. With drain, a Dry handover follows as
// soon as it has had all that it can get, and what is left of its credit lapses.
func (c *Consumer) Grant(limit Credit, drain bool) { c.limit, c.draining = limit, drain }

// Draining reports whether a Dry handover is still to come.
func (c *Consumer) Draining() bool { return c.draining }

// Attach adds a consumer, with no credit.
func (b *Backlog) Attach(c *Consumer) {
	i := slices.IndexFunc(b.views, func(v *view) bool { return !v.browsing && sameFilter(v.filter, c.Filter) })
	if i >= 0 && !c.Browser {
		c.view = b.views[i]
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
// if that is nil, into a transaction. group is its GroupKey.
func (b *Backlog) Hold(holder *Consumer, pos Position, group uint64) {
	b.leases[pos] = lease{holder: holder}
	b.withdraw(pos)
	if holder != nil && group != 0 {
		b.groups.assign(group, holder)
	}
}

// Detach removes a consumer. Messages that it never saw go back uncounted, except those
// in keep, which are part of a transaction and stay out until settled or returned.
func (b *Backlog) Detach(c *Consumer, keep []Position) {
	for _, pos := range keep {
		if b.leases[pos].holder == c {
			b.leases[pos] = lease{}
		}
	}
	is := func(other *Consumer) bool { return other == c }
	b.consumers = slices.DeleteFunc(b.consumers, is)
	if c.view.consumers = slices.DeleteFunc(c.view.consumers, is); len(c.view.consumers) == 0 {
		b.advanceHeads()
		b.views = slices.DeleteFunc(b.views, func(v *view) bool { return v == c.view })
	}
	maps.DeleteFunc(b.groups, func(_ uint64, owner *Consumer) bool { return owner == c })
	var unseen []Position
	for pos, l := range b.leases {
		if l.holder == c {
			unseen = append(unseen, pos)
		}
	}
	slices.Sort(unseen)
	for _, pos := range unseen {
		b.release(pos)
	}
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
