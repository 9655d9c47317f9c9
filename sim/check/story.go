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
	if v.subscription != nil && len(v.subscription.Clients) == 1 {
		s.cast[v.subscription.Clients[0]] = true
	}
	own := len(s.lines)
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
	s.add(m.Created, m.Producer, "has message %d for %s, at QoS %d", m.Serial, m.To.Name(), m.QoS)
	s.add(m.Confirmed, m.Producer, "gets the confirmation")
	s.add(m.Abandoned, m.Producer, "gives it up")
	for _, c := range h.Copies {
		if c.Message == m {
			s.add(c.Sent, c.Conn.Client, "sends it to %s as copy %d, on connection %d", c.To.Name(), c.Number, c.Conn.Number)
			s.add(c.Committed, c.Conn.Client, "commits copy %d", c.Number)
		}
	}
	for _, d := range h.Deliveries {
		if d.Copy.Message != m || d.Subscription != v.subscription && m.To.Queue == "" {
			continue
		}
		notes := fmt.Sprintf("id %.80s", strings.ReplaceAll(d.ID, `\c`, ":")) // as STOMP escapes it
		if d.Flagged {
			notes += ", flagged as a repeat"
		}
		if d.Hidden {
			notes += ", which QoS 2 hides because the id is still in use"
		}
		s.add(d.Seen, d.Conn.Client, "receives copy %d on connection %d (%s)", d.Copy.Number, d.Conn.Number, notes)
		if d.Acked < d.Conn.Answered {
			s.add(d.Acked, d.Conn.Client, "acknowledges it, which a later reply confirms")
		} else {
			s.add(d.Acked, d.Conn.Client, "acknowledges it, and hears no more")
		}
		arrived = arrived || d.Subscription == v.subscription && shown(d)
	}
	return arrived
}

// surround adds the faults and connections of the cast.
func (s *story) surround(h *history.History, from, until history.Moment) {
	within := func(at history.Moment) bool { return from <= at && at <= until }
	for _, f := range h.Faults {
		if (f.Client == nil || s.cast[f.Client]) && f.At <= until && f.At+f.Lasting >= from {
			s.add(f.At, f.Client, "meets a fault: %s", f)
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
