package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"actormq/internal/server/config"
)

// Class is a number of clients that behave alike.
type Class struct {
	Name          string          `json:"name"`
	Count         Count           `json:"count"`
	Protocol      Protocol        `json:"protocol"`
	CleanSession  bool            `json:"clean_session"`
	SessionExpiry config.Duration `json:"session_expiry"` // 0 for never
	KeepAlive     config.Duration `json:"keep_alive"`
	Latency       Span            `json:"latency"`   // of its network, one way
	InFlight      Count           `json:"in_flight"` // sends that await their confirmation
	Joins         Span            `json:"joins"`     // this long after the traffic has begun; 0 for before
	Will          *Will           `json:"will"`
	// Failover has it repeat its sends and transactions after a reconnect, as the JMS client does.
	Failover     bool        `json:"failover"`
	XA           bool        `json:"xa"` // its transactions have two phases
	DuplicateIDs bool        `json:"duplicate_ids"`
	Publish      []Publish   `json:"publish"`
	Subscribe    []Subscribe `json:"subscribe"`
}

// Member names the class's i-th client, counting from 0.
func (c *Class) Member(i int) string { return fmt.Sprintf("%s-%d", c.Name, i+1) }

// Validate implements config.Validator.
func (c *Class) Validate() error {
	const maxInFlight = 10_000
	c.Count, c.InFlight = cmp.Or(c.Count, 1), cmp.Or(c.InFlight, 16)
	c.KeepAlive = cmp.Or(c.KeepAlive, config.Duration(15*time.Second))
	c.Latency = cmp.Or(c.Latency, Span{200 * time.Microsecond, 2 * time.Millisecond})
	switch keepAlive := time.Duration(c.KeepAlive); {
	case keepAlive%time.Second != 0 || keepAlive > 12*time.Hour:
		return refuse("keep_alive", "it must be whole seconds, up to 12h")
	case keepAlive < 4*c.Latency.Most:
		return refuse("latency", "it must be under a quarter of the keep_alive, %s, or no login could finish", keepAlive)
	case c.InFlight > maxInFlight:
		return refuse("in_flight", "it may be up to %d", maxInFlight)
	case c.CleanSession && c.SessionExpiry > 0:
		return refuse("session_expiry", "a clean session ends with its connection")
	}
	for i, s := range c.Subscribe {
		for _, earlier := range c.Subscribe[:i] {
			if s.Topic != "" && s.Overlaps(earlier.Destination) {
				return config.At(refuse("topic", "it overlaps %q, and brokers differ on how many copies that gives", earlier.Topic), "subscribe", position(i))
			}
		}
	}
	return cmp.Or(checkSeconds("session_expiry", c.SessionExpiry), checkName(c.Name))
}

// Will is what the broker publishes for a client that goes without a goodbye.
type Will struct {
	Topic  string          `json:"topic"`
	QoS    *QoS            `json:"qos"`
	Retain bool            `json:"retain"`
	Delay  config.Duration `json:"delay"`
}

// Validate implements config.Validator.
func (w *Will) Validate() error {
	switch w.QoS = cmp.Or(w.QoS, new(QoS(1))); {
	case w.Topic == "":
		return errors.New(`it needs "topic"`)
	case strings.ContainsAny(strings.ReplaceAll(w.Topic, Self, ""), "+#{}"):
		return refuse("topic", "it may hold %s, and no wildcard", Self)
	}
	return cmp.Or(Destination{Topic: w.Topic}.check(), checkSeconds("delay", w.Delay))
}
