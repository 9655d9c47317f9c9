package client

import (
	"cmp"
	"slices"
	"sync"

	"actormq/actors/backlog"
	"actormq/actors/internal/fifo"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/queue"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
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
	// RetryMillis is the policy's wait before this delivery, if that counts as one of the broker's retries of a rejected message.
	RetryMillis int64
	// Serial is the message's number in the consumer's own stored session, and 0 for any other message.
	// It is the same in every delivery, so a packet id derived from it survives a crash.
	Serial uint64
	// Shared is the same for a message of an MQTT shared subscription: the subscription's number and the message's.
	Shared       struct{ Subscription, Serial uint64 }
	FirstOfGroup bool
	// Arrived is when its queue took it, in epoch ms, and 0 if it comes straight from its topic. Now is when it leaves.
	Arrived, Now int64
	// For a topic message:
	Retained bool     // it comes from the retained messages
	QoS      uint8    // the lower of the message's and the filters'
	Retain   bool     // MQTT's flag
	IDs      []uint32 // of the filters that matched
}

// round is what a client needs only while it delivers.
type round struct {
	delivery    Delivery    // reused for each
	delivered   int64       // and not yet counted
	unconfirmed []trace.Run // and not yet traced
}

var rounds = sync.Pool{New: func() any { return new(round) }}

// Answer is what a connector did with a Delivery.
type Answer uint8

// The answers.
const (
	Held     Answer = iota // sent; the client will settle it
	Consumed               // sent, and that settles it
	NotNow                 // not sent; it is offered again after the next settlement, or Resume
	Skipped                // the protocol cannot carry it: it is removed, and that is recorded
)

// outbox is the messages that a consumer has yet to put on the wire, in the order of its fields.
type outbox struct {
	released fifo.Rare[*keptCopy]      // a plain subscriber's that the client gave back, in their first order
	direct   fifo.Queue[*state.Copies] // straight from topics
	waiting  fifo.Queue[waiting]       // from queues, and retained messages

	bytes                       int64  // the memory of waiting, and of the kept copies
	chargedBytes                int64  // as the group's account has it
	countsWritten, countsSynced uint64 // see countUnflaggable: runs of delivery counts
}

type waiting struct {
	backlog.Entry
	link        *link  // nil if no queue has it
	afterCounts uint64 // it may go once countsSynced has reached this
}

// charge brings the group's account up to date.
func (o *outbox) charge(g *state.Group) {
	g.Memory.Add(memory.Queued, o.bytes-o.chargedBytes)
	o.chargedBytes = o.bytes
}

func (o *outbox) push(e backlog.Entry, from *link) {
	o.waiting.Push(waiting{Entry: e, link: from})
	o.bytes += int64(e.Footprint())
}

// take receives messages from the link's queue. After a close, the queue takes them back by itself.
func (l *link) take(m *queue.Handover) {
	c := l.consumer
	c.credit.received += int64(len(m.Entries))
	c.markReady()
	if l.closed || l.Queue.Kind == record.OverflowQueue {
		for i := range m.Entries {
			c.credit.passedBytes += int64(m.Entries[i].Size)
		}
	}
	switch {
	case l.closed:
		return
	case len(m.Entries) == 0:
	case l.Queue.Kind == record.OverflowQueue:
		l.takeOverflow(m.Entries)
	default:
		c.outbox.waiting.Grow(len(m.Entries))
		for _, e := range m.Entries {
			c.outbox.push(e, l)
		}
		if l.browsed = m.Entries[len(m.Entries)-1].Pos; l.Grant != nil {
			l.countUnflaggable(len(m.Entries))
		}
	}
	if m.Woken {
		l.answered()
	}
	if l.Queue.Kind == record.SessionQueue {
		c.credit.session, c.credit.adopted = l, max(c.credit.adopted-clamp(len(m.Entries)), 0)
	}
	if m.Starved && !l.starved {
		l.starved = true
		c.credit.starved.Push(l)
	}
	if m.Dry && (c.spec.Browse || m.Drain == l.drain) {
		l.endDrain()
	}
}

// deliver serves the ready consumers. Those that the socket has no room for stay ready,
// and the first of them goes last next time.
func (cs *consumers) deliver() {
	if len(cs.ready) == 0 {
		return
	}
	c := cs.client
	cs.round = rounds.Get().(*round)
	now, hadRoom, served := c.clock(), !c.wire.Congested(), 0
	for first := len(cs.ready); served < len(cs.ready) && (served < first || !c.wire.Congested()); served++ {
		consumer := cs.ready[served]
		if consumer.ready = false; !consumer.closed && c.phase < closing {
			consumer.pump(now)
		}
	}
	if hadRoom && served < len(cs.ready) {
		cs.ready, served = append(cs.ready, cs.ready[served]), served+1
	}
	rounds.Put(cs.round)
	cs.ready, cs.round = slices.Delete(cs.ready, 0, served), nil
}

