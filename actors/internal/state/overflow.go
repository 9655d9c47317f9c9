package state

import (
	"cmp"
	"fmt"
	"math"

	"actormq/actors/backlog"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
	"actormq/internal/base/rare"
)

// A plain subscriber that falls behind never blocks a producer. Its persistent messages wait in a queue
// of their own, its overflow, from which the oldest are dropped when room is short.

const (
	// overflowAtBytes is how much a plain subscriber may be owed before its persistent messages wait on disk.
	overflowAtBytes = 4 << 20
	// fairShareBytes is what it may be owed even when the group is short of memory; a quarter of that at the limit.
	fairShareBytes = 256 << 10
)

// overflows reports whether a plain subscriber's persistent messages go to disk.
// Once they do, they go on doing so until it has caught up, which keeps their order.
func (s *Subscriber) overflows(g *Group) bool {
	return s.overflow != nil && s.overflow.totals.Count > 0 || s.owes(g, 0, overflowAtBytes)
}

// owes reports whether a plain subscriber, with so many more bytes, is owed more than limit or, when memory is short, than its share.
func (s *Subscriber) owes(g *Group, more, limit int64) bool {
	owed := s.owedBytes.Load() + s.stagedBytes + s.burstBytes + more
	if owed <= fairShareBytes/4 {
		return false
	}
	pressure := g.Memory.Pressure()
	return pressure == memory.AtLimit || owed > fairShareBytes && (owed > limit || pressure == memory.Tight)
}

// addOverflow reports whether there was room.
func (s *Subscriber) addOverflow(tx *Txn, from *source, grant *backlog.Grant) bool {
	g := tx.g
	if bytes := from.diskBytes(); cmp.Or(g.limits.overDiskQuota(bytes), g.limits.roomOnDisk(bytes)) != nil {
		s.drop(tx, from.msg, backlog.OverLimit)
		return false
	}
	if s.overflow == nil {
		rare.OverflowBegun.Reach(tx.g.Host)
		s.overflow = tx.createQueue(record.OverflowQueue, fmt.Sprintf("$overflow/%s/%d", record.Clip(s.client), g.counters.Queues+1), "")
		s.overflow.plain = s
		g.choosePolicy(s.overflow)
		s.Consumer.Endpoint.Mailbox.Send(&Offer{Consumer: s.Consumer, Queue: s.overflow})
	}
	tx.add(s.overflow, from, grant)
	return true
}

// shedOverflow has the oldest of all overflow dropped, if it takes room that is about to be needed.
// It reports whether some is being dropped.
func (l limits) shedOverflow(coming int64) bool {
	g := l.g
	if g.disk.overflow == 0 || l.overflowExcess(coming) == 0 {
		return false
	}
	g.disk.wanted = max(g.disk.wanted, coming)
	shedding := false
	for _, q := range g.overflows {
		if q.totals.Count > q.InFlight.Load() {
			if shedding = true; !q.shedding {
				rare.OverflowShed.Reach(l.g.Host)
				q.shedding = true
				q.Ref.Send(&Review{})
			}
		}
	}
	return shedding
}

// overflowExcess is the part of all overflow, from 0 to 1, that has to go for this much more to leave some room.
func (l limits) overflowExcess(coming int64) (part float64) {
	g := l.g
	const roomKeptOnDisk = 64 << 20
	if l.roomOnDisk(min(g.disk.overflow, roomKeptOnDisk)) != nil {
		part = 0.5
	}
	if quota := g.Settings().Quota.DiskBytes; quota > 0 {
		if used := g.disk.bytes + g.disk.reserved + coming; used > quota-quota/8 {
			part = max(part, float64(used-(quota-quota/4))/float64(max(min(g.disk.overflow, g.disk.bytes), 1)))
		}
	}
	return min(part, 1)
}

// tooSlow reports whether a subscriber is so far behind, or so short of room, that a non-persistent message is dropped.
func (s *Subscriber) tooSlow(g *Group, from *source, overdraw bool) bool {
	limit := g.slowSubscriberBytes()
	if s.Queue == nil {
		return s.owes(g, 0, limit)
	}
	if s.Queue.totals.VolatileBytes > limit {
		return true
	}
	growth := int64(s.Queue.GrowthOf(from.msg))
	if overdraw {
		return g.limits.roomToOverdraw(from.diskBytes()+growth) != nil
	}
	return g.limits.roomForCopy(s.Queue, int64(from.msg.Size())+growth, from.diskBytes()+growth) != nil
}

func (g *Group) slowSubscriberBytes() int64 {
	return cmp.Or(g.Settings().SlowSubscriberBytes, policy.DefaultSlowSubscriberBytes)
}

// drop counts a copy that is not made. It is recorded at most once a second for each subscriber.
func (s *Subscriber) drop(tx *Txn, m *message.Message, reason backlog.Reason) {
	rare.CopyDropped.Reach(tx.g.Host)
	const recordEveryMillis = 1000
	var place trace.Place
	if s.Queue != nil {
		place.Queue = s.Queue.Identity
		s.Queue.totals.Dropped++
	} else {
		place = s.Consumer.Place()
		s.Consumer.Endpoint.Dropped.Add(1)
	}
	tx.CountRemoval(reason)
	step := trace.Step{ID: m.ID, Place: place, Kind: trace.Removed, Reason: reason}
	if s.Queue == nil {
		step.Client = s.client
	}
	tx.g.Trace.Step(tx.Now, step)
	unrecorded := &s.unrecordedOverLimit
	if reason == backlog.Slow {
		unrecorded = &s.unrecordedSlow
	}
	if *unrecorded++; tx.Now-s.dropRecordedAt >= recordEveryMillis {
		if s.Queue != nil {
			tx.touch(s.Queue)
		}
		tx.storeRemoval(record.RemovalOf(s.String(), m, reason), int64(*unrecorded))
		*unrecorded, s.dropRecordedAt = 0, tx.Now
	}
}

// ToShed returns how many bytes an overflow queue has to drop now. Its actor calls Shed once it has.
func (q *Queue) ToShed(tx *Txn) (bytes int64) {
	if q.shedding {
		bytes = int64(math.Ceil(tx.g.limits.overflowExcess(tx.g.disk.wanted) * float64(q.totals.Bytes)))
		q.shedding = bytes > 0
	}
	return bytes
}

// Shed lets the producers that waited for it try again.
func (q *Queue) Shed(tx *Txn) { q.shedding, tx.g.disk.wanted, tx.freed = false, 0, true }
