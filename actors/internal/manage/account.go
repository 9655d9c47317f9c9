package manage

import (
	"cmp"
	"slices"
	"strings"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
)

// account gathers what is known of one message, copy by copy.
type account struct {
	Story
	id      message.ID
	sends   []*trace.Timed[trace.Send]
	copies  []*copyAccount
	byPlace map[placeKey]*copyAccount
}

// placeKey is a trace.Place that can be compared: a session's queue has a new Identity each time that it is loaded.
type placeKey struct{ queue, number uint64 }

// copyAccount is what is known of one copy.
type copyAccount struct {
	place  trace.Place
	since  int64
	lives  int // how often it has ended; a plain subscriber may be given one message several times
	events []Event
	fate   Event
	// made says that only its making is known; found, that it is in the store.
	made, found, ended, passedOn bool
	// retains says that it is, or was, its topic's retained message.
	retains bool
	// recorded says that a stored removal is known to be this copy's.
	recorded bool
}

func (a *account) learn(senderID, correlation, destination string) {
	a.ID, a.CorrelationID, a.Destination = cmp.Or(senderID, a.ID), cmp.Or(a.CorrelationID, correlation), cmp.Or(a.Destination, destination)
}

func (a *account) learnFrom(s *trace.Send) {
	a.learn(s.SenderID, s.Correlation, s.Destination().String())
}

// copyAt returns the copy at a place. Without a number, that is a new one.
func (a *account) copyAt(place trace.Place, at int64) *copyAccount {
	key := placeKey{number: place.Number}
	if place.Queue != nil {
		key.queue = place.Queue.ID
	}
	c := a.byPlace[key]
	if c == nil {
		c = &copyAccount{place: place, since: at}
		if a.copies = append(a.copies, c); a.byPlace == nil {
			a.byPlace = make(map[placeKey]*copyAccount)
		}
		if place.Number != 0 {
			a.byPlace[key] = c
		}
	}
	return c
}

func (c *copyAccount) note(e Event) {
	e.At = max(e.At, c.fate.At) // a connection reads the clock once for all that it does in a turn
	c.events, c.fate, c.made = append(c.events, e), e, false
}

func (c *copyAccount) end(e Event) {
	c.note(e)
	c.ended = true
}

func (a *account) enterStep(at int64, s *trace.Step) {
	if x := s.Removal; x != nil {
		a.learn(x.SenderID, x.Correlation, x.To)
	}
	c, e := a.copyAt(s.Place, at), stepEvent(at, s)
	consumed := s.Kind == trace.Settled || s.Kind == trace.Bridged || s.Kind == trace.Unconfirmed || s.Kind == trace.PassedOn
	switch {
	case c.ended && s.Queue != nil && !consumed: // what is in flight when its queue is deleted may still be consumed, but cannot come back
	case s.Kind == trace.Made:
		c.fate, c.made, c.ended = e, true, false
	default:
		c.note(e)
		if c.ended, c.passedOn = s.Kind >= trace.Settled, s.Kind == trace.PassedOn; c.ended {
			c.lives++
		}
	}
}

func (a *account) enterStored(found *storedCopy) {
	a.learnFrom(&found.Send)
	if found.place.Queue != nil {
		c := a.copyAt(found.place, found.at)
		if c.found = true; c.fate.State == "" {
			c.fate = stepEvent(found.at, &trace.Step{Place: found.place, Kind: trace.Made})
		}
		return
	}
	retains := found.fate.Address != ""
	for _, c := range a.copies {
		if !c.found && c.place == (trace.Place{}) && (retains && c.retains && c.fate.Address == found.fate.Address || c.fate.State == found.fate.State) {
			c.found = true // the recent events know it too
			return
		}
	}
	c := a.copyAt(trace.Place{}, found.at)
	c.fate, c.found, c.retains = found.fate, true, retains
}

