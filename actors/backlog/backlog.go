// Package backlog holds the rules by which stored messages reach consumers. It has no
// I/O and no clock: events go in through methods, and Step says what should happen next.
//
// The messages are in the store. A Backlog keeps a window of them for each selector in
// use, and knows which are out with a consumer.
package backlog

import (
	"cmp"
	"container/heap"
	"slices"
)

const (
	// Each view keeps at most this much of a lane in memory.
	windowCount = 4096
	windowBytes = 4 << 20
	// A read asks for at most this much.
	pageCount = 1024
	pageBytes = 1 << 20
	// reserveAhead is how many serials past a delivery are recorded as "may have gone out".
	reserveAhead = 4096
	// maxDelayed stops deliveries while this many messages are waiting for a retry.
	maxDelayed = 100_000
)

// Progress is the part of a Backlog that is stored.
type Progress struct {
	// Reserved is the highest serial that may have gone out with no record of it.
	Reserved uint64
	// Heads holds for each lane a serial at and below which it has no message.
	Heads [Lanes]uint64
}

// Tail is how far a queue has been filled.
type Tail struct {
	Serial uint64
	Lanes  uint16 // a bit for each lane ever used
}

// Rules are the settings that a Backlog obeys. They may be changed between steps.
type Rules struct {
	Paused        bool
	Exclusive     bool // every consumer counts as such
	StickBy       Affinity
	Shrink        uint              // how many times the bounds on windows and reads are halved, to save memory
	MaxDeliveries int               // 0 for no limit
	StaleThrough  uint64            // volatile messages up to this serial are from before a restart
	Poisoned      map[Position]bool // remove these on sight
}

// Effects is what Step wants done, in the order of the fields.
type Effects struct {
	Removals []Removal
	Returns  []Slot    // store their Returns
	Progress *Progress // store it, then call Saved
	// Handovers are for consumers.
	Handovers []Handover
	// Read is to be done once everything above, and every settlement so far, is committed.
	// Its result goes to Loaded.
	Read     *Read
	Finished []*Job
	WakeAt   int64 // step again at this time; 0 for no need
}

// Removal is a message to take out of the store.
type Removal struct {
	Entry
	Reason Reason
	Job    *Job // nil if no job asked for it
}

// Handover is what one consumer gets from one step.
type Handover struct {
	To      *Consumer
	Entries []Entry
	// Dry says that a browse is over, or that a drain has taken all it could.
	Dry bool
	// Starved says that there may be more, which waits for Consumer.Wake.
	Starved bool
	// Woken answers a Wake.
	Woken bool
}

// lease is a message that is in no view: out with a consumer, in a transaction or delayed.
type lease struct {
	holder  *Consumer // nil if it is in a transaction or delayed
	delayed bool
	bucket  uint32
}

// Backlog is the state of one queue. It is not safe for concurrent use.
type Backlog struct {
	Rules Rules
	// InHand is the message being looked at, so that one which causes a panic can be named.
	InHand Position

	tail      Tail
	progress  Progress
	reserved  uint64 // what of progress.Reserved is known to be on disk
	submitted uint64 // what of it is on its way there
	saving    int    // writes of progress under way
	suspect   uint64 // serials up to this may have gone out before we started
	unsaved   bool   // progress is worth storing
	headMoves uint64 // since progress was stored
	settled   int    // since the heads were last worked out

	consumers []*Consumer // by ID
	views     []*view
	jobs      []*Job
	leases    map[Position]lease
	delayed   delays
	retrying  int // the leases that are delayed
	declined  map[Position]refusal
	groups    groupOwners
	reading   *reading
	// The turns rotate, so that no view or job is starved.
	turn, readTurn int
	effects        Effects
}

// New returns the Backlog of a queue. Knowing that it is empty spares a read.
func New(tail Tail, progress Progress, empty bool) *Backlog {
	b := &Backlog{tail: tail, progress: progress, submitted: progress.Reserved, saving: 1, leases: make(map[Position]lease)}
	b.suspect = min(progress.Reserved, tail.Serial)
	if empty {
		for lane := range b.progress.Heads {
			b.progress.Heads[lane] = tail.Serial
		}
	}
	return b
}

