package state

import (
	"errors"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
	"actormq/internal/base/rare"
	"actormq/persistence"
)

// commit writes a batch, in one Txn unless its fan-out is too much for one. If a send has to wait,
// those before it are written, and the group carries on with the rest when it can.
func (g *Group) commit(b *Batch) progress {
	for {
		finished, progress := g.write(b)
		if finished != nil {
			finished.finish(g.Err())
		}
		if progress != moreToWrite {
			return progress
		}
	}
}

// progress is how far one Txn has taken a batch.
type progress uint8

const (
	allWritten  progress = iota
	moreToWrite          // the Txn is full
	mustWait             // for work of the broker's own
	mustBlock            // at a limit
	inSteps              // its first unit has begun a fan-out in steps
	mustVisit            // some sends are for their topics' actors to route
)

// write takes sends off the batch for one Txn. It returns them if they needed no sync.
func (g *Group) write(b *Batch) (finished *Batch, _ progress) {
	g.mu.Lock()
	defer g.unlock()
	if g.Err() != nil {
		return b, allWritten
	}
	if !b.hasTopics && b.findTopics(g) {
		return nil, mustVisit
	}
	b.dropStaleRoutes(g)
	from, tx := b.From, g.begin()
	taken, progress := b.takeSends(tx)
	if progress != mustBlock && (taken > 0 || progress != mustWait) && from.Blocked() {
		from.blocked.Store(false)
		g.flow.holds.unblock(from)
	}
	part := b
	if progress != allWritten {
		part = b.split(taken)
	}
	switch progress {
	case inSteps:
		g.flow.fanOut.unit, g.flow.fanOut.rest = part, b
		g.flow.fanOut.step(tx)
		return nil, progress
	case mustWait, mustBlock:
		if g.flow.wait(b, progress == mustBlock); taken == 0 {
			return nil, progress
		}
	case allWritten, moreToWrite, mustVisit:
	}
	tx.seal()
	// What precedes a wait is finished by the store, or the rest could be retried and answered before it.
	needsStore := len(tx.batch) > 0 || tx.needsBarrier || part.replies && (part.SyncWatermark != 0 || g.Broker.Replicated)
	if progress <= moreToWrite && !needsStore && from.writing.Load() == 0 {
		tx.submitted()
		tx.announce() // under the lock, so that all subscribers see one order
		return part, progress
	}
	part.submit(tx)
	return nil, progress
}

// dropStaleRoutes has sends routed again if a subscription to their topic has come or gone
// since they were. So a subscription begins and ends at one exact point in the group's order.
func (b *Batch) dropStaleRoutes(g *Group) {
	version := g.RoutesVersion()
	for i := 0; i < len(b.sends) && b.version != 0 && b.version != version; i++ {
		if s := &b.sends[i]; s.routes != nil && s.routes.Whole() != s.topic.cached(g) {
			rare.RoutesStale.Reach(g.Host)
			s.routes = nil
		}
	}
	b.version = version
}

// takeSends accepts or refuses sends, a unit at a time, until one has to wait or the Txn is full.
func (b *Batch) takeSends(tx *Txn) (taken int, _ progress) {
	g, from, step := tx.g, b.From, tx.g.flow.stepBytes()
	for taken < len(b.sends) {
		end := taken + 1
		for end < len(b.sends) && b.sends[end].Joined {
			end++
		}
		unit, a := b.sends[taken:end], admission{g: g, from: from, now: tx.Now, step: step}
		if taken > 0 {
			a.behind = tx
		}
		var err error
		if run := b.sends[taken:][:g.runOf(b.sends[taken:], step)]; len(run) > 1 && a.admitWhole(run) {
			unit, end = run, taken+len(run)
		} else if err = a.admit(unit); err != nil && !unit[0].NoWait {
			err = b.holdOrRefuse(tx, err)
		}
		switch tx.scanned += a.scanned; {
		case errors.Is(err, errTxnFull):
			return taken, moreToWrite
		case err == nil && a.work > step:
			beginFanOut(tx, unit, &a)
			return end, inSteps
		case err == nil:
			if burst := a.burstOf(tx, b.sends[taken:]); burst != nil {
				tx.work, end = tx.work+int64(len(burst))*a.work, taken+len(burst)
				acceptBurst(tx, from, burst)
				break
			}
			tx.work += a.work
			for i := range unit {
				unit[i].accept(tx, from, b.sends[taken+i:])
			}
		case errors.Is(err, errNotYet):
			return taken, mustWait
		case blocks(err) && !from.gaveUp && !unit[0].NoWait:
			g.flow.holds.block(from, unit, err, tx.Now)
			return taken, mustBlock
		default:
			refuse(tx, from, unit, err)
			b.failed = true
		}
		taken = end
	}
	return taken, allWritten
}

