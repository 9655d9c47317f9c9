package client

import (
	"fmt"

	"actormq/actors/backlog"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/queue"
	"actormq/actors/internal/state"
	"actormq/actors/internal/trace"
)

// What becomes of a waiting message that does not go on the wire.

// deny deals with one that the login may not read, and reports whether it has stopped waiting.
func (c *Consumer) deny(w *waiting) bool {
	client, to := c.client, w.Msg.To
	if to.IsQueue() { // its rights were taken away, and the message is for others
		client.later(func() { client.wire.Close(fmt.Errorf("%w to read %s", errs.ErrDenied, to)) })
		return false
	}
	c.decline(w, backlog.Denied)
	return true
}

// decline passes on one that this consumer cannot take, if its queue may have others that can.
func (c *Consumer) decline(w *waiting, reason backlog.Reason) {
	if l := w.link; l != nil && !c.spec.Browse && (l.Grant != nil || l.Queue.Kind.IsDestination() || c.spec.Shared) {
		l.giveBack(queue.Return{Slot: w.Slot, Declined: reason})
	} else {
		c.discard(w, reason)
	}
}

// discard removes one by a rule.
func (c *Consumer) discard(w *waiting, reason backlog.Reason) {
	client, l, e := c.client, w.link, w.Entry
	switch {
	case l == nil:
		c.traceUnsent(e.Msg, trace.Removed, reason)
		if reason != backlog.Denied { // it was never this subscriber's
			c.countDrop(reason)
		}
	case !c.spec.Browse:
		client.writeSoon(func(tx *state.Txn) { l.Queue.Discard(tx, &e, reason, "") })
		l.settle(e.Slot)
	}
}

func (c *Consumer) countDrop(reason backlog.Reason) {
	c.client.endpoint.Dropped.Add(1)
	c.client.group.Update(nil, func(tx *state.Txn) { tx.CountRemoval(reason) })
}

// returnSurplus gives back, unseen, what came after the credit had gone.
func (c *Consumer) returnSurplus() {
	c.outbox.waiting.RemoveFunc(func(w waiting) bool {
		if w.link != nil {
			c.passOver(&w)
			w.link.giveBack(queue.Return{Slot: w.Slot})
		}
		return w.link != nil
	})
}
