package state

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/policy"
	"actormq/internal/base/message"
	"actormq/internal/base/rare"
	"actormq/persistence"
)

// Admission is the one check that every send passes, whoever makes it. Its error says what follows: errNotYet, errTxnFull
// and a noRoom have the sends wait, and any other refuses them. Copies that have no sender to wait (dead letters, moves,
// retained messages) ask the same questions of limits.go themselves.

// errNotYet has sends wait for work of the broker's own. That always ends, so nobody is refused for it.
var errNotYet = errors.New("the group is not ready for it yet")

// errTxnFull has them go in the next Txn.
var errTxnFull = errors.New("the batch has enough work")

// noRoom is a limit at which a producer is blocked.
type noRoom struct {
	error
	timeout time.Duration // after which it is refused; 0 for never
}

func (e noRoom) Unwrap() error { return e.error }

// meets returns what a send meets at a limit with this outcome. It passes nil through.
func meets(outcome policy.Outcome, timeout time.Duration, err error) error {
	if err != nil && outcome == policy.Hold {
		return noRoom{err, timeout}
	}
	return err
}

func blocks(err error) bool {
	_, held := errors.AsType[noRoom](err)
	return held
}

// holdOrRefuse turns what blocks a batch into a refusal, once it has waited for as long as that limit allows, or has to give way.
func (b *Batch) holdOrRefuse(tx *Txn, err error) error {
	limit, held := errors.AsType[noRoom](err)
	if !held {
		return err
	}
	if tx.g.flow.mustGiveWay(b.From, tx.Now) {
		return fmt.Errorf("%w, and a consumer needs the memory of this transaction", limit.error)
	}
	if b.heldSince = cmp.Or(b.heldSince, tx.Now); limit.timeout == 0 || tx.Now-b.heldSince < limit.timeout.Milliseconds() {
		return err
	}
	rare.HoldTimedOut.Reach(tx.g.Host)
	return fmt.Errorf("%w, and no room was made within %s", limit.error, limit.timeout)
}

// Exemption is how far a send is spared the limits.
type Exemption uint8

// The exemptions.
const (
	// Overdraw is for wills and presence events, which matter most when things go wrong and have no producer to
	// block. They pass the limits on destinations and rates, and the disk's by a bounded amount.
	Overdraw Exemption = 1 + iota
	// Promised is for what was admitted earlier, and has had room set aside since.
	Promised
)

// admission is the check of one unit, a run of joined sends, and what the unit would add.
type admission struct {
	g      *Group
	from   *Producer
	now    int64
	behind *Txn  // if it is not the first unit of its Txn
	step   int64 // the most work for one batch; other groups may change that at any time, so it is read once

	sent          Amount // for destinations
	metered       Amount // by the producer, without the routes' copies
	diskBytes     int64
	sharedBytes   int64 // the part of that for messages that their copies refer to
	overflowBytes int64 // for plain subscribers that are behind
	freedBytes    int64 // by what the unit removes
	// work is the memory that its fan-out takes while it is written.
	work           int64
	scanned        int     // filters looked at, for sends to a wildcard
	queues, leaves amounts // what enters and leaves the queues that have limits
	fresh          newDestinations
	awaitsRead     bool
	hasBody        bool // that of a composite send has been counted
	forLater       bool // nothing is to be sent now
	due            bool // it is a scheduled message, which has been confirmed and is stored
}

