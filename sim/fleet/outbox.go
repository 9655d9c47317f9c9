package fleet

import (
	"slices"
	"time"

	"actormq/sim/history"
	"actormq/sim/scenario"
)

// producer is a client's sending side.
type producer struct {
	flows        []*flow
	outbox       []*outgoing
	serial       int // of its last message
	transactions int // that are not over
}

// outgoing is a message whose handshake with the broker is not over.
type outgoing struct {
	*history.Message
	flow *flow
	base scenario.Destination // its flow's

	first, last *history.Copy // nil until it has been sent
	link        *link         // on which its last packet went
	asked       history.Moment
	packetID    uint16
	forgotten   bool // the session that knew its packet id may have ended
	tx          *transaction
}

// window is the part of the outbox that may be in flight.
func (c *client) window() []*outgoing { return c.outbox[:min(len(c.outbox), int(c.class.InFlight))] }

// pump sends, in order, what has not yet gone on this connection. A transaction goes alone.
func (c *client) pump() {
	for i, o := range c.window() {
		switch {
		case !c.online() || c.link.closing:
			return
		case o.flow.Transaction > 0:
			if i == 0 && o.tx == nil {
				c.sendTransaction(o.flow)
			}
			return
		case o.link != c.link:
			o.link, o.asked = c.link, c.fleet.stamp()
			c.protocol.publish(o)
		}
	}
}

// transmit records one more sending. once says that the protocol has the broker keep only one of them.
func (c *client) transmit(o *outgoing, once bool) *history.Copy {
	sent := c.copyOf(o.Message, o.To)
	if sent.MayBeOvertaken = o.first != nil && o.Refusable && !c.class.Failover; o.first == nil {
		o.first = sent
	} else if once || c.class.DuplicateIDs {
		sent.Root, sent.MayRepeat = o.first, o.forgotten && !c.class.DuplicateIDs
	}
	o.last = sent
	return sent
}

// confirmed notes the broker's promise to keep a message.
func (c *client) confirmed(o *outgoing) {
	if o.Confirmed == 0 {
		o.Confirmed = c.fleet.stamp()
		o.last.Confirmed = o.Confirmed
		c.group.meter(o.Message)
		c.group.worked = c.group.worked || c.fleet.phase == draining && o.Created > c.fleet.history.Calm
	}
}

// answer ends a handshake that takes one answer.
func (c *client) answer(o *outgoing, accepted bool) {
	if accepted {
		c.answered(o.asked)
		c.confirmed(o)
	} else {
		o.last.Refused = c.fleet.stamp()
		c.giveUp(o)
	}
	c.finish(o)
	c.pump()
}

// giveUp leaves a message unconfirmed. Once the faults have stopped, others follow until the group takes one.
func (c *client) giveUp(o *outgoing) {
	f := c.fleet
	if o.Abandoned = f.stamp(); f.phase != draining || o.Created < f.history.Calm {
		return
	}
	f.loop.After(time.Second, func() {
		if f.phase == draining && c.group.unproven() {
			c.create(o.flow, o.base)
			c.pump()
		}
	})
}

// finish takes a message out of the outbox.
func (c *client) finish(o *outgoing) {
	if i := slices.Index(c.outbox, o); i >= 0 {
		copy(c.outbox[1:], c.outbox[:i])
		c.outbox = c.outbox[1:]
	}
}

// abandonSent is what a clean session does with messages in doubt.
func (c *client) abandonSent() {
	for ; len(c.outbox) > 0 && c.outbox[0].link != nil; c.outbox = c.outbox[1:] {
		c.giveUp(c.outbox[0])
	}
}
