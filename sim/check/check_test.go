package check

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/sim/history"
	"actormq/sim/scenario"
)

// script writes a history with one producer and one subscription, a second to each step.
type script struct {
	history.History
	now      history.Moment
	sub      *history.Subscription
	producer *history.Connection
}

func newScript() *script {
	s := &script{}
	s.producer = s.connect("producer")
	s.sub = &history.Subscription{Group: "g", To: scenario.Destination{Queue: "q"}, QoS: 2, Durable: true, Ordered: true}
	return s
}

func (s *script) tick() history.Moment {
	s.now += time.Second
	return s.now
}

func (s *script) connect(name string) *history.Connection {
	c := &history.Connection{Number: len(s.Connections), Client: &history.Client{Group: "g", Name: name, Protocol: scenario.MQTT}, Opened: s.tick()}
	c.Answered, c.Online, s.Connections = c.Opened, s.tick(), append(s.Connections, c)
	return c
}

// offer sends a message that is not confirmed.
func (s *script) offer(qos uint8) *history.Copy {
	m := &history.Message{Producer: s.producer.Client, Serial: len(s.Messages) + 1, To: s.sub.To, QoS: qos, Created: s.tick()}
	if s.Messages = append(s.Messages, m); qos > 0 && s.sub.Durable {
		m.Owed = []*history.Subscription{s.sub}
	}
	return s.resend(&history.Copy{Message: m})
}

func (s *script) send(qos uint8) *history.Copy {
	c := s.offer(qos)
	c.Message.Confirmed = s.tick()
	return c
}

func (s *script) resend(first *history.Copy) *history.Copy {
	c := &history.Copy{Number: len(s.Copies), Message: first.Message, Conn: s.producer, To: s.sub.To, Sent: s.tick(), Root: first.Root}
	if s.Copies = append(s.Copies, c); c.Root == nil || c.Message.QoS < 2 {
		c.Root = c
	}
	return c
}

func (s *script) deliver(c *history.Copy, on *history.Connection) *history.Delivery {
	d := &history.Delivery{Copy: c, Conn: on, Subscription: s.sub, Seen: s.tick(), Answered: on.Answered, ID: fmt.Sprint(c.Number), QoS: c.Message.QoS}
	s.Deliveries = append(s.Deliveries, d)
	return d
}

func (s *script) again(c *history.Copy, on *history.Connection) *history.Delivery {
	d := s.deliver(c, on)
	d.Flagged = true
	return d
}

func (s *script) ack(d *history.Delivery)    { d.Acked = s.tick() }
func (s *script) ping(c *history.Connection) { c.Answered = s.tick() }

func (s *script) forward(d *history.Delivery, commit bool) *history.Copy {
	c := s.resend(d.Copy)
	if c.Root, c.Forwards = d.Copy.Root, d; commit {
		c.Committed = s.tick()
	}
	return c
}

// upstream is a delivery that a forwarding consumer had from another queue.
func (s *script) upstream(c *history.Copy) *history.Delivery {
	return &history.Delivery{Copy: c, Subscription: &history.Subscription{Ordered: true}}
}

