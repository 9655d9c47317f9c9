package fleet

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"actormq/internal/server/config"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

// outgoing is a message whose handshake with the broker is not over.
type outgoing struct {
	*history.Message
	first    *history.Copy // nil until it has been sent
	link     *link         // on which its last packet went
	asked    history.Moment
	packetID uint16
}

// incoming is a delivery that the application has yet to finish with.
type incoming struct {
	*history.Delivery
	subscription *subscription
	packetID     uint16
	ackID        string
}

// pause returns the time to the next of some events that come at random, this often on average.
func pause(random *rand.Rand, every config.Duration) time.Duration {
	return time.Duration(min(random.ExpFloat64()*float64(every), 1<<60))
}

func (c *client) startTraffic() {
	f := c.fleet
	for i := range c.class.Publish {
		p, random := &c.class.Publish[i], f.random(forTraffic, c.Number<<20|i)
		destinations := c.group.destinations(p, c.Name)
		var next func()
		next = func() {
			if f.phase != faulty {
				return
			}
			for range p.Burst {
				c.create(p, destinations[random.IntN(len(destinations))])
			}
			f.loop.After(pause(random, p.Every), next)
		}
		f.loop.After(pause(random, p.Every), next)
	}
}

// endTraffic sends one more message wherever the client has sent any.
func (c *client) endTraffic() {
	for i := range c.class.Publish {
		p := &c.class.Publish[i]
		for _, to := range c.group.destinations(p, c.Name) {
			if c.sentTo[to] {
				c.create(p, to)
			}
		}
	}
}

// create makes a message. One that needs no confirmation goes now or never.
func (c *client) create(p *scenario.Publish, to scenario.Destination) {
	h := &c.fleet.history
	if *p.QoS == 0 && !c.online() {
		return
	}
	c.serial, c.sentTo[to] = c.serial+1, true
	m := &history.Message{
		Number: len(h.Messages), Producer: c.Client, Serial: c.serial, To: to, QoS: c.qos(*p.QoS), Size: int(p.Size), Created: c.fleet.stamp(),
	}
	if h.Messages = append(h.Messages, m); m.QoS == 0 {
		c.protocol.publish(&outgoing{Message: m})
		return
	}
	m.Owed, c.outbox = c.group.owedFor(to), append(c.outbox, &outgoing{Message: m})
	c.pump()
}

// window is the part of the outbox that may be in flight.
func (c *client) window() []*outgoing { return c.outbox[:min(len(c.outbox), int(c.class.InFlight))] }

// pump sends, in order, what has not yet gone on this connection.
func (c *client) pump() {
	for _, o := range c.window() {
		if c.online() && o.link != c.link {
			o.link, o.asked = c.link, c.fleet.stamp()
			c.protocol.publish(o)
		}
	}
}

// copyOf records one more sending of a message.
func (c *client) copyOf(m *history.Message, to scenario.Destination) *history.Copy {
	h := &c.fleet.history
	sent := &history.Copy{Number: len(h.Copies), Message: m, Conn: c.link.Connection, To: to, Sent: c.fleet.stamp()}
	sent.Root, h.Copies = sent, append(h.Copies, sent)
	return sent
}

// confirmed notes the broker's promise to keep a message.
func (c *client) confirmed(o *outgoing) {
	if c.answered(o.asked); o.Confirmed == 0 {
		o.Confirmed = c.fleet.stamp()
	}
}

// finish ends a message's handshake, which makes room for the next.
func (c *client) finish(o *outgoing) {
	if i := slices.Index(c.outbox, o); i >= 0 {
		copy(c.outbox[1:], c.outbox[:i])
		c.outbox = c.outbox[1:]
	}
	c.pump()
}

// abandonSent is what a clean session does with messages in doubt.
func (c *client) abandonSent() {
	for ; len(c.outbox) > 0 && c.outbox[0].link != nil; c.outbox = c.outbox[1:] {
		c.outbox[0].Abandoned = c.fleet.stamp()
	}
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
	f := c.fleet
	digits, _, _ := bytes.Cut(body, []byte(" "))
	if n, err := strconv.Atoi(string(digits)); err == nil && n >= 0 && n < len(f.history.Copies) {
		if sent := f.history.Copies[n]; bytes.Equal(body, f.bodyOf(sent)) {
			return sent
		}
	}
	c.garbage(fmt.Sprintf("a body that nobody sent, %.40q", body))
	return nil
}

// checkName makes garbage of a copy that came under another name than it was sent to.
func (c *client) checkName(sent *history.Copy, got []byte, want string) {
	if string(got) != want && sent.Message.Producer.Group == c.Group {
		c.garbage(fmt.Sprintf("%s under the name %.80q", sent.Message, got))
	}
}

// deliver records a delivery, and hands it to the application.
func (c *client) deliver(in *incoming) {
	f, l := c.fleet, c.link
	in.Conn, in.Seen, in.Answered = l.Connection, f.stamp(), l.Answered
	if in.subscription != nil {
		in.Subscription = in.subscription.Subscription
	}
	if in.Copy != nil {
		if f.history.Deliveries = append(f.history.Deliveries, in.Delivery); !in.Hidden {
			f.arrived[in.Arrival()] = struct{}{}
		}
	}
	if in.QoS > 0 {
		if l.inbox = append(l.inbox, in); len(l.inbox) == 1 {
			c.work(l)
		}
	}
}

// work takes the deliveries one at a time, and acknowledges each when it is done.
func (c *client) work(l *link) {
	in := l.inbox[0]
	var takes time.Duration
	if in.subscription != nil {
		takes = in.subscription.spec.Work.Pick(c.random)
	}
	c.fleet.loop.After(takes, func() {
		if c.link != l {
			return
		}
		l.inbox = l.inbox[1:]
		if c.protocol.acknowledge(in); len(l.inbox) > 0 {
			c.work(l)
		}
	})
}
