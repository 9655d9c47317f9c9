package actors

import (
	"slices"
	"sync/atomic"

	"actormq/actors/backlog"
	"actormq/persistence/keys"
)

// linkWindowBytes is how far a box may run ahead of what its consumer has put on the wire.
const linkWindowBytes = 1 << 20

// link joins a consumer to one box. Whoever holds a message's lease removes it: the connection
// writes its own acknowledgements, in order with its sends, and then tells the box.
type link struct {
	// These never change, and the box's actor reads them.
	consumer *Consumer
	box      *box
	filter   Filter
	serial   uint64

	inFlight atomic.Int32 // out at the last flush, for operators

	// The rest belongs to the connection's actor.
	grant    *backlog.Grant // replaces the stored one, for a member of a shared subscription
	received backlog.Credit
	passed   uint64 // bytes that are no longer waiting here
	granted  backlog.Credit
	browsed  backlog.Position
	out      int // leases that the consumer holds

	consumed []backlog.Slot // to be removed from the store
	news     report
	listed   bool // among the client's reports
	attached bool
	draining bool // a Dry handover is due
	dry      bool // its browse is over
	closed   bool // set under the group's lock
	detached bool // the box has been told that it is closed
	finished bool // and that it holds nothing
}

// connect links the consumer to a box, unless it is linked already.
func (c *Consumer) connect(ch *change, b *box, f Filter) {
	l := c.linkTo(b)
	if l == nil {
		l = &link{consumer: c, box: b, filter: Filter{Selector: f.Selector}, serial: ch.group.broker.producers.Add(1)}
		b.links, c.links = append(b.links, l), append(c.links, l)
		if !c.spec.Browse {
			ch.join(b)
		}
		l.touch()
	}
	if f.Share != "" {
		l.grant = grantOf(f)
	}
}

func (c *Consumer) linkTo(b *box) *link {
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

// disconnect takes no more from the link's box. What has been delivered stays to be settled.
func (c *Consumer) disconnect(l *link) {
	g := c.client.group
	g.mu.Lock()
	l.closed, c.links = true, without(c.links, l)
	g.mu.Unlock()
	c.waiting.removeFunc(func(w waiting) bool { return w.link == l })
	l.touch()
	if !c.spec.Browse {
		c.client.flushWrites() // a shared subscription may end here, and must know what was consumed
		c.client.write(func(ch *change) { ch.part(l.box) })
	}
	c.stir()
}

// attach introduces the link to its box's actor or, given a successor, tells it what the link holds.
func (l *link) attach(successor *keeper) {
	if l.finished {
		return // its last report is on its way
	}
	letter := &attach{link: l, answers: successor, sent: l.received, browsed: l.browsed, closed: l.detached || l.dry}
	if successor != nil {
		letter.held = l.holdings()
		l.granted, l.news.drain = backlog.Credit{}, l.draining
		l.touch()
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
	if l.closed {
		return
	}
	c := l.consumer
	c.waiting.grow(len(m.entries))
	for _, e := range m.entries {
		l.received.Count++
		l.received.Bytes += uint64(e.Size)
		if c.spec.Browse {
			l.browsed = e.Pos
		}
		c.waiting.push(waiting{e, l})
	}
	if m.dry {
		// The box has let the credit lapse.
		l.dry, l.draining, l.granted = c.spec.Browse, false, backlog.Credit{}
	}
	c.stir()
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

func (l *link) giveBack(slot backlog.Slot, retry bool) {
	l.news.returned = append(l.news.returned, returned{slot, retry})
	l.touch()
}

func (l *link) writeConsumed(ch *change) {
	ch.batch = slices.Grow(ch.batch, len(l.consumed)+1)
	ch.reserve(len(l.consumed)*keys.MessageKeyBytes + totalsBytes)
	for _, slot := range l.consumed {
		ch.consume(l.box, slot)
	}
	l.consumed = nil
}

// credit is how far the box may serve the link now.
func (l *link) credit() backlog.Credit {
	c, window := l.consumer, uint64(linkWindowBytes)
	if c.client.group.frugal() {
		window /= backlog.Frugality
	}
	return backlog.Credit{Count: l.received.Count + uint64(max(c.room()-c.waiting.len(), 0)), Bytes: l.passed + window}
}

// report tells the box's actor what has happened since the last one.
func (l *link) report() {
	if l.listed = false; l.finished {
		return
	}
	if !l.attached {
		l.attach(nil)
	}
	news := l.news
	news.link, l.news = l, report{}
	if l.closed {
		news.detach = !l.detached || l.out == 0
		if !l.detached {
			for _, h := range l.holdings() {
				news.keep = append(news.keep, h.pos)
			}
		}
		l.detached, l.finished = true, l.out == 0
	} else if !l.dry {
		news.credit, news.draining = l.credit(), l.draining
		if news.credit == l.granted && !news.drain && len(news.settled)+len(news.returned) == 0 {
			return
		}
		l.granted = news.credit
	}
	if l.finished {
		// Before the letter: a successor that starts after it must not wait for this link.
		g := l.consumer.client.group
		g.mu.Lock()
		l.box.links = without(l.box.links, l)
		g.mu.Unlock()
	}
	l.box.ref.Send(&news)
}
