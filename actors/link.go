package actors

import (
	"slices"
	"sync/atomic"

	"actormq/actors/backlog"
	"actormq/internal/pack"
	"actormq/persistence/keys"
)

// link joins a consumer to one box. Whoever holds a message's lease removes it: the connection
// writes its own acknowledgements, in order with its sends, and then tells the box.
type link struct {
	// These never change, and the box's actor reads them.
	consumer *Consumer
	box      *box
	filter   Filter
	serial   uint64

	returns  atomic.Int64 // messages that it has given back
	inFlight atomic.Int32 // out at the last flush, for operators

	// The rest belongs to the connection's actor.
	grant   *backlog.Grant // replaces the stored one, for a member of a shared subscription
	browsed backlog.Position
	out     int    // leases that the consumer holds
	drain   uint64 // the number of the drain whose Dry handover is due, or 0

	consumed []backlog.Slot // to be removed from the store
	news     report
	listed   bool // among the client's reports
	attached bool
	starved  bool // its box has more, and waits to be woken
	woken    bool
	dry      bool // its browse is over
	closed   bool // set under the group's lock
	detached bool // the box has been told that it is closed
	finished bool // and that it holds nothing
}

// manyLinks is the number from which a consumer looks its links up by box, and its boxes keep less at hand.
const manyLinks = 16

// connect links the consumer to a box, unless it is linked already.
func (c *Consumer) connect(ch *change, b *box, f Filter) {
	l := c.linkTo(b)
	if l == nil {
		l = &link{consumer: c, box: b, filter: Filter{Selector: f.Selector}, serial: ch.group.broker.producers.Add(1)}
		b.links, c.links = append(b.links, l), append(c.links, l)
		if c.linkOf != nil {
			c.linkOf[b] = l
		} else if len(c.links) == manyLinks {
			c.linkOf = make(map[*box]*link)
			for _, l := range c.links {
				c.linkOf[l.box] = l
			}
			c.wide.Store(true)
		}
		if c.spec.Browse {
			c.undrained++
		} else {
			ch.join(b)
		}
		l.touch()
	}
	if f.Share != "" {
		l.grant = grantOf(f)
	}
}

func (c *Consumer) linkTo(b *box) *link {
	if c.linkOf != nil {
		return c.linkOf[b]
	}
	if i := slices.IndexFunc(c.links, func(l *link) bool { return l.box == b }); i >= 0 {
		return c.links[i]
	}
	return nil
}

// touch lists the link for the client's next flush.
func (l *link) touch() {
	if client := l.consumer.client; !l.listed {
		l.listed, client.reports = true, append(client.reports, l)
	}
}

// disconnect takes no more from the links' boxes. What has been delivered stays to be settled.
func (c *Consumer) disconnect(links ...*link) {
	c.client.group.view(func() {
		for _, l := range links {
			l.closed = true
			delete(c.linkOf, l.box)
		}
		c.links = slices.DeleteFunc(c.links, func(l *link) bool { return l.closed })
	})
	c.waiting.removeFunc(func(w waiting) bool {
		if w.link == nil || !w.link.closed {
			return false
		}
		if c.passOver(&w); w.mark != 0 {
			w.link.giveBack(returned{slot: w.Slot})
		}
		return true
	})
	for _, l := range links {
		l.starved = false
		l.answered()
		l.drained()
		l.touch()
	}
	if !c.spec.Browse && len(links) > 0 {
		c.client.flushWrites() // a shared subscription may end here, and must know what was consumed
		c.client.write(func(ch *change) {
			for _, l := range links {
				ch.part(l.box)
			}
		})
	}
	c.stir()
}

// drained ends the link's part in a drain or a browse.
func (l *link) drained() {
	if c := l.consumer; l.drain != 0 || c.spec.Browse && !l.dry {
		l.drain, l.dry = 0, c.spec.Browse
		c.undrained--
	}
}

// attach introduces the link to its box's actor or, given a successor, tells it what the link holds.
func (l *link) attach(successor *keeper) {
	if l.finished {
		return // its last report is on its way
	}
	letter := &attach{link: l, answers: successor, browsed: l.browsed, closed: l.detached || l.dry}
	letter.returns = l.returns.Load() - int64(len(l.news.returned))
	if successor != nil {
		letter.held = l.holdings()
		l.starved, l.news.drain = false, l.drain
		l.answered()
		l.touch()
		l.consumer.stir()
	}
	l.attached = true
	l.box.ref.Send(letter)
}

// holdings lists the messages whose lease the link has.
func (l *link) holdings() (slots []heldSlot) {
	c := l.consumer
	if l.out == 0 && c.waiting.len() == 0 || c.spec.Browse {
		return nil
	}
	for i := range c.held {
		if h := &c.held[i]; h.link == l && h.state != settled {
			slots = append(slots, heldSlot{h.slot.Pos, h.group})
		}
	}
	for _, w := range c.waiting.all() {
		if w.link == l {
			slots = append(slots, heldSlot{w.Pos, backlog.GroupKey(w.Msg.Head().GroupID)})
		}
	}
	return slots
}

