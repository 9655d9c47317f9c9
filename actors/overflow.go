package actors

import (
	"cmp"
	"fmt"

	"actormq/actors/backlog"
	"actormq/internal/message"
)

// A plain subscriber that falls behind never holds a producer. Its persistent messages wait in a box
// of their own, its overflow, from which the oldest are dropped when room is short.

const (
	// overflowAtBytes is how much a plain subscriber may be owed before its persistent messages wait on disk.
	overflowAtBytes = 4 << 20
	// fairShareBytes is what it may be owed even when the group is short of memory; a quarter of that at the limit.
	fairShareBytes = 256 << 10
)

// overflows reports whether a plain subscriber's persistent messages go to disk.
// Once they do, they go on doing so until it has caught up, which keeps their order.
func (g *Group) overflows(s *subscriber) bool {
	return s.spill != nil && s.spill.totals.count > 0 || g.owes(s, overflowAtBytes)
}

// owes reports whether a plain subscriber is owed more than limit or, when memory is short, than its share.
func (g *Group) owes(s *subscriber, limit int64) bool {
	owed := s.owedBytes.Load() + s.stagedBytes
	if owed <= fairShareBytes/4 {
		return false
	}
	pressure := g.memory.pressure()
	return pressure == atLimit || owed > fairShareBytes && (owed > limit || pressure == tight)
}

// addOverflow reports whether there was room.
func (c *change) addOverflow(s *subscriber, from *source, grant *backlog.Grant) bool {
	g := c.group
	if bytes := from.diskBytes(); cmp.Or(g.overDiskQuota(bytes), g.roomOnDisk(bytes)) != nil {
		c.dropSlow(s, from.msg, backlog.OverLimit)
		return false
	}
	if s.spill == nil {
		s.spill = c.createBox(spillBox, fmt.Sprintf("$overflow/%s/%d", clip(s.client), g.counters.boxes+1), "")
		s.spill.plain = s
		g.choosePolicy(s.spill)
		s.consumer.client.ref.Send(&offer{consumer: s.consumer, box: s.spill})
	}
	c.add(s.spill, from, grant)
	return true
}

// shedOverflow has the oldest of all overflow dropped, if it takes room that is about to be needed.
// It reports whether some is being dropped.
func (g *Group) shedOverflow(coming int64) bool {
	if g.overflowBytes == 0 || g.overflowExcess(coming) == 0 {
		return false
	}
	g.wantedBytes = max(g.wantedBytes, coming)
	shedding := false
	for _, b := range g.spills {
		if b.totals.count > b.out.Load() {
			if shedding = true; !b.shedding {
				b.shedding = true
				b.ref.Send(&review{})
			}
		}
	}
	return shedding
}

// overflowExcess is the part of all overflow, from 0 to 1, that has to go for this much more to leave some room.
func (g *Group) overflowExcess(coming int64) (part float64) {
	const roomKeptOnDisk = 64 << 20
	if g.roomOnDisk(min(g.overflowBytes, roomKeptOnDisk)) != nil {
		part = 0.5
	}
	if quota := g.settings.Load().Quota.DiskBytes; quota > 0 {
		if used := g.diskBytes + g.reservedBytes + coming; used > quota-quota/8 {
			part = max(part, float64(used-(quota-quota/4))/float64(max(min(g.overflowBytes, g.diskBytes), 1)))
		}
	}
	return min(part, 1)
}

// tooSlow reports whether a subscriber is so far behind, or so short of room, that a non-persistent message is dropped.
func (c *change) tooSlow(s *subscriber, from *source, overdraw bool) bool {
	g := c.group
	limit := cmp.Or(g.settings.Load().SlowSubscriberBytes, DefaultSlowSubscriberBytes)
	if s.box == nil {
		return g.owes(s, limit)
	}
	if s.box.totals.volatileBytes > limit {
		return true
	}
	if overdraw {
		return g.roomToOverdraw(from.diskBytes()) != nil
	}
	return g.roomForCopy(s.box, int64(from.msg.Size()), from.diskBytes()) != nil
}

// dropSlow counts a copy that is not made. It is recorded at most once a second for each subscriber.
func (c *change) dropSlow(s *subscriber, m *message.Message, reason backlog.Reason) {
	const recordEveryMillis = 1000
	name := s.client
	if s.box != nil {
		s.box.totals.dropped++
	} else {
		s.consumer.client.dropped.Add(1)
	}
	c.group.counters.removed[reason]++
	c.group.trace.step(c.now, m.ID, droppedEvent, name, s.box)
	if s.unrecordedDrops++; c.now-s.dropRecordedAt >= recordEveryMillis {
		if s.box != nil {
			c.touch(s.box)
		}
		c.storeRemoval(removalOf(s.String(), m, reason), s.unrecordedDrops)
		s.unrecordedDrops, s.dropRecordedAt = 0, c.now
	}
}
