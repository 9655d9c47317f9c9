package client

import (
	"math"
	"slices"

	"actormq/actors/backlog"
	"actormq/actors/internal/queue"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
)

// Consumer is a subscription as its connection sees it. It passes on messages as credit
// and the socket allow, and remembers which are unsettled. Like its Client, it belongs to the
// connection's actor.
type Consumer struct {
	state.Owned
	client *Client
	spec   state.Subscription
	shared state.Consumer // what the rest of the group sees of it

	onDeliver func(*Delivery) Answer
	onBurst   func([]state.Copy) int
	onEnded   func(error)

	outbox  outbox
	unacked unacked
	credit  credit
	replay  *replay // nil if there is nothing to send

	releases, ready, ended, closed bool
	unsynced                       bool // what it is to get first may not be on disk yet
}

func newConsumer(client *Client, r *Subscription) *Consumer {
	c := &Consumer{client: client, onDeliver: r.Deliver, onBurst: r.DeliverBurst, onEnded: r.Ended, releases: r.Releases, spec: state.Subscription{
		Filters: r.Filters, Name: r.Name, ID: r.ID, Session: r.Session, Global: r.Global, Durable: r.Durable, Shared: r.Shared,
		Browse: r.Browse, Exclusive: r.Exclusive, Retroactive: r.Retroactive, Priority: r.Priority, Prefetch: r.Prefetch,
	}}
	c.shared.Endpoint, c.shared.Owner, c.shared.Spec, c.credit.prefetch = &client.endpoint, c, &c.spec, clamp(r.Prefetch)
	return c
}

// takeUp makes its own side of the links and the replays that a Txn has given it.
func (c *Consumer) takeUp(tx *state.Txn) {
	links := c.shared.Links(tx.View)
	first := len(links)
	for first > 0 && links[first-1].Owner == nil {
		first--
	}
	for _, shared := range links[first:] {
		l := &link{Link: shared, consumer: c, attached: shared.Dormant}
		if shared.Owner = l; c.spec.Browse {
			c.credit.undrained++
		}
		l.touch()
	}
	if opening := c.shared.TakeOpening(tx); len(opening) > 0 {
		c.beginWith(opening)
	}
	if c.replay == nil || !c.replay.reading {
		c.replay = nil
		if next, from := c.shared.NextReplay(tx); next != nil {
			c.replay = &replay{current: next, from: from}
		}
	}
	c.markReady()
}

// markReady has the consumer looked at in the next flush.
func (c *Consumer) markReady() {
	if !c.ready {
		c.ready, c.client.ready = true, append(c.client.ready, c)
	}
}

// Resume offers again what was answered with NotNow.
func (c *Consumer) Resume() { c.markReady() }

// Add gives a session's consumer a topic filter, or replaces the one with the same To and Share.
// Use After to confirm it.
func (c *Consumer) Add(f record.Filter, retained state.Retained) error {
	if err := c.client.endpoint.CheckFilter(f, false); err != nil {
		return err
	}
	err := c.client.try(func(tx *state.Txn) error {
		defer c.takeUp(tx)
		return c.shared.AddFilter(tx, f, retained)
	})
	c.replayNext()
	return err
}

// Remove undoes Add, and reports whether there was such a filter. Use After to confirm it.
// What has been delivered can still be acknowledged.
func (c *Consumer) Remove(f record.Filter) (found bool) {
	var shared *state.Link
	if c.client.write(func(tx *state.Txn) { shared, found = c.shared.RemoveFilter(tx, f) }); shared != nil {
		c.unlink(shared)
	}
	return found
}

// accept takes up the offer of a queue.
func (c *Consumer) accept(m *state.Offer) {
	if !c.closed && c.shared.MayRead(m.Queue) {
		c.client.write(func(tx *state.Txn) {
			c.shared.Link(tx, m.Queue, record.Filter{Selector: m.Selector})
			c.takeUp(tx)
		})
	}
}

// unlink takes no more from the links' queues. What has been delivered stays to be settled.
func (c *Consumer) unlink(links ...*state.Link) {
	for _, shared := range links {
		shared.Owner.(*link).close()
	}
	c.outbox.waiting.RemoveFunc(func(w waiting) bool {
		if w.link == nil || !w.link.closed {
			return false
		}
		if c.passOver(&w); w.afterCounts != 0 {
			w.link.giveBack(queue.Return{Slot: w.Slot})
		}
		return true
	})
	if c.markReady(); len(links) > 0 {
		c.client.flushWrites() // a shared subscription may end here, and must know what was consumed
		c.client.write(func(tx *state.Txn) { c.shared.Unlink(tx, links) })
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
	client := c.client
	c.closed = true
	c.each(Through(AllSeen), func(d *delivered) {
		if d.exclusive {
			c.remove(d, backlog.Undeliverable, "its QoS 2 handshake began with a member whose session has ended")
		} else {
			c.giveBack(d, d.tag <= lastSeen, false)
		}
	})
	var links []*state.Link
	client.group.View(func(v state.View) { links = slices.Clone(c.shared.Links(v)) })
	c.unlink(links...)
	c.abandonOutbox()
	c.outbox = outbox{chargedBytes: c.outbox.chargedBytes}
	c.outbox.charge(client.group)
	client.open = slices.DeleteFunc(client.open, func(other *Consumer) bool { return other == c })
	client.write(c.shared.Close)
}
