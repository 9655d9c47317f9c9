package backlog

import (
	"maps"
	"slices"
	"strings"

	"actormq/internal/base/message"
)

// kindIs is a selector on the message's type.
type kindIs string

func (k kindIs) Matches(m *message.Message, _ int) bool { return m.Head().Type == string(k) }
func (k kindIs) String() string                         { return string(k) }

// rig is a Backlog with a store in a map. Reads and saves finish only when asked.
type rig struct {
	*Backlog
	now      int64
	stored   map[Position]Entry
	filled   Tail
	progress Progress // on disk
	unsaved  []Progress
	page     *Page
	scanned  int // entries read from the store
	pageSize int

	clients map[string]*client
	log     func(format string, args ...any)
	handed  func(*client, Entry)
	removed func(Removal)
}

type client struct {
	name string
	*Consumer
	held   []Entry
	credit uint64
}

func (c *client) Available() bool { return c.credit > 0 }

func (c *client) Take(int32) bool {
	c.credit--
	return true
}

func newRig() *rig {
	r := &rig{stored: map[Position]Entry{}, clients: map[string]*client{}, pageSize: pageCount, now: 1}
	r.log, r.handed, r.removed = func(string, ...any) {}, func(*client, Entry) {}, func(Removal) {}
	r.restart()
	return r
}

// restart loses all that is not on disk, and every consumer.
func (r *rig) restart() {
	var rules Rules
	if r.Backlog != nil {
		rules = r.Rules
	}
	r.Backlog = New(r.filled, r.progress, len(r.stored) == 0)
	r.Rules, r.page, r.unsaved = rules, nil, []Progress{r.progress}
	clear(r.clients)
}

func (r *rig) publish(m *message.Message, lane int, shown bool) Entry {
	r.filled.Serial++
	r.filled.Lanes |= 1 << lane
	e := Entry{Msg: m, Slot: Slot{Pos: At(lane, r.filled.Serial), Size: int32(m.Size()), Volatile: !m.Persistent}}
	if r.stored[e.Pos] = e; shown {
		r.Arrive(e)
	} else {
		r.Extend(r.filled)
	}
	return e
}

func (r *rig) subscribe(name string, consumer *Consumer) *client {
	c := &client{name: name, Consumer: consumer}
	r.clients[name], consumer.Credit = c, c
	r.Attach(consumer)
	return c
}

func (c *client) allow(more uint64, drain bool) {
	c.credit = more
	if c.Wake(); drain {
		c.Drain()
	}
}

func (r *rig) ack(c *client, i int) {
	delete(r.stored, c.held[i].Pos)
	r.Settle(c.held[i].Pos)
	c.held = slices.Delete(c.held, i, i+1)
}

func (r *rig) giveBack(c *client, i int, notBefore int64) {
	slot := c.held[i].Slot
	slot.Returns++
	r.Return(c.Consumer, slot, notBefore)
	c.held = slices.Delete(c.held, i, i+1)
}

func (r *rig) leave(c *client) {
	for len(c.held) > 0 {
		r.giveBack(c, 0, 0)
	}
	r.Detach(c.Consumer)
	delete(r.clients, c.name)
}

// step reports whether anything happened.
func (r *rig) step() bool {
	effects := r.Step(r.now)
	for _, slot := range effects.Returns {
		e := r.stored[slot.Pos]
		e.Returns = slot.Returns
		r.stored[slot.Pos] = e
	}
	for _, removal := range effects.Removals {
		r.removed(removal)
		r.log("remove %s %s", removal.Msg.Body, removal.Reason)
		delete(r.stored, removal.Pos)
	}
	if effects.Progress != nil {
		r.unsaved = append(r.unsaved, *effects.Progress)
	}
	for _, h := range effects.Handovers {
		r.handOver(h)
	}
	if effects.Read != nil {
		r.read(*effects.Read)
	}
	for range effects.Finished {
		r.log("finished")
	}
	return len(effects.Removals)+len(effects.Handovers) > 0 || r.page != nil || len(r.unsaved) > 0
}

func (r *rig) handOver(h Handover) {
	for _, c := range r.clients {
		if c.Consumer != h.To {
			continue
		}
		for _, e := range h.Entries {
			r.handed(c, e)
			r.log("deliver %s %s%s", c.name, e.Msg.Body, strings.Repeat(" again", e.Earlier()))
			if !c.Browser {
				c.held = append(c.held, e)
			}
		}
		if h.Dry {
			r.log("dry %s", c.name)
		}
	}
}

// read takes its snapshot now; the answer may be stale by the time it is loaded.
func (r *rig) read(read Read) {
	r.page = &Page{Through: read.Through}
	positions := read.Only
	if positions == nil && read.Through-read.After < 64 {
		positions = slices.Sorted(maps.Keys(r.stored))
	} else if positions == nil {
		for pos := read.After + 1; pos <= read.Through && len(positions) < r.pageSize; pos++ {
			if _, ok := r.stored[pos]; ok {
				positions = append(positions, pos)
			}
		}
	}
	for _, pos := range positions {
		if e, ok := r.stored[pos]; ok && pos > read.After && pos <= read.Through {
			r.scanned++
			if r.page.Entries = append(r.page.Entries, e); len(r.page.Entries) == min(r.pageSize, read.MaxCount) {
				r.page.Through = pos
				return
			}
		}
	}
}

func (r *rig) load() {
	if page := r.page; page != nil {
		r.page = nil
		r.Loaded(*page)
	}
}

func (r *rig) save() {
	if len(r.unsaved) > 0 {
		r.progress, r.unsaved = r.unsaved[0], r.unsaved[1:]
		r.Saved()
	}
}

// settle runs until nothing more happens.
func (r *rig) settle() {
	for r.step() {
		r.load()
		r.save()
	}
}
