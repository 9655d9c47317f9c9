package actors

import (
	"fmt"
	"slices"

	"actormq/actors/backlog"
	"actormq/internal/message"
)

// Delivery is a message for a consumer.
type Delivery struct {
	Msg *message.Message
	// Tag is what the delivery is settled by, if the answer is Held.
	Tag Tag
	// Earlier is how often the message has been delivered before. After a crash it may be 1 for one that never was.
	Earlier int
	// Returned says that a consumer has had it and given it back, even if that did not count as a delivery.
	Returned bool
	// Serial is the message's number in the consumer's own stored session, and 0 for any other message.
	// It is the same in every delivery, so a packet id derived from it survives a crash.
	Serial uint64
	// Shared is the same for a message of an MQTT shared subscription: the subscription's number and the message's.
	Shared       struct{ Subscription, Serial uint64 }
	FirstOfGroup bool
	// For a topic message:
	Retained bool     // it comes from the retained messages
	QoS      uint8    // the lower of the message's and the filters'
	Retain   bool     // MQTT's flag
	IDs      []uint32 // of the filters that matched
}

// Answer is what a connector did with a Delivery.
type Answer uint8

// The answers.
const (
	Held     Answer = iota // sent; the client will settle it
	Consumed               // sent, and that settles it
	NotNow                 // not sent; it is offered again after the next settlement, or Resume
	Skipped                // the protocol cannot carry it: it is removed, and that is recorded
)

func (c *Consumer) takeCopies(items []topicCopy) {
	if c.closed {
		c.repay(items)
		return
	}
	c.direct.push(items)
	c.stir()
}

// repay takes copies off what the plain subscriber is owed.
func (c *Consumer) repay(items []topicCopy) {
	var bytes int64
	for _, item := range items {
		bytes += copyBytes(item.msg)
	}
	c.subscriber.owedBytes.Add(-bytes)
	c.client.group.memory.add(queued, -bytes)
}

// deliver serves the stirred consumers. Those that the socket has no room for stay stirred,
// and the first of them goes last next time.
func (c *Client) deliver() {
	if len(c.stirred) == 0 {
		return
	}
	now, hadRoom, served := c.clock(), !c.wire.Congested(), 0
	for round := len(c.stirred); served < len(c.stirred) && (served < round || !c.wire.Congested()); served++ {
		consumer := c.stirred[served]
		consumer.stirred = false
		if !consumer.closed && c.state < parting {
			consumer.pump(now)
		}
	}
	if hadRoom && served < len(c.stirred) {
		c.stirred, served = append(c.stirred, c.stirred[served]), served+1
	}
	c.stirred = slices.Delete(c.stirred, 0, served)
}

func (c *Consumer) pump(now int64) {
	before := c.sent
	if c.pumpReleased(now) && c.pumpDirect(now) {
		for c.waiting.len() > 0 && c.offer(c.waiting.first(), nil, now) {
			c.passOver(c.waiting.first())
			c.waiting.pop()
		}
	}
	c.client.group.Traffic.MessagesOut.Add(c.sent - before)
	c.client.delivered.Add(c.sent - before)
	c.inFlight.Store(int32(len(c.held) - c.holes))
	congested := c.client.wire.Congested()
	if congested && !c.empty() {
		c.stir()
	}
	if c.prefetch == 0 && c.allowed == 0 && !c.spec.Browse {
		c.returnSurplus()
	}
	c.replayNext()
	c.checkEnds()
	c.charge()
	c.refill()
}

func (c *Consumer) empty() bool {
	return c.waiting.len()+c.direct.len()+len(c.released)+len(c.replays) == 0
}

// pumpReleased reports whether all that the client gave back has gone again.
func (c *Consumer) pumpReleased(now int64) bool {
	for ; len(c.released) > 0; c.released = c.released[1:] {
		kept := c.released[0]
		w := waiting{Entry: backlog.Entry{Msg: kept.msg, Grant: kept.grant, Slot: backlog.Slot{Returns: kept.returns, Returned: true}}}
		if !c.offer(&w, kept, now) {
			return false
		}
		c.waitingBytes -= copyBytes(kept.msg)
	}
	c.released = nil
	return true
}

// pumpDirect reports whether all direct copies have gone. They are older than any on disk.
func (c *Consumer) pumpDirect(now int64) bool {
	var w waiting
	for c.direct.len() > 0 {
		items, n := c.direct.first(), 0
		for ; n < len(*items); n++ {
			if w.Msg, w.Grant = (*items)[n].msg, (*items)[n].grant; !c.offer(&w, nil, now) {
				break
			}
		}
		c.repay((*items)[:n])
		if *items = (*items)[n:]; len(*items) > 0 {
			return false
		}
		c.direct.pop()
	}
	return true
}

