// Package scenario reads the files that describe a simulation: groups, their devices and
// backends, the traffic and the faults. docs/simulator.md explains every key.
package scenario

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"actormq/internal/server/config"
)

// Scenario is one file, with the defaults filled in.
type Scenario struct {
	// Name is what it was loaded by: a shipped scenario's name, or a file's.
	Name     string          `json:"-"`
	Summary  string          `json:"summary"`
	Duration config.Duration `json:"duration"`
	// Drain is how long the backlog may take to clear once the faults have stopped.
	Drain  config.Duration `json:"drain"`
	Groups []Group         `json:"groups"`
	Faults []Fault         `json:"faults"`
}

// Group is a device group. Its names and client ids are its own.
type Group struct {
	Name string `json:"name"`
	// Quota is for the simulated broker; User and Password are for a real one.
	Quota    config.Quota `json:"quota"`
	User     string       `json:"user"`
	Password string       `json:"password"`
	Devices  []Class      `json:"devices"`
	Backends []Class      `json:"backends"`
}

// Classes returns the group's devices, and then its backends.
func (g *Group) Classes() (classes []*Class) {
	for _, list := range [][]Class{g.Devices, g.Backends} {
		for i := range list {
			classes = append(classes, &list[i])
		}
	}
	return classes
}

// Class is a number of clients that behave alike.
type Class struct {
	Name         string          `json:"name"`
	Count        Count           `json:"count"`
	Protocol     Protocol        `json:"protocol"`
	CleanSession bool            `json:"clean_session"`
	KeepAlive    config.Duration `json:"keep_alive"`
	Latency      Span            `json:"latency"`   // of its network, one way
	InFlight     Count           `json:"in_flight"` // sends that await their confirmation
	Publish      []Publish       `json:"publish"`
	Subscribe    []Subscribe     `json:"subscribe"`
}

// Member names the class's i-th client, counting from 0.
func (c *Class) Member(i int) string { return fmt.Sprintf("%s-%d", c.Name, i+1) }

// UsesQueues reports whether its clients can only speak STOMP.
func (c *Class) UsesQueues() bool {
	return slices.ContainsFunc(c.Publish, func(p Publish) bool { return p.Queue != "" }) ||
		slices.ContainsFunc(c.Subscribe, func(s Subscribe) bool { return s.Queue != "" })
}

// Destination is a topic or a queue, spelled as in MQTT.
type Destination struct {
	Topic string `json:"topic"`
	Queue string `json:"queue"`
}

// Name is the topic's or the queue's.
func (d Destination) Name() string { return d.Topic + d.Queue }

// Covers reports whether a subscription to d gets what is sent to the other.
func (d Destination) Covers(other Destination) bool {
	return d == other || d.Topic != "" && other.Topic != "" && overlap(d.Topic, other.Topic)
}

// Self, in a name, stands for the client's own id. "{CLASS}" stands for that of any client of a class.
const Self = "{id}"

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

// Peer returns the class that the name's "{CLASS}" stands for, or "".
func (d Destination) Peer() string {
	return strings.Trim(placeholder.FindString(strings.ReplaceAll(d.Name(), Self, "")), "{}")
}

// Publish is a flow of messages from each client of a class.
type Publish struct {
	Destination
	QoS   *QoS            `json:"qos"`
	Every config.Duration `json:"every"` // on average
	Burst Count           `json:"burst"` // messages each time
	Size  config.Size     `json:"size"`
}

// Subscribe is a subscription of each client of a class. They share a queue's messages.
type Subscribe struct {
	Destination
	QoS      *QoS  `json:"qos"`
	Work     Span  `json:"work"` // the time before each acknowledgement
	Prefetch Count `json:"prefetch"`
	// MaxLatency makes a later delivery a violation; 0 for no bound.
	MaxLatency config.Duration `json:"max_latency"`
	// These are for queues.
	Order       Order  `json:"order"`
	Transaction Count  `json:"transaction"` // the most messages in one; 0 for none
	Forward     string `json:"forward"`     // a queue that gets each message, in the transaction
}

