package check

import (
	"slices"
	"strings"

	"actormq/actors"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

// traceJudge holds what one group's trace said to the history: all that it states must be true, and it must know what it claims to see.
type traceJudge struct {
	*judge
	*history.Trace
	deliveries map[*history.Copy][]*history.Delivery
	stories    map[*history.Copy][]*history.Story // a copy has several if a schedule has repeated it, or a bridge has brought it back
	waiting    map[history.Stored]bool
	clients    map[string]bool // the scenario's, which have all gone
}

func (j *judge) traces() {
	if len(j.h.Traces) == 0 {
		return
	}
	deliveries := make(map[*history.Copy][]*history.Delivery, len(j.h.Copies))
	for _, d := range j.h.Deliveries {
		deliveries[d.Copy] = append(deliveries[d.Copy], d)
	}
	for i := range j.h.Traces {
		t := traceJudge{
			judge: j, Trace: &j.h.Traces[i], deliveries: deliveries,
			stories: make(map[*history.Copy][]*history.Story), waiting: make(map[history.Stored]bool), clients: make(map[string]bool),
		}
		for _, c := range j.h.Clients {
			t.clients[c.Name] = t.clients[c.Name] || c.Group == t.Group
		}
		for _, stored := range t.Waiting {
			t.waiting[stored] = true
		}
		for i := range t.Stories {
			if s := &t.Stories[i]; s.Copy != nil {
				t.stories[s.Copy] = append(t.stories[s.Copy], s)
			}
		}
		t.statements(t.Stories)
		t.statements(t.ToClient)
		t.knowledge()
	}
}

// anonymous begins what the broker calls a client that gives no id.
const anonymous = "connection-"

func (t *traceJudge) isClient(name string) bool {
	return t.clients[withoutNumber(name)] || strings.HasPrefix(name, anonymous)
}

func mayName(name string, c *history.Client) bool {
	return withoutNumber(name) == c.Name || strings.HasPrefix(name, anonymous) && !c.Protocol.IsMQTT()
}

func (t *traceJudge) wrong(s *history.Story, fate actors.Event, format string, values ...any) {
	var m *history.Message
	subject := s.ID
	if s.Copy != nil {
		m, subject = s.Copy.Message, s.Copy.Message.String()
	}
	where := strings.TrimSpace(fate.Address + " " + fate.Client)
	t.blame(&t.Mistraced, t.h.Ended, m, nil, "the trace says of %s: %s [%s] (%s), "+format, append([]any{subject, fate.State, where, fate.Detail}, values...)...)
}

func (t *traceJudge) statements(stories []history.Story) {
	for i := range stories {
		s := &stories[i]
		if i > 0 && actors.CompareStories(stories[i-1].Story, s.Story) >= 0 {
			t.blame(&t.Mistraced, t.h.Ended, nil, nil, "the trace of %s lists %s out of order, or twice", t.Group, s.ID)
		}
		for _, fate := range s.Fates {
			if t.ofAny(s, fate); s.Copy != nil {
				t.ofCopy(s, fate)
			}
		}
	}
}

// ofAny judges a fate without knowing which message it is of.
func (t *traceJudge) ofAny(s *history.Story, fate actors.Event) {
	switch {
	case fate.State == "unknown" && s.Complete && !mayBeUntraced(s):
		t.wrong(s, fate, "although it has forgotten nothing since")
	case fate.State == "delivered" && t.isClient(fate.Client), fate.Address == "" && (fate.State == "waiting" || fate.State == "returned"):
		t.wrong(s, fate, "although that client has gone")
	case fate.State == "prepared" && t.h.Audit != nil:
		t.wrong(s, fate, "although no transaction is")
	case fate.State == "unrouted" && len(s.Fates) == 2 && !slices.ContainsFunc(s.Events, isRouted) && slices.ContainsFunc(s.Fates, wasDroppedAtOnce(fate)):
		t.wrong(s, fate, "and also that a subscriber had no room for it")
	}
}

// mayBeUntraced reports whether the trace cannot tell who has missed a message. A plain subscriber's copy at QoS 0
// is traced only as it leaves, and then looks like one that was made later, from the retained message.
func mayBeUntraced(s *history.Story) bool {
	return s.Missed && s.Copy != nil && s.Copy.Retain() && s.Copy.Message.QoS == 0
}

func isRouted(e actors.Event) bool { return e.State == "sent" || e.State == "routed" }

func wasDroppedAtOnce(send actors.Event) func(actors.Event) bool {
	return func(e actors.Event) bool {
		return e.State == "dropped" && e.At == send.At && !strings.HasPrefix(e.Address, "topic://")
	}
}

func (t *traceJudge) ofCopy(s *history.Story, fate actors.Event) {
	c, got := s.Copy, t.deliveries[s.Copy]
	alone := len(t.stories[c]) == 1 && s.Complete && len(s.Fates) == 1 && c.SentTo() == c.To && c.Repeat() == 0
	byClient := func(d *history.Delivery) bool { return mayName(fate.Client, d.Conn.Client) }
	switch fate.State {
	case "waiting", "returned":
		if fate.Address != "" && !t.waiting[history.Stored{Group: t.Group, Address: fate.Address, Copy: c}] {
			t.wrong(s, fate, "but a browse does not find it there")
		}
	case "settled":
		if t.isClient(fate.Client) && !fate.Unconfirmed && !slices.ContainsFunc(got, func(d *history.Delivery) bool { return byClient(d) && t.mayHaveConsumed(d) }) {
			t.wrong(s, fate, "but that client never acknowledged it")
		}
	case "unmatched":
		if len(t.stories[c]) == 1 && slices.ContainsFunc(got, func(d *history.Delivery) bool { return d.Conn.Client == t.Client }) {
			t.wrong(s, fate, "but that client got it")
		}
	case "unrouted", "duplicate", "refused", "rolled-back":
		if alone && len(got) > 0 {
			t.wrong(s, fate, "but %s got it", got[0].Conn.Client)
		} else if alone && c.Confirmed != 0 && (fate.State == "refused" || fate.State == "rolled-back") {
			t.wrong(s, fate, "but the broker confirmed it")
		}
	case "expired", "dropped", "dead-lettered", "purged", "deleted", "moved":
		t.ofRemoval(s, fate)
	}
}

func (t *traceJudge) mayHaveConsumed(d *history.Delivery) bool {
	return d.QoS == 0 || d.Acked != 0 && !d.Rejected && (d.Tx == nil || d.Tx.Committed != 0 && d.Tx.Failed == 0)
}

// ofRemoval judges a fate that says that a copy was not consumed.
func (t *traceJudge) ofRemoval(s *history.Story, fate actors.Event) {
	c := s.Copy
	if fate.Reason == "expired" && c.Expiry() == 0 && !strings.HasPrefix(fate.Address, "queue://") { // a dead letter may have been given a time to live
		t.wrong(s, fate, "but it had no time to live")
	}
	from := t.at(t.Group, fate.Address, c)
	if from == nil || fate.Address == "" || fate.Reason == "" || c.Retain() || t.entries(entry{from, c.Root}) != 1 || c.Message.QoS == 0 {
		return // it may have been there more than once, or have been handed on
	}
	if t.waiting[history.Stored{Group: t.Group, Address: fate.Address, Copy: c}] {
		t.wrong(s, fate, "but a browse finds it there")
	}
	for _, d := range t.deliveries[c] {
		// What is in flight when its queue is deleted may still be acknowledged, and only the memory knows that.
		if d.Subscription == from && t.settled(d) && !d.Rejected && (s.Complete || fate.State != "deleted") {
			t.wrong(s, fate, "but %s consumed it", d.Conn.Client)
		}
	}
}

// knowledge holds the trace to what it has to know: all that waits, and all that has happened in the time that it claims to see.
func (t *traceJudge) knowledge() {
	for _, stored := range t.Waiting {
		if !t.tells(stored.Copy, func(e actors.Event) bool { return e.Address == stored.Address && e.Position != "" }) {
			t.ignorant(stored.Copy, "that it waits in %s", stored.Address)
		}
	}
	unnumbered := make(map[string]int) // by sender
	for _, s := range t.Stories {
		if s.Copy == nil {
			unnumbered[s.Sender]++
		}
	}
	for _, c := range t.h.Copies {
		sender := c.Conn.Client
		if sender.Group != t.Group || c.Sent <= t.Since || c.Confirmed == 0 && len(t.deliveries[c]) == 0 || c.Root != c && len(t.deliveries[c]) == 0 {
			continue
		}
		switch {
		case len(t.stories[c]) == 0 && sender.Protocol == scenario.MQTT && unnumbered[sender.Name] > 0: // it has no correlation id, and was never stored
			unnumbered[sender.Name]--
		case !slices.ContainsFunc(t.stories[c], func(s *history.Story) bool { return s.Complete }):
			t.ignorant(c, "that it arrived")
		default:
			t.deliveriesKnown(c)
		}
	}
}

func (t *traceJudge) deliveriesKnown(c *history.Copy) {
	for _, d := range t.deliveries[c] {
		client := d.Conn.Client
		settled := func(e actors.Event) bool { return e.State == "settled" && mayName(e.Client, client) }
		consumed := d.QoS == 0 && client.Protocol != scenario.OpenWire || t.settled(d) && !d.Rejected // OpenWire acknowledges everything
		// A plain subscriber that is given a retained message again has one fate for both.
		if client.Group == t.Group && consumed && !c.Retain() && c.Repeat() == 0 && !t.tells(c, settled) {
			t.ignorant(c, "that %s consumed it", client)
		}
	}
}

// tells reports whether a copy has such a fate, or may have among those that were left out.
func (t *traceJudge) tells(c *history.Copy, such func(actors.Event) bool) bool {
	return slices.ContainsFunc(t.stories[c], func(s *history.Story) bool { return s.OtherCopies > 0 || slices.ContainsFunc(s.Fates, such) })
}

func (t *traceJudge) ignorant(c *history.Copy, format string, values ...any) {
	var said []string
	for _, s := range t.stories[c] {
		for _, fate := range s.Fates {
			said = append(said, strings.TrimSpace(fate.State+" "+fate.Address+" "+fate.Client))
		}
	}
	t.blame(&t.Mistraced, t.h.Ended, c.Message, nil, "the trace does not say of %s "+format+", but only %q", slices.Concat([]any{c.Message}, values, []any{said})...)
}

// withoutNumber takes off what sets an AMQP connection apart from others with its container id.
func withoutNumber(name string) string {
	id, _, _ := strings.Cut(name, "#")
	return id
}
