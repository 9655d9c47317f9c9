package check

import (
	"slices"
	"time"

	"actormq/actors"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

// removals holds the broker's records to the scenario's rules, and to what the clients saw.
func (j *judge) removals() {
	if j.h.Audit == nil {
		return
	}
	for _, x := range j.h.Audit.Removals {
		if isCancellation(&x) {
			j.cancellation(x)
			continue
		}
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
		if x.MovedTo == "" && s != nil && j.owesDeadLetter(x, s) {
			j.blame(&j.Lost, x.At, m, s, "%s was removed from %s as %s, and did not become a dead letter", m, x.Address, x.Reason)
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
		case d.Conn.Opened > x.At+j.tick:
			j.blameDelivery(&j.Miscounted, d, "after the broker had recorded its removal as %s", x.Reason)
		case j.settled(d) && !d.Rejected:
			j.blameDelivery(&j.Miscounted, d, "and was consumed, yet the broker recorded its removal as %s", x.Reason)
		}
	}
}

// justified reports whether the scenario gives cause for a removal. Without a subscription, it was from the copy's topic.
func (j *judge) justified(x history.Removal, s *history.Subscription) bool {
	c, from, by := x.Copy, place{x.Group, x.Address}, x.At+j.tick
	rule := func(applies func(*actors.Policy) bool) bool {
		return slices.ContainsFunc(j.places[from], func(s *history.Subscription) bool { return applies(&s.Policy) })
	}
	trims := func(p *actors.Policy) bool { // one for all queues leaves dead letters alone
		return (p.Trims() || p.WhenFull == actors.DropNewest) && (p.Queue != ">" || x.Address != "queue://"+actors.DefaultDeadLetterQueue)
	}
	switch x.Reason {
	case "expired":
		return c.Expiry() > 0 && by+j.tick >= c.Sent+c.Expiry()
	case "rejected":
		return slices.ContainsFunc(j.h.Deliveries, func(d *history.Delivery) bool {
			const held = 10 * time.Second // a repeat that a failover client hides waits that long for the first to be settled
			return d.Rejected && d.Copy == c && d.Subscription == s && (!d.Hidden || by >= d.Conn.Opened+held)
		})
	case "too-many-deliveries":
		return rule(func(p *actors.Policy) bool { return p.MaxDeliveries > 0 && j.mostDeliveries(x) >= p.MaxDeliveries })
	case "poison":
		return c.Message.Poison()
	case "over-limit":
		return rule(func(p *actors.Policy) bool {
			return trims(p) && (j.mayHaveFilled(x, p) || p.WhenFull == actors.DropNewest && p.MaxAge > 0)
		}) ||
			j.mayHaveFilledOffline(x) || c.Message.Will ||
			(c.Delay() > 0 || j.republished[c.Root] > 0) && c.Message.Refusable
	case "too-old":
		return rule(func(p *actors.Policy) bool {
			return trims(p) && p.Trims() && p.MaxAge > 0 && by+j.tick >= c.Sent+p.MaxAge
		})
	case "purged":
		return j.acted(from, x.At, by, scenario.Purge)
	case "moved":
		return j.acted(from, x.At, by, scenario.Move, scenario.Retry)
	case "undeliverable": // a member's session has ended in the middle of a QoS 2 handshake
		return s != nil && s.Shared && c.Message.QoS == 2
	}
	return false
}

// mostDeliveries is how often a removed copy may have gone out. Each connection may have been sent it once without seeing it.
func (j *judge) mostDeliveries(x history.Removal) (count int) {
	readers := j.places[place{x.Group, x.Address}]
	for _, d := range j.h.Deliveries {
		if d.Copy == x.Copy && slices.Contains(readers, d.Subscription) {
			count++
		}
	}
	for _, c := range j.h.Connections {
		if c.Opened <= x.At+j.tick && slices.ContainsFunc(readers, func(s *history.Subscription) bool { return slices.Contains(s.Clients, c.Client) }) {
			count++
		}
	}
	return count
}

// mayHaveFilled reports whether enough had been sent to a removal's backlog by then to pass the policy's limits.
func (j *judge) mayHaveFilled(x history.Removal, p *actors.Policy) bool {
	const headerBytes = 1 << 10
	readers := j.places[place{x.Group, x.Address}]
	if slices.ContainsFunc(readers, func(s *history.Subscription) bool { return s.To.IsPresence() }) {
		return true // the history has no copies of those
	}
	var count, bytes int64
	for _, c := range j.h.Copies {
		for i := 0; i < len(readers) && c.Sent <= x.At+j.tick; i++ {
			times := int64(j.entries(entry{readers[i], c.Root}))
			if times > 0 && c.Message.Retain { // it comes again with each new subscription
				return true
			}
			count, bytes = count+times, bytes+times*int64(c.Message.Size+headerBytes)
		}
	}
	return p.MaxCount > 0 && count > p.MaxCount || p.MaxBytes > 0 && bytes > p.MaxBytes
}

// mayBeOverQueued reports whether the group's bound on offline sessions could refuse the copy. It refuses all that are not persistent.
func (j *judge) mayBeOverQueued(x history.Removal, s *history.Subscription) bool {
	return s.Queued.Limited() && (x.Copy != nil && x.Copy.Message.QoS == 0 || j.mayHaveFilled(x, &s.Queued))
}

// mayHaveFilledOffline reports whether a removal's backlog is that of a session which may have been offline then, and at the group's bound.
func (j *judge) mayHaveFilledOffline(x history.Removal) bool {
	return slices.ContainsFunc(j.places[place{x.Group, x.Address}], func(s *history.Subscription) bool {
		return j.mayBeOverQueued(x, s) && !slices.ContainsFunc(j.h.Connections, func(c *history.Connection) bool {
			return c.Client == s.Clients[0] && c.Online != 0 && c.Online < x.At-j.tick && c.Answered > x.At+j.tick
		})
	})
}

// owesDeadLetter reports whether a removed copy has to go to a dead-letter queue, unless it may have been in one.
func (j *judge) owesDeadLetter(x history.Removal, s *history.Subscription) bool {
	if j.moved(entry{s, x.Copy.Root}) {
		return false
	}
	switch x.Reason {
	case "rejected", "too-many-deliveries", "poison", "undeliverable":
		return true
	case "expired":
		return s.To.Queue != ""
	case "over-limit", "too-old":
		return s.To.Queue != "" && s.Policy.WhenFull == actors.DeadLetter && x.Copy.Delay() == 0 && !x.Copy.Message.Will
	}
	return false
}

// deletion judges the end of a backlog that had messages.
func (j *judge) deletion(x history.Removal) {
	from, by := place{x.Group, x.Address}, x.At+j.tick
	unprovoked := func(s *history.Subscription) bool { return s.Durable && !s.GapWithin(x.At, by) }
	if x.Reason == "deleted" && slices.ContainsFunc(j.places[from], unprovoked) && !j.acted(from, x.At, by, scenario.Delete) {
		j.blame(&j.Lost, x.At, nil, nil, "%s of %s was deleted with %d messages, for which there was no cause", x.Address, x.Group, x.Count)
	}
}
