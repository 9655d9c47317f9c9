package history

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"time"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/base/selector"
	"actormq/sim/scenario"
)

// Message is one thing that an application wants sent, or the will of one of its connections.
type Message struct {
	Number   int
	Producer *Client
	Serial   int // among the producer's, from 1
	To       scenario.Destination
	Via      scenario.Destination // if a route takes it there
	QoS      uint8
	Size     int
	Priority uint8
	// Properties all hold text.
	Properties   message.Properties
	Retain, Will bool
	Expiry       time.Duration
	// It is due after Delay, and then Repeat more times at that interval.
	Delay  time.Duration
	Repeat int
	// Refusable says that its group has a limit that may refuse it.
	Refusable bool
	// Abandoned is when its producer gave it up: it was refused, rolled back, or in doubt when a clean session ended.
	Created, Confirmed, Abandoned Moment
	// Owed lists who must get it once it is confirmed, forwarded or not, unless a rule removes it.
	Owed []*Subscription
}

func (m *Message) String() string {
	if m.Will {
		return fmt.Sprintf("will %d of %s", m.Serial, m.Producer)
	}
	return fmt.Sprintf("message %d of %s", m.Serial, m.Producer)
}

// Meets reports whether a selector takes it.
func (m *Message) Meets(condition *selector.Selector) bool {
	return condition == nil || condition.Matches(&message.Message{
		Persistent: m.QoS > 0, Priority: m.Priority, Headers: &message.Headers{Properties: m.Properties},
	}, 1)
}

// Poison reports whether it crashes the actors that handle it.
func (m *Message) Poison() bool {
	_, asks := m.Properties.Get(actors.CrashProperty)
	return asks
}

// Copy is one sending of a message. Its body holds its number, so a producer's
// resend is never mistaken for a broker's repeat.
type Copy struct {
	Number                   int
	Message                  *Message
	Conn                     *Connection
	To                       scenario.Destination
	Sent, Confirmed, Refused Moment
	// Root is shared by copies of which the broker may keep only one: the resends of a
	// QoS 2 message, of one with a duplicate id, and of a failover client.
	Root *Copy
	// MayBeOvertaken says that it repeats a copy which may have been refused, and later ones accepted, without its producer hearing of it.
	MayBeOvertaken bool
	// MayRepeat says that the session which remembered its root may have ended.
	MayRepeat bool
	// Forwards is the delivery that it passes on.
	Forwards *Delivery
	Tx       *Transaction
	// Owed lists the durable subscriptions and the queues that the broker has to store it for.
	Owed []*Subscription
}

// CopyIn returns the copy whose number a body starts with, or nil.
func (h *History) CopyIn(body []byte) *Copy { return h.CopyNumbered(NumberIn(body)) }

// CopyNumbered returns nil if there is no such copy.
func (h *History) CopyNumbered(n int) *Copy {
	if n < 0 || n >= len(h.Copies) {
		return nil
	}
	return h.Copies[n]
}

// NumberIn returns the number that a body starts with, or -1.
func NumberIn(body []byte) int {
	const maxDigits = 10
	digits, _, _ := bytes.Cut(body[:min(len(body), maxDigits)], []byte(" "))
	if n, err := strconv.Atoi(string(digits)); err == nil {
		return n
	}
	return -1
}

// SentTo is the destination that its producer names.
func (c *Copy) SentTo() scenario.Destination { return cmp.Or(c.own().Via, c.To) }

// Expiry is its time to live. A forwarded copy has none, and is neither delayed nor retained.
func (c *Copy) Expiry() time.Duration { return c.own().Expiry }

// Delay is how long the broker has to keep it back.
func (c *Copy) Delay() time.Duration { return c.own().Delay }

// Repeat is how many more times the broker sends it.
func (c *Copy) Repeat() int { return c.own().Repeat }

// Retain reports whether it becomes its topic's retained message.
func (c *Copy) Retain() bool { return c.own().Retain }

var plain Message

func (c *Copy) own() *Message {
	if c.Forwards != nil {
		return &plain
	}
	return c.Message
}

// Transaction is some copies and acknowledgements that take effect together, or not at all.
type Transaction struct {
	// Ending is when its client first asked to prepare it, commit it or roll it back.
	// Committed is when it asked for the commit. Confirmed and Failed are when it learned the outcome.
	Ending, Committed, Confirmed, Failed Moment
	Copies                               []*Copy
}

// Delivery is a copy's arrival at a client.
type Delivery struct {
	Copy *Copy
	Conn *Connection
	// Subscription is nil if the client asked for no such thing.
	Subscription *Subscription
	// Acked is when the client acknowledged or rejected it, in Tx if that is set.
	Seen, Acked Moment
	Tx          *Transaction
	// Answered is the connection's, as it stood then.
	Answered Moment
	ID       string // MQTT's packet id, or the message id
	QoS      uint8  // 0 if it needs no acknowledgement
	Flagged  bool   // as a repeat
	Retained bool   // it came because the subscription was new
	Rejected bool
	// Hidden says that the client took it for a repeat, and did not tell the application:
	// its QoS 2 packet id was still in use, or a failover client knew its message id.
	Hidden bool
}

// Arrival is a message as one subscription gets it, however often.
type Arrival struct {
	Subscription *Subscription
	Message      *Message
}

// Arrival returns what the delivery is an instance of.
func (d *Delivery) Arrival() Arrival { return Arrival{d.Subscription, d.Copy.Message} }
