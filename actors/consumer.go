package actors

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"actormq/actors/backlog"
)

// Tag numbers a consumer's held deliveries, from 1 and without gaps.
type Tag uint64

// maxHeld bounds a consumer's unsettled deliveries, whatever its client asks for.
const maxHeld = 1 << 20

// Consumer is a subscription as its connection sees it. It passes on messages as credit
// and the socket allow, and remembers which are unsettled. Like its Client, it belongs to the
// connection's actor.
type Consumer struct {
	client     *Client
	spec       Subscription
	subscriber *subscriber    // its topic filters, unless it is a named subscription
	links      []*link        // changed under the group's lock, for operators to read
	linkOf     map[*box]*link // the same, once there are many
	wide       atomic.Bool    // there are
	patterns   []*queuePattern
	replays    []*replay // in the order of sending; some may have ended
	// queueFilters is its share of the group's subscriptions that no subscriber accounts for.
	queueFilters int
	queueNames   nameCost // what those are charged

	waiting         fifo[waiting]     // from boxes, and retained messages
	direct          fifo[[]topicCopy] // straight from topics
	released        []*keptCopy       // direct ones that the client gave back, in their first order
	waitingBytes    int64             // the memory of waiting, and of the kept copies
	chargedBytes    int64             // as the group's figure has it
	credit          credit
	drains          uint64 // so far
	undrained       int    // links whose Dry handover is due
	marks, marked   uint64 // see markUnflaggable: how many batches of marks were written, and are on disk
	held            []held // by tag; some may be settled
	holes           int    // settled ones in held
	lastTag         Tag
	receivedThrough Tag   // none up to here counts against the prefetch
	claimedThrough  Tag   // none up to here is unsettled
	sent            int64 // deliveries so far
	prefetch        int
	inUse           int // held deliveries that count against the prefetch
	allowed         int // credit from Allow
	drained         func()
	inFlight        atomic.Int32 // unsettled deliveries at the last flush, for operators

	stirred, replaying, ended, closed bool
}

// waiting is a message that has yet to go on the wire.
type waiting struct {
	backlog.Entry
	link *link  // nil if no box has it
	mark uint64 // it may go once Consumer.marked has reached this
}

// keptCopy is a plain subscriber's message that its client may give back.
type keptCopy struct {
	topicCopy
	first   Tag // of its first delivery
	returns int32
}

// wait puts a message that no box has in line.
func (c *Consumer) wait(e backlog.Entry) {
	c.waiting.push(waiting{Entry: e})
	c.waitingBytes += int64(e.Footprint())
}

// passOver notes that a message of waiting is there no longer.
func (c *Consumer) passOver(w *waiting) {
	if c.waitingBytes -= int64(w.Footprint()); w.link != nil {
		c.credit.passedBytes += int64(w.Size)
	}
}

// charge brings the group's figure up to date.
func (c *Consumer) charge() {
	c.client.group.memory.add(queued, c.waitingBytes-c.chargedBytes)
	c.chargedBytes = c.waitingBytes
}

// stir has the consumer looked at in the next flush.
func (c *Consumer) stir() {
	if !c.stirred {
		c.stirred, c.client.stirred = true, append(c.client.stirred, c)
	}
}

// Resume offers again what was answered with NotNow.
func (c *Consumer) Resume() { c.stir() }

// SetPrefetch changes the Subscription's Prefetch.
func (c *Consumer) SetPrefetch(prefetch int) {
	c.prefetch = prefetch
	c.stir()
}

// Allow sets how many more deliveries a consumer with no prefetch may get. It calls off a Drain.
func (c *Consumer) Allow(count int) {
	c.allowed, c.drained = count, nil
	c.stir()
}

// Drain uses the credit from Allow on what is there now, lets the rest lapse, and calls done.
// For a browser that is when the credit is used up or, after Ended, at once.
func (c *Consumer) Drain(done func()) {
	c.drained = done
	if c.stir(); c.spec.Browse {
		return
	}
	c.drains++
	c.client.group.view(func() {
		for _, l := range c.links {
			if l.drained(); l.box.totals.count > 0 {
				l.drain, l.news.drain = c.drains, c.drains
				c.undrained++
				l.touch()
			}
		}
	})
}

// room is how many more deliveries the client will take.
func (c *Consumer) room() int {
	room := c.allowed
	if c.prefetch > 0 {
		room = c.prefetch - c.inUse
	}
	return min(room, maxHeld-len(c.held)+c.holes)
}

// boxDeleted ends a link whose box is gone. A lasting queue comes back, empty, for a consumer that named it.
func (c *Consumer) boxDeleted(l *link) {
	if l.closed {
		return
	}
	c.disconnect(l)
	b := l.box
	named := slices.ContainsFunc(c.spec.Filters, func(f Filter) bool { return f.To == b.destination() })
	switch {
	case c.client.state >= parting, b.kind == spillBox || b.kind == queueBox && (!named || c.spec.Browse):
	case b.kind == queueBox:
		c.client.write(func(ch *change) { c.connect(ch, ch.queue(b.name), l.filter) })
	case c.spec.Ended != nil:
		c.spec.Ended(fmt.Errorf("%w: %s was deleted", ErrNotFound, b))
	default:
		c.client.wire.Close(fmt.Errorf("%w: %s was deleted", ErrEvicted, b))
	}
}

// AllSeen is for Close, when the client may have seen every delivery.
const AllSeen Tag = math.MaxUint64

// Close ends the consumer. Its unsettled messages return in order, and those up to lastSeen
// count as delivered. Those acknowledged in a transaction wait for that to end.
// A durable subscription or a stored session stays.
func (c *Consumer) Close(lastSeen Tag) {
	if c.closed {
		return
	}
	c.closed = true
	c.each(Span{1, AllSeen}, func(h *held) {
		if h.exclusive {
			c.remove(h, backlog.Undeliverable, "its QoS 2 handshake began with a member whose session has ended")
		} else {
			c.giveBack(h, h.tag <= lastSeen, false)
		}
	})
	c.disconnect(slices.Clone(c.links)...)
	for ; c.direct.len() > 0; c.direct.pop() {
		c.repay(*c.direct.first())
	}
	c.waiting, c.released, c.waitingBytes = fifo[waiting]{}, nil, 0
	c.charge()
	client := c.client
	client.write(func(ch *change) {
		client.consumers = without(client.consumers, c)
		g := ch.group
		g.subscribed -= c.queueFilters
		for _, p := range c.patterns {
			g.queuePatterns.Remove(p.filter.To.Name, p)
		}
		g.charge(c.queueNames, -1)
		for _, r := range c.replays {
			r.reader = nil
		}
		if s := c.subscriber; s != nil && s.box == nil {
			ch.removeFilters(s)
			if s.spill != nil {
				ch.deleteBox(s.spill, "")
			}
		}
	})
}
