package fleet

import (
	"fmt"
	"math/rand/v2"
	"time"

	"actormq/sim/history"
	"actormq/sim/scenario"
)

// client is a device or a backend. It outlives its connections, as one that keeps its state on flash would.
type client struct {
	*history.Client
	fleet         *Fleet
	group         *group
	class         *scenario.Class
	random        *rand.Rand
	subscriptions []*subscription
	protocol      protocol

	link     *link // nil between connections
	failures int   // since it was last online
	waiting  bool  // to connect
	outbox   []*outgoing
	serial   int // of its last message
	sentTo   map[scenario.Destination]bool

	// What the faults have done to it.
	awayUntil, darkUntil, slowUntil time.Duration
	slowBy                          scenario.Span
	trap                            *trap
}

// protocol is a client's MQTT or STOMP. It works on the client's present link.
type protocol interface {
	login()
	// read deals with the frame at the start of data, and returns its length, or 0 if it is not whole.
	read(data []byte) (used int, err error)
	publish(*outgoing)
	acknowledge(*incoming)
	ping()
	goodbye()
	// erase removes what the broker keeps for the client, once the run is over.
	erase()
	// steps lists the places where this client's traffic can be cut. The first two are the login's.
	steps() []step
}

func (f *Fleet) addClient(g *group, class *scenario.Class, name string, speaks scenario.Protocol) {
	c := &client{fleet: f, group: g, class: class, random: f.random(forNetwork, len(f.clients)), Client: &history.Client{
		Number: len(f.clients), Group: g.Name, Class: class.Name, Name: name, Protocol: speaks,
	}}
	if c.sentTo = make(map[scenario.Destination]bool); speaks == scenario.MQTT {
		c.protocol = &mqtt{client: c, held: make(map[uint16]bool)}
	} else {
		c.protocol = &stomp{client: c}
	}
	for i := range class.Subscribe {
		c.subscriptions = append(c.subscriptions, g.subscribe(c, &class.Subscribe[i]))
	}
	f.clients, f.history.Clients = append(f.clients, c), append(f.history.Clients, c.Client)
}

// qos is as much of a level as the client's protocol has.
func (c *client) qos(level scenario.QoS) uint8 {
	if c.Protocol == scenario.STOMP {
		level = min(level, 1)
	}
	return uint8(level)
}

func (c *client) online() bool { return c.link != nil && c.link.Online != 0 }

func (c *client) ready() bool { return c.online() && c.link.subscribing == 0 }

func (c *client) connect() {
	f := c.fleet
	if c.waiting = false; f.phase == leaving {
		return
	}
	if wait := max(c.awayUntil, c.darkUntil) - f.loop.Now(); wait > 0 {
		c.connectAfter(wait + c.within(200*time.Millisecond))
		return
	}
	c.dial()
	f.history.Connections = append(f.history.Connections, c.link.Connection)
	c.link.Number = len(f.history.Connections)
	c.keepAlive(c.link)
	c.protocol.login()
}

func (c *client) connectAfter(wait time.Duration) {
	if !c.waiting {
		c.waiting = true
		c.fleet.loop.After(wait, c.connect)
	}
}

func (c *client) within(d time.Duration) time.Duration { return scenario.Span{Most: d}.Pick(c.random) }

// loggedIn is the broker's answer to the login.
func (c *client) loggedIn() {
	c.link.Online, c.failures = c.fleet.stamp(), 0
	c.answered(c.link.Opened)
}

// answered notes the broker's reply to a request that was sent at this moment.
func (c *client) answered(asked history.Moment) { c.link.Answered = max(c.link.Answered, asked) }

// keepAlive pings, and gives up a connection that stays silent until the next ping is due.
func (c *client) keepAlive(l *link) {
	c.fleet.loop.After(time.Duration(c.class.KeepAlive), func() {
		switch {
		case c.link != l || c.fleet.phase == leaving:
		case !c.ready() && c.fleet.phase == joining, !c.online():
			c.drop("the login got no answer", true)
		case l.quiet && l.deafUntil <= c.fleet.loop.Now():
			c.drop("its ping got no answer", true)
		default:
			l.quiet = true
			c.keepAlive(l)
			c.protocol.ping()
		}
	})
}

// drop gives up the connection, and plans the next. Unless it tells the broker, the socket stays open there.
func (c *client) drop(cause string, tell bool) {
	const firstBackoff, maxDoublings = 100 * time.Millisecond, 5
	f, l := c.fleet, c.link
	if l == nil {
		return
	}
	if c.link = nil; tell {
		l.hangUp()
	}
	switch f.phase {
	case leaving:
		return
	case joining:
		f.err = fmt.Errorf("%s could not log in and subscribe over %s: %s", c.Client, c.Protocol, cause)
		f.loop.Stop()
	default:
	}
	l.Ended, l.Cause = f.stamp(), cause
	if c.class.CleanSession && c.Protocol == scenario.MQTT {
		c.abandonSent()
	}
	backoff := firstBackoff << min(c.failures, maxDoublings)
	c.failures++
	c.connectAfter(backoff/2 + c.within(backoff))
}

// receive reads as many frames as have come whole.
func (c *client) receive(l *link, data []byte) {
	if len(l.partial) > 0 {
		data = append(l.partial, data...)
	}
	for l.quiet = false; len(data) > 0 && c.link == l && c.fleet.phase != leaving; {
		used, err := c.protocol.read(data)
		if err != nil {
			c.garbage(fmt.Sprintf("a malformed frame, %.40q", data))
			c.drop(err.Error(), true)
		}
		if used == 0 {
			break
		}
		data = data[used:]
	}
	l.partial = data
}

func (c *client) garbage(what string) {
	h := &c.fleet.history
	h.Garbage = append(h.Garbage, history.Garbage{Conn: c.link.Connection, Seen: c.fleet.stamp(), What: what})
}

// leave ends the client's part, even in a run that was interrupted among its faults.
func (c *client) leave() {
	c.darkUntil, c.slowUntil, c.trap = 0, 0, nil
	if c.online() {
		c.protocol.goodbye()
	}
	c.drop("", true)
	c.fleet.loop.After(500*time.Millisecond, c.protocol.erase)
}