// admit decides about the unit.
func (a *admission) admit(unit []Send) error {
	g, first := a.g, &unit[0]
	for i := range unit {
		if s := &unit[i]; s.Op != nil && s.Err == nil {
			if err := a.admitOp(s.Op); err != nil {
				return err
			}
		}
	}
	for i := range unit {
		s := &unit[i]
		if s.Err != nil {
			return s.Err
		}
		if s.Msg == nil {
			continue
		}
		if err := a.mayBegin(s.Exempt); err != nil {
			return err
		}
		if g.duplicates.overtaken(s) {
			return errRefusedBefore
		}
		if s.forwarding == forwarded {
			s.repeat = unit[i-1].repeat
		} else {
			s.repeat = s.Denied == nil && s.Exempt != Promised && g.duplicates.has(s)
		}
		if s.repeat || s.Denied != nil {
			continue
		}
		if err := a.measure(s, len(unit) > 1); err != nil {
			return err
		}
	}
	if a.hasBody {
		a.sharedBytes = int64(first.Msg.Size())
	}
	a.measureSteps()
	if a.behind != nil && a.work > 0 && a.behind.work+a.work > a.step {
		return errTxnFull
	}
	if err := a.takeTurn(first); err != nil {
		return err
	}
	if a.diskBytes+a.overflowBytes > 0 {
		if err := a.admitToDisk(first); err != nil {
			return err
		}
	}
	metered := a.metered.Count > 0 && (a.from.endpoint != nil && first.Exempt == 0 || first.Metered)
	if metered && !g.flow.rates.take(&g.Settings().Quota, a.now, a.metered.Count, a.metered.Bytes) {
		return g.flow.rates.tooFast(&g.Settings().Quota)
	}
	err := a.keepRoom(first)
	if err != nil && metered {
		g.flow.rates.giveBack(a.metered)
	}
	return err
}

// measureSteps adds what a fan-out in steps takes beyond its copies: it stores each of its messages whole, shared or not.
func (a *admission) measureSteps() {
	if a.work > a.step && a.diskBytes > 0 {
		a.diskBytes += a.sent.Bytes - a.sharedBytes
	}
}

// admitWhole is admit for units that may also go one by one. If it reports false, it has decided nothing.
func (a *admission) admitWhole(units []Send) bool {
	trial := *a
	if trial.admit(units) != nil {
		return false
	}
	*a = trial
	return true
}

// keepRoom has the store set room aside for a large batch. It comes last, since that room is lost to all others for a while.
func (a *admission) keepRoom(first *Send) error {
	bytes, outcome, timeout := a.diskBytes, a.g.Settings().WhenFull, a.g.Settings().HoldTimeout
	if first.Exempt == Promised {
		outcome, timeout = policy.Hold, 0
	}
	if first.Exempt == Promised || a.work > a.step {
		bytes = min(bytes, a.sent.Bytes)
	}
	if bytes < persistence.LargeBytes || (a.due || first.Exempt == Overdraw) && bytes < overdraftBytes {
		return nil
	}
	return meets(outcome, timeout, a.g.limits.keepRoomOnDisk(bytes))
}

// admitOp works on a copy, so that the admissions of sends without an Op stay off the heap.
func (a *admission) admitOp(op Op) error {
	escaping := *a
	err := op.admit(&escaping)
	*a = escaping
	return err
}

// mayBegin says why the producer may send nothing at all just now.
func (a *admission) mayBegin(exempt Exemption) error {
	if a.from.refusal != nil && exempt == 0 {
		return a.from.refusal
	}
	// What the last run left undone came first.
	if f := &a.g.flow; f.fanOut != nil && f.fanOut.resumed || f.announcing && a.from != a.g.System {
		return errNotYet
	}
	return nil
}

// measure adds one send to the unit, and holds it to the limits of the destinations that it reaches.
func (a *admission) measure(s *Send, several bool) error {
	g, m := a.g, s.Msg
	size := int64(m.Size())
	if s.forwarding != forwarded {
		a.metered = a.metered.Plus(1, size)
	}
	if !s.delivers() {
		return nil
	}
	if s.unplaced = a.lacksQueue(s); s.unplaced {
		return nil
	}
	a.sent = a.sent.Plus(1, size)
	if m.To.IsTemporary() && g.temporaries[m.To] == nil && s.Exempt != Promised {
		return fmt.Errorf("%w: %s does not exist, or its connection has ended", errs.ErrNotFound, m.To)
	}
	if !m.To.IsQueue() && s.Schedule == nil && !s.poison {
		return a.measureFanOut(s, several)
	}
	switch {
	case s.Schedule != nil || s.poison:
		a.diskBytes += size
	case s.bodyOf != nil:
		a.diskBytes += a.share(s)
	default:
		a.diskBytes += (&source{msg: m}).diskBytes()
	}
	q := View{g}.Destination(m.To)
	switch {
	case q == nil && m.To.Kind == message.Queue && s.Exempt != Promised:
		if err := a.create(m.To, s.creator(a.from)); err != nil {
			return err
		}
		a.diskBytes += costOfName(m.To.Name).disk
	case q != nil && s.Schedule == nil && !s.poison:
		return a.enter(q, s, size, several)
	}
	return nil
}

