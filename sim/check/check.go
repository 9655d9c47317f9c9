// Package check judges a history against the broker's promises. It reports only what no order of events inside
// a broker could excuse. What clients saw is enough to judge any broker; an audit lets it hold one to its own records too.
package check

import (
	"fmt"

	"actormq/sim/history"
)

// Violation is a broken promise.
type Violation struct {
	What  string   `json:"what"`
	Story []string `json:"story"`
	// Rule is the same for violations of the same kind.
	Rule string `json:"-"`

	at           history.Moment
	message      *history.Message
	subscription *history.Subscription
}

// Judge counts what happened, and returns the first violation, if there is one. It fills in the history's Removed.
func Judge(h *history.History) (Counts, *Violation) {
	j := &judge{h: h, ledger: newLedger(h), order: newOrder(), arrived: make(map[history.Arrival]bool, len(h.Deliveries))}
	h.Removed = make(map[*history.Message]history.Moment)
	counts := [...]*int{
		history.Corrupted: &j.Corrupted, history.Leaked: &j.Leaked, history.Lost: &j.Lost,
		history.Exceeded: &j.Exceeded, history.Miscounted: &j.Miscounted, history.Undrained: &j.Undrained, history.Diverged: &j.Diverged,
		history.Mistraced: &j.Mistraced,
	}
	for _, f := range h.Findings {
		j.report(counts[f.Kind], &Violation{What: f.What, Rule: f.Rule, at: f.At})
	}
	for _, d := range h.Deliveries {
		j.delivery(d)
	}
	j.sticky()
	j.wills()
	j.sends()
	j.outcomes()
	j.removals()
	j.retained()
	j.presence()
	j.traces()
	if j.first != nil {
		j.first.Story = tell(h, j.first)
	}
	return j.Counts, j.first
}

type judge struct {
	Counts
	h     *history.History
	first *Violation
	*ledger
	order
	arrived map[history.Arrival]bool
}

func (j *judge) report(count *int, v *Violation) {
	if *count++; j.first == nil || v.at < j.first.at {
		j.first = v
	}
}

func (j *judge) blame(count *int, at history.Moment, m *history.Message, s *history.Subscription, format string, values ...any) {
	j.report(count, &Violation{What: fmt.Sprintf(format, values...), Rule: format, at: at, message: m, subscription: s})
}

// blameDelivery blames a delivery.
func (j *judge) blameDelivery(count *int, d *history.Delivery, format string, values ...any) {
	j.blame(count, d.Seen, d.Copy.Message, d.Subscription, "%s reached %s "+format, append([]any{d.Copy.Message, d.Conn.Client}, values...)...)
}

// sends judges the answers that producers got.
func (j *judge) sends() {
	for _, m := range j.h.Messages {
		switch {
		case m.Will:
			continue
		case m.Confirmed != 0:
			j.Acknowledged++
		case m.QoS > 0 && m.Abandoned == 0:
			j.blame(&j.Undrained, m.Created, m, nil, "%s was still not confirmed when the run ended", m)
		}
		j.Published++
	}
	for _, c := range j.h.Copies {
		if c.Refused == 0 {
			continue
		}
		if j.Refused++; !c.Message.Refusable && c.Conn.Answered > c.Refused { // so the connection was not closing
			j.blame(&j.Undrained, c.Refused, c.Message, nil, "%s was refused, although its group has no limit that refuses", c.Message)
		}
	}
}
