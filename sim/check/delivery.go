package check

import (
	"cmp"
	"slices"
	"time"

	"actormq/sim/history"
	"actormq/sim/scenario"
)

func (j *judge) delivery(d *history.Delivery) {
	c, m, s := d.Copy, d.Copy.Message, d.Subscription
	switch {
	case m.Producer.Group != d.Conn.Client.Group:
		j.blameDelivery(&j.Leaked, d, "in another group")
		return
	case s == nil || j.entries(entryOf(d)) == 0:
		j.blameDelivery(&j.Leaked, d, "unasked")
		return
	case c.Tx != nil && (c.Tx.Committed == 0 || c.Tx.Committed > d.Seen || c.Tx.Failed != 0):
		j.blameDelivery(&j.Corrupted, d, "from a transaction that was not committed")
		return
	case c.Refused != 0:
		j.blameDelivery(&j.Corrupted, d, "although the broker had refused it")
		return
	}
	if j.timeliness(d); d.Retained {
		return // it may come as often as the client subscribes
	}
	a := j.account(entryOf(d))
	earlier, first := a.deliveries, !d.Hidden && !j.arrived[d.Arrival()]
	a.deliveries = append(earlier, d)
	inOrder := j.inConnStream(d, earlier)
	if len(earlier) > 0 {
		j.repeat(d, earlier)
	} else if !first && !d.Hidden {
		j.Redelivered++ // its producer, in doubt, sent it again
	}
	if first {
		j.arrived[d.Arrival()] = true
		j.Delivered++
		inOrder = j.inStream(d) && inOrder
		if latency := d.Seen - m.Created - m.Delay; s.MaxLatency > 0 && latency > s.MaxLatency && !m.Will {
			j.blameDelivery(&j.Late, d, "after %s, where the scenario allows %s", latency.Round(time.Millisecond), s.MaxLatency)
		}
	}
	if !inOrder {
		j.blameDelivery(&j.Reordered, d, "behind one that was sent later")
	}
}

func shown(d *history.Delivery) bool { return !d.Hidden }

// timeliness judges a delivery by its message's schedule and expiry, and by the operator's pauses.
// Bytes can be held for long on their way, so only a connection that began after some time is sure to have been served after it.
func (j *judge) timeliness(d *history.Delivery) {
	c, s := d.Copy, d.Subscription
	switch {
	case c.Message.Will:
	case d.Seen < c.Sent+c.Delay()-j.tick && c.Delay() > 0:
		j.blameDelivery(&j.Untimely, d, "before it was due")
	case c.Expiry() > 0 && c.Delay() == 0 && !d.Flagged && !j.moved(entryOf(d)) && !c.MayRepeat && d.Conn.Opened > j.stored[c.Root]+c.Expiry()+j.tick:
		j.blameDelivery(&j.Untimely, d, "after it had expired")
	}
	for _, a := range j.h.Actions {
		paused := a.Kind == scenario.Pause && a.Done != 0 && a.Done < d.Conn.Opened && d.Seen < a.Undone && (place{a.Group, a.Address}) == placeOf(s)
		if paused && !d.Retained && !s.GapWithin(a.Began, d.Seen) && !j.acted(placeOf(s), a.Began, d.Seen, scenario.Delete) {
			j.blameDelivery(&j.Untimely, d, "while it was paused")
		}
	}
}

// acted reports whether an operator was at any such action there, at any time between these two.
func (j *judge) acted(at place, from, by history.Moment, kinds ...scenario.ActionKind) bool {
	return slices.ContainsFunc(j.h.Actions, func(a *history.Action) bool {
		return a.Began <= by && (a.Answered == 0 || a.Answered >= from) && slices.Contains(kinds, a.Kind) && (place{a.Group, a.Address}) == at
	})
}

