package actors

import (
	"cmp"
	"errors"
	"fmt"

	"actormq/internal/message"
)

// Admission is the one check that every new copy passes, whoever makes it. Its error says what
// follows: errNotYet and a noRoom have the sends wait, and any other refuses them.

// errNotYet has sends wait for work of the broker's own. That always ends, so nobody is refused for it.
var errNotYet = errors.New("the group is not ready for it yet")

// noRoom is a limit at which a producer is held.
type noRoom struct{ error }

func (e noRoom) Unwrap() error { return e.error }

// meets returns what a send meets at a limit with this outcome. It passes nil through.
func meets(outcome Outcome, err error) error {
	if err != nil && outcome == Hold {
		return noRoom{err}
	}
	return err
}

func holds(err error) bool {
	_, held := errors.AsType[noRoom](err)
	return held
}

// exemption is how far a send is spared the limits.
type exemption uint8

const (
	// overdraw is for wills and presence events, which matter most when things go wrong and have no producer to
	// hold. They pass the limits on destinations and rates, and the disk's by a bounded amount.
	overdraw exemption = 1 + iota
	// promised is for what was admitted earlier, and has had room set aside since.
	promised
)

// amount is a number of messages, and their size.
type amount struct{ count, bytes int64 }

func (a amount) plus(count, bytes int64) amount { return amount{a.count + count, a.bytes + bytes} }

// demand is what a unit of sends would add.
type demand struct {
	sent, metered amount // the second is what the rates were charged
	diskBytes     int64
	overflowBytes int64 // for plain subscribers that are behind
	freedBytes    int64 // by what the unit removes
	// work is the memory that its fan-out takes while it is written.
	work          int64
	awaitsRead    bool
	hasBody       bool
	forLater      bool                         // nothing is to be sent now
	boxes, leaves map[*box]amount              // what enters and leaves the boxes that have limits
	fresh         map[message.Destination]bool // the destinations that it would make
	names         nameCost                     // of those
}

// credit takes off what a transaction consumes. Otherwise one that only moves messages on
// would wait for room that nobody else can make.
func (d *demand) credit(acks []txAck) {
	for _, ack := range acks {
		if b := ack.box; b != nil && !b.deleted && ack.nack == nil {
			if d.freedBytes += int64(ack.slot.Size); b.policy.bars() {
				note(&d.leaves, b, int64(ack.slot.Size))
			}
		}
	}
}

func note(amounts *map[*box]amount, b *box, size int64) {
	if *amounts == nil {
		*amounts = make(map[*box]amount)
	}
	(*amounts)[b] = (*amounts)[b].plus(1, size)
}

// share counts the body of a composite send once, and returns what each of this part's copies adds.
func (d *demand) share(part *send) int64 {
	if !d.hasBody {
		d.hasBody, d.diskBytes = true, d.diskBytes+int64(part.bodyOf.msg.Size())
	}
	return int64(headerBytes(part.msg))
}

// create notes a destination that does not exist yet, or says why it may not be made.
func (d *demand) create(g *Group, to message.Destination, access Access) error {
	if !allows(access, Create, to) {
		return fmt.Errorf("%w to create %s", ErrDenied, to)
	}
	if d.fresh[to] {
		return nil
	}
	if d.fresh == nil {
		d.fresh = make(map[message.Destination]bool)
	}
	d.fresh[to], d.names = true, d.names.plus(costOfName(to.Name))
	return cmp.Or(g.roomForDestinations(len(d.fresh)), g.memory.roomFor(d.names.memory))
}

