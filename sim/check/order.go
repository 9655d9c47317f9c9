package check

import (
	"slices"

	"actormq/sim/history"
	"actormq/sim/scenario"
)

// order holds the newest to have arrived in each stream and each connection's part of one.
type order struct {
	streams     map[stream]*history.Message
	connStreams map[connStream]*history.Copy
}

func newOrder() order {
	return order{make(map[stream]*history.Message), make(map[connStream]*history.Copy)}
}

// stream is one producer's persistent messages to one subscription: those of one priority, where that counts.
type stream struct {
	subscription *history.Subscription
	origin       *history.Subscription // that they were first forwarded from; different queues keep no order between them
	producer     *history.Client
	priority     uint8
}

// connStream is copies that the broker was given in a known order, as one connection receives them.
type connStream struct {
	stream
	from, to   *history.Connection
	persistent bool
}

// path yields a delivery, and those that it was forwarded from.
func path(d *history.Delivery) func(func(*history.Delivery) bool) {
	return func(yield func(*history.Delivery) bool) {
		for step := d; step != nil && yield(step); step = step.Copy.Forwards {
		}
	}
}

// originOf returns nil for a copy that was not forwarded.
func originOf(c *history.Copy) (origin *history.Subscription) {
	for step := range path(c.Forwards) {
		origin = step.Subscription
	}
	return origin
}

// streamOf reports whether order was promised at every step of the delivery's way.
func (j *judge) streamOf(d *history.Delivery) (key stream, ordered bool) {
	m := d.Copy.Message
	key, ordered = stream{subscription: d.Subscription, origin: originOf(d.Copy), producer: m.Producer}, !m.Will && m.Delay == 0
	for step := range path(d) {
		s := step.Subscription
		if s == nil || s.Grouped && step.Copy.Conn.Client.Protocol == scenario.MQTT {
			return key, false
		}
		if ordered = ordered && s.Ordered && !j.moved(entryOf(step)); s.Policy.Prioritize {
			key.priority = m.Priority
		}
	}
	return key, ordered
}

// inStream reports whether a message's first arrival follows those of all that its producer sent before.
// It holds only where none may go missing: else a resend can be the first that a subscriber sees.
func (j *judge) inStream(d *history.Delivery) bool {
	m := d.Copy.Message
	key, ordered := j.streamOf(d)
	if !slices.Contains(m.Owed, d.Subscription) || m.Will {
		return true
	}
	if newest := j.streams[key]; newest == nil || newest.Serial < m.Serial {
		j.streams[key] = m
		return true
	}
	for step := range path(d) {
		ordered = ordered && !j.mayRemove(step.Subscription, step.Copy) && !step.Copy.MayBeOvertaken
	}
	return !ordered
}

// inConnStream reports whether a connection gets copies, redelivered ones too, in the order of their sending.
func (j *judge) inConnStream(d *history.Delivery, earlier []*history.Delivery) bool {
	c := d.Copy
	of, ordered := j.streamOf(d)
	if !ordered || slices.ContainsFunc(earlier, func(e *history.Delivery) bool { return e.Copy == c && e.Conn == d.Conn }) {
		return true // a repeat on one connection overtakes nothing
	}
	key := connStream{stream: of, to: d.Conn, persistent: c.Message.QoS > 0}
	if !c.Conn.Client.Protocol.IsMQTT() {
		key.from = c.Conn // with no takeover, an old connection's bytes may arrive behind a new one's
	}
	if newest := j.connStreams[key]; newest != nil && newest.Sent > c.Sent {
		return false
	}
	j.connStreams[key] = c
	return true
}