// accept writes one admitted send. coming starts with it, and is a hint for sizing.
func (s *Send) accept(tx *Txn, from *Producer, coming []Send) {
	if s.Msg != nil {
		if tx.batch == nil && (s.routes == nil || s.routes.Stored > 0) {
			sizeFor(tx, coming)
		}
		if s.begin(tx, from) {
			tx.g.Trace.Sent(tx.Now, s.Msg, from.Name, trace.Sent, s.makeCopies(tx, from, len(coming)))
		}
		s.routes = nil
	}
	if s.Op != nil {
		s.Op.accepted(tx)
	}
}

// begin does all that an admitted message calls for but make its copies, and reports whether it is to have any.
func (s *Send) begin(tx *Txn, from *Producer) bool {
	g, m := tx.g, s.Msg
	switch {
	case s.Denied != nil:
		g.Trace.Send(tx.Now, m, from.Name, trace.Withheld, "")
		tx.record("client://"+from.Name, m, backlog.Denied, s.Denied.Error(), "")
	case s.forwarding == forwarded && tx.repeated:
		s.repeat = true
	case s.forwarding != forwarded && (s.repeat || !g.duplicates.note(tx, s)):
		rare.SendRepeated.Reach(tx.g.Host)
		s.repeat, tx.needsBarrier = true, true
		g.Trace.Send(tx.Now, m, from.Name, trace.Repeated, "")
	case s.request:
		g.Trace.Send(tx.Now, m, from.Name, trace.Answered, "")
	case s.forwarding == withheld:
		g.Trace.Send(tx.Now, m, from.Name, trace.Withheld, "a route sent it elsewhere")
	case s.forwarding == discarded:
		s.recordDiscarded(tx)
		g.Trace.Send(tx.Now, m, from.Name, trace.Withheld, "")
	case s.poison:
		tx.record(m.To.String(), m, backlog.Poison, "", deadLetter(tx, nil, &backlog.Entry{Msg: m}, backlog.Poison, ""))
		g.Trace.Send(tx.Now, m, from.Name, trace.Withheld, "")
	case s.Schedule != nil:
		tx.expectAt(m.To)
		tx.scheduleFor(from.Name, m, s.Schedule)
	case s.unplaced:
		tx.record(m.To.String(), m, backlog.OverLimit, "a route led there, and the group has no room for one more queue", "")
	case s.unretained:
		tx.record(m.To.String(), m, backlog.OverLimit, "a will was delivered, but the group has no room for one more retained topic", "")
	case m.To.Kind != message.Topic:
	case m.Retain:
		g.retained.set(tx, m)
	default:
		if g.latest.keep(g, m, from.Name); g.retained.replaying > 0 {
			g.retained.overtake(tx, m.To.Name, nil)
		}
	}
	if s.Inbound && s.Denied == nil {
		tx.messagesIn++
	}
	g.crashOn(m, GroupCrashProperty, CrashedUnderLock)
	tx.repeated = s.repeat
	return s.Denied == nil && !s.repeat && !s.poison && !s.unplaced && s.Schedule == nil && s.delivers()
}

// makeCopies gives a message to its queue or to its topic's subscribers, and counts them.
func (s *Send) makeCopies(tx *Txn, from *Producer, coming int) trace.Audience {
	g, m := tx.g, s.Msg
	if m.To.IsQueue() {
		enqueue(tx, &source{msg: m, bodyOf: s.bodyOf})
		return trace.Audience{Copies: 1}
	}
	set := s.routes
	if set == nil {
		set = s.topic.lookUp(g, m.To).Narrow(m, from.Name, &g.Selectors)
	}
	src, room := source{msg: m, share: s.share}, min(coming, 1+(64<<10)/max(len(set.Routes), 1), 256)
	if !s.share {
		src.bodyOf = s.bodyOf
	}
	audience := trace.Audience{Filtered: int32(len(set.Whole().Routes) - len(set.Routes))}
	for i := range set.Routes {
		if to := g.subscriberOf(&set.Routes[i]); to != nil {
			to.count(&audience, m, to.give(tx, &src, set.Routes[i].Grant, s.Exempt == Overdraw, room))
		}
	}
	s.topic.count(int(audience.Copies))
	return audience
}

