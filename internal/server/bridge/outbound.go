package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/server/bridge/link"
	"actormq/internal/server/config"
)

// A bridge may have this much unsettled, unless its max_in_flight or the remote side says otherwise.
const defaultWindow, windowBytes = 256, 4 << 20

// outbound is what a connection has on its way out.
type outbound struct {
	consumers []*actors.Consumer
	window    int
	plain     bool // the link carries no properties
	inFlight  map[uint64]flight
	bytes     int
	lastTag   uint64
	gathered  []link.Outgoing
	// acked are to be forgotten by the remote side, once their acknowledgements are on disk.
	acked []link.Outgoing
}

// flight is a message that the link has yet to settle.
type flight struct {
	link.Outgoing
	consumer *actors.Consumer
	delivery actors.Tag
}

// consume subscribes to the bridge's own backlog, and to the queues that it carries.
func (c *connection) consume(o link.Opening) error {
	c.window, c.inFlight = cmp.Or(c.plan.MaxInFlight, defaultWindow), map[uint64]flight{}
	if c.plain = o.NoProperties; c.plan.kind == config.ToHTTP || o.Window > 0 && o.Window < c.window {
		c.window = o.Window
	}
	subscriptions := []actors.Subscription{{Name: c.plan.Name, Global: true, Durable: true}}
	for _, m := range c.plan.out {
		if m.Local.IsQueue() {
			subscriptions = append(subscriptions, actors.Subscription{Filters: []actors.Filter{{To: m.Local}}})
		}
	}
	for i, s := range subscriptions {
		s.Prefetch, s.Deliver = max(2*c.window, defaultWindow), func(d *actors.Delivery) actors.Answer { return c.deliver(c.consumers[i], d) }
		consumer, err := c.client.Subscribe(s)
		if err != nil {
			return err
		}
		c.consumers = append(c.consumers, consumer)
	}
	c.later(func() {}) // this may run at the end of a flush
	return nil
}

// Congested implements actors.Wire.
func (c *connection) Congested() bool {
	count := len(c.inFlight)
	return c.cause != nil || count > 0 && (c.wary || count >= c.window || c.bytes >= windowBytes)
}

var errNoLongerCarried = errors.New("no entry of the bridge's out covers it any more")

func (c *connection) deliver(from *actors.Consumer, d *actors.Delivery) actors.Answer {
	m := d.Msg.Clone()
	i := slices.IndexFunc(c.plan.out, func(o config.Mapping) bool { return covers(o.Local, m.To) })
	if i < 0 && c.isOutdatedFor(m.To) {
		return actors.NotNow
	}
	c.lastTag++
	out, refusal := link.Outgoing{Tag: c.lastTag, Msg: m}, errNoLongerCarried
	if i >= 0 {
		mapping, local := &c.plan.out[i], m.To
		m.To, out.InMQTT = mapping.ToRemote(local), mapping.InMQTT
		if m.Retain = d.Retain; c.plan.kind == config.ToMQTT {
			m.QoS = mapping.QoS
		}
		if refusal = nil; !c.plain || isMarked(m) {
			refusal = c.marks.mark(m, local, m.To)
		}
		if errors.Is(refusal, errReturned) {
			c.bridge.record.returned.Add(1)
			return actors.Consumed
		}
	}
	c.inFlight[out.Tag], c.bytes = flight{out, from, d.Tag}, c.bytes+m.Size()
	if refusal != nil {
		(*events)(c).Settled(out.Tag, refusal)
	} else {
		c.gathered = append(c.gathered, out)
	}
	return actors.Held
}

// isOutdatedFor reports whether the bridge has just been given a topic, and this connection is about to be replaced.
func (c *connection) isOutdatedFor(to message.Destination) bool {
	return slices.ContainsFunc(c.group.Settings().Bridges, func(b actors.Bridge) bool {
		return b.Name == c.plan.Name && slices.ContainsFunc(b.Topics, func(t actors.BridgeTopic) bool { return covers(t.Pattern, to) })
	})
}

func covers(pattern, to message.Destination) bool {
	return pattern.Kind == to.Kind && message.Matches(pattern.Name, to.Name)
}

// answered takes the link's word on a message.
func (c *connection) answered(tag uint64, refusal error) {
	if f, known := c.inFlight[tag]; known && c.awaitsAnswer(f) {
		c.proved()
	}
	c.settle(tag, refusal)
}

// awaitsAnswer is false for a message that the link settles as it leaves.
func (c *connection) awaitsAnswer(f flight) bool {
	return f.Msg.Persistent || c.plan.kind == config.ToHTTP
}

// settleUnanswered keeps those from being sent again, when the link has yet to report that they have left.
func (c *connection) settleUnanswered() {
	for _, tag := range slices.Sorted(maps.Keys(c.inFlight)) {
		gathered := slices.ContainsFunc(c.gathered, func(o link.Outgoing) bool { return o.Tag == tag })
		if !gathered && !c.awaitsAnswer(c.inFlight[tag]) {
			c.settle(tag, nil)
		}
	}
}

func (c *connection) settle(tag uint64, refusal error) {
	f, known := c.inFlight[tag]
	if !known {
		return
	}
	delete(c.inFlight, tag)
	if c.bytes -= f.Msg.Size(); refusal != nil {
		c.bridge.record.noteRefusal(refusal, c.bridge.now())
		f.consumer.RejectForGood(actors.One(f.delivery), fmt.Sprintf("the bridge %s could not send it: %s", c.plan.Name, describe(refusal)))
		return
	}
	c.bridge.record.sent.Add(1)
	f.consumer.Ack(actors.One(f.delivery))
	if _, remembers := c.link.(link.Deduplicator); remembers {
		c.acked = append(c.acked, f.Outgoing)
	}
}

func (c *connection) forgetSettled() {
	if acked := c.acked; acked != nil {
		c.acked = nil
		c.client.AfterAcks(func() { c.link.(link.Deduplicator).Forget(acked) })
	}
}

// maxHangUps in a row over one message count as its refusal. Before MQTT 5 a broker has no other way to say no, and any may at a frame that it will not read.
// That proves nothing of the link, so the waits stay long, and a broker that hangs up over everything drains no backlog quickly.
const maxHangUps = 5

// doubts are about messages that may be why a connection ended.
type doubts struct {
	// outgoing was alone in flight at so many hang-ups.
	outgoing message.ID
	hangUps  int
	// incoming is one that the group has refused for good, for this cause.
	incoming fingerprint
	refusal  error
}

// blame looks for the message that the remote side has hung up over.
func (c *connection) blame(cause error) {
	if !errors.Is(cause, link.ErrHungUp) || !c.wary || len(c.inFlight) != 1 {
		return
	}
	for tag, f := range c.inFlight {
		if d := &c.doubts; d.outgoing != f.Msg.ID {
			d.outgoing, d.hangUps = f.Msg.ID, 1
		} else if d.hangUps++; d.hangUps >= maxHangUps {
			d.outgoing = message.ID{}
			c.settle(tag, fmt.Errorf("%d times in a row when it was sent, %w", maxHangUps, cause))
		}
	}
}
