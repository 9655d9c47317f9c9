package state

import (
	"cmp"
	"fmt"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// Amount is a number of messages, and their size.
type Amount struct{ Count, Bytes int64 }

// Plus returns the sum.
func (a Amount) Plus(count, bytes int64) Amount { return Amount{a.Count + count, a.Bytes + bytes} }

// diskUse is what a group has on the disk, and has been promised there.
type diskUse struct {
	bytes    int64  // live bytes of all kinds
	names    int64  // the part of those that is long names
	reserved int64  // admitted, and not yet stored
	overflow int64  // the sizes of the messages in overflow queues
	wanted   int64  // the most that a send has waited for those to give up
	folded   uint64 // the janitor has folded the reference log up to here
}

// count adds messages of a queue, of whose bytes some are saved in shared messages.
func (d *diskUse) count(q *Queue, bytes, saved int64) {
	if d.bytes += bytes - saved; q.Kind == record.OverflowQueue {
		d.overflow += bytes
	}
}

// limits says whether a group has room for something, and makes room where the broker may. The caller holds the lock.
type limits struct{ g *Group }

// full says why this much more may not enter the queue. An empty queue takes anything,
// or a message larger than the limit would wait for ever.
func (l limits) full(q *Queue, more Amount) error {
	p, has := q.policy, l.g.reserved[q.ID].Plus(q.totals.Count, q.totals.Bytes)
	switch {
	case !p.Limited() || p.Trims() || has.Count == 0:
		return nil
	case p.MaxCount > 0 && more.Count > 0 && has.Count+more.Count > p.MaxCount:
		return Limit{MaxCount, q.ID, p.MaxCount, has.Count}.errorf("%s may hold %d messages", q, p.MaxCount)
	case p.MaxBytes > 0 && more.Bytes > 0 && has.Bytes+more.Bytes > p.MaxBytes:
		return Limit{MaxBytes, q.ID, p.MaxBytes, has.Bytes}.errorf("%s may hold %d bytes", q, p.MaxBytes)
	case q.tooOld:
		return Limit{MaxAge, q.ID, p.MaxAge.Milliseconds(), 0}.errorf("%s holds a message older than %s", q, p.MaxAge)
	}
	return nil
}

// roomForCopy says why a copy that nobody can be blocked for may not enter a queue. diskBytes is what it would add.
func (l limits) roomForCopy(q *Queue, size, diskBytes int64) error {
	return cmp.Or(l.full(q, Amount{1, size}), l.overDiskQuota(diskBytes), l.roomOnDisk(diskBytes))
}

func (l limits) overDiskQuota(more int64) error { return l.overDiskQuotaBy(more, 0) }

func (l limits) overDiskQuotaBy(more, overdraft int64) error {
	g := l.g
	if quota := g.Settings().Quota.DiskBytes; quota > 0 && more > 0 && g.disk.bytes+g.disk.reserved+more > quota+overdraft {
		return Limit{MaxDisk, 0, quota, g.disk.bytes + g.disk.reserved}.errorf("the group may keep %d bytes on disk", quota)
	}
	return nil
}

func (l limits) roomOnDisk(bytes int64) error { return diskRefusal(l.g.Broker.Store.Fits(bytes)) }

// keepRoomOnDisk is roomOnDisk for a batch that is about to be submitted, and that another must not take the room of.
func (l limits) keepRoomOnDisk(bytes int64) error {
	return diskRefusal(l.g.Broker.Store.RoomFor(bytes))
}

func diskRefusal(err error) error {
	if err != nil {
		return Limit{Key: Disk}.errorf("%w", err)
	}
	return nil
}

// littleToConsume reports whether consumers could give back next to nothing of what the group has on the disk.
func (l limits) littleToConsume() bool {
	g := l.g
	little := int64(overdraftBytes / 4)
	if quota := g.Settings().Quota.DiskBytes; quota > 0 {
		little = min(little, quota/8)
	}
	return g.disk.bytes-g.counters.ScheduledBytes-g.catalog.Retained.Bytes()-g.disk.names < min(little, g.counters.ScheduledBytes)
}

// overdraftBytes is how far wills and presence events may go past a full disk. Past the disk quota they may go by
// as much again as the quota, at least a quarter of this and at most this.
const overdraftBytes = 4 << 20

func (l limits) roomToOverdraw(bytes int64) error {
	allowed := min(max(l.g.Settings().Quota.DiskBytes, overdraftBytes/4), overdraftBytes)
	return cmp.Or(l.overDiskQuotaBy(bytes, allowed), l.roomOnDisk(bytes-overdraftBytes))
}

// roomForRecords says why a new queue or topic, with names of this cost, may not be stored.
func (l limits) roomForRecords(cost nameCost) error {
	return cmp.Or(l.roomOnDisk(cost.disk), l.roomForName(cost), l.g.Memory.RoomInCatalog())
}

// maySubscribe says why there may not be this many more subscriptions.
func (l limits) maySubscribe(more int) error {
	g := l.g
	if quota := g.Settings().Quota.Subscriptions; quota > 0 && more > 0 && g.subscribed+more > quota {
		return fmt.Errorf("%w: the group may have %d subscriptions", errs.ErrQuota, quota)
	}
	return g.Memory.RoomInCatalog()
}

// mayCreate says why one more destination may not be made.
func (l limits) mayCreate(to message.Destination, access policy.Access) error {
	return new(newDestinations).add(l.g, to, access)
}

// newDestinations are those that one request would make.
type newDestinations struct {
	all     map[message.Destination]bool
	names   nameCost
	filters int // those of virtual topics' queues, which count as subscriptions
}

// add notes one more, or says why it may not be made.
func (n *newDestinations) add(g *Group, to message.Destination, access policy.Access) error {
	if !policy.Allows(access, policy.Create, to) {
		return fmt.Errorf("%w to create %s", errs.ErrDenied, to)
	}
	settings := g.Settings()
	if n.all[to] || settings.Names(to) {
		return nil
	}
	if to.Kind == message.Queue && settings.IsPattern(to) && len(g.wildcards)+len(n.all) >= maxWildcardQueues {
		return fmt.Errorf("%w: the group may have %d queues with a wildcard in their name", errs.ErrQuota, maxWildcardQueues)
	}
	if n.all == nil {
		n.all = make(map[message.Destination]bool)
	}
	n.all[to], n.names = true, n.names.plus(costOfName(to.Name))
	if quota := settings.Quota.Destinations; quota > 0 && g.destinations()+len(n.all) > quota {
		return fmt.Errorf("%w: the group may have %d destinations", errs.ErrQuota, quota)
	}
	if _, virtual := settings.VirtualTopicOf(to); virtual != nil {
		n.filters++
	}
	return cmp.Or(g.limits.maySubscribe(n.filters), g.Memory.RoomFor(n.names.memory))
}

// tryAdd is add for the broker's own, that notes nothing if it fails.
func (n *newDestinations) tryAdd(g *Group, to message.Destination) bool {
	before := *n
	if n.add(g, to, nil) == nil {
		return true
	}
	delete(n.all, to)
	n.names, n.filters = before.names, before.filters
	return false
}
