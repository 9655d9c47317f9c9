package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"actormq/sim/history"
)

// story is what happened to one client, in order.
type story struct {
	Lines   []line
	LeftOut int
}

type line struct {
	at   history.Moment
	Text string
	// Hue is that of the fault that it tells of, or 0.
	Hue int
	// Trouble marks a message that was late, or never came.
	Trouble bool
}

func (l line) Clock() string { return history.Clock(l.at) }

func byTime(a, b line) int { return cmp.Compare(a.at, b.at) }

// lines tells of each fault, after a prefix.
func (kinds faultKinds) lines(prefix string, faults []history.Fault) []line {
	lines := make([]line, len(faults))
	for i, f := range faults {
		lines[i] = line{at: f.At, Text: prefix + f.String(), Hue: kinds[f.Kind].Hue}
	}
	return lines
}

// tell lists a client's connections among the faults that are given, and sums up its traffic between each and the next.
func (c *client) tell(faults []line, limit int) story {
	events := slices.Concat(faults, c.connectionLines())
	slices.SortStableFunc(events, byTime)
	between := make([]traffic, len(events)+1)
	during := func(at history.Moment) *traffic {
		i, _ := slices.BinarySearchFunc(events, line{at: at}, byTime)
		t := &between[i]
		t.from = min(cmp.Or(t.from, at), at)
		return t
	}
	for _, m := range c.messages {
		if during(m.Created).Published++; m.Confirmed != 0 {
			during(m.Confirmed).Confirmed++
		}
		if m.Abandoned != 0 {
			during(m.Abandoned).abandoned++
		}
	}
	for _, a := range c.arrivals {
		during(a.Seen).receive(a)
	}
	for _, owed := range c.missed {
		t := during(owed.Message.Confirmed)
		t.Missed, t.firstMissed = t.Missed+1, cmp.Or(t.firstMissed, owed.Message)
	}
	for i := range between {
		events = between[i].appendLines(events)
	}
	slices.SortStableFunc(events, byTime)
	return shortened(events, limit)
}

func (c *client) connectionLines() (lines []line) {
	for _, conn := range c.connections {
		switch {
		case conn.Online != 0:
			lines = append(lines, line{at: conn.Online, Text: fmt.Sprintf("is online on connection %d", conn.Number)})
			if conn.Ended != 0 {
				lines = append(lines, line{at: conn.Ended, Text: fmt.Sprintf("loses connection %d: %s", conn.Number, conn.Cause)})
			}
		case conn.Ended != 0:
			lines = append(lines, line{at: conn.Ended, Text: "fails to connect: " + conn.Cause})
		}
	}
	return lines
}

// shortened keeps the start of a story that is too long, or else what leads up to its first trouble and follows it.
func shortened(lines []line, limit int) story {
	if len(lines) <= limit {
		return story{Lines: lines}
	}
	first := slices.IndexFunc(lines, func(l line) bool { return l.Trouble })
	from := min(max(first-limit/2, 0), len(lines)-limit)
	return story{slices.Clone(lines[from : from+limit]), len(lines) - limit}
}

// traffic is what a client sent and received between two other events.
type traffic struct {
	counts
	from        history.Moment
	abandoned   int
	worst       time.Duration
	firstLate   arrival
	firstMissed *history.Message
}

func (t *traffic) receive(a arrival) {
	if a.repeat {
		t.Repeats++
		return
	}
	t.Received, t.worst = t.Received+1, max(t.worst, a.latency())
	if a.late() {
		t.Late, t.firstLate = t.Late+1, cmp.Or(t.firstLate, a)
	}
}

func (t *traffic) appendLines(lines []line) []line {
	var parts []string
	say := func(count int, text string) {
		if count > 0 {
			parts = append(parts, text)
		}
	}
	say(t.Published, "publishes "+plural(t.Published, "message"))
	say(t.Confirmed, "gets "+plural(t.Confirmed, "confirmation"))
	say(t.abandoned, "gives up "+plural(t.abandoned, "message"))
	say(t.Received, fmt.Sprintf("receives %s within %s", plural(t.Received, "message"), rounded(t.worst)))
	say(t.Repeats, "receives "+plural(t.Repeats, "repeat"))
	if len(parts) > 0 {
		lines = append(lines, line{at: t.from, Text: strings.Join(parts, ", ")})
	}
	if a := t.firstLate; t.Late > 0 {
		lines = append(lines, line{at: a.Seen, Trouble: true, Text: fmt.Sprintf("receives %s late: after %s, where the scenario allows %s%s",
			a.Copy.Message, a.latency().Round(time.Millisecond), a.Subscription.MaxLatency, andMore(t.Late))})
	}
	if m := t.firstMissed; m != nil {
		lines = append(lines, line{at: m.Confirmed, Trouble: true, Text: fmt.Sprintf("is owed %s, and never receives it%s", m, andMore(t.Missed))})
	}
	return lines
}

func andMore(count int) string {
	if count == 1 {
		return ""
	}
	return fmt.Sprintf(" (and %d more)", count-1)
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
