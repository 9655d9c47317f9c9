package actors

import (
	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// change is one atomic batch in the making, and what must follow its commit.
// It exists only under the group's lock.
type change struct {
	group *Group
	now   int64
	batch persistence.Batch
	arena []byte // keys and values are cut from it

	boxes           []touched
	subscribers     []*subscriber // plain ones with copies staged
	copies          []*copies     // for them, once the change is sealed
	stored          []reference   // the shared messages that it stores
	references      []reference   // to earlier ones
	work            int64         // of its fan-outs; see demand
	afterSubmit     []func()      // run still under the lock
	countersChanged bool
	leans           bool // its outcome rests on an earlier batch, which may not be synced yet
	freed           bool // held producers may now have room
	litter          bool // the janitor has work
	scheduled       bool // the scheduler has work sooner than it thinks
}

// touched is a box that the change adds to or takes from.
type touched struct {
	box    *box
	added  []backlog.Entry
	bytes  int
	tail   backlog.Tail
	review bool // its actor has to look at expiry or limits
}

// update builds a change and submits it. done, which may be nil, runs after the sync,
// on the store's goroutine.
func (g *Group) update(done func(error), build func(*change)) {
	g.mu.Lock()
	defer g.unlock()
	if err := g.err(); err != nil {
		if done != nil {
			g.host.Go(func() { done(err) })
		}
		return
	}
	c := &change{group: g, now: g.now()}
	build(c)
	c.seal()
	c.submit(done)
}

// seal adds the counts that the change has moved.
func (c *change) seal() {
	g := c.group
	for i := range c.boxes {
		t := &c.boxes[i]
		b := t.box
		b.touch, t.tail = 0, b.totals.Tail
		if b.totals.count == 0 {
			g.forgetBytes(b) // any are left only if a damaged record hid its size
			b.totals.nextExpiry, b.tooOld = 0, false
		}
		if b.kind.lasts() && !b.deleted {
			c.reserve(totalsBytes)
			c.batch.Put(c.key(keys.Totals, b.id), c.cut(b.totals.append(c.arena)))
		}
	}
	c.sealCopies()
	if c.sealReferences(); c.countersChanged {
		c.batch.Put(keys.Of(keys.Group), g.counters.append(nil))
	}
	if c.freed {
		g.retrySoon()
	}
	g.memory.setCatalog(g.catalogBytes())
}

// submit hands the sealed change to the store.
func (c *change) submit(done func(error)) {
	follows := done != nil || c.litter || c.scheduled || len(c.copies) > 0 || c.work > 0
	for i := range c.boxes {
		follows = follows || c.boxes[i].added != nil
	}
	batch := c.batch
	c.batch, c.arena = nil, nil
	c.group.writingWork += c.work
	c.group.memory.add(inbound, c.work)
	switch {
	case follows && len(batch) > 0:
		c.group.store.Submit(batch, func(_ persistence.Index, err error) { c.committed(done, err) })
	case follows:
		c.group.store.Barrier(func(err error) { c.committed(done, err) })
	case len(batch) > 0:
		c.group.store.Submit(batch, nil)
	}
	c.submitted()
}

func (c *change) submitted() {
	for _, work := range c.afterSubmit {
		work()
	}
}

// committed tells everyone whom the change concerns.
func (c *change) committed(done func(error), err error) {
	g, work := c.group, c.work
	defer g.contain()
	if err == nil {
		c.announce()
	}
	if work > 0 {
		g.memory.add(inbound, -work)
		g.host.Go(func() {
			g.view(func() {
				g.writingWork -= work
				g.retrySoon()
			})
		})
	}
	if done != nil {
		done(storeFailed(err))
	}
}

func (c *change) announce() {
	// These go first: they are older than what the same change put in a subscriber's overflow.
	c.sendCopies()
	for i := range c.boxes {
		if t := &c.boxes[i]; t.added != nil {
			t.box.arrive(t, c.group.memory.pressure().shrink())
		}
	}
	if c.litter {
		c.group.janitor.Send(&nudge{})
	}
	if c.scheduled {
		c.group.scheduler.Send(&nudge{})
	}
}

func (c *change) sealCopies() {
	for _, s := range c.subscribers {
		c.copies = append(c.copies, s.takeStaged(c.group))
	}
	c.subscribers = nil
}

func (c *change) sendCopies() {
	for _, letter := range c.copies {
		letter.consumer.client.ref.Send(letter)
	}
	c.copies = nil
}

// reserve makes room for n more bytes in the arena.
func (c *change) reserve(n int) {
	const maxChunk = 64 << 10
	if cap(c.arena)-len(c.arena) < n {
		c.arena = make([]byte, 0, max(n, min(2*cap(c.arena), maxChunk)))
	}
}

// cut takes the arena with something appended, and returns that something.
func (c *change) cut(grown []byte) []byte {
	start := len(c.arena)
	c.arena = grown
	return grown[start:len(grown):len(grown)]
}

func (c *change) key(kind keys.Kind, numbers ...uint64) []byte {
	c.reserve(1 + 8*len(numbers))
	return c.cut(keys.Append(c.arena, kind, numbers...))
}

func (c *change) touch(b *box) *touched {
	if b.touch == 0 {
		c.boxes = append(c.boxes, touched{box: b})
		b.touch = len(c.boxes)
	}
	return &c.boxes[b.touch-1]
}

// add stores a copy of a message in a box.
func (c *change) add(b *box, from *source, grant *backlog.Grant) {
	m := b.copyOf(from.msg)
	lane := backlog.LaneOf(message.DefaultPriority)
	if b.policy.Prioritize {
		lane = backlog.LaneOf(m.Priority)
	}
	size, totals := m.Size(), &b.totals
	totals.Serial++
	totals.Lanes |= 1 << lane
	// A copy that goes out at QoS 0 is removed only afterwards, and cannot be flagged as a repeat.
	// So it must not outlive a crash, whatever its message was sent as.
	volatile := !m.Persistent || b.kind == sessionBox && grant != nil && min(m.QoS, grant.QoS) == 0
	e := backlog.Entry{Msg: m, Grant: grant, Arrived: c.now, Slot: backlog.Slot{
		Pos: backlog.At(lane, totals.Serial), Size: int32(size), Volatile: volatile,
	}}
	stub := c.share(from, &e.Slot)
	c.count(b, e.Slot, +1)

	t := c.touch(b)
	t.added, t.bytes = append(t.added, e), t.bytes+e.Footprint()
	t.review = t.review || b.policy.limited()
	if m.Expires != 0 {
		t.review = t.review || totals.nextExpiry == 0 || m.Expires < totals.nextExpiry
		totals.nextExpiry, b.newExpiry = sooner(totals.nextExpiry, m.Expires), sooner(b.newExpiry, m.Expires)
	}
	c.reserve(int(e.DiskBytes()) + entryOverheadBytes)
	c.batch.Put(c.key(keys.Message, b.id, uint64(e.Pos)), c.cut(appendEntry(c.arena, &e, stub)))
}

// count enters a message in the totals, or with a sign of -1 takes it out.
func (c *change) count(b *box, slot backlog.Slot, sign int64) {
	bytes, saved := sign*int64(slot.Size), sign*int64(slot.Saved)
	b.totals.count += sign
	b.totals.bytes += bytes
	b.totals.saved += saved
	if c.group.diskBytes += bytes - saved; b.kind == spillBox {
		c.group.overflowBytes += bytes
	}
	if slot.Volatile {
		b.totals.volatileCount += sign
		b.totals.volatileBytes += bytes
		b.totals.volatileSaved += saved
	}
}

// forgetBytes takes a box's messages off the group's figures.
func (g *Group) forgetBytes(b *box) {
	t := &b.totals
	if g.diskBytes -= t.bytes - t.saved; b.kind == spillBox {
		g.overflowBytes -= t.bytes
	}
	t.bytes, t.saved = 0, 0
}

// consume removes a message that a consumer has acknowledged.
func (c *change) consume(b *box, slot backlog.Slot) {
	if c.remove(b, slot) {
		b.totals.consumed++
	}
}

// remove takes a message out of a box, unless the box is gone.
// The caller holds the message's lease, so no message is removed twice.
func (c *change) remove(b *box, slot backlog.Slot) bool {
	if b.deleted {
		return false
	}
	c.touch(b)
	c.count(b, slot, -1)
	c.erase(b.id, slot)
	c.freed = true
	return true
}

// erase deletes a message's records.
func (c *change) erase(boxID uint64, slot backlog.Slot) {
	c.batch.Delete(c.key(keys.Message, boxID, uint64(slot.Pos)))
	if slot.Returns > 0 || slot.Returned {
		c.batch.Delete(returnsKey(boxID, slot.Pos))
	}
	if slot.Shared != 0 {
		c.refer(slot.Shared, -1)
	}
}

// returnsKey sorts right after the message's own key, so one scan reads both.
func returnsKey(boxID uint64, pos backlog.Position) []byte {
	return append(keys.Of(keys.Message, boxID, uint64(pos)), 1)
}
