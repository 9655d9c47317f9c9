package fleet

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"actormq/sim/history"
	"actormq/sim/scenario"
)

// client is a device or a backend. It outlives its connections, as one that keeps its state on flash would.
type client struct {
	*history.Client
	fleet     *Fleet
	group     *group
	class     *scenario.Class
	account   Account
	random    *rand.Rand
	consumers []*consumer
	protocol  protocol
	session
	producer
	activeFaults

	link      *link // nil between connections
	failures  int   // since it was last online for a while
	lastCause string
	waiting   bool // to connect
}

// protocol is how a client speaks. It works on the client's present link.
type protocol interface {
	login()
	// read deals with the frame at the start of data, and returns its length, or 0 if it is not whole.
	read(data []byte) (used int, err error)
	// subscribe follows the login. It reports how many answers it awaits, for each of which it calls granted.
	subscribe() (requests int)
	publish(*outgoing)
	// settle acknowledges a delivery, or rejects it.
	settle(*incoming)
	ping()
	goodbye()
	// erase follows the login that is made after the run, and removes what the broker keeps for the client.
	erase()
	// steps lists the places where this client's traffic can be cut. The first two are the login's.
	steps() []step
}

func (f *Fleet) addClient(g *group, class *scenario.Class, name string, speaks scenario.Protocol) {
	c := &client{fleet: f, group: g, class: class, account: f.broker.Account(g.Group, class), random: f.random(forNetwork, len(f.clients))}
	c.Client = &history.Client{
		Number: len(f.clients), Group: g.Name, Class: class.Name, Name: name, Protocol: speaks,
		KeepAlive: time.Duration(class.KeepAlive), Clean: class.CleanSession,
	}
	switch speaks {
	case scenario.MQTT, scenario.MQTT5:
		c.protocol = &mqtt{client: c, held: make(map[uint16]bool)}
	case scenario.STOMP:
		c.protocol = &stomp{client: c}
	case scenario.OpenWire:
		c.protocol, c.KeepAlive = newOpenWire(c), min(c.KeepAlive, maxSilence)
	case scenario.AMQP:
		c.protocol, c.KeepAlive = &amqp{client: c}, min(c.KeepAlive, maxSilence)
	}
	c.addConsumers()
	f.clients, g.clients, f.history.Clients = append(f.clients, c), append(g.clients, c), append(f.history.Clients, c.Client)
}

// maxSilence is half of what brokers allow in the protocols where they have a say.
const maxSilence = 15 * time.Second

// qos is as much of a level as the client's protocol has.
func (c *client) qos(level scenario.QoS) uint8 {
	if !c.Protocol.IsMQTT() {
		level = min(level, 1)
	}
	return uint8(level)
}

func (c *client) online() bool { return c.link != nil && c.link.Online != 0 }

func (c *client) ready() bool { return c.online() && c.link.subscribing == 0 }

// busy reports whether it has anything left to do.
func (c *client) busy() bool {
	return !c.ready() || len(c.outbox)+len(c.link.inbox)+c.transactions > 0
}

func (c *client) connect() {
	f := c.fleet
	if c.waiting = false; f.phase == leaving {
		return
	}
	if wait := max(c.awayUntil, c.darkUntil) - f.loop.Now(); wait > 0 || c.deleting {
		c.connectAfter(max(wait, 0) + c.within(200*time.Millisecond))
		return
	}
	c.dial()
	c.link.wrongPassword, c.wrongPassword = c.wrongPassword, false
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

// password is that of the present login.
func (c *client) password() string {
	if c.link.wrongPassword {
		return "not " + c.account.Password
	}
	return c.account.Password
}

// loggedIn is the broker's answer to the login.
func (c *client) loggedIn() {
	f, l := c.fleet, c.link
	if l.Online = f.stamp(); f.phase == leaving {
		c.protocol.erase()
		f.loop.After(500*time.Millisecond, c.sayGoodbye)
		return
	}
	if l.wrongPassword {
		f.find(history.Leaked, "%s was let in with a wrong password", c.Client)
	}
	c.noteAbsence()
	l.Answered = l.Opened
	if l.subscribing = c.protocol.subscribe(); c.ready() {
		c.resumed()
	}
	c.pump()
}

// answered notes the broker's reply to a request that was sent at this moment.
func (c *client) answered(asked history.Moment) {
	if c.link.Answered = max(c.link.Answered, asked); c.ready() {
		c.heldAt = max(c.heldAt, asked)
	}
}

func (c *client) sayGoodbye() {
	if c.online() {
		c.link.Goodbye = c.fleet.stamp()
		c.protocol.goodbye()
	}
}

// joinTime is left to the first logins, whose several round trips may take longer than a short keep-alive.
const joinTime = 10 * time.Second

// keepAlive pings, and gives up a connection that stays silent until the next ping is due.
func (c *client) keepAlive(l *link) {
	c.fleet.loop.After(c.KeepAlive, func() {
		switch {
		case c.link != l || c.fleet.phase == leaving:
		case !c.ready() && c.fleet.phase == joining && c.fleet.loop.Now() < joinTime:
			c.keepAlive(l)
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
	l.Ended, l.Cause, c.lastCause = f.stamp(), cause, cause
	c.abandonTransactions(l)
	if c.class.CleanSession && c.Protocol.IsMQTT() {
		c.abandonSent()
	}
	if l.Online != 0 && (!l.closing && l.subscribing == 0 || l.Ended-l.Online > time.Second) { // else the broker keeps refusing or closing it
		c.failures = 0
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
	for l.quiet, l.heardAt = false, c.fleet.loop.Now(); len(data) > 0 && c.link == l; {
		used, err := c.protocol.read(data)
		if err != nil {
			c.garbage("a malformed frame, %.40q", data)
			c.drop(err.Error(), true)
		}
		if used == 0 {
			break
		}
		data = data[used:]
	}
	l.partial = data
}

func (c *client) garbage(format string, values ...any) {
	c.fleet.find(history.Corrupted, "%s received "+format, append([]any{c.Client}, values...)...)
}

// leave ends the client's part, even in a run that was interrupted among its faults. One
// for which the broker keeps something logs in once more, to erase that.
func (c *client) leave() {
	c.activeFaults = activeFaults{}
	c.sayGoodbye()
	c.drop("", true)
	if c.hasSession() || slices.ContainsFunc(c.consumers, (*consumer).stored) {
		c.fleet.loop.After(500*time.Millisecond, func() {
			c.dial()
			c.protocol.login()
		})
	}
}
