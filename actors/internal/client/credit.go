package client

import (
	"math"

	"actormq/actors/internal/fifo"
	"actormq/actors/internal/queue"
	"actormq/actors/internal/state"
)

// maxWoken is how many starved links are offered the same credit at once.
const maxWoken = 16

// credit is a consumer's side of its flow control.
type credit struct {
	shared queue.Credit

	prefetch int32
	allowed  int32 // from Allow, for a consumer with no prefetch

	granted     state.Amount // all that was ever added to shared
	received    int64        // messages that have come from queues
	passedBytes int64        // of those that are no longer waiting
	starved     fifo.Rare[*link]
	woken       int32 // links that have yet to answer
	undrained   int32 // links whose Dry handover is due
	adopted     int32 // shared messages moved into its session, less those that the session has handed over since
	adopting    int32 // those of them that are not on disk yet
	session     *link // that to its stored session's queue, once that has been heard from

	drained func()
	drains  uint64 // so far
}

func clamp(count int) int32 { return int32(min(max(count, 0), math.MaxInt32)) }

// SetPrefetch changes the Subscription's Prefetch.
func (c *Consumer) SetPrefetch(prefetch int) {
	c.credit.prefetch = clamp(prefetch)
	c.markReady()
}

// Allow sets how many more deliveries a consumer with no prefetch may get. It calls off a Drain.
func (c *Consumer) Allow(count int) {
	c.credit.allowed, c.credit.drained = clamp(count), nil
	c.markReady()
}

// Drain uses the credit from Allow on what is there now, lets the rest lapse, and calls done.
// For a browser that is when the credit is used up or, after Ended, at once.
func (c *Consumer) Drain(done func()) {
	cr := &c.credit
	cr.drained = done
	if c.markReady(); c.spec.Browse {
		return
	}
	cr.drains++
	c.client.group.View(func(v state.View) {
		for _, shared := range c.shared.Links(v) {
			l := shared.Owner.(*link)
			if l.endDrain(); l.Queue.Extent(v).Count > 0 {
				l.drain, l.note().Drain = cr.drains, cr.drains
				cr.undrained++
				l.touch()
			}
		}
	})
}

// room is how many more deliveries the client will take.
func (c *Consumer) room() int {
	room := int(c.credit.allowed)
	if c.credit.prefetch > 0 {
		room = int(c.credit.prefetch) - c.unacked.inUse
	}
	return min(room, maxUnacked-c.unacked.len())
}

// refill brings the shared credit up to date with room for so many more messages, and wakes links to use it.
func (cr *credit) refill(room, windowBytes int) {
	limit := state.Amount{Count: cr.received + int64(room), Bytes: cr.passedBytes + int64(windowBytes)}
	cr.shared.Add(limit.Plus(-cr.granted.Count, -cr.granted.Bytes))
	cr.granted = limit
	for n := cr.starved.Len(); n > 0 && int64(cr.woken) < min(cr.shared.Left(), maxWoken); n-- {
		l := *cr.starved.First()
		if cr.starved.Pop(); l.starved && cr.defers(l) {
			cr.starved.Push(l)
		} else if l.starved {
			l.starved, l.woken, l.note().Wake = false, true, true
			cr.woken++
			l.touch()
		}
	}
}

// checkEnds reports the end of a browse or of a drain.
func (c *Consumer) checkEnds() {
	cr := &c.credit
	if cr.drained == nil && (!c.spec.Browse || c.ended) {
		return
	}
	dry := c.hasNothing() && cr.undrained == 0
	if c.spec.Browse && !c.ended && dry {
		if c.ended = true; c.onEnded != nil {
			c.onEnded(nil)
		}
	}
	if done := cr.drained; done != nil && (dry || cr.allowed == 0) {
		cr.allowed, cr.drained = 0, nil
		done()
	}
}
