package check

import (
	"slices"

	"actormq/actors"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

// outcomes judges what had become by the end of all that the broker is known to have had.
// A publish is whole or absent, so one that any subscriber got is owed to all, confirmed or not.
func (j *judge) outcomes() {
	for _, c := range j.h.Copies {
		if j.stored[c] == 0 {
			continue
		}
		for _, s := range c.Owed {
			j.outcome(entry{s, c}, 1+c.Repeat())
		}
	}
	for _, e := range j.moves {
		if !slices.Contains(e.root.Owed, e.subscription) && e.root.Message.QoS > 0 && e.subscription.Durable {
			j.outcome(e, 0)
		}
	}
}

// outcome judges a root that its producer's sending has put there this many times.
func (j *judge) outcome(e entry, sent int) {
	s, root, m, a := e.subscription, e.root, e.root.Message, j.accounts[e]
	if a == nil {
		a = new(account)
	}
	owed, consumed := sent+a.movedIn, j.consumed(a.deliveries)
	if j.Waiting += a.waiting; a.waiting > 0 && s.Takes(m) {
		j.blame(&j.Undrained, j.stored[root], m, s, "%s was confirmed and was still waiting for %s when the run ended", m, s)
	}
	for _, x := range slices.Concat(a.removals, j.withheld[root]) {
		owed, j.h.Removed[m] = owed-1, max(j.h.Removed[m], x.At)
	}
	j.Removed += len(a.removals)
	for owed -= consumed + a.waiting; owed > 0; owed-- {
		at := j.excuse(e)
		if at == 0 {
			j.missing(e, len(a.deliveries) > 0)
			return
		}
		j.h.Removed[m] = max(j.h.Removed[m], at)
	}
}

// consumed counts the deliveries after which the broker may have let the message go.
func (j *judge) consumed(deliveries []*history.Delivery) (count int) {
	if !slices.ContainsFunc(deliveries, shown) {
		return 0
	}
	for _, d := range deliveries {
		// Without an audit, the run may have ended before a redelivery.
		if j.h.Audit == nil || d.QoS == 0 || d.Acked != 0 && !d.Rejected && j.mayHaveCommitted(d.Tx) {
			count++
		}
	}
	return count
}

// mayHaveCommitted is true without a transaction. One in doubt that forwarded has committed only if its copies turn up.
func (j *judge) mayHaveCommitted(tx *history.Transaction) bool {
	switch {
	case tx == nil || j.applied[tx]:
		return true
	case tx.Committed == 0 || tx.Failed != 0:
		return false
	}
	return !slices.ContainsFunc(tx.Copies, func(c *history.Copy) bool {
		return len(c.Owed) > 0 && len(j.deletions[placeOf(c.Owed[0])]) == 0
	})
}

// excuse returns when an entry may have ceased to be owed although no record names it, or 0.
func (j *judge) excuse(e entry) history.Moment {
	s, root, stored := e.subscription, e.root, j.stored[e.root]
	if root.Delay() > 0 || root.Message.Will || root.MayRepeat {
		stored = j.h.Ended
	}
	switch {
	case s.GapWithin(root.Sent, stored):
		return j.stored[root]
	case j.h.Audit != nil:
		at := j.claim(s, root.Sent)
		if at != 0 {
			j.Removed++
		}
		return at
	case !s.Takes(root.Message):
		j.Waiting++
	case j.mayRemove(s, root):
		j.Removed++
	default:
		return 0
	}
	return j.stored[root]
}

func (j *judge) missing(e entry, seen bool) {
	s, m, at := e.subscription, e.root.Message, j.stored[e.root]
	what := "%s was confirmed"
	if m.Will {
		what = "%s was due"
	} else if m.Confirmed == 0 {
		what = "%s was stored"
	}
	switch newest := j.streams[stream{subscription: s, origin: originOf(e.root), producer: m.Producer}]; {
	case seen && j.h.Audit != nil:
		j.blame(&j.Lost, at, m, s, what+" and is gone from %s, although no client consumed it and no rule removed it", m, s)
	case j.h.Audit != nil:
		j.blame(&j.Lost, at, m, s, what+" and never reached %s, and no rule removed it", m, s)
	case newest != nil && newest.Serial > m.Serial:
		j.blame(&j.Lost, at, m, s, what+" and never reached %s, though later ones did", m, s)
	default:
		j.blame(&j.Undrained, at, m, s, what+" and had not reached %s when the run ended", m, s)
	}
}

// mayRemove reports whether the scenario has any rule that could take the copy from the subscription.
func (j *judge) mayRemove(s *history.Subscription, c *history.Copy) bool {
	return c.Expiry() > 0 || c.Message.Poison() || s.Policy.Trims() || s.Policy.MaxDeliveries > 0 || len(s.Gaps) > 0 ||
		c.Delay() > 0 && c.Message.Refusable || j.trimmed[placeOf(s)]
}

// removals holds the broker's records to the scenario's rules, and to what the clients saw.
func (j *judge) removals() {
	if j.h.Audit == nil {
		return
	}
	for _, x := range j.h.Audit.Removals {
		if x.Copy == nil {
			j.deletion(x)
			continue
		}
		root, m := x.Copy.Root, x.Copy.Message
		s := j.at(x.Group, x.Address, root)
		if m.QoS == 0 || s != nil && !s.Durable || s == nil && len(j.withheld[root]) == 0 {
			continue // little is promised there
		}
		if !j.justified(x, s) {
			j.blame(&j.Lost, x.At, m, s, "%s was removed from %s as %s, for which there was no cause", m, x.Address, x.Reason)
		}
		if e := (entry{s, root}); s != nil && j.entries(e) == 1 && !m.Retain {
			j.removedOnce(x, j.accounts[e].deliveries)
		}
	}
	for _, stored := range j.h.Audit.Waiting {
		e := entry{j.at(stored.Group, stored.Address, stored.Copy), stored.Copy.Root}
		if e.subscription == nil || j.entries(e) == 0 {
			j.blame(&j.Leaked, j.h.Ended, stored.Copy.Message, nil, "%s was found in %s, where nobody had sent it", stored.Copy.Message, stored.Address)
		}
	}
}

func (j *judge) removedOnce(x history.Removal, deliveries []*history.Delivery) {
	for _, d := range deliveries {
		switch {
		case d.Copy != x.Copy:
		case d.Conn.Opened > x.At+tick:
			j.fault(&j.Miscounted, d, "after the broker had recorded its removal as %s", x.Reason)
		case j.settled(d) && !d.Rejected:
			j.fault(&j.Miscounted, d, "and was consumed, yet the broker recorded its removal as %s", x.Reason)
		}
	}
}

// justified reports whether the scenario gives cause for a removal. Without a subscription, it was from the copy's topic.
func (j *judge) justified(x history.Removal, s *history.Subscription) bool {
	c, from, by := x.Copy, place{x.Group, x.Address}, x.At+tick
	rule := func(applies func(*actors.Policy) bool) bool {
		return slices.ContainsFunc(j.places[from], func(s *history.Subscription) bool { return applies(&s.Policy) })
	}
	switch x.Reason {
	case "expired":
		return c.Expiry() > 0 && by+tick >= c.Sent+c.Expiry()
	case "rejected":
		return slices.ContainsFunc(j.h.Deliveries, func(d *history.Delivery) bool { return d.Rejected && d.Copy == c && d.Subscription == s })
	case "too-many-deliveries":
		return rule(func(p *actors.Policy) bool { return p.MaxDeliveries > 0 })
	case "poison":
		return c.Message.Poison()
	case "over-limit":
		return rule((*actors.Policy).Trims) || c.Message.Will || (c.Delay() > 0 || j.republished[c.Root] > 0) && c.Message.Refusable
	case "too-old":
		return rule(func(p *actors.Policy) bool { return p.Trims() && p.MaxAge > 0 && by+tick >= c.Sent+p.MaxAge })
	case "purged":
		return j.acted(from, by, scenario.Purge)
	case "moved":
		return j.acted(from, by, scenario.Move, scenario.Retry)
	case "undeliverable": // a member's session has ended in the middle of a QoS 2 handshake
		return s != nil && s.Shared && c.Message.QoS == 2
	}
	return false
}

// deletion judges the end of a backlog that had messages.
func (j *judge) deletion(x history.Removal) {
	from, by := place{x.Group, x.Address}, x.At+tick
	unprovoked := func(s *history.Subscription) bool { return s.Durable && !s.GapWithin(0, by) }
	if x.Reason == "deleted" && slices.ContainsFunc(j.places[from], unprovoked) && !j.acted(from, by, scenario.Delete) {
		j.blame(&j.Lost, x.At, nil, nil, "%s of %s was deleted with %d messages, for which there was no cause", x.Address, x.Group, x.Count)
	}
}