// enterRemoval ties a stored record to the copy that it is of. The record has only the queue's address.
func (a *account) enterRemoval(x *record.Removal) {
	a.learn(x.SenderID, x.Correlation, x.To)
	e := removalEvent(x)
	here := func(c *copyAccount) bool {
		return !c.recorded && record.Clip(c.fate.Address) == e.Address && (e.Address != "" || c.fate.Client == e.Client)
	}
	i := slices.IndexFunc(a.copies, func(c *copyAccount) bool { return here(c) && c.ended && c.fate.Reason == e.Reason })
	if i >= 0 {
		a.copies[i].recorded = true
		return
	}
	i = slices.IndexFunc(a.copies, func(c *copyAccount) bool {
		return here(c) && !c.ended && !c.found && c.place.Queue != nil && c.since <= x.At
	})
	var c *copyAccount
	if i >= 0 {
		c = a.copies[i]
	} else {
		c = a.copyAt(trace.Place{}, x.At)
	}
	c.end(e)
	c.recorded = true
}

// enterRun looks for the message in the record of a run of one sender's.
func (a *account) enterRun(x *record.Removal) {
	if sender, _ := record.SplitID(a.ID); !strings.HasPrefix(x.LastID, sender) {
		return
	}
	within, certain := x.Covers(a.ID)
	known := slices.ContainsFunc(a.copies, func(c *copyAccount) bool { return c.fate.Address == x.From && (c.ended || c.found) })
	if !within || known || !certain && x.To != "" && a.Destination != "" && x.To != a.Destination {
		return
	}
	if a.Destination = cmp.Or(a.Destination, x.To); certain {
		a.enterRemoval(x)
	} else if !slices.ContainsFunc(a.copies, func(c *copyAccount) bool { return c.fate.Address == x.From }) {
		e := removalEvent(x)
		e.State, e.Reason, e.Detail = stateUnknown, "", "its id lies in a range, with gaps, of which the record says: "+e.Detail
		a.copyAt(trace.Place{}, x.At).end(e)
	}
}

// enterSend notes what happened to the message as a whole. It returns the copy that is retained by that, if any.
func (a *account) enterSend(s *trace.Timed[trace.Send]) (retained *copyAccount) {
	a.learnFrom(&s.Event)
	switch s.Event.Kind {
	case trace.Retained:
		retained = a.copyAt(trace.Place{}, s.At)
		retained.note(Event{At: s.At, State: stateRetained, Address: s.Event.Destination().String(), Detail: detailRetained})
		retained.retains = true
		return retained
	case trace.Scheduled:
		a.copyAt(trace.Place{}, s.At).fate = Event{At: s.At, State: stateScheduled, Detail: s.Event.Cause}
	case trace.Unscheduled:
		if i := slices.IndexFunc(a.copies, func(c *copyAccount) bool { return c.fate.State == stateScheduled }); i >= 0 {
			a.copies = slices.Delete(a.copies, i, i+1)
		}
	default:
	}
	a.Sender, a.sends = cmp.Or(a.Sender, s.Event.Client), append(a.sends, s)
	return nil
}

// supersede ends a retained copy, given what happened next to its topic's retained message.
func (c *copyAccount) supersede(next *trace.Timed[trace.Send]) {
	e := Event{At: next.At, State: backlog.Deleted.String(), Reason: backlog.Deleted.String(), Address: c.fate.Address, Detail: next.Event.Cause}
	switch {
	case len(next.Event.To) > record.MaxTextBytes: // it may be another topic, whose name begins alike
		e = unknown(c.fate)
	case next.Event.Kind == trace.Retained:
		e.State, e.Reason, e.Detail = stateReplaced, "", cmp.Or(next.Event.SenderID, next.Event.ID.String())+" took its place as the retained message"
	case next.Event.Cause == record.Causes[backlog.Expired]:
		e.State, e.Reason = backlog.Expired.String(), backlog.Expired.String()
	}
	c.end(e)
}
