package actors

import (
	"time"

	"actormq/actors/backlog"
	"actormq/internal/message"
)

// Will is published when a connection ends, unless it has been withdrawn.
type Will struct {
	Msg *message.Message
	// Delay holds it back, at most until the session ends. A new connection to the session cancels it.
	Delay time.Duration
	// Lifetime sets Msg.Expires, from when it is published; 0 for no end.
	Lifetime time.Duration
}

// SetWill replaces the will; nil withdraws it.
func (c *Client) SetWill(will *Will) {
	c.group.mu.Lock()
	defer c.group.mu.Unlock()
	c.login.Will = will
}

// leaveWill publishes the will as the client's last send, or leaves it with the session for later.
func (c *Client) leaveWill(will *Will) {
	g := c.group
	if !allows(c.login.Access, Write, will.Msg.To) {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	delay, m := min(will.Delay, c.expiry), will.Msg.Clone()
	if c.session == nil || c.session.box == nil {
		delay = 0
	}
	due := g.now() + delay.Milliseconds()
	if c.producer.stamp(m, due); will.Lifetime > 0 {
		m.Expires = due + will.Lifetime.Milliseconds()
	}
	if delay > 0 {
		c.lateWill = &Will{Msg: m, Delay: delay}
	} else {
		c.enqueue(willSend(m))
	}
}

// willSend is not held at a limit, since the next connection waits for it. A refusal is recorded.
func willSend(m *message.Message) send {
	return send{msg: m, noWait: true, will: true, sendExtras: &sendExtras{otherwise: func(c *change) {
		c.record(m.To.String(), m, backlog.OverLimit, "a will found no room", "")
	}}}
}

// willIsDue reports whether a delayed will's time has come, its session is about to end,
// or the client id is about to go to a connection that does not resume the session.
func (s *session) willIsDue(now int64) bool {
	if s.box == nil || s.box.will == nil {
		return false
	}
	end := s.box.endsAt()
	return s.box.willDue <= now || end != 0 && end <= now ||
		len(s.claims) > 0 && (s.claims[0].login.Session == nil || s.claims[0].login.Session.Fresh)
}

func (a *sessionActor) publishWill(b *box, will *message.Message) {
	s, out := a.session, willSend(will)
	refused := out.otherwise
	out.also = func(c *change) {
		b.will, b.willDue, s.willing = nil, 0, false
		c.saveBox(b)
	}
	out.otherwise = func(c *change) { refused(c); out.also(c) }
	out.done = func(error) { s.ref.Send(&review{}) }
	a.group.system.post(out)
}
