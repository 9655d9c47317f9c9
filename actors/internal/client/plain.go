package client

import (
	"cmp"
	"slices"

	"actormq/actors/backlog"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/state"
	"actormq/actors/internal/trace"
)

// A plain subscriber's messages come straight from their topics, and no queue has them.

// keptCopy is one that its client may give back.
type keptCopy struct {
	state.Copy
	first   Tag // of its first delivery
	returns int32
}

func (c *Consumer) takeCopies(copies *state.Copies) {
	if c.closed {
		c.abandon(copies)
		return
	}
	c.outbox.direct.Push(copies)
	c.markReady()
}

// pushDirect puts copies in line that came in no letter, and returns what they count as.
func (o *outbox) pushDirect(copies []state.Copy) (bytes int64) {
	bytes = state.BytesOf(copies)
	o.direct.Push(&state.Copies{Items: copies, Bytes: bytes})
	return bytes
}

// beginWith puts copies in line that are older than the subscriber. They wait for a sync, since their senders may still be waiting for it too.
func (c *Consumer) beginWith(copies []state.Copy) {
	c.outbox.pushDirect(copies)
	c.unsynced = true
	c.client.group.Barrier(func(err error) {
		c.client.later(func() {
			c.unsynced = err != nil
			c.markReady()
		})
	})
}

// takeOverflow takes messages off the disk at once. They are delivered at most once,
// and a subscriber that has stalled must hold nothing there that cannot be dropped.
func (l *link) takeOverflow(entries []backlog.Entry) {
	c, copies := l.consumer, make([]state.Copy, len(entries))
	for i, e := range entries {
		copies[i] = state.Copy{Msg: e.Msg, Grant: e.Grant}
		c.trace(e.Msg.ID, l, e.Pos, trace.PassedOn)
		c.trace(e.Msg.ID, nil, 0, trace.Made)
		l.consume(e.Slot)
	}
	c.shared.Subscriber.Owe(c.client.group, c.outbox.pushDirect(copies))
}

// repay takes the first copies off a letter, and off what the subscriber is owed.
func (c *Consumer) repay(copies *state.Copies, count int) {
	bytes := copies.Bytes
	if count < len(copies.Items) {
		bytes = state.BytesOf(copies.Items[:count])
	}
	copies.Items, copies.Bytes = copies.Items[count:], copies.Bytes-bytes
	c.shared.Subscriber.Owe(c.client.group, -bytes)
}

// pumpDirect reports whether all direct copies have gone. They are older than any on disk.
func (c *Consumer) pumpDirect(now int64) bool {
	var w waiting
	for direct := &c.outbox.direct; direct.Len() > 0; direct.Pop() {
		copies, n := *direct.First(), 0
		if copies.Burst {
			n = c.offerBurst(copies.Items)
		}
		for ; n < len(copies.Items); n++ {
			if w.Msg, w.Grant = copies.Items[n].Msg, copies.Items[n].Grant; !c.offer(&w, nil, now) {
				break
			}
		}
		if c.repay(copies, n); len(copies.Items) > 0 {
			return false
		}
	}
	return true
}

// offerBurst is offer for as many of a burst as the connector takes at once. It returns their number.
func (c *Consumer) offerBurst(burst []state.Copy) int {
	client, first := c.client, burst[0].Msg
	if c.onBurst == nil || c.credit.prefetch == 0 || c.room() <= 0 || client.wire.Congested() ||
		!policy.Allows(client.endpoint.Login.Access, policy.Read, first.To) {
		return 0
	}
	sent := c.onBurst(burst)
	if client.round.delivered += int64(sent); sent > 0 {
		c.traceRun(trace.Run{First: first.ID, Count: uint64(sent)})
	}
	return sent
}

// release puts a message that the client gave back in line again, if it was kept. If not, it is dropped.
func (c *Consumer) release(d *delivered, kept *keptCopy, seen bool) {
	if c.spec.Browse {
		return
	}
	if c.closed {
		c.traceLoss(d, trace.Abandoned, backlog.Kept, "")
		return
	}
	if kept == nil {
		c.traceLoss(d, trace.Removed, backlog.Slow, "the subscriber gave it back, and no queue had it")
		c.countDrop(backlog.Slow)
		return
	}
	if kept.returns += d.repeats; seen {
		kept.returns++
	}
	o := &c.outbox
	at, _ := slices.BinarySearchFunc(o.released.All(), kept.first, func(other *keptCopy, first Tag) int { return cmp.Compare(other.first, first) })
	o.released.Replace(slices.Insert(o.released.All(), at, kept))
	o.bytes += kept.Bytes()
	c.traceStep(d, trace.Returned)
}

// pumpReleased reports whether all that the client gave back has gone again.
func (c *Consumer) pumpReleased(now int64) bool {
	o := &c.outbox
	for ; o.released.Len() > 0; o.released.Pop() {
		kept := *o.released.First()
		w := waiting{Entry: backlog.Entry{Msg: kept.Msg, Grant: kept.Grant, Slot: backlog.Slot{Returns: kept.returns, Returned: true}}}
		if !c.offer(&w, kept, now) {
			return false
		}
		o.bytes -= kept.Bytes()
	}
	return true
}