// Arrive takes in a message that has just been committed. One that is already known is ignored.
func (b *Backlog) Arrive(e Entry) {
	serial := e.Pos.Serial()
	if serial <= b.tail.Serial {
		return
	}
	b.Extend(Tail{Serial: serial, Lanes: 1 << e.Pos.Lane()})
	if r := b.reading; r != nil {
		b.remember(r, e)
	}
	for _, v := range b.views {
		b.offer(v, &e)
	}
}

// Extend says that messages up to tail have been committed, without showing them.
// Lanes must be complete before Arrive is called with a gap.
func (b *Backlog) Extend(tail Tail) {
	if fresh := tail.Lanes &^ b.tail.Lanes; fresh != 0 {
		for lane := range Lanes {
			if fresh&(1<<lane) != 0 {
				b.progress.Heads[lane] = b.tail.Serial
			}
		}
		b.tail.Lanes |= fresh
		for _, v := range b.views {
			b.addLanes(v)
		}
	}
	b.tail.Serial = max(b.tail.Serial, tail.Serial)
}

// Settle forgets a message whose removal has been submitted to the store.
func (b *Backlog) Settle(pos Position) {
	b.endLease(pos)
	if b.settled++; len(b.declined) > 0 {
		delete(b.declined, pos)
	}
	if b.reading != nil {
		b.reading.forget(pos)
	}
}

// Return puts back, in its place, a message that was out with holder, or with nobody if
// that is nil. The slot's Returns is the new count. It is not offered before notBefore.
func (b *Backlog) Return(holder *Consumer, slot Slot, notBefore int64) {
	if l, out := b.leases[slot.Pos]; !out || l.holder != holder || l.delayed {
		return
	}
	if slot.Returns > 0 || slot.Returned {
		b.effects.Returns = append(b.effects.Returns, slot)
	}
	if notBefore == 0 {
		b.release(slot.Pos)
		return
	}
	if r := b.reading; r != nil && r.job != nil { // it may take the message, and has read the old count
		r.distrust(slot.Pos)
	}
	b.leases[slot.Pos] = lease{delayed: true}
	b.retrying++
	heap.Push(&b.delayed, delay{slot.Pos, notBefore})
}

func (b *Backlog) endLease(pos Position) {
	if b.retrying > 0 && b.leases[pos].delayed {
		b.retrying--
	}
	delete(b.leases, pos)
}

// release makes a leased message available again. Views will read it back from the store.
func (b *Backlog) release(pos Position) {
	b.endLease(pos)
	if r := b.reading; r != nil {
		r.distrust(pos)
	}
	for _, v := range b.views {
		if !v.browsing {
			v.lane(pos.Lane()).reopen(pos)
		}
	}
}

// Saved says that a Progress is on disk. It is due once for each in Effects, and once for New's.
func (b *Backlog) Saved() {
	if b.saving--; b.saving == 0 {
		b.reserved = b.submitted
	}
}

// Idle reports whether the Backlog could be dropped and rebuilt from the store at no loss: nothing is out, and its consumers, if any, have had all.
func (b *Backlog) Idle() bool {
	if len(b.jobs)+len(b.leases) > 0 || b.reading != nil {
		return false
	}
	for _, v := range b.views {
		if v.browsing || slices.ContainsFunc(v.lanes, func(l *lane) bool { return len(l.ready) > 0 || b.behind(v, l) }) {
			return false
		}
	}
	return true
}

// Out is how many messages are with consumers or in transactions.
func (b *Backlog) Out() int { return len(b.leases) - b.retrying }

// Retrying is how many have come back, and wait out a delay before they go out again.
func (b *Backlog) Retrying() int { return b.retrying }

