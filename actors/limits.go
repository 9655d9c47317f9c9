package actors

import (
	"cmp"
	"fmt"

	"actormq/internal/message"
)

func (p *Policy) limited() bool { return p.MaxBytes > 0 || p.MaxCount > 0 || p.MaxAge > 0 }
func (p *Policy) trims() bool   { return p.WhenFull == DropOldest || p.WhenFull == DeadLetter }

// bars reports whether the policy's limits keep new messages out, rather than remove old ones.
func (p *Policy) bars() bool { return p.limited() && !p.trims() }

// full says why this much more may not enter the box. An empty box takes anything,
// or a message larger than the limit would wait for ever.
func (b *box) full(more amount) error {
	p, has := b.policy, b.reserved.plus(b.totals.count, b.totals.bytes)
	switch {
	case !p.bars() || has.count == 0:
		return nil
	case p.MaxCount > 0 && has.count+more.count > p.MaxCount:
		return fmt.Errorf("%w: %s may hold %d messages", ErrQuota, b, p.MaxCount)
	case p.MaxBytes > 0 && has.bytes+more.bytes > p.MaxBytes:
		return fmt.Errorf("%w: %s may hold %d bytes", ErrQuota, b, p.MaxBytes)
	case b.tooOld:
		return fmt.Errorf("%w: %s holds a message older than %s", ErrQuota, b, p.MaxAge)
	}
	return nil
}

// roomForCopy says why a copy that nobody can be held for may not enter a box. diskBytes is what it would add.
func (g *Group) roomForCopy(b *box, size, diskBytes int64) error {
	return cmp.Or(b.full(amount{1, size}), g.overDiskQuota(diskBytes), g.roomOnDisk(diskBytes))
}

func (g *Group) overDiskQuota(more int64) error { return g.overDiskQuotaBy(more, 0) }

func (g *Group) overDiskQuotaBy(more, overdraft int64) error {
	if quota := g.settings.Load().Quota.DiskBytes; quota > 0 && more > 0 && g.diskBytes+g.reservedBytes+more > quota+overdraft {
		return fmt.Errorf("%w: the group may keep %d bytes on disk", ErrQuota, quota)
	}
	return nil
}

func (g *Group) roomOnDisk(bytes int64) error {
	if err := g.broker.Store.RoomFor(bytes); err != nil {
		return fmt.Errorf("%w: %w", ErrQuota, err)
	}
	return nil
}

// roomForRecords says why a new box or topic, with names of this cost, may not be stored.
func (g *Group) roomForRecords(cost nameCost) error {
	return cmp.Or(g.roomOnDisk(cost.disk), g.roomForName(cost), g.memory.roomInCatalog())
}

// mayCreate says why one more destination may not be made.
func (g *Group) mayCreate(to message.Destination, access Access) error {
	return new(demand).create(g, to, access)
}

func (g *Group) roomForDestinations(more int) error {
	if quota := g.settings.Load().Quota.Destinations; quota > 0 && g.destinations()+more > quota {
		return fmt.Errorf("%w: the group may have %d destinations", ErrQuota, quota)
	}
	return g.memory.roomInCatalog()
}

func (g *Group) destinations() int { return len(g.queues) + len(g.temporaries) + len(g.retained) }

// maySubscribe says why there may not be this many more subscriptions.
func (g *Group) maySubscribe(more int) error {
	if quota := g.settings.Load().Quota.Subscriptions; quota > 0 && more > 0 && g.subscribed+more > quota {
		return fmt.Errorf("%w: the group may have %d subscriptions", ErrQuota, quota)
	}
	return g.memory.roomInCatalog()
}

// reservation is room set aside for copies that have been admitted and are not yet stored.
type reservation struct {
	diskBytes int64
	boxes     map[*box]amount
}

func (g *Group) reserve(diskBytes int64, boxes map[*box]amount) reservation {
	g.reservedBytes += diskBytes
	for b, a := range boxes {
		b.reserved = b.reserved.plus(a.count, a.bytes)
	}
	return reservation{diskBytes, boxes}
}

// add sets room aside for one more copy. The box may be nil.
func (r *reservation) add(g *Group, diskBytes int64, b *box, size int64) {
	r.diskBytes, g.reservedBytes = r.diskBytes+diskBytes, g.reservedBytes+diskBytes
	if b != nil {
		note(&r.boxes, b, size)
		b.reserved = b.reserved.plus(1, size)
	}
}

// useDisk gives up as much as has now been stored.
func (r *reservation) useDisk(g *Group, bytes int64) {
	bytes = max(min(bytes, r.diskBytes), 0)
	r.diskBytes, g.reservedBytes = r.diskBytes-bytes, g.reservedBytes-bytes
}

// useBox gives up the room for one copy that is now in the box.
func (r *reservation) useBox(b *box, size int64) {
	if a := r.boxes[b]; a.count > 0 {
		size = min(size, a.bytes)
		r.boxes[b], b.reserved = a.plus(-1, -size), b.reserved.plus(-1, -size)
	}
}

func (r *reservation) release(c *change) {
	r.useDisk(c.group, r.diskBytes)
	for b, a := range r.boxes {
		b.reserved = b.reserved.plus(-a.count, -a.bytes)
	}
	r.boxes, c.freed = nil, true
}

// rates are two token buckets, each a second deep. Either may go into debt for one large send.
type rates struct {
	at              int64
	messages, bytes float64
}

func (r *rates) take(q *Quota, now, messages, bytes int64) bool {
	if q.MessagesPerSecond == 0 && q.BytesPerSecond == 0 {
		return true
	}
	seconds := float64(max(now-r.at, 0)) / 1000
	refill := func(tokens *float64, rate int64) bool {
		*tokens = min(*tokens+seconds*float64(rate), float64(rate))
		if rate == 0 {
			*tokens = 0
		}
		return rate == 0 || *tokens > 0
	}
	r.at = now
	messagesLeft, bytesLeft := refill(&r.messages, q.MessagesPerSecond), refill(&r.bytes, q.BytesPerSecond)
	if !messagesLeft || !bytesLeft {
		return false
	}
	r.messages, r.bytes = r.messages-float64(messages), r.bytes-float64(bytes)
	return true
}

// giveBack undoes take, for sends that are admitted again later.
func (r *rates) giveBack(sent amount) {
	r.messages, r.bytes = r.messages+float64(sent.count), r.bytes+float64(sent.bytes)
}