// repeat judges a delivery of a root that the subscription has had before.
func (j *judge) repeat(d *history.Delivery, earlier []*history.Delivery) {
	if entries := j.entries(entryOf(d)); entries > 1 {
		j.repeatAmong(entries, d, earlier)
		return
	}
	var unflagged string
	for _, e := range earlier {
		if why := j.forbidden(e, d); why != "" {
			j.blameDelivery(&j.Duplicated, d, why)
			return
		}
		switch flagged := j.mayFollow(e, d) && d.Flagged || j.mayFollow(d, e) && e.Flagged; {
		case e.Copy != d.Copy:
		case !flagged && d.QoS > 0 && e.QoS > 0:
			unflagged = "again without the flag of a repeat"
		case e.ID != d.ID && shareIDs(e.Conn.Client, d.Conn.Client) && !d.Subscription.GapWithin(e.Conn.Opened, d.Seen):
			unflagged = cmp.Or(unflagged, "again under another id")
		}
	}
	if unflagged != "" {
		j.blameDelivery(&j.Unflagged, d, unflagged)
	} else {
		j.Redelivered++
	}
}

// repeatAmong is for a root that came there more than once, so that its deliveries cannot be told apart.
func (j *judge) repeatAmong(entries int, d *history.Delivery, earlier []*history.Delivery) {
	var fresh, settled int
	for _, e := range append(slices.Clip(earlier), d) {
		if e.Copy == d.Copy && !e.Flagged && e.QoS > 0 {
			fresh++
		}
		if e.Copy == d.Copy && j.settled(e) {
			settled++
		}
	}
	if max(fresh, settled) > entries {
		j.blameDelivery(&j.Duplicated, d, "more often than the %d times that it was sent there", entries)
	} else {
		j.Redelivered++
	}
}

// shareIDs reports whether two clients are shown one message under one id.
func shareIDs(a, b *history.Client) bool {
	if a.Protocol.IsMQTT() {
		return a.Name == b.Name && !a.Clean
	}
	return a.Class == b.Class
}

// forbidden says why the two deliveries of one root cannot both be right, or returns "".
func (j *judge) forbidden(e, d *history.Delivery) string {
	s := d.Subscription
	switch {
	case e.Copy != d.Copy && (e.Copy.MayRepeat || d.Copy.MayRepeat):
		return ""
	case e.Copy != d.Copy && e.Copy.Message.QoS == 2:
		return "twice: its QoS 2 resend was taken for a new message"
	case e.Copy != d.Copy:
		return "twice: its resend under the same id was taken for a new message"
	case e.Tx != nil && d.Tx != nil && j.settled(e) && j.settled(d):
		return "twice, and two transactions have consumed it"
	case d.Copy.Message.QoS == 2 && s.QoS == 2 && shown(e) && shown(d) && !e.Rejected && !e.Conn.Client.Clean && !d.Conn.Client.Clean && !s.GapWithin(e.Seen, d.Seen):
		return "twice at QoS 2"
	case s.Shared && (d.QoS == 0) != (e.QoS == 0): // one member has returned it, and the other cannot be shown a flag
		return ""
	case d.QoS == 0 || e.QoS == 0 || !s.Durable && !s.Shared && !retried(e):
		return "twice, where at most once is promised"
	case j.mayFollow(e, d) || j.mayFollow(d, e):
		return ""
	case j.settled(e):
		return "although the broker confirmed that it was settled"
	}
	return "while another connection held it"
}

// mayFollow reports whether the broker can rightly have made the second delivery after the first.
// On two connections, the order in which they were seen does not tell: either may have been delayed.
func (j *judge) mayFollow(first, second *history.Delivery) bool {
	held := first.Conn.Answered // the broker had not given the first connection up by then
	switch {
	case first.Tx != nil && j.settled(first):
		return false
	case first.Tx != nil && first.Tx.Ending != 0 && first.Tx.Ending < second.Seen, retried(first) && first.Acked < second.Seen:
		return true // the first may have given it back
	case first.Conn == second.Conn:
		return first.Seen < second.Seen && (first.Acked == 0 || first.Acked > second.Answered)
	}
	return held < second.Seen && (first.Acked == 0 || first.Acked > held || first.Tx != nil)
}
