package actors

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/internal/pack"
	"actormq/persistence/keys"
)

// ConnectionAdvisory is the topic of ActiveMQ's connection advisories. Each has no body, and the
// properties event (connected or disconnected), clientId, connectionId, userName, remoteAddress and protocol.
const ConnectionAdvisory = "ActiveMQ.Advisory.Connection"

// presenceTopic is $SYS/presence/CLIENT-ID, with the id as one level in every protocol.
func presenceTopic(clientID string) message.Destination {
	return message.TopicNamed("$SYS.presence." + message.SwapMQTT(levelEscapes.Replace(clientID)))
}

var levelEscapes = strings.NewReplacer("%", "%25", "/", "%2F", "+", "%2B", "#", "%23", "*", "%2A", ">", "%3E", "\x00", "%00")

// presence is a connected client, as its events describe it.
//
// A connection publishes its own events, as its first and last sends, and a session admits one
// connection at a time, so a client id's events alternate. The record stored with the first event
// lets the next run publish the second after a crash.
type presence struct {
	ClientID     string `json:"client_id"`
	ConnectionID string `json:"-"`
	User         string `json:"user"`
	Address      string `json:"address"`
	Protocol     string `json:"protocol"`
}

func (p *presence) fields() [5]*string {
	return [...]*string{&p.ClientID, &p.ConnectionID, &p.User, &p.Address, &p.Protocol}
}

func readPresence(r *pack.Reader) (p presence) {
	for _, field := range p.fields() {
		*field = r.Text()
	}
	return p
}

// events returns the sends that announce the client's coming or going.
func (p presence) events(g *Group, from *producer, connected bool, reason string) []send {
	now, event := g.now(), "disconnected"
	if connected {
		event = "connected"
	}
	body, _ := json.Marshal(struct { // strings and a number cannot fail
		Event string `json:"event"`
		presence
		At     int64  `json:"at"`
		Reason string `json:"reason,omitempty"`
	}{event, p, now, reason})
	sys := &message.Message{To: presenceTopic(p.ClientID), Body: body, Kind: message.TextBody, Persistent: true, QoS: 1, Priority: message.DefaultPriority}
	advisory := &message.Message{To: message.TopicNamed(ConnectionAdvisory), Kind: message.NoBody, Priority: message.DefaultPriority}
	head := advisory.Edit()
	head.Type = "Advisory"
	head.Properties.Set("event", message.StringValue(event))
	for i, name := range [...]string{"clientId", "connectionId", "userName", "remoteAddress", "protocol"} {
		head.Properties.Set(name, message.StringValue(*p.fields()[i]))
	}
	from.stamp(sys, now)
	from.stamp(advisory, now)
	record := func(c *change) {
		key, value := keys.Named(keys.Of(keys.Online), p.ClientID), []byte{recordVersion}
		if !connected {
			c.batch.Delete(key)
			return
		}
		for _, field := range p.fields() {
			value = pack.Text(value, *field)
		}
		c.batch.Put(key, value)
	}
	refused := func(c *change, cause error) {
		c.record(sys.To.String(), sys, backlog.OverLimit, "a presence event found no room: "+cause.Error(), "")
		record(c)
	}
	return []send{
		{msg: sys, exempt: overdraw, noWait: true, sendExtras: &sendExtras{also: record, otherwise: refused}},
		{msg: advisory, exempt: overdraw, noWait: true},
	}
}

func (c *Client) presence() presence {
	l := &c.login
	return presence{ClientID: c.Name(), ConnectionID: l.ConnectionID, User: l.User, Address: l.Address, Protocol: l.Protocol}
}

// watched reports whether anyone would get the client's events. If not, they cost nothing.
func (c *Client) watched() bool {
	g, topic := c.group, presenceTopic(c.Name())
	g.mu.Lock()
	defer g.unlock()
	return topic.Check() == nil && len(g.routingOf(topic).routes)+len(g.routingOf(message.TopicNamed(ConnectionAdvisory)).routes) > 0
}

func (c *Client) announce() {
	if c.announced = c.watched(); c.announced {
		for _, s := range c.presence().events(c.group, c.producer, true, "") {
			c.enqueue(s)
		}
	}
}

func (c *Client) announceEnd() {
	if c.announced || c.watched() {
		for _, s := range c.presence().events(c.group, c.producer, false, describeEnd(c.cause)) {
			c.enqueue(s)
		}
	}
}

func describeEnd(cause error) string {
	switch {
	case cause == nil:
		return "the client disconnected"
	case errors.Is(cause, io.EOF):
		return "the connection was lost"
	}
	return cause.Error()
}
