package actors

import (
	"cmp"
	"fmt"
	"time"

	"actormq/internal/message"
)

// demand is what a run of joined sends would add.
type demand struct {
	messages, bytes int64 // for the rates
	diskBytes       int64
	freedBytes      int64                        // by its acknowledgements
	perBox          map[*box][2]int64            // count and bytes, for boxes with limits
	fresh           map[message.Destination]bool // those that it would make
}

// inBox notes messages that enter a box or leave it, and returns what that comes to so far.
func (d *demand) inBox(b *box, count, bytes int64) (int64, int64) {
	if d.perBox == nil {
		d.perBox = make(map[*box][2]int64)
	}
	count, bytes = count+d.perBox[b][0], bytes+d.perBox[b][1]
	d.perBox[b] = [2]int64{count, bytes}
	return count, bytes
}

// credit takes off what a transaction consumes. Otherwise one that only moves messages on
// would wait for room that nobody else can make.
func (d *demand) credit(acks []txAck) {
	for _, ack := range acks {
		if b := ack.box; b != nil && !b.deleted && ack.nack == nil {
			if d.freedBytes += int64(ack.slot.Size); b.policy.limited() {
				d.inBox(b, -1, -int64(ack.slot.Size))
			}
		}
	}
}

// create notes a destination that does not exist yet, or says why it may not be made.
func (d *demand) create(g *Group, to message.Destination, access Access) error {
	if d.fresh == nil {
		d.fresh = make(map[message.Destination]bool)
	}
	d.fresh[to] = true
	return cmp.Or(g.mayCreate(to, access), g.roomForDestinations(len(d.fresh)))
}

// admit decides about a run of joined sends. An error with wait says that
// they may be held until there is room.
func (c *change) admit(from *producer, unit []send) (wait bool, err error) {
	g := c.group
	var d demand
	if acks := unit[len(unit)-1].acks; acks != nil {
		d.credit(acks)
	}
	for i := range unit {
		s := &unit[i]
		switch {
		case s.err != nil:
			return false, s.err
		case s.force:
			continue
		case s.msg == nil:
			if wait, err := c.admitPromised(from, s.promised, &d); err != nil {
				return wait, err
			}
			continue
		case from.refusal != nil && !s.will:
			return false, from.refusal
		}
		if s.repeat = g.seen(s); s.repeat {
			continue
		}
		if wait, err := c.admitOne(from, s, &d, len(unit) > 1); err != nil {
			return wait, err
		}
	}
	if d.diskBytes > 0 {
		if err := g.diskFull(d.diskBytes - d.freedBytes); err != nil {
			settings := g.settings.Load()
			hopeless := settings.Quota.DiskBytes > 0 && d.diskBytes > settings.Quota.DiskBytes
			return settings.WhenFull == Hold && !hopeless, err
		}
	}
	if d.messages > 0 && (from.client != nil && !unit[0].will || unit[0].metered) && !g.rates.take(&g.settings.Load().Quota, c.now, d.messages, d.bytes) {
		return true, errTooFast
	}
	return false, nil
}

var errTooFast = fmt.Errorf("%w: the group is sending faster than its quota allows", ErrQuota)

// admitPromised judges sends as if they were to go now. Until they do, each is stored.
func (c *change) admitPromised(from *producer, sends []send, d *demand) (wait bool, err error) {
	var last message.Destination
	var routing *routing
	for _, s := range sends {
		if to := s.msg.To; !to.IsQueue() {
			if to != last {
				last, routing = to, c.group.routingOf(to)
			}
			s.routing = routing.of(s.msg, from.name)
		}
		s.extras()
		before := d.diskBytes
		if wait, err := c.admitOne(from, &s, d, true); err != nil {
			return wait, err
		}
		d.diskBytes = max(d.diskBytes, before+s.bytes())
	}
	return false, nil
}