// admit decides about a unit: a run of joined sends, of which all are accepted or none.
func (c *change) admit(from *producer, unit []send, d *demand) error {
	g, first, last := c.group, &unit[0], &unit[len(unit)-1]
	if last.veto != nil && *last.veto != nil {
		return *last.veto
	}
	if last.acks != nil {
		d.credit(last.acks)
	}
	d.freedBytes += last.frees
	for i := range unit {
		s := &unit[i]
		if s.err != nil {
			return s.err
		}
		if s.msg == nil && s.later == nil {
			continue
		}
		if from.refusal != nil && s.exempt == 0 {
			return from.refusal
		}
		if g.recovering(from) {
			return errNotYet
		}
		var err error
		if s.msg == nil {
			err = c.measureLater(from, s.later, d, false)
		} else if s.repeat = s.denied == nil && s.exempt != promised && g.seen(s); !s.repeat && s.denied == nil {
			err = c.measure(from, s, d, len(unit) > 1)
		}
		if err != nil {
			return err
		}
	}
	if d.awaitsRead && first.waitedSince == 0 {
		first.extras().waitedSince = c.now
	}
	if d.awaitsRead && c.now-first.waitedSince < retainedPatience.Milliseconds() {
		return errNotYet
	}
	if d.work > 0 && !g.mayFanOut(d.work) {
		return errNotYet
	}
	if first.bodyOf != nil { // what is written for all of its parts is in memory at once, as a transaction is
		written := d.diskBytes
		if d.work > g.stepBytes() {
			written = d.sent.bytes
		}
		if err := g.memory.roomFor(written - first.storedBytes()); err != nil {
			return err
		}
	}
	if d.diskBytes+d.overflowBytes > 0 {
		if err := c.admitToDisk(first, d); err != nil {
			return err
		}
	}
	metered := from.client != nil && first.exempt == 0 || first.metered
	if metered && d.sent.count > 0 {
		if d.metered = d.sent; !g.rates.take(&g.settings.Load().Quota, c.now, d.sent.count, d.sent.bytes) {
			return errTooFast
		}
	}
	return nil
}

var errTooFast error = noRoom{fmt.Errorf("%w: the group is sending faster than its quota allows", ErrQuota)}

// measureLater judges a prepared transaction's sends as if they were to go now.
func (c *change) measureLater(from *producer, sends []send, d *demand, force bool) error {
	d.forLater = true
	for _, s := range sends {
		if s.extras(); force {
			s.exempt = promised
		}
		before := d.diskBytes
		if err := c.measure(from, &s, d, true); err != nil {
			return err
		}
		d.diskBytes = max(d.diskBytes, before+s.storedBytes())
	}
	d.work, d.overflowBytes = 0, 0
	return nil
}

// measure adds one send to the demand, and holds it to the limits of the destinations that it reaches.
func (c *change) measure(from *producer, s *send, d *demand, several bool) error {
	g, m := c.group, s.msg
	size := int64(m.Size())
	d.sent = d.sent.plus(1, size)
	if m.To.IsTemporary() && g.temporaries[m.To] == nil && s.exempt != promised {
		return fmt.Errorf("%w: %s does not exist, or its connection has ended", ErrNotFound, m.To)
	}
	if !m.To.IsQueue() && s.schedule == nil && !s.poison {
		return c.measureFanOut(from, s, d, several)
	}
	switch {
	case s.schedule != nil || s.poison:
		d.diskBytes += size
	case s.bodyOf != nil:
		d.diskBytes += d.share(s)
	default:
		d.diskBytes += (&source{msg: m}).diskBytes()
	}
	b := g.queueAt(m.To)
	switch {
	case b == nil && m.To.Kind == message.Queue && s.exempt != promised:
		if err := d.create(g, m.To, from.access()); err != nil {
			return err
		}
		d.diskBytes += costOfName(m.To.Name).disk
	case b != nil && s.schedule == nil && !s.poison:
		return d.enter(b, s, size, several)
	}
	return nil
}

// queueAt returns a queue's box, temporary or not, or nil.
func (g *Group) queueAt(to message.Destination) *box {
	if to.Kind == message.Queue {
		return g.queues[to.Name]
	}
	if t := g.temporaries[to]; t != nil {
		return t.box
	}
	return nil
}

// enter holds one copy to its box's limits. The copies are tallied if more may follow, or room may be set aside for them.
func (d *demand) enter(b *box, s *send, size int64, tally bool) error {
	if !b.policy.bars() {
		return nil
	}
	more := amount{1, size}
	if tally {
		note(&d.boxes, b, size)
		more = d.boxes[b].plus(-d.leaves[b].count, -d.leaves[b].bytes)
	}
	if s.exempt != 0 {
		return nil
	}
	return meets(b.policy.WhenFull, b.full(more))
}