// enqueue stores a message in the queue that it was sent to, and returns that.
func enqueue(tx *Txn, from *source) *Queue {
	m := from.msg
	q := tx.Destination(m.To)
	if q == nil && m.To.Kind == message.Queue {
		q = tx.namedQueue(m.To.Name)
	}
	if q == nil {
		tx.record(m.To.String(), m, backlog.Deleted, "the temporary queue is gone", "")
	} else if q.dropsNewest(tx.g, m) {
		q.dropNewest(tx, m)
	} else {
		tx.add(q, from, nil)
	}
	return q
}

// give makes the subscriber's copy of a topic message, and reports whether it had room for it.
// room is a hint of how many more copies the Txn may have for it.
func (s *Subscriber) give(tx *Txn, from *source, grant *backlog.Grant, overdraw bool, room int) bool {
	m := from.msg
	switch {
	case s.wasFed(m):
		return false
	case s.Queue != nil && s.Queue.dropsNewest(tx.g, m):
		if m.Persistent {
			s.Queue.dropNewest(tx, m)
		} else { // which is recorded in bulk
			s.drop(tx, m, backlog.OverLimit)
		}
		return false
	case !m.Persistent && s.tooSlow(tx.g, from, overdraw):
		s.drop(tx, m, backlog.Slow)
		return false
	case s.Queue != nil:
		tx.add(s.Queue, from, grant)
	case m.Persistent && s.overflows(tx.g):
		return s.addOverflow(tx, from, grant)
	default:
		s.stage(tx, m, grant, room)
	}
	return true
}

// wasFed reports whether another broker has made this subscriber's copy.
func (s *Subscriber) wasFed(m *message.Message) bool {
	return m.QueuesFed && s.Queue != nil && s.Queue.Kind == record.NamedQueue
}

// count enters the outcome of give.
func (s *Subscriber) count(audience *trace.Audience, m *message.Message, given bool) {
	if given {
		audience.Copies++
	} else if !s.wasFed(m) {
		audience.Dropped++
	}
}

// stage has a copy sent straight to a plain subscriber.
func (s *Subscriber) stage(tx *Txn, m *message.Message, grant *backlog.Grant, room int) {
	if s.staged == nil {
		s.enlist(tx)
		s.staged = make([]Copy, 0, room)
	}
	if m.Persistent { // the others are too many, and are traced as they leave
		tx.g.Trace.Made(tx.Now, m.ID, s.Consumer.Place(), s.client)
	}
	c := Copy{m, grant}
	s.staged, s.stagedBytes = append(s.staged, c), s.stagedBytes+c.Bytes()
}

// submit submits the sealed Txn, and finishes the batch after the sync.
func (b *Batch) submit(tx *Txn) {
	b.From.writing.Add(1)
	tx.submit(func(err error) {
		b.finish(err)
		b.From.writing.Add(-1)
	})
}

func refuse(tx *Txn, from *Producer, unit []Send, err error) {
	rare.SendRefused.Reach(tx.g.Host)
	if blocks(err) && from.gaveUp { // its client will send it again, and nothing may have passed it by then
		from.refusal = err
	}
	for i := range unit {
		s := &unit[i]
		if s.Err, s.routes = err, nil; s.Op != nil {
			s.Op.refused(tx, err)
		}
		if s.Msg != nil && s.forwarding != forwarded {
			if _, due := s.Op.(*fireJob); !due { // that stays scheduled, or its removal is recorded
				tx.g.Trace.Send(tx.Now, s.Msg, from.Name, trace.Refused, err.Error())
			}
			tx.g.duplicates.noteRefusal(tx, s)
			if from.endpoint != nil && (from.endpoint.Login.StopAtRefusal || s.Closes) && s.Exempt == 0 {
				from.refusal = err
			}
		}
	}
}

// split takes the first n sends off the batch.
func (b *Batch) split(n int) *Batch {
	head := &Batch{From: b.From, SyncWatermark: b.SyncWatermark, sends: b.sends[:n:n], failed: b.failed}
	for i := range head.sends {
		head.count(&head.sends[i])
	}
	b.sends, b.bytes, b.next = b.sends[n:], b.bytes-head.bytes, max(b.next-n, 0)
	return head
}

// sizeFor makes room in the Txn for sends that each store one copy.
func sizeFor(tx *Txn, sends []Send) {
	const maxArena = 1 << 20
	bytes, count := record.TotalsBytes, 0
	for ; count < len(sends) && bytes < maxArena; count++ {
		if s := &sends[count]; s.delivers() && !s.share && len(s.Msg.Body) < largeBytes {
			bytes += s.Msg.Size() + record.EntryOverheadBytes
		}
	}
	tx.batch = make(persistence.Batch, 0, count+1)
	tx.arena.reserve(bytes)
}
