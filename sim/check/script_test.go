package check

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/internal/base/selector"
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
	s.sub = s.subscribe(scenario.Destination{Queue: "q"}, "queue://q")
	return s
}

func (s *script) subscribe(to scenario.Destination, address string) *history.Subscription {
	sub := &history.Subscription{
		Group: "g", To: to, Address: address, QoS: 2, Durable: true, Ordered: true, Selectors: []*selector.Selector{nil},
	}
	s.Subscriptions = append(s.Subscriptions, sub)
	return sub
}

// topic makes the subscription that of a's session.
func (s *script) topic(name string, a *history.Connection) {
	s.sub = s.subscribe(scenario.Destination{Topic: name}, "session://a")
	s.sub.Clients = []*history.Client{a.Client}
}

// audited has the broker say what it holds, which is nothing until the script adds to it.
func (s *script) audited() *history.Audit {
	if s.Audit == nil {
		s.Audit = new(history.Audit)
	}
	return s.Audit
}

func (s *script) stored(c *history.Copy) history.Stored {
	return history.Stored{Group: "g", Address: s.sub.Address, Copy: c}
}

func (s *script) remove(c *history.Copy, reason, movedTo string) {
	s.audited().Removals = append(s.audited().Removals, history.Removal{Stored: s.stored(c), Count: 1, At: s.tick(), Reason: reason, MovedTo: movedTo})
}

func (s *script) act(kind scenario.ActionKind) *history.Action {
	a := &history.Action{Kind: kind, Group: "g", Address: s.sub.Address, Began: s.tick(), Done: s.tick()}
	s.Actions = append(s.Actions, a)
	return a
}

func (s *script) retain() *history.Copy {
	c := s.send(1)
	c.Message.Retain = true
	return c
}

// will gives the producer's connection one.
func (s *script) will() *history.Copy {
	c := s.offer(1)
	c.Message.Will = true
	return c
}

// reconnect ends the producer's connection, and makes another, with a will that stays unsent.
func (s *script) reconnect() {
	old := s.producer
	old.Ended = s.tick()
	s.producer = s.connect("producer")
	s.producer.Client = old.Client
	s.will()
}

func (s *script) presence(events ...bool) {
	for _, connected := range events {
		s.Presence = append(s.Presence, history.Presence{Subscription: s.sub, Of: "x", Connected: connected, Seen: s.tick(), Event: fmt.Sprint(s.now)})
	}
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
	c.Message.Confirmed, c.Confirmed = s.tick(), s.now
	return c
}

func (s *script) resend(first *history.Copy) *history.Copy {
	c := &history.Copy{Number: len(s.Copies), Message: first.Message, Conn: s.producer, To: s.sub.To, Sent: s.tick(), Root: first.Root, Owed: first.Message.Owed}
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

func (s *script) consume(c *history.Copy, on *history.Connection) {
	s.ack(s.deliver(c, on))
	s.ping(on)
}

// forward acknowledges a delivery and sends it on to the queue "out", in one transaction whose answer is lost.
func (s *script) forward(d *history.Delivery, commit bool) *history.Copy {
	if len(s.Subscriptions) == 1 {
		s.subscribe(scenario.Destination{Queue: "out"}, "queue://out")
	}
	out, c := s.Subscriptions[1], s.resend(d.Copy)
	c.Root, c.Forwards, c.To, c.Owed, c.Tx = c, d, out.To, []*history.Subscription{out}, &history.Transaction{Copies: []*history.Copy{c}}
	if d.Tx, d.Acked = c.Tx, s.tick(); commit {
		c.Tx.Ending, c.Tx.Committed = s.tick(), s.now
	}
	return c
}

// consumeSecond is consume for the script's second subscription.
func (s *script) consumeSecond(c *history.Copy, on *history.Connection) {
	d := s.deliver(c, on)
	d.Subscription, d.Acked = s.Subscriptions[1], s.tick()
}

type verdict struct {
	name, want string
	play       func(s *script, a *history.Connection)
}

// judgeAll expects each script to have the repeats and the violations that it names, and no others.
func judgeAll(t *testing.T, verdicts []verdict) {
	for _, c := range verdicts {
		t.Run(c.name, func(t *testing.T) {
			s := newScript()
			c.play(s, s.connect("a"))
			s.Ended = s.tick()
			counts, violation := Judge(&s.History)
			_, violations := counts.Tallies()
			var got []string
			for _, tally := range append([]Tally{{"redelivered", &counts.Redelivered}}, violations...) {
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