// pump delivers what it can, and renews the consumer's credit.
func (c *Consumer) pump(now int64) {
	client, o := c.client, &c.outbox
	if !c.unsynced && c.pumpReleased(now) && c.pumpDirect(now) {
		for o.waiting.Len() > 0 && c.offer(o.waiting.First(), nil, now) {
			c.passOver(o.waiting.First())
			o.waiting.Pop()
		}
	}
	if sent := client.round.delivered; sent > 0 {
		client.round.delivered = 0
		c.traceUnconfirmed()
		client.flushTrace()
		client.group.Traffic.MessagesOut.Add(sent)
		client.endpoint.Delivered.Add(sent)
		c.shared.Delivered.Add(sent)
	}
	c.shared.InFlight.Store(int32(c.unacked.len()))
	if client.wire.Congested() && !c.hasNothing() {
		c.markReady()
	}
	if c.credit.prefetch == 0 && c.credit.allowed == 0 && !c.spec.Browse {
		c.returnSurplus()
	}
	c.replayNext()
	c.checkEnds()
	o.charge(client.group)
	room := max(c.room()-o.waiting.Len()-int(c.credit.adopting), 0)
	if o.direct.Len() > 0 || o.released.Len() > 0 { // those go first
		room = 0
	}
	c.credit.refill(room, queue.WindowBytes(client.group))
}

// offer passes a message to the connector, and reports whether it has stopped waiting.
// kept is nil unless the client has had it before.
func (c *Consumer) offer(w *waiting, kept *keptCopy, now int64) bool {
	client, m := c.client, w.Msg
	if c.room() <= 0 || w.afterCounts > c.outbox.countsSynced || client.wire.Congested() {
		return false
	}
	switch {
	case w.Expired(now):
		c.discard(w, backlog.Expired)
		return true
	case !policy.Allows(client.endpoint.Login.Access, policy.Read, m.To):
		return c.deny(w)
	case w.afterCounts != 0 && w.Suspect && w.Returns > 0: // it may have gone out before a crash
		c.decline(w, backlog.Undeliverable)
		return true
	}
	d := c.describe(w, now)
	sharedHandshake := d.QoS == 2 && w.link != nil && w.link.Grant != nil
	if sharedHandshake && c.shared.Subscriber.Queue != nil {
		w.link.adopt(w.Entry)
		return true
	}
	answer := c.onDeliver(d)
	switch d.Msg = nil; answer {
	case NotNow:
		return false
	case Skipped:
		c.decline(w, backlog.Undeliverable)
		return true
	case Held:
		c.hold(w, kept, sharedHandshake)
	case Consumed:
		if w.link != nil && !c.spec.Browse {
			w.link.consume(w.Slot)
		}
	}
	if client.round.delivered++; c.credit.prefetch == 0 {
		c.credit.allowed--
	}
	c.traceSent(w, answer)
	return true
}

func (c *Consumer) describe(w *waiting, now int64) *Delivery {
	d, m, grant := &c.client.round.delivery, w.Msg, w.Grant
	*d = Delivery{} // a literal with values would be built on the stack, and copying that stalls the processor
	d.Msg, d.Tag, d.Arrived, d.Now = m, c.unacked.lastTag+1, w.Arrived, now
	d.Earlier, d.Returned, d.FirstOfGroup = w.Earlier(), w.Returned, w.FirstOfGroup
	if l := w.link; l != nil && l.Grant != nil {
		grant, d.Shared.Subscription, d.Shared.Serial = l.Grant, l.Queue.ID, w.Pos.Serial()
	} else if l != nil && l.Queue.Kind == record.SessionQueue {
		d.Serial = w.Pos.Serial()
	}
	if d.Earlier > 0 && w.link != nil && !c.spec.Browse {
		d.RetryMillis = c.retryMillis(w.link, d.Earlier)
	}
	if grant != nil {
		d.Retained, d.QoS, d.IDs = grant.Retained, min(m.QoS, grant.QoS), grant.IDs
		d.Retain = grant.Retained || grant.RetainAsPublished && m.Retain
	}
	return d
}

// hold remembers a delivery until the client settles it.
func (c *Consumer) hold(w *waiting, kept *keptCopy, exclusive bool) {
	d := delivered{slot: w.Slot, id: w.Msg.ID, group: w.Bond(), exclusive: exclusive}
	switch {
	case c.spec.Browse:
	case w.link != nil:
		d.link = w.link
		d.link.out++
		d.link.touch()
	case kept != nil || c.releases && c.client.group.Memory.Pressure() != memory.AtLimit:
		d.kept = cmp.Or(kept, &keptCopy{Copy: state.Copy{Msg: w.Msg, Grant: w.Grant}, first: c.unacked.lastTag + 1})
		c.outbox.bytes += d.kept.Bytes()
	}
	if w.link == nil && w.Msg.To.Kind == message.Topic {
		d.topic = record.Clip(w.Msg.To.Name)
	}
	c.unacked.add(d, min(c.outbox.waiting.Len(), c.room()))
}

// passOver notes that a message of waiting is there no longer.
func (c *Consumer) passOver(w *waiting) {
	if c.outbox.bytes -= int64(w.Footprint()); w.link != nil {
		c.credit.passedBytes += int64(w.Size)
	}
}

// hasNothing reports whether there is nothing left to deliver, as far as the connection knows.
func (c *Consumer) hasNothing() bool {
	o := &c.outbox
	return o.waiting.Len()+o.direct.Len()+o.released.Len() == 0 && c.replay == nil
}
