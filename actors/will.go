package actors

import (
	"time"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/internal/pack"
	"actormq/persistence/keys"
)

// Will is published when a connection ends, unless it has been withdrawn. It is stored
// with the login, so the next run publishes it if the broker crashes.
type Will struct {
	Msg *message.Message
	// Delay holds it back, at most until the session ends. A new connection to the session cancels it.
	Delay time.Duration
	// Lifetime sets Msg.Expires, from when it is published; 0 for no end.
	Lifetime time.Duration
}

// SetWill replaces the will; nil withdraws it.
func (c *Client) SetWill(will *Will) {
	c.write(func(ch *change) {
		c.deleteWill(ch)
		c.login.Will = will
		c.storeWill(ch)
	})
}

func (c *Client) willKey() []byte { return keys.Of(keys.Will, c.group.broker.run, c.producer.id) }

func (c *Client) storeWill(ch *change) {
	will := c.login.Will
	if will == nil || !allows(c.login.Access, Write, will.Msg.To) {
		return
	}
	record := pack.Int(pack.Int(pack.Text([]byte{recordVersion}, c.login.ClientID), int64(will.Delay)), int64(will.Lifetime))
	ch.batch.Put(c.willKey(), will.Msg.Append(record))
	c.storedWill = will.Msg
	ch.group.charge(costOfWill(will.Msg), +1)
}

func (c *Client) deleteWill(ch *change) {
	if c.storedWill != nil {
		ch.batch.Delete(c.willKey())
		ch.group.charge(costOfWill(c.storedWill), -1)
		c.storedWill = nil
	}
}

// message returns the will as it is published at this time.
func (w *Will) message(from *producer, due int64) *message.Message {
	m := w.Msg.Clone()
	if from.stamp(m, due); w.Lifetime > 0 {
		m.Expires = due + w.Lifetime.Milliseconds()
	}
	return m
}

// leaveWill publishes the will as the client's last send, or leaves it with the session for later.
func (c *Client) leaveWill(will *Will) {
	c.write(func(ch *change) {
		delay := min(will.Delay, c.expiry)
		if c.session == nil || c.session.box == nil {
			delay = 0
		}
		m := will.message(c.producer, ch.now+delay.Milliseconds())
		switch err := checkSend(m.To, c.login.Access); {
		case err != nil:
			ch.record("client://"+c.Name(), m, backlog.Denied, "its will: "+err.Error(), "")
		case delay > 0:
			c.lateWill = &Will{Msg: m, Delay: delay}
		default:
			c.enqueue(willSend(m, c.deleteWill))
		}
	})
}

// willSend is not held at a limit, since the next connection waits for it. A refusal is recorded.
// forget runs either way, in the same batch.
func willSend(m *message.Message, forget func(*change)) send {
	return send{msg: m, noWait: true, exempt: overdraw, sendExtras: &sendExtras{also: forget, otherwise: func(c *change, cause error) {
		c.record(m.To.String(), m, backlog.OverLimit, "a will found no room: "+cause.Error(), "")
		forget(c)
	}}}
}

// orphanedWill is that of a client which was connected when the last run ended.
type orphanedWill struct {
	Will
	key      []byte
	clientID string
}

func readWill(key []byte, r *pack.Reader) orphanedWill {
	clientID, delay, lifetime := r.Text(), time.Duration(r.Int()), time.Duration(r.Int())
	return orphanedWill{Will{message.Read(r), delay, lifetime}, key, clientID}
}

// resumeWill leaves a will with its session, whose client may be back in time, or returns its send.
func (c *change) resumeWill(w orphanedWill) []send {
	g := c.group
	forget := func(c *change) { c.batch.Delete(w.key) }
	if s := g.sessions[w.clientID]; s != nil && s.box != nil && min(w.Delay, s.box.expiry) > 0 {
		b := s.box
		b.willDue = c.now + min(w.Delay, b.expiry).Milliseconds()
		b.will = w.message(g.system, b.willDue)
		c.saveBox(b)
		forget(c)
		return nil
	}
	return []send{willSend(w.message(g.system, c.now), forget)}
}

// willIsDue reports whether a delayed will's time has come, its session is about to end,
// or the client id is about to go to a connection that does not resume the session.
func (s *session) willIsDue(now int64) bool {
	if s.box == nil || s.box.will == nil {
		return false
	}
	end := s.box.endsAt()
	return s.box.willDue <= now || end != 0 && end <= now || len(s.claims) > 0 && !s.claims[0].resumes(s.box)
}

func (a *sessionActor) publishWill(b *box, will *message.Message) {
	s := a.session
	out := willSend(will, func(c *change) {
		b.will, b.willDue, s.willing = nil, 0, false
		c.saveBox(b)
	})
	out.done = func(error) { s.ref.Send(&review{}) }
	a.group.system.post(out)
}
