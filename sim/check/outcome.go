package check

import (
	"slices"

	"actormq/actors"
	"actormq/sim/history"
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
	if j.Removed += len(a.removals); j.h.Audit == nil && slices.ContainsFunc(a.deliveries, func(d *history.Delivery) bool { return d.Rejected && !retried(d) }) {
		j.Removed++
	}
	for owed -= consumed + a.waiting; owed > 0; owed-- {
		at := j.cancelled[root]
		if at != 0 {
			j.Removed++
		} else {
			at = j.excuse(e)
		}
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
		if at == 0 {
			at = j.claimCancelled(s.Group, root)
		}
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
	case j.h.Audit != nil && j.h.Audit.Scheduled > 0 && e.root.Delay() > 0:
		j.blame(&j.Undrained, at, m, s, what+" and may still have been scheduled for %s when the run ended", m, s)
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

// mayRemove reports whether any rule of the scenario could have taken the copy from the subscription before the run ended.
func (j *judge) mayRemove(s *history.Subscription, c *history.Copy) bool {
	p, lived := &s.Policy, j.h.Ended-c.Sent
	x := history.Removal{Stored: history.Stored{Group: s.Group, Address: s.Address, Copy: c}, At: j.h.Ended}
	switch {
	case j.h.Audit != nil: // it has the last word
		return j.trimmed[placeOf(s)] || len(s.Gaps) > 0 || c.Delay() > 0 && j.trimmed[place{s.Group, scheduler}] ||
			c.Delay() > 0 && c.Message.Refusable || c.Message.Poison()
	case c.Expiry() > 0 && c.Expiry() <= lived, p.Trims() && (p.MaxAge > 0 && p.MaxAge <= lived || j.mayHaveFilled(x, p)),
		p.WhenFull == actors.DropNewest && (p.MaxAge > 0 || j.mayHaveFilled(x, p)), j.mayBeOverQueued(x, s):
		return true
	}
	return c.Message.Poison() || p.MaxDeliveries > 0 && j.mostDeliveries(x) >= p.MaxDeliveries ||
		s.GapWithin(c.Sent, j.h.Ended) || c.Delay() > 0 && c.Message.Refusable
}
