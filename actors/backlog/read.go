package backlog

import (
	"math"
	"slices"
)

// Read asks for stored messages of one lane, in order: those listed in Only
// or, without that, those after After up to and including Through.
type Read struct {
	After, Through Position
	Only           []Position
	// The reader stops at either bound.
	MaxCount, MaxBytes int
}

// Page answers a Read.
type Page struct {
	Entries []Entry
	// Through is how far the reader got: nothing asked for up to here is missing from Entries.
	Through Position
}

// reading is the one Read under way, and what has happened since that makes its answer stale.
type reading struct {
	Read
	view *view // or job
	job  *Job
	gone map[Position]struct{} // taken or removed since
	// trusted is where the answer stops being of use, because a message there came back.
	trusted Position
	// arrived lets a view that reaches Through join the live flow, however busy that is.
	arrived      []Entry
	arrivedBytes int
}

func (r *reading) forget(pos Position) {
	if pos <= r.After || pos > r.Through && len(r.arrived) == 0 {
		return
	}
	if r.gone == nil {
		r.gone = make(map[Position]struct{})
	}
	r.gone[pos] = struct{}{}
}

func (r *reading) distrust(pos Position) {
	if pos.Lane() == r.Through.Lane() {
		r.trusted = min(r.trusted, pos-1)
	}
	r.arrived, r.arrivedBytes = nil, windowBytes
}

func (b *Backlog) remember(r *reading, e Entry) {
	if r.view != nil && len(r.arrived) < b.bound(windowCount) && r.arrivedBytes < b.bound(windowBytes) {
		r.arrived = append(r.arrived, e)
		r.arrivedBytes += e.Footprint()
	}
}

func (b *Backlog) hasRoom(l *lane) bool {
	return len(l.ready) <= b.bound(windowCount/2) && l.bytes <= b.bound(windowBytes/2)
}

// planRead starts the next read, taking views and jobs in turn.
func (b *Backlog) planRead() {
	b.finishJobs()
	if b.reading != nil {
		return
	}
	for i, n := 0, len(b.views)+len(b.jobs); i < n && b.reading == nil; i++ {
		if at := (b.readTurn + i) % n; at < len(b.views) {
			b.reading = b.readFor(b.views[at])
		} else {
			b.reading = b.jobs[at-len(b.views)].read()
		}
		if r := b.reading; r != nil {
			b.readTurn += i + 1
			r.trusted, r.MaxBytes = math.MaxUint64, b.bound(pageBytes)
			read := r.Read
			b.effects.Read = &read
		}
	}
}

func (b *Backlog) readFor(v *view) *reading {
	for _, l := range v.lanes {
		if !b.behind(v, l) || !b.hasRoom(l) {
			continue
		}
		if !slices.ContainsFunc(v.consumers, func(c *Consumer) bool { return c.Browser || c.hasCredit() }) {
			return nil
		}
		read := Read{After: At(l.number, l.cursor), Through: At(l.number, b.end(v)), MaxCount: b.bound(pageCount)}
		if len(l.again) > 0 {
			read.Only = slices.Clone(l.again[:min(len(l.again), pageCount)])
			read.After, read.Through = read.Only[0]-1, read.Only[len(read.Only)-1]
		}
		return &reading{Read: read, view: v}
	}
	return nil
}

// Loaded takes the answer to the last Read.
func (b *Backlog) Loaded(page Page) {
	r := b.reading
	b.reading = nil
	through := max(min(page.Through, r.trusted), r.After)
	if r.view != nil && len(r.view.consumers) == 0 {
		return
	}
	// head follows the run of removed messages at the start of the lane.
	number, head := through.Lane(), through
	for _, e := range page.Entries {
		if e.Pos > through {
			break
		}
		_, gone := r.gone[e.Pos]
		if _, out := b.leases[e.Pos]; (out || !gone) && b.consider(r, e) {
			head = min(head, e.Pos-1)
		}
	}
	if r.Only == nil && r.After.Serial() <= b.progress.Heads[number] {
		b.advanceHead(number, head.Serial())
	}
	if r.job != nil {
		r.job.reached(through)
		return
	}
	for _, c := range r.view.consumers {
		c.readAnswer = true
	}
	l := r.view.lane(number)
	if r.Only != nil {
		done, _ := slices.BinarySearch(l.again, through+1)
		if through > r.After {
			l.again = l.again[done:]
		}
		return
	}
	l.cursor = through.Serial()
	b.catchUp(r, l)
}

// consider passes a message that was read to its view or job, and reports whether it is still stored.
func (b *Backlog) consider(r *reading, e Entry) bool {
	e.Suspect = e.Pos.Serial() <= b.suspect
	lease, out := b.leases[e.Pos]
	switch {
	case e.Msg == nil:
		if !out {
			b.remove(e, Damaged, nil)
		}
		return out
	case e.Volatile && e.Pos.Serial() <= b.Rules.StaleThrough:
		b.remove(e, Stale, nil)
		return false
	case r.job != nil:
		return b.visit(r.job, e, !out || lease.delayed)
	case (!out || r.view.browsing) && b.wanted(r.view, &e):
		r.view.lane(e.Pos.Lane()).push(e)
	}
	return true
}

// catchUp offers a lane that has read to the end what arrived meanwhile.
func (b *Backlog) catchUp(r *reading, l *lane) {
	alone := view{filter: r.view.filter, browsing: r.view.browsing, lanes: []*lane{l}}
	for _, e := range r.arrived {
		if _, gone := r.gone[e.Pos]; !gone {
			b.offer(&alone, &e)
		} else if l.cursor == e.Pos.Serial()-1 && !alone.browsing {
			l.cursor++
		}
	}
}