// Bytes is roughly the memory that the views' windows take.
func (b *Backlog) Bytes() (bytes int64) {
	for _, v := range b.views {
		for _, l := range v.lanes {
			bytes += int64(l.bytes)
		}
	}
	return bytes
}

// bound is what the rules make of a bound on windows or on the reads that fill them.
func (b *Backlog) bound(usual int) int { return max(usual>>b.Rules.Shrink, 1) }

// Step hands out what it can at the time now, in epoch ms, and returns all that is to be done.
func (b *Backlog) Step(now int64) Effects {
	for len(b.delayed) > 0 && b.delayed[0].until <= now {
		if pos := heap.Pop(&b.delayed).(delay).pos; b.leases[pos].delayed {
			b.release(pos)
		}
	}
	if len(b.delayed) > 0 {
		b.effects.WakeAt = b.delayed[0].until
	}
	b.turn++
	exclusive := b.exclusive()
	b.dispatch(exclusive, now)
	b.planRead()
	b.saveProgress()
	b.handOver(exclusive)
	effects := b.effects
	b.effects, b.InHand = Effects{}, 0
	return effects
}

// remove takes a free message out of the queue.
func (b *Backlog) remove(e Entry, reason Reason, job *Job) {
	b.effects.Removals = append(b.effects.Removals, Removal{e, reason, job})
	b.withdraw(e.Pos)
	b.Settle(e.Pos)
}

// withdraw takes a message out of every view's window.
func (b *Backlog) withdraw(pos Position) {
	for _, v := range b.views {
		if !v.browsing {
			v.lane(pos.Lane()).drop(pos)
		}
	}
}

// mayGoOut reports whether a crash would leave this serial flagged, and reserves ahead of it.
func (b *Backlog) mayGoOut(serial uint64) bool {
	if serial+reserveAhead/2 > b.progress.Reserved {
		b.progress.Reserved, b.unsaved = serial+reserveAhead, true
	}
	return serial <= b.reserved
}

func (b *Backlog) saveProgress() {
	if b.settled >= max(pageCount, len(b.leases)) {
		b.settled = 0
		b.advanceHeads()
	}
	// With nothing out, every earlier delivery has its count stored, and the reserve can go.
	if len(b.consumers) == 0 && len(b.leases) == 0 && b.progress.Reserved > b.suspect {
		b.progress.Reserved, b.reserved, b.unsaved = b.suspect, min(b.reserved, b.suspect), true
	}
	if b.unsaved || b.headMoves >= pageCount {
		progress := b.progress
		b.effects.Progress, b.unsaved, b.headMoves = &progress, false, 0
		b.submitted = progress.Reserved
		b.saving++
	}
}

// advanceHeads learns from a view that has passed nothing over where each lane now starts.
func (b *Backlog) advanceHeads() {
	i := slices.IndexFunc(b.views, func(v *view) bool { return v.filter == nil && !v.browsing })
	if i < 0 {
		return
	}
	var heads [Lanes]uint64
	for _, l := range b.views[i].lanes {
		heads[l.number] = l.start()
	}
	for pos := range b.leases {
		heads[pos.Lane()] = min(heads[pos.Lane()], pos.Serial()-1)
	}
	for lane, head := range heads {
		b.advanceHead(lane, head)
	}
}

func (b *Backlog) advanceHead(lane int, head uint64) {
	if old := b.progress.Heads[lane]; head > old {
		b.progress.Heads[lane] = head
		b.headMoves += head - old
	}
}

type delay struct {
	pos   Position
	until int64
}

// delays is a heap, the soonest first.
type delays []delay

func (d delays) Len() int      { return len(d) }
func (d delays) Swap(i, j int) { d[i], d[j] = d[j], d[i] }
func (d delays) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(d[i].until, d[j].until), cmp.Compare(d[i].pos, d[j].pos)) < 0
}
func (d *delays) Push(x any) { *d = append(*d, x.(delay)) }
func (d *delays) Pop() any {
	last := (*d)[len(*d)-1]
	*d = (*d)[:len(*d)-1]
	return last
}