// take receives messages from the box. After a close, the box takes them back by itself.
func (l *link) take(m *handover) {
	c, bytes := l.consumer, int64(0)
	c.credit.received += int64(len(m.entries))
	c.stir()
	if l.closed || l.box.kind == spillBox {
		for i := range m.entries {
			c.credit.passedBytes += int64(m.entries[i].Size)
		}
	}
	switch {
	case l.closed:
		return
	case l.box.kind == spillBox:
		l.takeOverflow(m.entries)
	case len(m.entries) > 0:
		c.waiting.grow(len(m.entries))
		for _, e := range m.entries {
			c.waiting.push(waiting{Entry: e, link: l})
			bytes += int64(e.Footprint())
		}
		c.waitingBytes += bytes
		if l.browsed = m.entries[len(m.entries)-1].Pos; l.grant != nil {
			l.markUnflaggable(c.waiting.all()[c.waiting.len()-len(m.entries):])
		}
	}
	if m.woken {
		l.answered()
	}
	if m.starved && !l.starved {
		l.starved = true
		c.credit.starved.push(l)
	}
	if m.dry && (c.spec.Browse || m.drain == l.drain) {
		l.drained()
	}
}

// takeOverflow takes a plain subscriber's messages off the disk at once. They are delivered at most once,
// and a subscriber that has stalled must hold nothing there that cannot be dropped.
func (l *link) takeOverflow(entries []backlog.Entry) {
	c, items, bytes := l.consumer, make([]topicCopy, len(entries)), int64(0)
	for i, e := range entries {
		items[i], bytes = topicCopy{e.Msg, e.Grant}, bytes+copyBytes(e.Msg)
		l.consume(e.Slot)
	}
	if len(items) > 0 {
		c.subscriber.owedBytes.Add(bytes)
		c.client.group.memory.add(queued, bytes)
		c.direct.push(items)
	}
}

// markUnflaggable counts a delivery on disk before it is made, for a shared subscription's persistent messages
// that go out at QoS 0. Their repeat could not be flagged, so after a crash they are not offered at QoS 0 again.
func (l *link) markUnflaggable(fresh []waiting) {
	c, slots := l.consumer, []backlog.Slot(nil)
	for i := range fresh {
		if w := &fresh[i]; !w.Volatile && min(l.grant.QoS, w.Msg.QoS) == 0 {
			w.mark, w.Returned, slots = c.marks+1, true, append(slots, w.Slot)
		}
	}
	if slots == nil {
		return
	}
	c.marks++
	c.client.writes = append(c.client.writes, func(ch *change) {
		for i := 0; i < len(slots) && !l.box.deleted; i++ {
			ch.batch.Put(returnsKey(l.box.id, slots[i].Pos), pack.Uint(nil, uint64(slots[i].Returns)+1))
		}
	})
	mark := c.marks
	c.client.AfterAcks(func() {
		c.marked = mark
		c.stir()
	})
}

// consume notes an acknowledgement, for the client's next batch.
func (l *link) consume(slot backlog.Slot) {
	if l.consumed == nil { // acknowledgements tend to come in runs
		run := min(l.out+1, 64)
		l.consumed, l.news.settled = make([]backlog.Slot, 0, run), slices.Grow(l.news.settled, run)
	}
	l.consumed, l.consumer.client.unwritten = append(l.consumed, slot), true
	l.settle(slot)
}

// settle notes that a message's removal is submitted, or will be before the next report.
func (l *link) settle(slot backlog.Slot) {
	l.news.settled = append(l.news.settled, slot.Pos)
	l.touch()
}

func (l *link) giveBack(r returned) {
	l.news.returned = append(l.news.returned, r)
	l.returns.Add(1)
	l.touch()
}

func (l *link) writeConsumed(ch *change) {
	if len(l.consumed) == 0 {
		return
	}
	ch.batch = slices.Grow(ch.batch, len(l.consumed)+1)
	ch.reserve(len(l.consumed)*keys.MessageKeyBytes + totalsBytes)
	for _, slot := range l.consumed {
		ch.consume(l.box, slot)
	}
	l.consumed = nil
}

// report tells the box's actor what has happened since the last one.
func (l *link) report() {
	if l.listed = false; l.finished {
		return
	}
	l.inFlight.Store(int32(l.out))
	if !l.attached {
		l.attach(nil)
	}
	if !l.closed && !l.news.wake && l.news.drain == 0 && len(l.news.settled)+len(l.news.returned) == 0 {
		return
	}
	news := l.news
	news.link, l.news = l, report{}
	if l.closed {
		if news.close = !l.detached; news.close {
			for _, h := range l.holdings() {
				news.keep = append(news.keep, h.pos)
			}
		}
		l.detached, l.finished, news.finished = true, l.out == 0, l.out == 0
	}
	if l.finished {
		// Before the letter: a successor that starts after it must not wait for this link.
		l.consumer.client.group.view(func() { l.box.links = without(l.box.links, l) })
	}
	l.box.ref.Send(&news)
}
