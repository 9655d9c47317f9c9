package backlog

import (
	"cmp"
	"slices"

	"actormq/internal/base/message"
)

// Filter is a selector.
type Filter interface {
	Matches(m *message.Message, deliveryCount int) bool
	// String is equal for equal filters.
	String() string
}

// view is the queue as the consumers with one selector see it. Each view goes through
// the store once, so a selector finds its message at any depth without rescanning.
type view struct {
	filter    Filter // nil matches all
	consumers []*Consumer
	turn      int                  // the consumer to ask first
	ranked    bool                 // some consumer has had a priority
	lanes     []*lane              // by number
	sticky    map[uint32]*Consumer // who has each bucket
	// A browsing view has one consumer, takes nothing away, and ends at the serial until.
	browsing bool
	until    uint64
}

// lane is a view's progress through one lane. Its messages are, in order:
// those in ready, those listed in again, and those past cursor.
type lane struct {
	number int
	ready  []Entry
	bytes  int // the memory that ready takes
	// blocked is how many of ready, in this step, wait for a busy consumer's message group.
	blocked int
	again   []Position // to be read back
	cursor  uint64
}

func (b *Backlog) addLanes(v *view) {
	for number := range Lanes {
		if b.tail.Lanes&(1<<number) != 0 && v.lane(number) == nil {
			v.lanes = append(v.lanes, &lane{number: number, cursor: b.progress.Heads[number]})
		}
	}
	slices.SortFunc(v.lanes, func(a, b *lane) int { return a.number - b.number })
}

func (v *view) lane(number int) *lane {
	for _, l := range v.lanes {
		if l.number == number {
			return l
		}
	}
	return nil
}

// end is the last serial that the view cares about.
func (b *Backlog) end(v *view) uint64 {
	if v.browsing {
		return v.until
	}
	return b.tail.Serial
}

// behind reports whether the store may hold messages for this lane that are not in ready.
func (b *Backlog) behind(v *view, l *lane) bool { return len(l.again) > 0 || l.cursor < b.end(v) }

// offer shows a view a new message. A lane that is behind or full will find it in the store.
func (b *Backlog) offer(v *view, e *Entry) {
	if v.browsing {
		return
	}
	serial := e.Pos.Serial()
	for _, l := range v.lanes {
		if l.cursor != serial-1 {
			continue
		}
		if l.number == e.Pos.Lane() && b.wanted(v, e) {
			if len(l.again) > 0 || len(l.ready) >= b.bound(windowCount) || l.bytes >= b.bound(windowBytes) {
				continue
			}
			l.push(*e)
		}
		l.cursor = serial
	}
}

// wanted reports whether a message belongs in the view's window.
func (b *Backlog) wanted(v *view, e *Entry) bool {
	if v.filter == nil || b.Rules.Poisoned[e.Pos] {
		return true
	}
	b.InHand = e.Pos
	matches := v.filter.Matches(e.Msg, e.Earlier()+1)
	b.InHand = 0
	return matches
}

func (l *lane) push(e Entry) {
	l.ready = append(l.ready, e)
	l.bytes += e.Footprint()
}

func (l *lane) search(pos Position) (int, bool) {
	return slices.BinarySearchFunc(l.ready, pos, func(e Entry, pos Position) int { return cmp.Compare(e.Pos, pos) })
}

// drop takes a message out of ready, if it is there.
func (l *lane) drop(pos Position) {
	i, found := 0, len(l.ready) > 0 && l.ready[0].Pos == pos
	if !found {
		if i, found = l.search(pos); !found {
			return
		}
	}
	l.bytes -= l.ready[i].Footprint()
	copy(l.ready[1:], l.ready[:i]) // nearly always nothing: messages leave from the front
	l.ready[0] = Entry{}
	if len(l.ready) == 1 && cap(l.ready) < 8 {
		l.ready = l.ready[:0]
	} else {
		l.ready = l.ready[1:]
	}
	if i < l.blocked {
		l.blocked--
	}
}

// reopen lists a message to be read back. What follows it in ready has to wait its turn again.
func (l *lane) reopen(pos Position) {
	if pos.Serial() > l.cursor {
		return
	}
	if i, _ := l.search(pos); i < len(l.ready) {
		later := make([]Position, 0, len(l.ready)-i+len(l.again)+1)
		for _, e := range l.ready[i:] {
			later = append(later, e.Pos)
			l.bytes -= e.Footprint()
		}
		clear(l.ready[i:])
		l.ready, l.again = l.ready[:i], append(later, l.again...)
	}
	if i, found := slices.BinarySearch(l.again, pos); !found {
		l.again = slices.Insert(l.again, i, pos)
	}
}

// start returns a serial at and below which the lane has nothing left to offer.
func (l *lane) start() uint64 {
	switch {
	case len(l.ready) > 0:
		return l.ready[0].Pos.Serial() - 1
	case len(l.again) > 0:
		return l.again[0].Serial() - 1
	}
	return l.cursor
}