func TestVerdicts(t *testing.T) {
	type connection = *history.Connection
	for _, c := range []struct {
		name, want string
		play       func(s *script, a connection)
	}{
		{"a first delivery may be flagged", "", func(s *script, a connection) { s.again(s.send(1), a) }},
		{"an abandoned send may vanish", "", func(s *script, _ connection) { s.offer(1).Message.Abandoned = s.tick() }},
		{"QoS 0 may vanish", "", func(s *script, _ connection) { s.offer(0) }},
		{"a QoS 1 resend is a new copy", "redelivered=1", func(s *script, a connection) {
			first := s.send(1)
			s.ack(s.deliver(first, a))
			s.ping(a)
			s.deliver(s.resend(first), a)
		}},
		{"a QoS 2 resend is not", "duplicated=1", func(s *script, a connection) {
			first := s.send(2)
			s.deliver(first, a)
			s.deliver(s.resend(first), a)
		}},
		{"an acknowledgement in doubt may be forgotten", "redelivered=1", func(s *script, a connection) {
			m := s.send(1)
			d := s.deliver(m, a)
			s.ping(a)
			s.ack(d)
			s.again(m, s.connect("b"))
		}},
		{"a confirmed one may not", "duplicated=1", func(s *script, a connection) {
			m := s.send(1)
			s.ack(s.deliver(m, a))
			s.ping(a)
			s.again(m, s.connect("b"))
		}},
		{"nor on the same connection", "duplicated=1", func(s *script, a connection) {
			m := s.send(1)
			s.ack(s.deliver(m, a))
			s.ping(a)
			s.again(m, a)
		}},
		{"a first delivery may be seen last", "redelivered=1", func(s *script, a connection) {
			m, b := s.send(1), s.connect("b")
			s.ack(s.again(m, b))
			s.ping(b)
			s.deliver(m, a) // a was in a tunnel
		}},
		{"two live consumers may not share a message", "duplicated=1", func(s *script, a connection) {
			m, b := s.send(1), s.connect("b")
			s.deliver(m, a)
			s.again(m, b)
			s.ping(a)
			s.ping(b)
		}},
		{"a repeat needs its flag, even after a flagged first", "unflagged=1", func(s *script, a connection) {
			m := s.send(1)
			s.again(m, a)
			s.deliver(m, s.connect("b"))
		}},
		{"and its id", "unflagged=1", func(s *script, a connection) {
			m := s.send(1)
			s.deliver(m, a)
			s.again(m, s.connect("b")).ID = "other"
		}},
		{"QoS 2 may repeat on the wire", "redelivered=1", func(s *script, a connection) {
			m := s.send(2)
			s.deliver(m, a)
			s.again(m, s.connect("b")).Hidden = true
		}},
		{"but not to the application", "duplicated=1", func(s *script, a connection) {
			m := s.send(2)
			s.deliver(m, a)
			s.again(m, s.connect("b"))
		}},
		{"a message under a packet id in use is lost", "lost=1", func(s *script, a connection) {
			s.deliver(s.send(2), a).Hidden = true
			s.deliver(s.send(2), a)
		}},
		{"QoS 0 never repeats", "duplicated=1", func(s *script, a connection) {
			m := s.offer(0)
			s.deliver(m, a)
			s.again(m, s.connect("b"))
		}},
		{"a missing last message may still be waiting", "undrained=1", func(s *script, _ connection) { s.send(1) }},
		{"a send must be confirmed in the end", "undrained=1", func(s *script, _ connection) { s.offer(1) }},
		{"order holds across connections", "reordered=1", func(s *script, a connection) {
			first, second := s.send(1), s.send(2)
			s.deliver(second, a)
			s.deliver(first, s.connect("b"))
		}},
		{"and among redeliveries", "redelivered=1 reordered=1", func(s *script, a connection) {
			first, second := s.send(1), s.send(1)
			s.deliver(first, a)
			b := s.connect("b")
			s.deliver(second, b)
			s.again(first, b)
		}},
		{"but not across delivery modes", "", func(s *script, a connection) {
			first, second := s.send(1), s.offer(0)
			s.deliver(second, a)
			s.deliver(first, a)
		}},
		{"nor for competing consumers", "", func(s *script, a connection) {
			first, second := s.send(1), s.send(1)
			s.sub.Ordered = false
			s.deliver(second, a)
			s.again(first, a)
		}},
		{"a plain subscriber may see only the resend", "", func(s *script, a connection) {
			s.sub.Durable = false
			first, second := s.send(1), s.send(1)
			s.deliver(second, a)
			s.deliver(s.resend(first), a)
		}},
		{"one transaction forwards a message", "duplicated=1", func(s *script, a connection) {
			m := s.send(1)
			s.deliver(s.forward(s.upstream(m), true), a)
			s.deliver(s.forward(s.upstream(m), true), a)
		}},
		{"and only if it commits", "corrupted=1 undrained=1", func(s *script, a connection) { s.deliver(s.forward(s.upstream(s.send(1)), false), a) }},
		{"another group's message is a leak", "leaked=1", func(s *script, a connection) {
			a.Client.Group = "other"
			s.deliver(s.offer(0), a)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScript()
			c.play(s, s.connect("a"))
			counts, violation := Judge(&s.History)
			traffic, violations := counts.Tallies()
			var got []string
			for _, tally := range append(traffic[len(traffic)-1:], violations...) {
				if tally.Any() {
					got = append(got, fmt.Sprintf("%s=%d", tally.Name, *tally.Count))
				}
			}
			if strings.Join(got, " ") != c.want || (violation != nil) != slices.ContainsFunc(violations, Tally.Any) {
				t.Errorf("got %v and %+v, want %q", got, violation, c.want)
			}
		})
	}
}

func TestTheStoryFollowsTheFirstBadMessage(t *testing.T) {
	s := newScript()
	a, m := s.connect("a"), s.send(1)
	s.ack(s.deliver(m, a))
	s.ping(a)
	s.Faults = append(s.Faults, history.Fault{Kind: scenario.PowerCut, At: s.tick(), Lasting: time.Second})
	s.again(m, s.connect("b"))
	s.send(1) // a later violation
	_, v := Judge(&s.History)
	const want = `message 1 of g/producer reached g/b although the broker confirmed that it was settled
0:00:05.000  g/producer has message 1 for q, at QoS 1
0:00:06.000  g/producer sends it to q as copy 0, on connection 0
0:00:07.000  g/producer gets the confirmation
0:00:08.000  g/a receives copy 0 on connection 1 (id 0)
0:00:09.000  g/a acknowledges it, which a later reply confirms
0:00:11.000  the broker meets a fault: power-cut for 1s
0:00:13.000  g/b is online on connection 2
0:00:14.000  g/b receives copy 0 on connection 2 (id 0, flagged as a repeat)`
	if got := v.What + "\n" + strings.Join(v.Story, "\n"); got != want {
		t.Errorf("got\n%s", got)
	}
}
