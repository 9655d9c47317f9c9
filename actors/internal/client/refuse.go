package client

import (
	"actormq/actors/backlog"
	"actormq/actors/internal/queue"
	"actormq/actors/internal/state"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
	"actormq/internal/base/rare"
)

// What a client may do with a delivery other than consume it.

// Holds reports whether a delivery is still to be settled, or is in a transaction that may roll back.
func (c *Consumer) Holds(tag Tag) bool {
	u := &c.unacked
	i := u.search(tag)
	return i < len(u.all) && u.all[i].tag == tag && u.all[i].state != settled
}

// Received settles nothing, but stops deliveries counting against the prefetch.
func (c *Consumer) Received(span Span) {
	u := &c.unacked
	span.First = max(span.First, u.receivedThrough+1)
	if i := u.search(u.receivedThrough + 1); i == len(u.all) || span.First <= u.all[i].tag {
		u.receivedThrough = max(u.receivedThrough, min(span.Last, u.lastTag))
	}
	c.each(span, u.free)
}

// Redelivered counts one more delivery that the client made from its own buffer.
func (c *Consumer) Redelivered(span Span) { c.each(span, func(d *delivered) { d.repeats++ }) }

// Release returns deliveries to their place in line. If seen, they count as delivered.
func (c *Consumer) Release(span Span, seen bool) {
	c.each(span, func(d *delivered) { c.giveBack(d, seen, false) })
}

func (c *Consumer) giveBack(d *delivered, seen, retry bool) {
	kept := d.kept
	if c.forget(d); d.link == nil {
		c.release(d, kept, seen)
		return
	}
	slot := d.slot
	slot.Returned = true
	if slot.Returns += d.repeats; seen {
		slot.Returns++
	}
	c.traceStep(d, trace.Returned)
	d.link.giveBack(queue.Return{Slot: slot, Retry: retry})
}

func (l *link) giveBack(r queue.Return) {
	n := l.note()
	n.Returned = append(n.Returned, r)
	l.Returns.Add(1)
	l.touch()
}

// Nack is a consumer's "this one failed". It is Reject, but more policies retry it.
func (c *Consumer) Nack(span Span, cause string) { c.refuse(span, cause, true) }

// Reject dead-letters deliveries, with the client's cause, unless their queue's policy retries or drops them.
func (c *Consumer) Reject(span Span, cause string) { c.refuse(span, cause, false) }

// RejectForGood is Reject where another delivery would be of no use, so no policy retries it.
func (c *Consumer) RejectForGood(span Span, cause string) {
	c.each(span, func(d *delivered) { c.remove(d, backlog.Rejected, cause) })
}

func (c *Consumer) refuse(span Span, cause string, nack bool) {
	c.each(span, func(d *delivered) {
		if c.retries(d, nack) {
			rare.RejectionRetried.Reach(c.client.group.Host)
			d.repeats = 0 // a JMS client goes on counting from the number that it is given, and would never try again
			c.giveBack(d, true, true)
		} else {
			c.remove(d, backlog.Rejected, cause)
		}
	})
}

func (c *Consumer) retries(d *delivered, nack bool) (retries bool) {
	if d.link != nil {
		c.client.group.View(func(v state.View) { retries = d.link.Queue.Policy(v).Retries(int(d.slot.Returns), nack) })
	}
	return retries
}

// retryMillis is Delivery.RetryMillis for a message that has been delivered this often.
func (c *Consumer) retryMillis(l *link, earlier int) (millis int64) {
	c.client.group.View(func(v state.View) {
		if p := l.Queue.Policy(v); p.Retries(earlier-1, false) {
			millis = max(p.Backoff(earlier).Milliseconds(), 1)
		}
	})
	return millis
}

// Expire treats deliveries as expired, because the client found them so.
func (c *Consumer) Expire(span Span) {
	c.each(span, func(d *delivered) { c.remove(d, backlog.Expired, "") })
}

// remove discards a delivery by a rule. A dead letter needs the message, so it is read back first.
func (c *Consumer) remove(d *delivered, reason backlog.Reason, cause string) {
	if d.link == nil {
		c.traceLoss(d, trace.Removed, reason, cause)
		c.forget(d)
		return
	}
	client, tag, l, e := c.client, d.tag, d.link, backlog.Entry{Slot: d.slot}
	c.unacked.claim(d)
	client.readBack(l.Queue, e.Pos, func(m *message.Message, err error) {
		if d := c.unacked.at(tag); err != nil {
			c.giveBack(d, true, false)
		} else {
			e.Msg = m
			client.writeSoon(func(tx *state.Txn) { l.Queue.Discard(tx, &e, reason, cause) })
			c.forget(d)
			l.settle(e.Slot)
		}
		c.tidy()
	})
}
