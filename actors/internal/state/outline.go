package state

import (
	"actormq/actors/internal/catalog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/slab"
)

// Outline is a cold session as its row has it, at a small part of the cost of a Peek. It is for passing over
// most of a million, so its methods read no more than they are asked for. Its texts are only lent, for the call that it is given to.
type Outline struct {
	ClientID string
	Count    int64 // of its messages

	g      *Group
	row    catalog.Row
	stored record.QueueOutline // as Attributes last read it
	last   Departure
}

func (o *Outline) read(row catalog.Row) {
	o.row, o.ClientID, o.Count = row, o.g.catalog.Name(row), o.g.catalog.Pending(row)
}

// Attributes returns the session's User, LastSeen, Paused and Address.
func (o *Outline) Attributes() record.Attributes {
	stored := &o.stored
	if o.g.catalog.Outline(o.row, stored); stored.Online {
		stored.LastSeen, _ = o.g.endOfRun(stored.LastSeen)
	}
	return record.Attributes{User: slab.Lend(stored.User), LastSeen: stored.LastSeen, Paused: stored.Paused, Address: slab.Lend(stored.Address)}
}

// Mentions reports whether the client id passes a test, or a user or an address that the row has.
func (o *Outline) Mentions(test func(string) bool) bool {
	stored := &o.stored
	o.g.catalog.Outline(o.row, stored)
	user, address := record.DepartureOrigin(stored.Departure)
	passes := func(text string) bool { return text != "" && test(text) }
	return passes(o.ClientID) || passes(address) || passes(user) || passes(slab.Lend(stored.User)) || passes(slab.Lend(stored.Address))
}

// Totals returns the session's.
func (o *Outline) Totals() record.Totals {
	t, inherited := o.g.catalog.Totals(o.row)
	if inherited {
		t.Restart()
	}
	return t
}

// LastDeparture is as a Queue's, given what Attributes has just returned.
func (o *Outline) LastDeparture(a *record.Attributes) *Departure {
	if wasCutOff(a) {
		o.last = o.g.cutOff(o.ClientID, a)
	} else {
		o.last.Decode(o.stored.Departure, o.ClientID, a.User)
	}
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
