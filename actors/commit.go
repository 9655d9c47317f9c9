package actors

import (
	"cmp"
	"fmt"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/persistence"
)

// spillBytes is how much a plain subscriber may be owed before its persistent messages wait on disk.
const spillBytes = 4 << 20

// fairShareBytes is what a plain subscriber may be owed even when the group is at its memory quota.
const fairShareBytes = 256 << 10

// commit writes a routed parcel as one batch. If a send has to wait at a limit, it writes
// those before it, holds the rest, and reports false.
func (g *Group) commit(p *parcel) (whole bool) {
	written, whole := g.write(p)
	if written != nil {
		written.finish(nil)
	}
	return whole
}

// write returns the parcel if it needed no sync.
func (g *Group) write(p *parcel) (finished *parcel, whole bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.reroute(p)
	from := p.from
	c := &change{group: g, now: g.now()}
	taken := c.takeSends(p)
	if c.seal(); taken == 0 && len(p.sends) > 0 {
		g.hold(p)
		return nil, false
	}
	if whole = taken == len(p.sends); !whole {
		rest := p
		p = rest.split(taken)
		g.hold(rest)
	} else if from.held.Load() {
		from.held.Store(false)
	}
	// A part is finished by the store, or the rest could be retried and answered before it.
	if whole && len(c.batch) == 0 && !c.leans && from.writing.Load() == 0 && (p.covers == 0 || !p.replies) {
		c.submitted()
		c.announce() // under the lock, so that all subscribers see one order
		return p, whole
	}
	from.writing.Add(1)
	c.submit(func(err error) {
		p.finish(err)
		from.writing.Add(-1)
	})
	return nil, whole
}

// reroute looks again where a subscription has come or gone since the parcel passed its topics.
// So a subscription begins and ends at one exact point in the group's order.
func (g *Group) reroute(p *parcel) {
	version := g.version.Load()
	if p.version == 0 || p.version == version {
		return
	}
	var last *topic
	var routing *routing
	for i := range p.sends {
		if s := &p.sends[i]; s.topic != nil {
			if s.topic != last {
				last, routing = s.topic, g.routingOf(s.topic.to)
			}
			s.routing = routing.of(s.msg, p.from.name)
		}
	}
	p.version = version
}

// split takes the first n sends off the parcel.
func (p *parcel) split(n int) *parcel {
	head := &parcel{from: p.from, covers: p.covers, failed: p.failed}
	for _, s := range p.sends[:n] {
		head.add(s)
	}
	p.sends, p.bytes, p.next = p.sends[n:], p.bytes-head.bytes, 0
	return head
}

// takeSends accepts or refuses sends, a run of joined ones at a time, until one has to wait.
func (c *change) takeSends(p *parcel) (taken int) {
	from := p.from
	for taken < len(p.sends) {
		end := taken + 1
		for end < len(p.sends) && p.sends[end].joined {
			end++
		}
		unit := p.sends[taken:end]
		wait, err := c.admit(from, unit)
		if wait && !from.gaveUp && !unit[0].noWait {
			break
		}
		if wait && from.gaveUp { // its client will send it again, and nothing may have passed it by then
			from.refusal = err
		}
		for i := range unit {
			if s := &unit[i]; err == nil {
				c.accept(from, s, p.sends[taken+i:])
			} else {
				c.refuse(from, s, err)
				p.failed = true
			}
		}
		taken = end
	}
	return taken
}

func (c *change) refuse(from *producer, s *send, err error) {
	s.err = err
	if s.otherwise != nil {
		s.otherwise(c)
	}
	if s.msg != nil {
		c.group.trace.sent(c.now, s.msg, from.name, refusedEvent, 0)
		if from.client != nil && from.client.login.StopAtRefusal {
			from.refusal = err
		}
	}
}

// accept writes one admitted send. coming starts with it, and is a hint for sizing.
func (c *change) accept(from *producer, s *send, coming []send) {
	g, m := c.group, s.msg
	if m != nil {
		kind, copies := sentEvent, 1
		if c.batch == nil && (s.routing == nil || s.routing.boxes > 0) {
			c.expect(coming)
		}
		switch {
		case s.repeat || !c.noteSeen(s):
			kind, copies, c.leans = repeatEvent, 0, true
		case s.poison:
			c.record(m.To.String(), m, backlog.Poison, "", c.deadLetter(nil, m, backlog.Poison, ""))
		case s.schedule != nil:
			kind = scheduledEvent
			c.expectAt(m.To)
			c.schedule(m, s.schedule)
		case m.To.Kind == message.Queue:
			c.add(c.queue(m.To.Name), m, nil, 0)
		case m.To.Kind == message.TempQueue:
			if t := g.temporaries[m.To]; t != nil {
				c.add(t.box, m, nil, 0)
			} else {
				c.record(m.To.String(), m, backlog.Deleted, "the temporary queue is gone", "")
			}
		default:
			copies = c.fanOut(s, len(coming))
		}
		g.trace.sent(c.now, m, from.name, kind, copies)
	}
	if s.also != nil {
		s.also(c)
	}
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
	bytes := totalsBytes
	for i := 0; i < len(sends) && bytes < maxArena; i++ {
		if m := sends[i].msg; m != nil {
			bytes += m.Size() + entryOverheadBytes
		}
	}
	c.batch = make(persistence.Batch, 0, len(sends)+1)
	c.reserve(bytes)
}