func (c *change) measureFanOut(from *producer, s *send, d *demand, several bool) error {
	g, m := c.group, s.msg
	size := m.Size()
	retains := m.Retain && m.To.Kind == message.Topic
	if retains && g.fanOut != nil && !d.forLater { // that may be delivering an older value
		return errNotYet
	}
	if retains {
		if err := c.measureRetained(s, d); err != nil {
			return err
		}
	} else if g.replaying > 0 && !d.forLater && g.readAhead(m.To) {
		d.awaitsRead = true
	}
	r := s.routing
	if r == nil {
		if r = g.routingOf(m.To); r.wide() && !d.forLater && !g.mayFanOut(1) {
			return errNotYet // before the selectors, which would only have to run again
		}
		r = g.narrow(r, m, from.name)
	}
	stored := r.boxes
	if m.Persistent {
		for _, plain := range r.routes[r.boxes:] {
			if g.overflows(plain.subscriber) {
				stored++
			}
		}
	}
	s.share = stored > 0 && worthSharing(size, stored)
	each := int64(size)
	if s.bodyOf != nil && stored > 0 && !s.share {
		each = d.share(s)
	} else if s.share {
		each = stubBytes
	}
	if len(r.routes) > 1 {
		d.work += int64(stored)*(each+storedCopyWork) + int64(len(r.routes)-stored)*plainCopyWork
	}
	if s.routing = r; d.work > g.stepBytes() {
		s.routing = nil // a unit's routings together could be far larger than a step
	}
	if !m.Persistent { // it is dropped for a subscriber that has no room
		return nil
	}
	own, overflow := each*int64(r.boxes), each*int64(stored-r.boxes)
	if s.share && r.boxes > 0 {
		own += int64(size)
	} else if s.share {
		overflow += int64(size)
	}
	d.diskBytes, d.overflowBytes = d.diskBytes+own, d.overflowBytes+overflow
	if len(g.settings.Load().Policies) == 0 {
		return nil
	}
	for _, route := range r.routes[:r.boxes] {
		if err := d.enter(route.subscriber.box, s, int64(size), several || d.work > g.stepBytes()); err != nil {
			return err
		}
	}
	return nil
}

func (c *change) measureRetained(s *send, d *demand) error {
	g, m := c.group, s.msg
	if s.unretained = false; clearsRetained(m) {
		return nil
	}
	old, exists := g.retained[m.To.Name]
	if !exists && s.exempt != promised {
		err := d.create(g, m.To, nil)
		if s.unretained = err != nil && s.exempt == overdraw; s.unretained {
			return nil
		} else if err != nil {
			return err
		}
	}
	d.diskBytes += max(int64(m.Size())-int64(old), 0)
	return nil
}

// overdraftBytes is how far wills and presence events may go past a full disk. Past the disk quota they may go by
// as much again as the quota, at least a quarter of this and at most this.
const overdraftBytes = 4 << 20

func (g *Group) roomToOverdraw(bytes int64) error {
	allowed := min(max(g.settings.Load().Quota.DiskBytes, overdraftBytes/4), overdraftBytes)
	return cmp.Or(g.overDiskQuotaBy(bytes, allowed), g.roomOnDisk(bytes-overdraftBytes))
}

// admitToDisk holds a unit to the disk quota and to the disk. first is its first send.
func (c *change) admitToDisk(first *send, d *demand) error {
	g, settings := c.group, c.group.settings.Load()
	quota, grows := settings.Quota.DiskBytes, d.diskBytes-d.freedBytes
	switch first.exempt {
	case promised: // but the store would refuse a large batch that it has no room for
		if d.sent.bytes < 1<<20 {
			return nil
		}
		return meets(Hold, g.roomOnDisk(d.sent.bytes))
	case overdraw:
		return g.roomToOverdraw(grows)
	}
	if g.makeRoom(first, grows+d.overflowBytes) {
		return errNotYet
	}
	if d.diskBytes == 0 {
		return nil
	}
	err := g.overDiskQuota(grows)
	if err == nil {
		err = g.roomOnDisk(d.diskBytes)
	}
	if hopeless := quota > 0 && d.diskBytes > quota; hopeless {
		return err
	}
	return meets(settings.WhenFull, err)
}

// makeRoom reports whether a send that does not fit should wait for space that is on its way back
// whatever consumers do: that of plain subscribers' overflow, and of shared messages let go just now.
func (g *Group) makeRoom(s *send, bytes int64) bool {
	shedding := g.shedOverflow(bytes)
	if g.overDiskQuota(bytes) == nil {
		return false
	}
	if shedding {
		s.extras().afterLog = 0
		return true
	}
	s.extras().afterLog = cmp.Or(s.afterLog, g.counters.logged)
	return g.folded < s.afterLog
}

func (p *producer) access() Access {
	if p.client == nil {
		return nil
	}
	return p.client.login.Access
}
