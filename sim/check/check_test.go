package check

import (
	"strings"
	"testing"
	"time"

	"actormq/actors"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

type connection = *history.Connection

func TestVerdictsOnDelivery(t *testing.T) {
	judgeAll(t, []verdict{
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
			s.again(m, s.connect("a")).ID = "other"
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
		{"an expiry that is far off excuses nothing", "lost=1", func(s *script, a connection) {
			s.send(1).Message.Expiry = time.Hour
			s.consume(s.send(1), a)
		}},
		{"nor does a limit that is far off", "lost=1", func(s *script, a connection) {
			s.sub.Policy.MaxCount, s.sub.Policy.WhenFull = 1000, actors.DropOldest
			s.send(1)
			s.consume(s.send(1), a)
		}},
		{"but one that was reached does", "", func(s *script, a connection) {
			s.sub.Policy.MaxCount, s.sub.Policy.WhenFull = 1, actors.DropOldest
			s.send(1)
			s.consume(s.send(1), a)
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
		{"one transaction forwards a message", "redelivered=1 duplicated=1", func(s *script, a connection) {
			m := s.send(1)
			s.consumeSecond(s.forward(s.deliver(m, a), true), a)
			s.consumeSecond(s.forward(s.again(m, s.connect("b")), true), a)
		}},
		{"and only if it commits", "corrupted=1", func(s *script, a connection) { s.consumeSecond(s.forward(s.deliver(s.send(1), a), false), a) }},
		{"a refused message is not delivered", "corrupted=1", func(s *script, a connection) {
			c := s.offer(0)
			c.Refused = s.tick()
			s.deliver(c, a)
		}},
		{"nothing is refused without a limit", "undrained=1", func(s *script, _ connection) {
			c := s.offer(1)
			c.Refused, c.Message.Abandoned = s.tick(), s.tick()
			s.ping(s.producer)
		}},
		{"another group's message is a leak", "leaked=1", func(s *script, a connection) {
			a.Client.Group = "other"
			s.deliver(s.offer(0), a)
		}},
	})
}

func TestVerdictsOnRemovals(t *testing.T) {
	expiring := func(s *script) *history.Copy {
		c := s.send(1)
		c.Message.Expiry = time.Second
		return c
	}
	judgeAll(t, []verdict{
		{"a message that is nowhere is lost", "lost=1", func(s *script, _ connection) { s.audited(); s.send(1) }},
		{"so is one that was never acknowledged", "lost=1", func(s *script, a connection) { s.audited(); s.deliver(s.send(1), a) }},
		{"and one that a commit in doubt did not forward", "lost=1", func(s *script, a connection) { s.audited(); s.forward(s.deliver(s.send(1), a), true) }},
		{"what one subscriber got is owed to all", "lost=1", func(s *script, a connection) {
			s.topic("t", a)
			c := s.offer(1)
			c.Message.Abandoned, c.Owed = s.tick(), append(c.Owed, s.subscribe(s.sub.To, "session://b"))
			c.Owed[1].Clients = s.sub.Clients
			s.audited()
			s.consume(c, a)
		}},
		{"one that nobody wants may wait", "", func(s *script, _ connection) {
			s.sub.Selectors = nil
			s.audited().Waiting = []history.Stored{s.stored(s.send(1))}
		}},
		{"but not one that has a consumer", "undrained=1", func(s *script, _ connection) { s.audited().Waiting = []history.Stored{s.stored(s.send(1))} }},
		{"a rule may remove it", "", func(s *script, _ connection) { s.remove(expiring(s), "expired", "queue://unread") }},
		{"a real broker is taken at its word", "", func(s *script, _ connection) { expiring(s) }},
		{"but not without cause", "lost=1", func(s *script, _ connection) { s.remove(s.send(1), "purged", "") }},
		{"nor after the purge is over", "lost=1", func(s *script, _ connection) {
			s.act(scenario.Purge).Answered = s.tick()
			s.remove(s.send(1), "purged", "")
		}},
		{"nor short of its deliveries", "lost=1", func(s *script, _ connection) {
			s.sub.Policy.MaxDeliveries = 100
			s.remove(s.send(1), "too-many-deliveries", "queue://dead")
		}},
		{"nor short of a limit", "lost=1", func(s *script, _ connection) {
			s.sub.Policy.MaxCount, s.sub.Policy.WhenFull = 1000, actors.DropOldest
			s.remove(s.send(1), "over-limit", "")
		}},
		{"nor without its dead letter", "lost=1", func(s *script, _ connection) { s.remove(expiring(s), "expired", "") }},
		{"nor with a session whose gap is over", "lost=1", func(s *script, _ connection) {
			s.sub.Gaps = []*history.Gap{{From: 1, To: s.tick()}}
			s.send(1)
			s.remove(nil, "deleted", "")
		}},
		{"a dead letter has to arrive", "lost=1", func(s *script, _ connection) {
			s.subscribe(scenario.Destination{Queue: "dead"}, "queue://dead")
			s.remove(expiring(s), "expired", "queue://dead")
		}},
		{"and nothing else may", "leaked=1", func(s *script, a connection) {
			s.subscribe(scenario.Destination{Queue: "dead"}, "queue://dead")
			s.consumeSecond(s.offer(0), a)
		}},
		{"what was consumed is not removed too", "miscounted=1", func(s *script, a connection) {
			c := expiring(s)
			s.consume(c, a)
			s.remove(c, "expired", "queue://unread")
		}},
		{"a deleted queue accounts for as many as it had", "lost=1", func(s *script, _ connection) {
			s.send(1)
			s.send(1)
			s.act(scenario.Delete)
			s.remove(nil, "deleted", "")
		}},
		{"nothing is owed during a gap", "", func(s *script, _ connection) {
			s.audited()
			s.sub.Gaps = []*history.Gap{{From: s.tick()}}
			s.send(1)
		}},
	})
}

func TestVerdictsOnTime(t *testing.T) {
	judgeAll(t, []verdict{
		{"a scheduled message waits", "untimely=1", func(s *script, a connection) {
			c := s.send(1)
			c.Message.Delay = time.Minute
			s.consume(c, a)
		}},
		{"and repeats as often as it asks", "redelivered=1 duplicated=1", func(s *script, a connection) {
			c := s.send(1)
			c.Message.Delay, c.Message.Repeat = time.Second, 1
			for range 3 {
				s.consume(c, a)
			}
		}},
		{"an expired one does not go out", "untimely=1", func(s *script, _ connection) {
			c := s.send(1)
			c.Message.Expiry = time.Millisecond
			s.consume(c, s.connect("b"))
		}},
		{"nor one of a paused queue", "untimely=1", func(s *script, _ connection) {
			pause := s.act(scenario.Pause)
			s.consume(s.send(1), s.connect("b"))
			pause.Undone = s.tick()
		}},
	})
}

func TestVerdictsOnMQTT(t *testing.T) {
	judgeAll(t, []verdict{
		{"a will is due when its connection is lost", "lost=1", func(s *script, a connection) {
			s.topic("t", a)
			s.audited()
			s.will()
			s.reconnect()
		}},
		{"once", "duplicated=1", func(s *script, a connection) {
			s.topic("t", a)
			will := s.will()
			s.reconnect()
			s.consume(will, a)
			s.consume(will, a)
		}},
		{"not before", "untimely=1", func(s *script, a connection) {
			s.topic("t", a)
			s.consume(s.will(), a)
			s.ping(s.producer)
		}},
		{"and not after a goodbye", "untimely=1", func(s *script, a connection) {
			s.topic("t", a)
			will := s.will()
			s.producer.Goodbye = s.tick()
			s.consume(will, a)
		}},
		{"a new subscriber gets the last value", "stale=1", func(s *script, a connection) {
			s.topic("t", a)
			s.sub.Durable, s.sub.Address = false, ""
			old := s.retain()
			s.retain()
			s.deliver(old, s.connect("b")).Retained = true
		}},
		{"never after a newer one", "stale=1", func(s *script, a connection) {
			s.topic("t", a)
			s.sub.Durable = false
			old := s.retain()
			s.deliver(s.retain(), a)
			s.deliver(old, a).Retained = true
		}},
		{"the last value stays", "stale=1", func(s *script, a connection) {
			s.topic("t", a)
			s.sub.Durable = false
			s.audited().Retained = []history.Stored{{Group: "g", Copy: s.retain()}}
			s.retain()
		}},
		{"and is not lost", "lost=1", func(s *script, a connection) {
			s.topic("t", a)
			s.sub.Durable = false
			s.audited()
			s.retain()
		}},
		{"presence events alternate", "stale=1", func(s *script, a connection) {
			s.topic(scenario.Presence+"#", a)
			s.presence(true, false, true, true)
		}},
	})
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

func TestVerdictsOnCancelling(t *testing.T) {
	scheduled := func(s *script, repeat int) *history.Copy {
		c := s.send(1)
		c.Message.Delay, c.Message.Repeat = time.Millisecond, repeat
		return c
	}
	record := func(s *script, c *history.Copy) {
		s.audited().Removals = append(s.audited().Removals, history.Removal{
			Stored: history.Stored{Group: "g", Address: scheduler, Copy: c}, Count: 1, At: s.tick(), Reason: "deleted",
		})
	}
	judgeAll(t, []verdict{
		{"an operator may cancel what is left of its repeats", "", func(s *script, a connection) {
			c := scheduled(s, 3)
			s.consume(c, a)
			s.act(scenario.Cancel)
			record(s, c)
		}},
		{"nobody else may", "lost=1", func(s *script, _ connection) { record(s, scheduled(s, 0)) }},
		{"it is not both sent and cancelled", "miscounted=1", func(s *script, a connection) {
			c := scheduled(s, 0)
			s.consume(c, a)
			s.act(scenario.Cancel)
			record(s, c)
		}},
		{"a record that only counts covers no more than its number", "lost=1", func(s *script, _ connection) {
			scheduled(s, 2)
			scheduled(s, 0)
			s.act(scenario.Cancel)
			record(s, nil)
		}},
	})
}
