package actors

import (
	"errors"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/persistence"
)

// commit writes a routed parcel, as one batch unless its fan-out is too much for one. It reports false if
// a send has to wait: those before it are written, and the group carries on with the rest when it can.
func (g *Group) commit(p *parcel) (whole bool) {
	for {
		finished, progress := g.write(p)
		if finished != nil {
			finished.finish(g.err())
		}
		if progress != moreToWrite {
			return progress == allWritten
		}
	}
}

// progress is how far one batch has taken a parcel.
type progress uint8

const (
	allWritten  progress = iota
	moreToWrite          // the batch is full
	mustWait
	mustHold
	inSteps // its first unit has begun a fan-out in steps
)

// write takes sends off the parcel for one batch. It returns them if they needed no sync.
func (g *Group) write(p *parcel) (finished *parcel, _ progress) {
	g.mu.Lock()
	defer g.unlock()
	if g.err() != nil {
		return p, allWritten
	}
	g.dropStaleRouting(p)
	from, c := p.from, &change{group: g, now: g.now()}
	taken, progress := c.takeSends(p)
	if progress != mustHold && (taken > 0 || progress != mustWait) && from.held.Load() {
		from.held.Store(false)
	}
	part := p
	if progress != allWritten {
		part = p.split(taken)
	}
	switch progress {
	case inSteps:
		g.fanOut.unit, g.fanOut.rest = part, p
		c.stepFanOut()
		return nil, progress
	case mustWait, mustHold:
		if g.wait(p, progress == mustHold); taken == 0 {
			return nil, progress
		}
	case allWritten, moreToWrite:
	}
	c.seal()
	// What precedes a wait is finished by the store, or the rest could be retried and answered before it.
	if progress <= moreToWrite && len(c.batch) == 0 && !c.leans && from.writing.Load() == 0 && (part.covers == 0 || !part.replies) {
		c.submitted()
		c.announce() // under the lock, so that all subscribers see one order
		return part, progress
	}
	c.submitFor(part)
	return nil, progress
}

// submitFor submits the sealed change, and finishes the parcel after the sync.
func (c *change) submitFor(p *parcel) {
	p.from.writing.Add(1)
	c.submit(func(err error) {
		p.finish(err)
		p.from.writing.Add(-1)
	})
}

// dropStaleRouting has sends routed again if a subscription has come or gone since the parcel passed
// its topics. So a subscription begins and ends at one exact point in the group's order.
func (g *Group) dropStaleRouting(p *parcel) {
	version := g.version.Load()
	if p.version != 0 && p.version != version {
		for i := range p.sends {
			p.sends[i].routing = nil
		}
	}
	p.version = version
}

// split takes the first n sends off the parcel.
func (p *parcel) split(n int) *parcel {
	head := &parcel{from: p.from, sends: p.sends[:n:n], covers: p.covers, failed: p.failed}
	for i := range head.sends {
		head.count(&head.sends[i])
	}
	p.sends, p.bytes, p.next = p.sends[n:], p.bytes-head.bytes, max(p.next-n, 0)
	return head
}

// takeSends accepts or refuses sends, a unit at a time, until one has to wait or the batch is full.
func (c *change) takeSends(p *parcel) (taken int, _ progress) {
	g, from := c.group, p.from
	for taken < len(p.sends) {
		end := taken + 1
		for end < len(p.sends) && p.sends[end].joined {
			end++
		}
		unit, d := p.sends[taken:end], demand{}
		err := c.admit(from, unit, &d)
		switch {
		case err == nil && d.work > 0 && taken > 0 && c.work+d.work > g.stepBytes():
			g.rates.giveBack(d.metered)
			return taken, moreToWrite
		case err == nil && d.work > g.stepBytes():
			c.beginFanOut(from, unit, &d)
			return end, inSteps
		case err == nil:
			c.work += d.work
			for i := range unit {
				c.accept(from, &unit[i], p.sends[taken+i:])
			}
		case errors.Is(err, errNotYet):
			return taken, mustWait
		case holds(err) && !from.gaveUp && !unit[0].noWait:
			return taken, mustHold
		default:
			c.refuse(from, unit, err)
			p.failed = true
		}
		taken = end
	}
	return taken, allWritten
}

func (c *change) refuse(from *producer, unit []send, err error) {
	if holds(err) && from.gaveUp { // its client will send it again, and nothing may have passed it by then
		from.refusal = err
	}
	for i := range unit {
		s := &unit[i]
		if s.err, s.routing = err, nil; s.otherwise != nil {
			s.otherwise(c, err)
		}
		if s.msg != nil {
			c.group.trace.sent(c.now, s.msg, from.name, refusedEvent, 0)
			if from.client != nil && from.client.login.StopAtRefusal && s.exempt == 0 {
				from.refusal = err
			}
		}
	}
}