// lacksQueue reports whether a route's copy of a will or a presence event has no room for its queue. The rest goes without it.
func (a *admission) lacksQueue(s *Send) bool {
	to := s.Msg.To
	return s.forwarding == forwarded && s.Exempt == Overdraw && to.Kind == message.Queue && a.g.named[to.Name] == nil &&
		!a.fresh.tryAdd(a.g, to)
}

// enter holds one copy to its queue's limits. The copies are tallied if more may follow, or room may be set aside for them.
func (a *admission) enter(q *Queue, s *Send, size int64, tally bool) error {
	if !q.policy.LimitsEntry() {
		return nil
	}
	more := Amount{1, size}
	if tally {
		a.queues.add(q.ID, 1, size)
		more = a.queues[q.ID].Plus(-a.leaves[q.ID].Count, -a.leaves[q.ID].Bytes)
	}
	if s.Exempt != 0 {
		return nil
	}
	return meets(q.policy.WhenFull, cmp.Or(q.policy.HoldTimeout, a.g.Settings().HoldTimeout), a.g.limits.full(q, more))
}

func (a *admission) measureFanOut(s *Send, several bool) error {
	g, m := a.g, s.Msg
	size := m.Size()
	retains := m.Retain && m.To.Kind == message.Topic
	if retains && g.flow.fanOut != nil && !a.forLater { // that may be delivering an older value
		return errNotYet
	}
	if retains {
		if err := a.measureRetained(s); err != nil {
			return err
		}
	} else if g.retained.replaying > 0 && !a.forLater && g.retained.readAhead(g, m.To) {
		a.awaitsRead = true
	}
	r := s.routes
	if r == nil {
		if err := a.scanFor(s); err != nil {
			return err
		}
		if r = s.topic.lookUp(g, m.To); r.Wide() && !a.forLater && !a.mayFanOut(1) {
			return errNotYet // before the selectors, which would only have to run again
		}
		r = r.Narrow(m, a.from.Name, &g.Selectors)
	}
	stored := r.Stored
	if m.Persistent {
		for _, plain := range r.Routes[r.Stored:] {
			if plain.Plain.overflows(g) {
				stored++
			}
		}
	}
	s.share = stored > 0 && worthSharing(size, stored)
	each := int64(size)
	if s.bodyOf != nil && stored > 0 && !s.share {
		each = a.share(s)
	} else if s.share {
		each = stubBytes
	}
	if len(r.Routes) > 1 {
		a.work += int64(stored)*(each+storedCopyWork) + int64(len(r.Routes)-stored)*plainCopyWork
	}
	if s.routes = r; a.work > a.step {
		s.routes = nil // a unit's routings together could be far larger than a step
	}
	if !m.Persistent { // it is dropped for a subscriber that has no room
		return nil
	}
	own, overflow := each*int64(r.Stored), each*int64(stored-r.Stored)
	if s.share && r.Stored > 0 {
		own, a.sharedBytes = own+int64(size), a.sharedBytes+int64(size)
	} else if s.share {
		overflow += int64(size)
	}
	a.diskBytes, a.overflowBytes = a.diskBytes+own, a.overflowBytes+overflow
	if !s.share && g.Settings().IsVirtualTopic(m.To) {
		for _, route := range r.Routes[:r.Stored] {
			if q := g.queues[route.Rank]; q != nil { // only a named queue's copy grows, and none of those is cold
				a.diskBytes += int64(q.GrowthOf(m))
			}
		}
	}
	for q := range g.limitedAmong(r, m.To) {
		if err := a.enter(q, s, int64(size+q.GrowthOf(m)), several || a.work > a.step); err != nil {
			return err
		}
	}
	return nil
}