// Fault is something that goes wrong, once or again and again.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// On lists classes, as CLASS or GROUP/CLASS; for an actor crash, kinds of actor. Empty means all.
	On    []string        `json:"on"`
	Every config.Duration `json:"every"` // on average, for each client
	At    []Span          `json:"at"`    // to all at once
	For   Span            `json:"for"`
	By    Span            `json:"by"` // what a delay adds to each packet, or a slow disk to each sync
}

// Hits reports whether a client's fault applies to this class.
func (f *Fault) Hits(g *Group, c *Class) bool {
	return len(f.On) == 0 || slices.ContainsFunc(f.On, func(on string) bool { return names(on, g, c) })
}

func names(on string, g *Group, c *Class) bool { return on == c.Name || on == g.Name+"/"+c.Name }

// FaultKind is a way to go wrong.
type FaultKind string

// The faults of a client and its network, and then those of the broker.
const (
	Tunnel     FaultKind = "tunnel"
	Handover   FaultKind = "handover"
	HalfOpen   FaultKind = "half-open"
	Cut        FaultKind = "cut"
	Delay      FaultKind = "delay"
	Absence    FaultKind = "absence"
	Kill       FaultKind = "kill"
	Stall      FaultKind = "stall"
	ActorCrash FaultKind = "actor-crash"
	PowerCut   FaultKind = "power-cut"
	SlowDisk   FaultKind = "slow-disk"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *FaultKind) UnmarshalText(text []byte) error {
	return config.OneOf(k, text, Tunnel, Handover, HalfOpen, Cut, Delay, Absence, Kill, Stall, ActorCrash, PowerCut, SlowDisk)
}

// OfBroker reports whether the fault is inside the broker, where only a simulation can put it.
func (k FaultKind) OfBroker() bool { return k == ActorCrash || k == PowerCut || k == SlowDisk }

// ActorKinds are the actors that can be crashed.
var ActorKinds = []string{"queue", "topic", "session", "subscription", "group", "connection"}

// Protocol is what a client speaks.
type Protocol string

// The protocols.
const (
	MQTT  Protocol = "mqtt"
	STOMP Protocol = "stomp"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Protocol) UnmarshalText(text []byte) error { return config.OneOf(p, text, MQTT, STOMP) }

// Order is how a queue's consumers keep each producer's messages in order. Empty means that they do not.
type Order string

// The orders.
const (
	Exclusive Order = "exclusive" // one consumer at a time gets all
	Grouped   Order = "grouped"   // each producer is a message group
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (o *Order) UnmarshalText(text []byte) error { return config.OneOf(o, text, Exclusive, Grouped) }

// QoS is MQTT's. In STOMP, 1 and 2 both mean persistent and acknowledged.
type QoS uint8

// UnmarshalText implements encoding.TextUnmarshaler.
func (q *QoS) UnmarshalText(text []byte) error {
	var digit string
	if err := config.OneOf(&digit, text, "0", "1", "2"); err != nil {
		return err
	}
	*q = QoS(digit[0] - '0')
	return nil
}

// Count is a whole number. A file may not set it to 0, which stands for the default.
type Count int

const maxCount = 100_000

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Count) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(strings.ReplaceAll(strings.TrimSpace(string(text)), "_", ""))
	if err != nil || n < 1 || n > maxCount {
		return fmt.Errorf("%q is not a whole number from 1 to %d", text, maxCount)
	}
	*c = Count(n)
	return nil
}

// Span is a time, or a range of times such as "5s to 40s".
type Span struct{ Least, Most time.Duration }

const longest = 365 * 24 * time.Hour

var spanSeparator = regexp.MustCompile(`\pZ+to\pZ+|\.\.|[-–]`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Span) UnmarshalText(text []byte) error {
	ends := spanSeparator.Split(string(text), 2)
	var least, most config.Duration
	if least.UnmarshalText([]byte(strings.TrimSpace(ends[0]))) != nil || most.UnmarshalText([]byte(ends[len(ends)-1])) != nil ||
		most < least || time.Duration(most) > longest {
		return fmt.Errorf(`%q is not a time such as 30s, or a rising range such as "5s to 2m", of up to a year`, text)
	}
	*s = Span{time.Duration(least), time.Duration(most)}
	return nil
}

// Pick returns any time in the range.
func (s Span) Pick(random *rand.Rand) time.Duration {
	return s.Least + time.Duration(random.Int64N(int64(s.Most-s.Least)+1))
}