// accept writes one admitted send. coming starts with it, and is a hint for sizing.
func (c *change) accept(from *producer, s *send, coming []send) {
	if s.msg != nil {
		if c.batch == nil && (s.routing == nil || s.routing.boxes > 0) {
			c.expect(coming)
		}
		if c.begin(from, s) {
			c.group.trace.sent(c.now, s.msg, from.name, sentEvent, c.makeCopies(from, s, len(coming)))
		}
		s.routing = nil
	}
	if s.also != nil {
		s.also(c)
	}
}

// begin does all that an admitted message calls for but make its copies, and reports whether it is to have any.
func (c *change) begin(from *producer, s *send) bool {
	g, m := c.group, s.msg
	switch {
	case s.denied != nil:
		c.record("client://"+from.name, m, backlog.Denied, s.denied.Error(), "")
	case s.repeat || !c.noteSeen(s):
		s.repeat, c.leans = true, true
		g.trace.sent(c.now, m, from.name, repeatEvent, 0)
	case s.poison:
		c.record(m.To.String(), m, backlog.Poison, "", c.deadLetter(nil, &backlog.Entry{Msg: m}, backlog.Poison, ""))
		g.trace.sent(c.now, m, from.name, sentEvent, 1)
	case s.schedule != nil:
		c.expectAt(m.To)
		c.schedule(m, s.schedule)
		g.trace.sent(c.now, m, from.name, scheduledEvent, 1)
	case s.unretained:
		c.record(m.To.String(), m, backlog.OverLimit, "a will was delivered, but the group has no room for one more retained topic", "")
	case m.To.Kind != message.Topic:
	case m.Retain:
		c.retain(m)
	case g.replaying > 0:
		c.overtake(m.To.Name, nil)
	}
	if g.broker.DebugFaults {
		crashGroupIfAsked(m)
	}
	return s.denied == nil && !s.repeat && !s.poison && s.schedule == nil
}

// makeCopies gives a message to its queue or to its topic's subscribers, and returns their number.
func (c *change) makeCopies(from *producer, s *send, coming int) (copies int) {
	g, m := c.group, s.msg
	if m.To.IsQueue() {
		c.enqueue(&source{msg: m, bodyOf: s.bodyOf})
		return 1
	}
	r := s.routing
	if r == nil {
		r = g.narrow(g.routingOf(m.To), m, from.name)
	}
	src, room := source{msg: m, share: s.share}, min(coming, 1+(64<<10)/max(len(r.routes), 1), 256)
	if !s.share {
		src.bodyOf = s.bodyOf
	}
	for i := range r.routes {
		if c.give(r.routes[i].subscriber, &src, r.routes[i].grant, s.exempt == overdraw, room) {
			copies++
		}
	}
	s.topic.count(copies)
	return copies
}

// enqueue stores a message in the queue that it was sent to, and returns that.
func (c *change) enqueue(from *source) *box {
	m := from.msg
	b := c.group.queueAt(m.To)
	if b == nil && m.To.Kind == message.Queue {
		b = c.queue(m.To.Name)
	}
	if b == nil {
		c.record(m.To.String(), m, backlog.Deleted, "the temporary queue is gone", "")
	} else {
		c.add(b, from, nil)
	}
	return b
}

// give makes one subscriber's copy of a topic message, and reports whether it had room for it.
// room is a hint of how many more copies the change may have for that subscriber.
func (c *change) give(to *subscriber, from *source, grant *backlog.Grant, overdraw bool, room int) bool {
	m := from.msg
	switch {
	case !m.Persistent && c.tooSlow(to, from, overdraw):
		c.dropSlow(to, m, backlog.Slow)
		return false
	case to.box != nil:
		c.add(to.box, from, grant)
	case m.Persistent && c.group.overflows(to):
		return c.addOverflow(to, from, grant)
	default:
		c.stage(to, m, grant, room)
	}
	return true
}

// stage has a copy sent straight to a plain subscriber.
func (c *change) stage(to *subscriber, m *message.Message, grant *backlog.Grant, room int) {
	if to.staged == nil {
		c.subscribers, to.staged = append(c.subscribers, to), make([]topicCopy, 0, room)
	}
	to.staged, to.stagedBytes = append(to.staged, topicCopy{m, grant}), to.stagedBytes+copyBytes(m)
}

// expectAt makes the queue, if it is one, of a message that comes later and cannot be refused then.
func (c *change) expectAt(to message.Destination) {
	if to.Kind == message.Queue {
		c.queue(to.Name)
	}
}

// expect sizes the batch for sends that each store one copy.
func (c *change) expect(sends []send) {
	const maxArena = 1 << 20
	bytes, count := totalsBytes, 0
	for ; count < len(sends) && bytes < maxArena; count++ {
		if s := &sends[count]; s.msg != nil && !s.share && len(s.msg.Body) < largeBytes {
			bytes += s.msg.Size() + entryOverheadBytes
		}
	}
	c.batch = make(persistence.Batch, 0, count+1)
	c.reserve(bytes)
}
