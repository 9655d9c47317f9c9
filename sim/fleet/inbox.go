package fleet

import (
	"time"

	"actormq/sim/history"
	"actormq/sim/scenario"
)

// incoming is a delivery that the application has yet to finish with.
type incoming struct {
	*history.Delivery
	consumer *consumer // nil if the client has none that could have got it
	// What its protocol needs to settle it:
	number uint32
	text   string
	jms    *dispatch
}

// deliver records a delivery that came under this name, and hands it to the application.
func (c *client) deliver(in *incoming, name string) {
	f, l := c.fleet, c.link
	if f.phase == leaving {
		return
	}
	in.Conn, in.Seen, in.Answered = l.Connection, f.stamp(), l.Answered
	if in.Copy != nil {
		if f.history.Deliveries = append(f.history.Deliveries, in.Delivery); in.consumer != nil {
			in.Subscription = in.consumer.sourceOf(in.Copy, name)
		}
	}
	if in.consumer != nil {
		f.arrivals.entries[in.consumer.spec] = true
	}
	if in.QoS == 0 {
		c.arrived(in)
		return
	}
	if l.unacked[c.creditOf(in)]++; f.simulated != nil {
		c.checkPrefetch(in)
	}
	l.inbox = append(l.inbox, in)
	c.work(l)
}

// creditOf returns whose prefetch a delivery counts against: nil for the connection's.
func (c *client) creditOf(in *incoming) *consumer {
	if c.Protocol.IsMQTT() {
		return nil
	}
	return in.consumer
}

func (c *client) checkPrefetch(in *incoming) {
	r := c.creditOf(in)
	limit := c.receiveMaximum()
	if r != nil {
		limit = int(r.spec.Prefetch)
	}
	if held := c.link.unacked[r]; held == limit+1 && c.Protocol != scenario.MQTT {
		c.fleet.find(history.Exceeded, "%s was sent %d messages that it had not acknowledged, with a prefetch of %d", c.Client, held, limit)
	}
}

func (c *client) receiveMaximum() (count int) {
	for _, r := range c.consumers {
		count = max(count, int(r.spec.Prefetch))
	}
	return min(max(count, 1), 1<<16-1)
}

func (c *client) arrived(in *incoming) {
	a := &c.fleet.arrivals
	if a.last = c.fleet.loop.Now(); in.Copy != nil && !in.Retained {
		a.all[in.Arrival()] = struct{}{}
	}
}

// work takes the deliveries one at a time, and settles each when it is done.
func (c *client) work(l *link) {
	if l.working || len(l.inbox) == 0 || c.awaitsCommit(l) {
		return
	}
	in := l.inbox[0]
	var takes time.Duration
	if in.consumer != nil {
		takes = in.consumer.spec.Work.Pick(c.random)
	}
	l.working = true
	c.fleet.loop.After(takes, func() {
		if c.link == l {
			l.inbox, l.working = l.inbox[1:], false
			c.finishWith(in)
		}
		if c.link == l {
			c.work(l)
		}
	})
}

func (c *client) finishWith(in *incoming) {
	l, r := c.link, in.consumer
	l.unacked[c.creditOf(in)]--
	in.Rejected = r != nil && c.fleet.phase == faulty && !in.Hidden && r.spec.Reject.Draw(c.random)
	if c.arrived(in); r != nil && r.spec.Transaction > 0 && !in.Rejected {
		c.transact(in)
	} else {
		in.Acked = c.fleet.stamp()
		c.protocol.settle(in)
	}
	if c.link == l {
		c.endIfDue(r)
	}
}
