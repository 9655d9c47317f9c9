// Package check judges a history against the broker's promises. It uses only what clients saw,
// so it judges any broker, and it reports only what no order of events inside one could excuse.
package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"actormq/sim/history"
	"actormq/sim/scenario"
)

// Counts are what a run came to. Any from Lost on is a violation.
type Counts struct {
	// Published counts messages; Acknowledged, those that the broker confirmed.
	Published    int `json:"published"`
	Acknowledged int `json:"acknowledged"`
	// Delivered counts a message once for each subscription; Redelivered, the allowed repeats.
	Delivered   int `json:"delivered"`
	Redelivered int `json:"redelivered"`

	Lost       int `json:"lost"`
	Duplicated int `json:"duplicated"`
	Reordered  int `json:"reordered"`
	Unflagged  int `json:"unflagged"`
	Leaked     int `json:"leaked"`
	Corrupted  int `json:"corrupted"`
	Undrained  int `json:"undrained"`
	Late       int `json:"late"`
}

// Tally is a count with its name.
type Tally struct {
	Name  string
	Count *int
}

// Any reports whether there was one.
func (t Tally) Any() bool { return *t.Count > 0 }

// Tallies lists the counts of traffic, and those of violations.
func (c *Counts) Tallies() (traffic, violations []Tally) {
	return []Tally{{"published", &c.Published}, {"acknowledged", &c.Acknowledged}, {"delivered", &c.Delivered}, {"redelivered", &c.Redelivered}},
		[]Tally{
			{"lost", &c.Lost}, {"duplicated", &c.Duplicated}, {"reordered", &c.Reordered}, {"unflagged", &c.Unflagged},
			{"leaked", &c.Leaked}, {"corrupted", &c.Corrupted}, {"undrained", &c.Undrained}, {"late", &c.Late},
		}
}

// Add adds another run's counts.
func (c *Counts) Add(other Counts) {
	theirs := slices.Concat(other.Tallies())
	for i, tally := range slices.Concat(c.Tallies()) {
		*tally.Count += *theirs[i].Count
	}
}

// Violation is a broken promise.
type Violation struct {
	What  string   `json:"what"`
	Story []string `json:"story"`

	at           history.Moment
	message      *history.Message
	subscription *history.Subscription
}

// Judge counts what happened, and returns the first violation, if there is one.
func Judge(h *history.History) (Counts, *Violation) {
	j := &judge{
		arrivals: make(map[history.Arrival][]*history.Delivery, len(h.Deliveries)),
		streams:  make(map[stream]*history.Message),
		lanes:    make(map[lane]*history.Copy),
	}
	for _, g := range h.Garbage {
		j.blame(&j.Corrupted, g.Seen, nil, nil, "%s received %s", g.Conn.Client, g.What)
	}
	for _, d := range h.Deliveries {
		j.delivery(d)
	}
	for _, m := range h.Messages {
		j.outcome(m)
	}
	if j.first != nil {
		j.first.Story = tell(h, j.first)
	}
	return j.Counts, j.first
}

type judge struct {
	Counts
	first    *Violation
	arrivals map[history.Arrival][]*history.Delivery
	streams  map[stream]*history.Message // the newest to have arrived
	lanes    map[lane]*history.Copy      // likewise
}

// stream is one producer's persistent messages to one subscription.
type stream struct {
	subscription *history.Subscription
	producer     *history.Client
}

// lane is copies that the broker was given in a known order, as one connection receives them.
type lane struct {
	stream
	from, to   *history.Connection
	persistent bool
}

func (j *judge) blame(count *int, at history.Moment, m *history.Message, s *history.Subscription, format string, values ...any) {
	if *count++; j.first == nil || at < j.first.at {
		j.first = &Violation{What: fmt.Sprintf(format, values...), at: at, message: m, subscription: s}
	}
}

func (j *judge) fault(count *int, d *history.Delivery, what string) {
	j.blame(count, d.Seen, d.Copy.Message, d.Subscription, "%s reached %s %s", d.Copy.Message, d.Conn.Client, what)
}

func (j *judge) delivery(d *history.Delivery) {
	m, s := d.Copy.Message, d.Subscription
	switch {
	case m.Producer.Group != d.Conn.Client.Group:
		j.fault(&j.Leaked, d, "in another group")
		return
	case s == nil || !s.To.Covers(d.Copy.To):
		j.fault(&j.Leaked, d, "unasked")
		return
	case d.Copy.Forwards != nil && (d.Copy.Committed == 0 || d.Copy.Committed > d.Seen):
		j.fault(&j.Corrupted, d, "from a transaction that was not committed")
		return
	}
	key := d.Arrival()
	earlier := j.arrivals[key]
	j.arrivals[key] = append(earlier, d)
	inOrder := j.inLane(d, earlier)
	if len(earlier) > 0 {
		j.repeat(d, earlier)
	}
	if !d.Hidden && !slices.ContainsFunc(earlier, shown) {
		j.Delivered++
		inOrder = j.inStream(d) && inOrder
		if latency := d.Seen - m.Created; s.MaxLatency > 0 && latency > s.MaxLatency {
			j.fault(&j.Late, d, fmt.Sprintf("after %s, where the scenario allows %s", latency.Round(time.Millisecond), s.MaxLatency))
		}
	}
	if !inOrder && ordered(d) {
		j.fault(&j.Reordered, d, "behind one that was sent later")
	}
}