func (c *change) admitOne(from *producer, s *send, d *demand, several bool) (wait bool, err error) {
	g, m := c.group, s.msg
	size := int64(m.Size())
	d.messages, d.bytes = d.messages+1, d.bytes+size
	fits := func(b *box) (bool, error) {
		d.diskBytes += size
		count, bytes := int64(1), size
		if several && b.policy.limited() {
			count, bytes = d.inBox(b, count, bytes)
		}
		return b.policy.WhenFull == Hold, b.full(count, bytes)
	}
	if m.To.IsTemporary() && g.temporaries[m.To] == nil {
		return false, fmt.Errorf("%w: %s does not exist, or its connection has ended", ErrNotFound, m.To)
	}
	switch {
	case m.To.Kind == message.Queue && g.queues[m.To.Name] == nil:
		d.diskBytes += size
		return false, d.create(g, m.To, from.access())
	case s.schedule != nil || s.poison:
		d.diskBytes += size
		return false, nil
	case m.To.Kind == message.Queue:
		return fits(g.queues[m.To.Name])
	case m.To.Kind == message.TempQueue:
		return fits(g.temporaries[m.To].box)
	}
	if m.Retain && !clearsRetained(m) {
		old, exists := g.retained[m.To.Name]
		if d.diskBytes += max(size-int64(old), 0); !exists {
			if err := d.create(g, m.To, nil); err != nil {
				return false, err
			}
		}
	}
	if !m.Persistent { // it is dropped for a subscriber that has no room
		return false, nil
	}
	for _, r := range s.routing.routes {
		if b := r.subscriber.box; b != nil {
			if wait, err := fits(b); err != nil {
				return wait, err
			}
		} else if g.spilling(r.subscriber) {
			d.diskBytes += size
		}
	}
	if len(m.Body) >= 1<<10 && s.routing.boxes > 1 { // one copy decides whether it could ever fit
		d.diskBytes -= int64(len(m.Body)) * int64(s.routing.boxes-1)
	}
	return false, nil
}

func (p *producer) access() Access {
	if p.client == nil {
		return nil
	}
	return p.client.login.Access
}

// full says why this much more may not enter the box. An empty box takes anything,
// or a message larger than the limit would wait for ever.
func (b *box) full(count, bytes int64) error {
	p, t := b.policy, &b.totals
	switch {
	case !p.limited() || p.trims() || t.count == 0:
		return nil
	case p.MaxCount > 0 && t.count+count > p.MaxCount:
		return fmt.Errorf("%w: %s may hold %d messages", ErrQuota, b, p.MaxCount)
	case p.MaxBytes > 0 && t.bytes+bytes > p.MaxBytes:
		return fmt.Errorf("%w: %s may hold %d bytes", ErrQuota, b, p.MaxBytes)
	case b.tooOld:
		return fmt.Errorf("%w: %s holds a message older than %s", ErrQuota, b, p.MaxAge)
	}
	return nil
}

// diskFull says why the group may not store this much more.
func (g *Group) diskFull(bytes int64) error {
	if quota := g.settings.Load().Quota.DiskBytes; quota > 0 && bytes > 0 && g.diskBytes+bytes > quota {
		return fmt.Errorf("%w: the group may keep %d bytes on disk", ErrQuota, quota)
	}
	return g.roomForRecords()
}

// roomForRecords keeps new boxes off a disk that is full.
func (g *Group) roomForRecords() error {
	if err := g.broker.Store.Room(); err != nil {
		return fmt.Errorf("%w: %w", ErrQuota, err)
	}
	return nil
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

// heldParcels are the producers that wait at a limit, one parcel each, the longest wait first.
type heldParcels struct {
	parcels        []*parcel
	retrying, poll bool
}

// heldPoll is how often held parcels are tried when nothing has been freed:
// rates refill, and disks are emptied by others.
const heldPoll = 50 * time.Millisecond

func (g *Group) hold(p *parcel) {
	h := &g.held
	h.parcels = append(h.parcels, p)
	if from := p.from; !from.held.Swap(true) && from.client != nil {
		from.client.ref.Send(&nudge{}) // it now reads further ahead, to find acknowledgements
	}
	if !h.poll {
		h.poll = true
		g.host.AfterFunc(heldPoll, func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			h.poll = false
			g.retryHeldSoon()
		})
	}
}

func (g *Group) retryHeldSoon() {
	h := &g.held
	if len(h.parcels) == 0 || h.retrying {
		return
	}
	h.retrying = true
	g.host.Go(func() {
		g.mu.Lock()
		// The first goes last next time, so that one producer cannot take all that is freed.
		parcels := append(h.parcels[1:], h.parcels[0])
		h.parcels, h.retrying = nil, false
		g.mu.Unlock()
		for _, p := range parcels {
			p.travel()
		}
	})
}