// fanOut gives each of a topic message's subscribers its copy, and returns their number.
func (c *change) fanOut(s *send, coming int) (copies int) {
	m, size := s.msg, copyBytes(s.msg)
	if m.Retain && m.To.Kind == message.Topic {
		c.retain(m)
	}
	var sharedBody uint64
	if m.Persistent {
		sharedBody = c.shareBody(m.Body, s.routing.boxes)
	}
	for _, r := range s.routing.routes {
		switch to := r.subscriber; {
		case !m.Persistent && !s.force && c.tooSlow(to, m):
			c.dropSlow(to, m)
			continue
		case to.box != nil && to.box.kind == queueBox:
			virtual := m.Clone()
			virtual.To, virtual.Edit().Original = to.box.destination(), m.To
			c.add(to.box, virtual, nil, sharedBody)
		case to.box != nil:
			c.add(to.box, m, r.grant, sharedBody)
		case m.Persistent && c.group.spilling(to):
			c.add(c.spillOf(to), m, r.grant, 0)
		default:
			if to.staged == nil {
				c.subscribers = append(c.subscribers, to)
				to.staged = make([]topicCopy, 0, min(coming, 1+(64<<10)/len(s.routing.routes), 256))
			}
			to.staged, to.stagedBytes = append(to.staged, topicCopy{m, r.grant}), to.stagedBytes+size
		}
		copies++
	}
	s.topic.enqueued++
	s.topic.dequeued += int64(copies)
	return copies
}

// spilling reports whether a plain subscriber's persistent messages go to disk.
// Once they do, they go on doing so until it has caught up, which keeps their order.
func (g *Group) spilling(s *subscriber) bool {
	return s.spill != nil && s.spill.totals.count > 0 || g.owes(s, spillBytes)
}

// owes reports whether a plain subscriber is owed more than limit or, at the group's memory quota, than its share.
func (g *Group) owes(s *subscriber, limit int64) bool {
	owed := s.owedBytes.Load() + s.stagedBytes
	return owed > fairShareBytes && (owed > limit || g.owedBytes.Load() > g.memoryQuota())
}

func (c *change) spillOf(s *subscriber) *box {
	if s.spill == nil {
		s.spill = c.createBox(spillBox, fmt.Sprintf("$overflow/%s/%d", s.client, c.group.counters.boxes+1), "")
		s.consumer.client.ref.Send(&offer{consumer: s.consumer, box: s.spill})
	}
	return s.spill
}

// tooSlow reports whether a subscriber is so far behind that a non-persistent message is dropped.
func (c *change) tooSlow(s *subscriber, m *message.Message) bool {
	g := c.group
	if s.box == nil {
		return g.owes(s, g.slowBytes())
	}
	size := int64(m.Size())
	return s.box.totals.volatileBytes > g.slowBytes() || s.box.full(1, size) != nil || g.diskFull(size) != nil
}

func (g *Group) slowBytes() int64 {
	return cmp.Or(g.settings.Load().SlowSubscriberBytes, DefaultSlowSubscriberBytes)
}

func (c *change) dropSlow(s *subscriber, m *message.Message) {
	const recordEveryMillis = 1000
	name := s.client
	if s.box != nil {
		s.box.totals.dropped++
	} else {
		s.consumer.client.dropped.Add(1)
	}
	c.group.counters.removed[backlog.Slow]++
	c.group.trace.step(c.now, m.ID, droppedEvent, name, s.box)
	if s.unrecordedDrops++; c.now-s.dropRecordedAt >= recordEveryMillis {
		where := "client://" + name
		if s.box != nil {
			where = s.box.String()
			c.touch(s.box)
		}
		c.storeRemoval(removalOf(where, m, backlog.Slow), s.unrecordedDrops)
		s.unrecordedDrops, s.dropRecordedAt = 0, c.now
	}
}
