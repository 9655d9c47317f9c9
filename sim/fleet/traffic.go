package fleet

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"actormq/internal/base/message"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

// flow is an entry of the scenario as one client publishes it.
type flow struct {
	*scenario.Publish
	random       *rand.Rand
	destinations []scenario.Destination
	used         map[scenario.Destination]bool
	made         int
}

func (c *client) startTraffic() {
	f := c.fleet
	for i := range c.class.Publish {
		p := &flow{Publish: &c.class.Publish[i], random: f.random(forTraffic, c.Number<<20|i), used: make(map[scenario.Destination]bool)}
		p.destinations, c.flows = c.group.destinations(p.Publish, c.Name), append(c.flows, p)
		var next func()
		next = func() {
			if f.phase != faulty {
				return
			}
			for range p.Burst {
				c.create(p, p.destinations[p.random.IntN(len(p.destinations))])
			}
			c.pump()
			f.loop.After(pause(p.random, p.Every), next)
		}
		f.loop.After(pause(p.random, p.Every), next)
	}
}

// endTraffic sends one more message wherever the client has sent any.
func (c *client) endTraffic() {
	for _, p := range c.flows {
		for _, to := range p.destinations {
			if p.used[to] {
				c.create(p, to)
			}
		}
	}
	c.pump()
}

// create makes a message. One that needs no confirmation goes now or never.
func (c *client) create(p *flow, to scenario.Destination) {
	m := p.draw(to)
	if *p.QoS == 0 && !c.online() {
		return
	}
	m.QoS, p.used[to] = c.qos(*p.QoS), true
	if c.enter(m); m.QoS == 0 {
		c.protocol.publish(&outgoing{Message: m})
		return
	}
	c.outbox = append(c.outbox, &outgoing{Message: m, flow: p, base: to})
	c.group.tried = c.group.tried || c.fleet.phase == draining
}

// draw decides all of a message that the scenario leaves open.
func (p *flow) draw(to scenario.Destination) *history.Message {
	m := &history.Message{
		To: to, Via: p.Via, Size: int(p.Size), Priority: message.DefaultPriority, Retain: p.Retain, Expiry: time.Duration(p.Expiry), Repeat: int(p.Repeat),
	}
	if p.made++; p.Spread > 0 {
		level := "/" + strconv.Itoa(p.made%int(p.Spread))
		if to.Topic != "" {
			m.To.Topic += level
		} else {
			m.To.Queue = strings.ReplaceAll(to.Queue, ",", level+",") + level
		}
	}
	if p.Delay.Most > 0 {
		m.Delay = p.Delay.Pick(p.random).Truncate(time.Millisecond)
	}
	if len(p.Priority) > 0 {
		m.Priority = uint8(p.Priority[p.random.IntN(len(p.Priority))])
	}
	for _, name := range slices.Sorted(maps.Keys(p.Properties)) {
		m.Properties.Set(name, message.StringValue(p.Properties[name][p.random.IntN(len(p.Properties[name]))]))
	}
	return m
}

// enter records a new message of the client's.
func (c *client) enter(m *history.Message) {
	h := &c.fleet.history
	c.serial++
	m.Number, m.Producer, m.Serial, m.Created, m.Refusable = len(h.Messages), c.Client, c.serial, c.fleet.stamp(), c.group.refuses()
	if h.Messages = append(h.Messages, m); m.QoS > 0 {
		m.Owed = c.group.owedFor(m, m.To)
	}
}

// copyOf records one more sending of a message.
func (c *client) copyOf(m *history.Message, to scenario.Destination) *history.Copy {
	h := &c.fleet.history
	sent := &history.Copy{Number: len(h.Copies), Message: m, Conn: c.link.Connection, To: to, Sent: c.fleet.stamp()}
	if owed := c.group.storedFor(m, to); m.QoS > 0 {
		sent.Owed = owed
	}
	sent.Root, h.Copies = sent, append(h.Copies, sent)
	return sent
}

// propertiesOf returns a copy's own, and those by which it asks for its schedule and to be stored once.
func (c *client) propertiesOf(sent *history.Copy) message.Properties {
	m := sent.Message
	properties := slices.Clip(m.Properties)
	add := func(name string, value message.Value) {
		properties = append(properties, message.Property{Name: name, Value: value})
	}
	if c.class.DuplicateIDs && sent.Forwards == nil && m.QoS > 0 {
		add(message.DuplicateID, message.StringValue(c.group.clientID(c.Name)+"-"+strconv.Itoa(m.Serial)))
	}
	if sent.Delay() > 0 {
		add(message.ScheduledDelay, message.LongValue(m.Delay.Milliseconds()))
	}
	if sent.Repeat() > 0 {
		add(message.ScheduledPeriod, message.LongValue(m.Delay.Milliseconds()))
		add(message.ScheduledRepeat, message.Value{Kind: message.Int, Int: int64(m.Repeat)})
	}
	return properties
}

// jmsPropertiesOf adds what MQTT has fields for.
func (c *client) jmsPropertiesOf(sent *history.Copy) message.Properties {
	properties := c.propertiesOf(sent)
	if sent.To.Topic != "" {
		properties = append(properties, message.Property{Name: "ActiveMQ.MQTT.QoS", Value: message.Value{Kind: message.Int, Int: int64(sent.Message.QoS)}})
	}
	if sent.Retain() {
		properties = append(properties, message.Property{Name: "ActiveMQ.Retain", Value: message.BoolValue(true)})
	}
	return properties
}

// timesOf returns when a copy is sent and when it expires, if it does, in the broker's epoch ms.
func (c *client) timesOf(sent *history.Copy) (timestamp, expires int64) {
	if timestamp = c.fleet.broker.Now().UnixMilli(); sent.Expiry() > 0 {
		expires = timestamp + sent.Expiry().Milliseconds()
	}
	return timestamp, expires
}

// groupOf returns a copy's message group, or "".
func (c *client) groupOf(sent *history.Copy) string {
	if c.group.grouped(sent.To) {
		return sent.Message.Producer.Name
	}
	return ""
}

// bodyOf returns a copy's number and a filling that depends on it. It is valid until the next call.
func (f *Fleet) bodyOf(sent *history.Copy) []byte {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	body := append(strconv.AppendInt(f.body[:0], int64(sent.Number), 10), ' ')
	for filling := letters[sent.Number%len(letters):]; len(body) < sent.Message.Size; filling = letters {
		body = append(body, filling...)
	}
	f.body = body
	return body[:sent.Message.Size]
}

// identify finds the copy that a body came from. One that is not intact is garbage, and gives nil.
func (c *client) identify(body []byte) *history.Copy {
	if sent := c.fleet.history.CopyIn(body); sent != nil && bytes.Equal(body, c.fleet.bodyOf(sent)) {
		return sent
	}
	if !bytes.Contains(body, []byte(`{"event":`)) { // a presence event may have become a dead letter
		c.garbage("a body that nobody sent, %.40q", body)
	}
	return nil
}
