package actors

import (
	"cmp"
	"fmt"
	"slices"

	"actormq/internal/message"
	"actormq/internal/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// What a copy takes in memory until its batch is on disk, beside its record.
const (
	storedCopyWork = 400
	plainCopyWork  = 16
)

// stepBytes bounds the work of one batch's fan-out.
func (g *Group) stepBytes() int64 { return min(max(g.memory.limit()/16, 16<<10), 1<<20) }

// mayFanOut reports whether this much work may begin now.
func (g *Group) mayFanOut(work int64) bool {
	step := g.stepBytes()
	return g.writingWork < 2*step && (work <= step || g.fanOut == nil)
}

// fanOut is a unit of sends that has too many copies for one batch. Its first batch stores the messages, with all
// else that the unit does, and from then on the unit cannot fail: each later batch adds a step's worth of copies and
// moves the cursor, and a restart carries on from there. Its sender hears after the last. A group has one at a time.
type fanOut struct {
	fanOutRecord
	stored   bool // else no box was to get anything persistent, and a crash may end it
	resumed  bool
	messages []source
	topics   []*topic
	// Of the message at the cursor:
	routing *routing
	copies  int

	room       reservation
	overdraw   bool
	unit, rest *parcel // nil if it was resumed
}

// fanOutRecord is what is stored of it.
type fanOutRecord struct {
	number  uint64 // filters added while it runs bear this, and get none of it
	lastBox uint64 // nor do later boxes
	sender  string
	// The messages are shared ones, with consecutive ids.
	first, count uint64
	// The cursor: the subscribers up to this rank have had this message.
	next, after uint64
}

func (x *fanOutRecord) numbers() [6]*uint64 {
	return [...]*uint64{&x.number, &x.lastBox, &x.first, &x.count, &x.next, &x.after}
}

func (x *fanOutRecord) append(b []byte) []byte {
	b = pack.Text(append(b, recordVersion), x.sender)
	for _, number := range x.numbers() {
		b = pack.Uint(b, *number)
	}
	return b
}

func (x *fanOutRecord) read(r *pack.Reader) {
	x.sender = r.Text()
	for _, number := range x.numbers() {
		*number = r.Uint()
	}
}

// beginFanOut is accept for an admitted unit whose copies are made in steps.
func (c *change) beginFanOut(from *producer, unit []send, d *demand) {
	g, before := c.group, c.group.diskBytes
	g.counters.fanOuts++
	c.countersChanged = true
	f := &fanOut{stored: d.diskBytes > 0, overdraw: unit[0].exempt == overdraw}
	for i := range unit {
		if s := &unit[i]; s.msg != nil && c.begin(from, s) {
			c.expectAt(s.msg.To)
			f.messages, f.topics = append(f.messages, source{msg: s.msg, share: s.share}), append(f.topics, s.topic)
		}
		unit[i].routing = nil
	}
	f.fanOutRecord = fanOutRecord{
		number: g.counters.fanOuts, lastBox: g.counters.boxes, sender: from.name, first: g.counters.shared + 1, count: uint64(len(f.messages)),
	}
	for i := 0; f.stored && i < len(f.messages); i++ {
		c.storeShared(&f.messages[i])
		c.refer(f.messages[i].shared, +1)
	}
	f.room = g.reserve(d.diskBytes, d.boxes)
	f.room.useDisk(g, g.diskBytes-before)
	for i := range unit {
		if s := &unit[i]; s.also != nil {
			s.also(c)
		}
	}
	g.fanOut = f
}

// stepFanOut adds a step's worth of copies to the change, and submits it.
func (c *change) stepFanOut() {
	g, f := c.group, c.group.fanOut
	for step := g.stepBytes(); f.next < f.count && c.work < step; {
		from := &f.messages[f.next]
		if from.msg != nil && !c.copyOn(f, from, step) {
			break
		}
		if f.stored {
			c.refer(from.shared, -1)
		}
		*from, f.routing, f.copies = source{}, nil, 0
		f.next, f.after = f.next+1, 0
	}
	if f.next < f.count {
		if f.stored {
			c.batch.Put(keys.Of(keys.FanOut), f.append(nil))
		}
		c.seal()
		c.submit(g.carryOnFanOut)
		return
	}
	if f.stored {
		c.batch.Delete(keys.Of(keys.FanOut))
	}
	f.room.release(c)
	if g.fanOut = nil; f.resumed {
		c.seal()
		c.submit(nil)
		return
	}
	g.wait(f.rest, false) // behind those who have waited for this one
	c.seal()
	c.submitFor(f.unit)
}

func (g *Group) carryOnFanOut(err error) {
	if err != nil {
		g.host.Go(func() { g.abandonFanOut(err) })
		return
	}
	g.host.Go(func() {
		g.mu.Lock()
		defer g.unlock()
		if g.err() == nil {
			(&change{group: g, now: g.now()}).stepFanOut()
		}
	})
}

// abandonFanOut tells the sender that the store has failed. The next load finishes the work.
func (g *Group) abandonFanOut(err error) {
	var unit, rest *parcel
	g.view(func() { unit, rest = g.fanOut.unit, g.fanOut.rest })
	if unit != nil {
		unit.finish(err)
		rest.finish(err)
	}
}

// copyOn makes copies of the message at the cursor until the step is full, and reports whether it has made the last.
func (c *change) copyOn(f *fanOut, from *source, step int64) bool {
	g, m := c.group, from.msg
	before, size := g.diskBytes, int64(m.Size())
	defer func() { f.room.useDisk(g, g.diskBytes-before) }()
	if m.To.IsQueue() {
		c.work += storedCopyWork + from.diskBytes()
		f.room.useBox(c.enqueue(from), size)
		g.trace.sent(c.now, m, f.sender, sentEvent, 1)
		return true
	}
	if f.routing == nil {
		f.routing = g.routingOf(m.To)
	}
	if g.replaying > 0 && !m.Retain {
		c.overtake(m.To.Name, f.reaches)
	}
	routes := f.routing.routes
	i, _ := slices.BinarySearchFunc(routes, f.after+1, func(r route, rank uint64) int { return cmp.Compare(r.subscriber.rank, rank) })
	wants := func(filter *filter) bool {
		return f.reaches(filter) && filter.hears(f.sender) && g.selects(filter.Selector, m, 1)
	}
	for ; i < len(routes) && c.work < step; i++ {
		to := routes[i].subscriber
		f.after, c.work = to.rank, c.work+plainCopyWork
		grant := routes[i].grantIf(wants)
		if grant == nil {
			continue
		}
		if to.box != nil || to.spill != nil {
			c.work += storedCopyWork + min(size, from.diskBytes())
		} else if to.staged == nil {
			c.work += storedCopyWork / 2
		}
		if m.Persistent {
			f.room.useBox(to.box, size)
		}
		if c.give(to, from, grant, f.overdraw, 1) {
			f.copies++
		}
	}
	if i < len(routes) {
		return false
	}
	if !f.resumed {
		f.topics[f.next].count(f.copies)
	}
	g.trace.sent(c.now, m, f.sender, sentEvent, f.copies)
	return true
}

// reaches reports whether a filter was there when the fan-out began, and still is.
func (f *fanOut) reaches(filter *filter) bool {
	b := filter.subscriber.box
	return filter.during != f.number && !filter.removed && (b == nil || b.id <= f.lastBox)
}

// loadFanOut reads the fan-out that the last run left unfinished. It blocks on the disk.
func (g *Group) loadFanOut() error {
	value, err := g.store.Get(keys.Of(keys.FanOut))
	if value == nil {
		return err
	}
	f, r := &fanOut{stored: true, resumed: true}, newRecordReader(value)
	if f.read(r); r.Err() != nil || f.next > f.count || f.first+f.count > g.counters.shared+1 {
		return fmt.Errorf("%w: cannot read the record of an unfinished fan-out", persistence.ErrDamaged)
	}
	f.messages = make([]source, f.count)
	for i := f.next; i < f.count; i++ {
		var m *message.Message
		if m, err = g.readShared(f.first+i, 0); err != nil {
			return err
		}
		if f.messages[i].shared = f.first + i; m != nil && m.Persistent {
			f.messages[i].msg, f.messages[i].share = m, worthSharing(m.Size(), wideRoutes) && !m.To.IsQueue()
		}
	}
	g.fanOut = f
	return nil
}

// recovering reports whether a producer has to wait for what the last run left undone, and so came first.
func (g *Group) recovering(from *producer) bool {
	return g.fanOut != nil && g.fanOut.resumed || g.announcing && from != g.system
}
