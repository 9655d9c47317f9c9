package scenario

import (
	"fmt"
	"slices"

	"actormq/internal/server/config"
)

// Protocol is what a client speaks.
type Protocol string

// The protocols.
const (
	MQTT     Protocol = "mqtt" // 3.1.1
	MQTT5    Protocol = "mqtt5"
	STOMP    Protocol = "stomp"
	OpenWire Protocol = "openwire"
	AMQP     Protocol = "amqp"
)

// A class that names no protocol speaks the first of these that can do all that it does.
var (
	deviceProtocols  = []Protocol{MQTT, MQTT5, STOMP, OpenWire, AMQP}
	backendProtocols = []Protocol{STOMP, OpenWire, MQTT, MQTT5, AMQP}
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Protocol) UnmarshalText(text []byte) error { return config.OneOf(p, text, deviceProtocols...) }

// IsMQTT covers both versions.
func (p Protocol) IsMQTT() bool { return p == MQTT || p == MQTT5 }

// Listener is the kind of listener that serves it.
func (p Protocol) Listener() config.Protocol {
	if p == MQTT5 {
		return config.MQTT
	}
	return config.Protocol(p)
}

// feature is something that only some protocols can do.
type feature struct {
	name      string
	protocols []Protocol
}

// features lists those that the class uses.
func (c *Class) features() (used []feature) {
	var (
		mqtt     = []Protocol{MQTT, MQTT5}
		jms      = []Protocol{STOMP, OpenWire, AMQP}
		notMQTT3 = []Protocol{MQTT5, STOMP, OpenWire, AMQP}
	)
	add := func(uses bool, name string, protocols ...Protocol) {
		if uses {
			used = append(used, feature{name, protocols})
		}
	}
	add(c.Will != nil, "wills", mqtt...)
	add(c.Will != nil && c.Will.Delay > 0, "delayed wills", MQTT5)
	add(c.SessionExpiry > 0, "session expiry", MQTT5)
	add(c.Failover, "failover", OpenWire)
	add(c.XA, "XA", OpenWire)
	add(c.DuplicateIDs, "duplicate ids", notMQTT3...)
	for _, p := range c.Publish {
		add(p.SentTo().Queue != "", "queues", jms...)
		add(p.Retain, "retained messages", MQTT, MQTT5, STOMP, OpenWire)
		add(p.Expiry > 0, "message expiry", notMQTT3...)
		add(len(p.Properties) > 0, "properties", notMQTT3...)
		add(len(p.Priority) > 0, "priorities", jms...)
		add(p.Delay.Most > 0, "scheduled messages", jms...)
		add(p.Transaction > 0, "transactions", jms...)
	}
	for _, s := range c.Subscribe {
		add(s.Queue != "", "queues", jms...)
		add(s.Queue != "" && !s.IsOne(), "way to tell which of several queues a message came from", STOMP, OpenWire)
		add(s.Share != "", "$share", mqtt...)
		add(s.IsPresence(), "presence events", mqtt...)
		add(s.Selector != "", "selectors", jms...)
		add(s.Reject > 0, "way to reject a message", notMQTT3...)
	}
	return used
}

// CanSpeak says why the class cannot do all that it does in this protocol.
func (c *Class) CanSpeak(p Protocol) error {
	for _, f := range c.features() {
		if !slices.Contains(f.protocols, p) {
			return fmt.Errorf("%s has no %s; use one of %v", p, f.name, f.protocols)
		}
	}
	return nil
}

// Protocols lists all that the class could speak: its own, and then the others.
func (c *Class) Protocols() []Protocol {
	others := slices.DeleteFunc(slices.Clone(deviceProtocols), func(p Protocol) bool { return p == c.Protocol || c.CanSpeak(p) != nil })
	return append([]Protocol{c.Protocol}, others...)
}

func (c *Class) chooseProtocol(usual []Protocol) error {
	if c.Protocol != "" {
		return config.At(c.CanSpeak(c.Protocol), "protocol")
	}
	i := slices.IndexFunc(usual, func(p Protocol) bool { return c.CanSpeak(p) == nil })
	if i < 0 {
		return fmt.Errorf("no one protocol can do all of this, so split it: %w", c.CanSpeak(usual[0]))
	}
	c.Protocol = usual[i]
	return nil
}
