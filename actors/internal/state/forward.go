package state

import (
	"actormq/actors/backlog"
	"actormq/internal/base/rare"
)

// A route's copies are sends of their own, joined to the one that they come from. So they are admitted
// as one unit with it, written in its Txn, and pass through transactions and fan-outs as any sends do.

// forwarding is what the routes have made of a send. The values are stored, with a prepared branch.
type forwarding uint8

const (
	notYetRouted forwarding = iota
	kept                    // its own destination gets it
	withheld                // only its copies are delivered, or it is a request to the broker
	discarded               // nobody gets it
	forwarded               // it is a copy of the last send before it that is none
)

// delivers reports whether the send has a message for its own destination.
func (s *Send) delivers() bool {
	return s.Msg != nil && s.forwarding != withheld && s.forwarding != discarded
}

// Withhold has a message that is a request to the broker confirmed as any other, and not delivered.
func (s *Send) Withhold() { s.forwarding, s.request = withheld, true }

// forward applies the routes to a send, once, and returns its copies. It needs no lock.
// A scheduled message is left until it is due, and what has been promised was routed before that.
func (g *Group) forward(s *Send) (copies []Send) {
	settings := g.Settings()
	if s.forwarding != notYetRouted {
		return nil
	}
	if s.forwarding = kept; len(settings.Routes) == 0 || s.Msg == nil || s.Err != nil || s.Exempt == Promised ||
		s.Options != nil && (s.Schedule != nil || s.Denied != nil) {
		return nil
	}
	f, err := settings.Forward(s.Msg, &g.Selectors)
	switch {
	case err != nil:
		s.Err = err
		return nil
	case f.Withheld && len(f.Copies) == 0:
		s.forwarding = discarded
	case f.Withheld:
		s.forwarding = withheld
	}
	for _, to := range f.Copies {
		rare.SendForwarded.Reach(g.Host)
		m := s.Msg.Clone()
		m.To, m.Retain, m.Edit().Original = to, m.Retain && !to.IsQueue(), s.Msg.To
		copies = append(copies, Send{Msg: m, Exempt: s.Exempt, NoWait: s.NoWait, Metered: s.Metered, Joined: true, forwarding: forwarded})
	}
	return copies
}

// shareWithCopies has the copies of a send leave their body where it does, or in one shared message if that is worth it.
func shareWithCopies(s *Send, copies []Send) {
	stored := len(copies)
	if s.delivers() {
		stored++
	}
	if s.bodyOf == nil && !s.Joined && stored > 1 && len(s.Msg.Body) >= sharedBodyBytes && worthSharing(len(s.Msg.Body), stored) {
		s.Edit().bodyOf = &source{msg: s.Msg}
	}
	for i := 0; i < len(copies) && s.bodyOf != nil; i++ {
		copies[i].Edit().bodyOf = s.bodyOf
	}
}

func (s *Send) recordDiscarded(tx *Txn) {
	tx.record(s.Msg.To.String(), s.Msg, backlog.Deleted, "a route with forward_only led nowhere", "")
}