func (a *admission) measureRetained(s *Send) error {
	g, m := a.g, s.Msg
	if s.unretained = false; clearsRetained(m) {
		return nil
	}
	old := g.retained.names.Size(m.To.Name)
	if old == 0 && s.Exempt != Promised && g.retained.expected[m.To.Name] == 0 {
		err := a.create(m.To, nil)
		if s.unretained = err != nil && s.Exempt == Overdraw; s.unretained {
			return nil
		} else if err != nil {
			return err
		}
	}
	a.diskBytes += max(int64(m.Size())-int64(old), 0)
	return nil
}

// create notes a destination that does not exist yet, or says why it may not be made.
func (a *admission) create(to message.Destination, access policy.Access) error {
	return a.fresh.add(a.g, to, access)
}

// share counts the body of a composite send once, and returns what each of this part's copies adds.
func (a *admission) share(part *Send) int64 {
	if !a.hasBody {
		a.hasBody, a.diskBytes = true, a.diskBytes+int64(part.bodyOf.msg.Size())
	}
	return int64(part.Msg.HeaderSize())
}

// takeTurn has the unit wait for work that comes first, and holds what it writes at once to the memory quota.
func (a *admission) takeTurn(first *Send) error {
	g := a.g
	if a.awaitsRead && first.waitedSince == 0 {
		first.Edit().waitedSince = a.now
	}
	if a.awaitsRead && a.now-first.waitedSince < retainedPatience.Milliseconds() || a.work > 0 && !a.mayFanOut(a.work) {
		return errNotYet
	}
	if first.bodyOf == nil {
		return nil
	}
	written := a.diskBytes // for all the parts of a composite send, which is like a transaction in this
	if a.work > a.step {
		written = a.sent.Bytes
	}
	return g.Memory.RoomFor(written - first.storedBytes())
}

// admitToDisk holds a unit to the disk quota and to the disk. first is its first send.
func (a *admission) admitToDisk(first *Send) error {
	g, settings := a.g, a.g.Settings()
	quota, grows := settings.Quota.DiskBytes, a.diskBytes-a.freedBytes
	switch first.Exempt {
	case Promised:
		return nil
	case Overdraw:
		return g.limits.roomToOverdraw(grows)
	}
	overQuota := g.limits.overDiskQuota(grows)
	if overQuota != nil && a.diskBytes > quota { // it could never fit
		return overQuota
	}
	if g.limits.makeRoom(first, grows+a.overflowBytes) {
		return errNotYet
	}
	if a.diskBytes == 0 {
		return nil
	}
	err := cmp.Or(overQuota, g.limits.roomOnDisk(a.diskBytes))
	// Scheduled messages must not wait for room that only their own delivery can free.
	if err != nil && a.due && (grows <= 0 || g.limits.littleToConsume()) {
		err = g.limits.roomOnDisk(a.diskBytes - overdraftBytes)
	}
	return meets(settings.WhenFull, settings.HoldTimeout, err)
}

// makeRoom reports whether a send that does not fit should wait for space that is on its way back
// whatever consumers do: that of plain subscribers' overflow, and of shared messages let go just now.
func (l limits) makeRoom(s *Send, bytes int64) bool {
	shedding := l.shedOverflow(bytes)
	if l.overDiskQuota(bytes) == nil {
		return false
	}
	if shedding {
		s.Edit().afterLog = 0
		return true
	}
	s.Edit().afterLog = cmp.Or(s.afterLog, l.g.counters.Logged)
	return l.g.disk.folded < s.afterLog
}

// creator returns whose rights it takes to make the send's destination. The broker's own are nil.
func (s *Send) creator(from *Producer) policy.Access {
	if from.endpoint == nil || s.forwarding == forwarded {
		return nil
	}
	return from.endpoint.Login.Access
}
