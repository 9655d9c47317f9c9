package state

import (
	"actormq/actors/internal/catalog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/slab"
)

// Outline is a cold session as its row has it, at a small part of the cost of a Peek. It is for passing over
// most of a million. Its texts are only lent, for the call that it is given to.
type Outline struct {
	ClientID, User string
	LastSeen       int64
	Paused         bool
	record.Totals

	g    *Group
	row  catalog.Row
	last Departure
}

func (o *Outline) read(row catalog.Row) {
	var stored record.QueueOutline
	var inherited bool
	o.g.catalog.Outline(row, &stored)
	o.row, o.ClientID, o.User, o.LastSeen, o.Paused = row, slab.Lend(stored.Name), slab.Lend(stored.User), stored.LastSeen, stored.Paused
	if stored.Online {
		o.LastSeen, _ = o.g.endOfRun(stored.LastSeen)
	}
	if o.Totals, inherited = o.g.catalog.Totals(row); inherited {
		o.Restart()
	}
}

// LastDeparture is as a Queue's.
func (o *Outline) LastDeparture() *Departure {
	o.last.decode(o.g.catalog.Note(o.row), o.ClientID, o.User)
	return &o.last
}

// Takes reports whether the name of one of its first filters passes a test.
func (o *Outline) Takes(test func(name string) bool, most int) bool {
	table := &o.g.catalog.Filters
	for id := range table.Of(*o.g.catalog.List(o.row)) {
		if most--; most < 0 || test(table.Peek(id).Name) {
			return most >= 0
		}
	}
	return false
}