func shown(d *history.Delivery) bool { return !d.Hidden }

// ordered reports whether order was promised at every step of the delivery's way.
func ordered(d *history.Delivery) bool {
	return d == nil || d.Subscription.Ordered && ordered(d.Copy.Forwards)
}

// inStream reports whether a message's first arrival follows those of all that its producer sent before.
// It holds only where none may go missing: else a resend can be the first that a subscriber sees.
func (j *judge) inStream(d *history.Delivery) bool {
	m := d.Copy.Message
	if !slices.Contains(m.Owed, d.Subscription) {
		return true
	}
	key := stream{d.Subscription, m.Producer}
	if newest := j.streams[key]; newest != nil && newest.Serial > m.Serial {
		return false
	}
	j.streams[key] = m
	return true
}

// inLane reports whether a connection gets copies, redelivered ones too, in the order of their sending.
func (j *judge) inLane(d *history.Delivery, earlier []*history.Delivery) bool {
	c := d.Copy
	if slices.ContainsFunc(earlier, func(e *history.Delivery) bool { return e.Copy == c && e.Conn == d.Conn }) {
		return true // a repeat on one connection overtakes nothing
	}
	key := lane{stream: stream{d.Subscription, c.Message.Producer}, to: d.Conn, persistent: c.Message.QoS > 0}
	if c.Conn.Client.Protocol != scenario.MQTT {
		key.from = c.Conn // with no takeover, an old connection's bytes may arrive behind a new one's
	}
	if newest := j.lanes[key]; newest != nil && newest.Sent > c.Sent {
		return false
	}
	j.lanes[key] = c
	return true
}

// repeat judges a delivery of a message that the subscription has had before.
func (j *judge) repeat(d *history.Delivery, earlier []*history.Delivery) {
	var unflagged string
	for _, e := range earlier {
		if why := forbidden(e, d); why != "" {
			j.fault(&j.Duplicated, d, why)
			return
		}
		switch flagged := mayFollow(e, d) && d.Flagged || mayFollow(d, e) && e.Flagged; {
		case e.Copy != d.Copy:
		case !flagged:
			unflagged = "again without the flag of a repeat"
		case e.ID != d.ID:
			unflagged = cmp.Or(unflagged, "again under another id")
		}
	}
	if unflagged != "" {
		j.fault(&j.Unflagged, d, unflagged)
	} else {
		j.Redelivered++
	}
}

// forbidden says why the two deliveries of one message cannot both be right, or returns "".
func forbidden(e, d *history.Delivery) string {
	s := d.Subscription
	switch {
	case e.Copy.Root != d.Copy.Root:
		return "" // its producer, in doubt, sent it again
	case e.Copy != d.Copy && d.Copy.Forwards != nil:
		return "from two transactions, which cannot both have consumed it"
	case e.Copy != d.Copy:
		return "twice: its QoS 2 resend was taken for a new message"
	case d.Copy.Message.QoS == 2 && s.QoS == 2 && shown(e) && shown(d):
		return "twice at QoS 2"
	case d.QoS == 0 || e.QoS == 0 || !s.Durable:
		return "twice, where at most once is promised"
	case mayFollow(e, d) || mayFollow(d, e):
		return ""
	case e.Acked != 0 && e.Acked < e.Conn.Answered:
		return "although the broker confirmed that it was settled"
	}
	return "while another connection held it"
}

// mayFollow reports whether the broker can rightly have made the second delivery after the first.
// On two connections, the order in which they were seen does not tell: either may have been delayed.
func mayFollow(first, second *history.Delivery) bool {
	if first.Conn == second.Conn {
		return first.Seen < second.Seen && (first.Acked == 0 || first.Acked > second.Answered)
	}
	held := first.Conn.Answered // the broker had not given the first connection up by then
	return held < second.Seen && (first.Acked == 0 || first.Acked > held)
}

// outcome judges what had become of a message by the end.
func (j *judge) outcome(m *history.Message) {
	j.Published++
	if m.Confirmed == 0 {
		if m.QoS > 0 && m.Abandoned == 0 {
			j.blame(&j.Undrained, m.Created, m, nil, "%s was still not confirmed when the run ended", m)
		}
		return
	}
	j.Acknowledged++
	for _, s := range m.Owed {
		switch newest := j.streams[stream{s, m.Producer}]; {
		case slices.ContainsFunc(j.arrivals[history.Arrival{Subscription: s, Message: m}], shown):
		case newest != nil && newest.Serial > m.Serial:
			j.blame(&j.Lost, m.Confirmed, m, s, "%s was confirmed and never reached %s, though later ones did", m, s)
		default:
			j.blame(&j.Undrained, m.Confirmed, m, s, "%s was confirmed and had not reached %s when the run ended", m, s)
		}
	}
}