// offer passes a message to the connector, and reports whether it has stopped waiting.
// kept is nil unless the client has had it before.
func (c *Consumer) offer(w *waiting, kept *keptCopy, now int64) bool {
	client, m := c.client, w.Msg
	if c.room() <= 0 || w.mark > c.marked || client.wire.Congested() {
		return false
	}
	switch access := client.login.Access; {
	case w.Expired(now):
		c.pass(w, backlog.Expired)
		return true
	case access != nil && !access.Allows(Read, m.To):
		if m.To.IsQueue() { // its rights were taken away, and the message is for others
			client.later(func() { client.wire.Close(fmt.Errorf("%w to read %s", ErrDenied, m.To)) })
			return false
		}
		c.decline(w, backlog.Denied)
		return true
	case w.mark != 0 && w.Suspect && w.Returns > 0: // it may have gone out before a crash
		c.decline(w, backlog.Undeliverable)
		return true
	}
	d := c.describe(w)
	if d.QoS == 2 && w.link != nil && w.link.grant != nil && c.subscriber.box != nil {
		c.adopt(w.link, w.Entry)
		return true
	}
	answer := c.spec.Deliver(d)
	d.Msg = nil
	switch {
	case answer == NotNow:
		return false
	case answer == Skipped:
		c.decline(w, backlog.Undeliverable)
		return true
	case answer == Held:
		c.hold(w, kept, d.QoS == 2 && w.link != nil && w.link.grant != nil)
	case w.link != nil && !c.spec.Browse:
		w.link.consume(w.Slot)
	}
	c.sent++
	if c.prefetch == 0 {
		c.allowed--
	}
	if (w.link != nil || m.Persistent) && !c.spec.Browse {
		kind := deliveredEvent
		if answer == Consumed {
			kind = settledEvent
		}
		client.group.trace.step(now, m.ID, kind, client.Name(), w.link.boxOrNil())
	}
	return true
}

func (l *link) boxOrNil() *box {
	if l == nil {
		return nil
	}
	return l.box
}

func (c *Consumer) describe(w *waiting) *Delivery {
	d, m, grant := &c.client.delivery, w.Msg, w.Grant
	*d = Delivery{Msg: m, Tag: c.lastTag + 1, Earlier: w.Earlier(), Returned: w.Returned, FirstOfGroup: w.FirstOfGroup}
	if l := w.link; l != nil && l.grant != nil {
		grant, d.Shared.Subscription, d.Shared.Serial = l.grant, l.box.id, w.Pos.Serial()
	} else if l != nil && l.box.kind == sessionBox {
		d.Serial = w.Pos.Serial()
	}
	if grant != nil {
		d.Retained, d.QoS, d.IDs = grant.Retained, min(m.QoS, grant.QoS), grant.IDs
		d.Retain = grant.Retained || grant.RetainAsPublished && m.Retain
	}
	return d
}

// adopt moves a shared subscription's QoS 2 message into the member's stored session,
// since its handshake has to be finished by this client and no other.
func (c *Consumer) adopt(l *link, e backlog.Entry) {
	own, grant := c.subscriber.box, l.grant
	c.client.writes = append(c.client.writes, func(ch *change) {
		if own.deleted {
			ch.discard(l.box, &e, backlog.Deleted, "its session was deleted")
			return
		}
		if l.box.deleted {
			e.Shared = 0 // the janitor may have let go of it
		}
		ch.add(own, sourceFrom(e.Slot, e.Msg), grant)
		ch.consume(l.box, e.Slot)
	})
	l.settle(e.Slot)
}

// decline passes on a message that this consumer cannot take, if its box may have others that can.
func (c *Consumer) decline(w *waiting, reason backlog.Reason) {
	if l := w.link; l != nil && !c.spec.Browse && (l.grant != nil || l.box.kind.isQueue() || c.spec.Shared) {
		l.giveBack(returned{slot: w.Slot, declined: reason})
	} else {
		c.pass(w, reason)
	}
}

// pass removes a waiting message that is not to be delivered.
func (c *Consumer) pass(w *waiting, reason backlog.Reason) {
	client, l, e := c.client, w.link, w.Entry
	if l == nil {
		client.group.trace.step(client.clock(), e.Msg.ID, droppedEvent, client.Name(), nil)
		if reason != backlog.Denied { // it was never this subscriber's
			client.dropped.Add(1)
			client.group.update(nil, func(ch *change) { ch.group.counters.removed[reason]++ })
		}
		return
	}
	if !c.spec.Browse {
		client.writes = append(client.writes, func(ch *change) { ch.discard(l.box, &e, reason, "") })
		l.settle(e.Slot)
	}
}

// returnSurplus gives back, unseen, what came after the credit had gone.
func (c *Consumer) returnSurplus() {
	c.waiting.removeFunc(func(w waiting) bool {
		if w.link != nil {
			c.passOver(&w)
			w.link.giveBack(returned{slot: w.Slot})
		}
		return w.link != nil
	})
}

// checkEnds reports the end of a browse or of a drain.
func (c *Consumer) checkEnds() {
	if c.drained == nil && (!c.spec.Browse || c.ended) {
		return
	}
	dry := c.empty() && c.undrained == 0
	if c.spec.Browse && !c.ended && dry {
		if c.ended = true; c.spec.Ended != nil {
			c.spec.Ended(nil)
		}
	}
	if done := c.drained; done != nil && (dry || c.allowed == 0) {
		c.allowed, c.drained = 0, nil
		done()
	}
}
