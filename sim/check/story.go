package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"actormq/sim/history"
)

const (
	maxStoryLines = 40
	maxCast       = 4 // of a queue's consumers
	// aftermath is how far a story follows a message that never arrived.
	aftermath = 30 * time.Second
)

type line struct {
	at   history.Moment
	text string
}

type story struct {
	lines []line
	cast  map[*history.Client]bool
}

func (s *story) add(at history.Moment, who *history.Client, format string, values ...any) {
	if at == 0 {
		return
	}
	name := "the broker"
	if who != nil {
		name, s.cast[who] = who.String(), true
	}
	s.lines = append(s.lines, line{at, name + " " + fmt.Sprintf(format, values...)})
}

// tell lists what happened to a violation's message, and meanwhile to those who handled it.
func tell(h *history.History, v *Violation) []string {
	if v.message == nil {
		return []string{history.Clock(v.at) + "  " + v.What}
	}
	s := &story{cast: make(map[*history.Client]bool)}
	arrived := s.follow(h, v)
	from, until := v.message.Created, v.at
	if !arrived {
		until += aftermath
	}
	for i := 0; v.subscription != nil && i < min(len(v.subscription.Clients), maxCast); i++ {
		s.cast[v.subscription.Clients[i]] = true
	}
	own := min(len(s.lines), maxStoryLines)
	s.lines = s.lines[:own]
	s.surround(h, from, until)
	byTime := func(a, b line) int { return cmp.Compare(a.at, b.at) }
	// Of too much background, what is nearest to the violation stays.
	slices.SortFunc(s.lines[own:], func(a, b line) int { return cmp.Compare((a.at - v.at).Abs(), (b.at - v.at).Abs()) })
	lines := s.lines[:min(len(s.lines), maxStoryLines)]
	slices.SortFunc(lines, byTime)
	told := make([]string, len(lines))
	for i, l := range lines {
		told[i] = history.Clock(l.at) + "  " + l.text
	}
	return told
}

// follow adds the message's own steps, and reports whether it reached the subscription.
func (s *story) follow(h *history.History, v *Violation) (arrived bool) {
	m := v.message
	s.add(m.Created, m.Producer, "has %s", describe(m))
	s.add(m.Confirmed, m.Producer, "gets the confirmation")
	s.add(m.Abandoned, m.Producer, "gives it up")
	for _, c := range h.Copies {
		if c.Message == m {
			s.add(c.Sent, c.Conn.Client, "sends it to %s as copy %d, on connection %d", c.To.Name(), c.Number, c.Conn.Number)
			s.add(c.Refused, c.Conn.Client, "is refused copy %d", c.Number)
			s.transaction(c.Tx, c.Conn.Client)
		}
	}
	s.records(h.Audit, v)
	for _, d := range h.Deliveries {
		if d.Copy.Message != m || !v.concerns(d.Subscription) {
			continue
		}
		notes := fmt.Sprintf("id %.80s", strings.ReplaceAll(d.ID, `\c`, ":")) // as STOMP escapes it
		if d.Flagged {
			notes += ", flagged as a repeat"
		}
		if d.Retained {
			notes += ", as the retained message"
		}
		if d.Hidden {
			notes += ", which it hides because it knows the id"
		}
		if d.Subscription != nil && d.Subscription.To.Queue != "" && d.Subscription.To != d.Copy.To {
			notes += ", from " + d.Subscription.To.Queue
		}
		s.add(d.Seen, d.Conn.Client, "receives copy %d on connection %d (%s)", d.Copy.Number, d.Conn.Number, notes)
		s.settlement(d)
		arrived = arrived || d.Subscription == v.subscription && shown(d)
	}
	return arrived
}

func describe(m *history.Message) string {
	text := fmt.Sprintf("message %d for %s, at QoS %d", m.Serial, m.To.Name(), m.QoS)
	for _, note := range []struct {
		applies bool
		text    string
	}{
		{m.Will, ", as its will"}, {m.Retain, ", to be retained"}, {m.Expiry > 0, ", to expire after " + m.Expiry.String()},
		{m.Delay > 0, ", delayed by " + m.Delay.String()}, {m.Repeat > 0, fmt.Sprintf(", with %d repeats", m.Repeat)},
	} {
		if note.applies {
			text += note.text
		}
	}
	return text
}

// concerns leaves out a topic's other subscribers, who may be many.
func (v *Violation) concerns(s *history.Subscription) bool {
	return s == v.subscription || s == nil || s.To.Queue != ""
}

func (s *story) settlement(d *history.Delivery) {
	verb, client := "acknowledges", d.Conn.Client
	if d.Rejected {
		verb = "rejects"
	}
	switch {
	case d.Tx != nil:
		if s.add(d.Acked, client, "acknowledges it in a transaction"); len(d.Tx.Copies) == 0 {
			s.transaction(d.Tx, client)
		}
	case d.Acked < d.Conn.Answered:
		s.add(d.Acked, client, "%s it, which a later reply confirms", verb)
	default:
		s.add(d.Acked, client, "%s it, and hears no more", verb)
	}
}

func (s *story) transaction(tx *history.Transaction, client *history.Client) {
	if tx == nil {
		return
	}
	if tx.Ending != tx.Committed {
		s.add(tx.Ending, client, "asks to prepare its transaction, or to roll it back")
	}
	s.add(tx.Committed, client, "asks to commit its transaction")
	s.add(tx.Confirmed, client, "learns that it is committed")
	s.add(tx.Failed, client, "learns that it is rolled back")
}

// records adds what the broker says that it did with the message.
func (s *story) records(audit *history.Audit, v *Violation) {
	if audit == nil {
		return
	}
	for _, x := range audit.Removals {
		if x.Copy == nil && v.subscription != nil && x.Group == v.subscription.Group && x.Address == v.subscription.Address {
			s.add(x.At, nil, "removes %d messages from %s as %s", x.Count, x.Address, x.Reason)
		} else if x.Copy != nil && x.Copy.Message == v.message {
			s.add(x.At, nil, "removes copy %d from %s as %s, to %s", x.Copy.Number, x.Address, x.Reason, cmp.Or(x.MovedTo, "nowhere"))
		}
	}
}

// surround adds the faults and connections of the cast.
func (s *story) surround(h *history.History, from, until history.Moment) {
	within := func(at history.Moment) bool { return from <= at && at <= until }
	for _, f := range h.Faults {
		if (f.Client == nil || s.cast[f.Client]) && f.At <= until && f.At+f.Lasting >= from {
			s.add(f.At, f.Client, "meets a fault: %s", f)
		}
	}
	for _, t := range h.Takeovers {
		if within(t.At) && t.Group != 0 {
			s.add(t.At, nil, "runs group %d on %s, in term %d", t.Group, t.Node, t.Term)
		}
	}
	for _, c := range h.Connections {
		if s.cast[c.Client] && within(c.Online) {
			s.add(c.Online, c.Client, "is online on connection %d", c.Number)
		}
		if s.cast[c.Client] && within(c.Ended) && c.Online != 0 {
			s.add(c.Ended, c.Client, "loses connection %d: %s", c.Number, c.Cause)
		}
	}
}
