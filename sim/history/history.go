// Package history is the record of one run, as its clients saw it. The fleet writes it;
// the checker and the report read it. It knows nothing of the broker's insides.
package history

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"actormq/internal/base/pack"
	"actormq/sim/scenario"
)

// Moment is a time since the run began. No two things happen at the same one, and 0 means never.
type Moment = time.Duration

// History lists each kind of thing in the order in which it happened.
type History struct {
	Clients       []*Client
	Subscriptions []*Subscription
	Connections   []*Connection
	Messages      []*Message
	Copies        []*Copy
	Deliveries    []*Delivery
	Faults        []Fault
	Garbage       []Garbage
	// Traffic and faults run from Began to Calm.
	Began, Calm, Ended Moment
}

// Client is a device or a backend.
type Client struct {
	Number             int // its index in the history, as for the other types
	Group, Class, Name string
	Protocol           scenario.Protocol
}

func (c *Client) String() string { return c.Group + "/" + c.Name }

// Subscription is one client's topic filter, or a queue with all of its consumers.
type Subscription struct {
	Number int
	Group  string
	To     scenario.Destination
	// Clients are its one subscriber, or the queue's consumers.
	Clients []*Client
	QoS     uint8
	// Durable says that messages wait for it while its clients are away.
	Durable bool
	// Ordered says that it is promised each producer's order; competing consumers are not.
	Ordered    bool
	MaxLatency time.Duration // 0 for no bound
}

func (s *Subscription) String() string {
	if s.To.Queue != "" {
		return fmt.Sprintf("the queue %s of %s", s.To.Queue, s.Group)
	}
	return fmt.Sprintf("%s's subscription to %s", s.Clients[0], s.To.Topic)
}

// Connection is one attempt of a client to be online.
type Connection struct {
	Number                int
	Client                *Client
	Opened, Online, Ended Moment
	Cause                 string // of the end
	// Answered is when the client sent the last request that the broker answered. The broker still held
	// the connection then, and has promised that every acknowledgement before it is on disk.
	Answered Moment
}

// Message is one thing that an application wants sent.
type Message struct {
	Number   int
	Producer *Client
	Serial   int // among the producer's, from 1
	To       scenario.Destination
	QoS      uint8
	Size     int
	// Abandoned is when a clean session ended with the message in doubt.
	Created, Confirmed, Abandoned Moment
	// Owed lists who must get it once it is confirmed, forwarded or not.
	Owed []*Subscription
}

func (m *Message) String() string { return fmt.Sprintf("message %d of %s", m.Serial, m.Producer) }

// Copy is one sending of a message. Its body holds its number, so a producer's
// resend is never mistaken for a broker's repeat.
type Copy struct {
	Number  int
	Message *Message
	Conn    *Connection
	To      scenario.Destination
	Sent    Moment
	// Root is shared by copies of which the broker may keep only one: the resends of
	// a QoS 2 message, and transactions that each forward the same delivery.
	Root *Copy
	// Forwards is the delivery that it passes on, in a transaction whose COMMIT was sent at Committed.
	Forwards  *Delivery
	Committed Moment
}

// Delivery is a copy's arrival at a client.
type Delivery struct {
	Copy *Copy
	Conn *Connection
	// Subscription is nil if the client asked for no such thing.
	Subscription *Subscription
	// Acked is when the acknowledgement, or the COMMIT that holds it, was sent.
	Seen, Acked Moment
	// Answered is the connection's, as it stood then.
	Answered Moment
	ID       string // MQTT's packet id, or STOMP's message-id
	QoS      uint8  // 0 if it needs no acknowledgement
	Flagged  bool   // as a repeat
	// Hidden says that its QoS 2 packet id was still in use, so the application was not told.
	Hidden bool
}

// Arrival is a message as one subscription gets it, however often.
type Arrival struct {
	Subscription *Subscription
	Message      *Message
}

// Arrival returns what the delivery is an instance of.
func (d *Delivery) Arrival() Arrival { return Arrival{d.Subscription, d.Copy.Message} }

// Fault is one that was injected.
type Fault struct {
	Kind    scenario.FaultKind
	Client  *Client // nil for the broker's
	At      Moment
	Lasting time.Duration
	Detail  string
}

func (f Fault) String() string {
	text := string(f.Kind)
	if f.Detail != "" {
		text += " " + f.Detail
	}
	if f.Lasting > 0 {
		text += " for " + f.Lasting.Round(time.Millisecond).String()
	}
	return text
}

// Garbage is something received that nobody sent.
type Garbage struct {
	Conn *Connection
	Seen Moment
	What string
}

// Digest is equal for equal histories, to the nanosecond.
func (h *History) Digest() string {
	hash := sha256.New()
	var line []byte
	add := func(text string, numbers ...time.Duration) {
		line = pack.Text(line[:0], text)
		for _, n := range numbers {
			line = pack.Int(line, int64(n))
		}
		hash.Write(line)
	}
	for _, c := range h.Connections {
		add(c.Client.Name, c.Opened, c.Online, c.Ended, c.Answered)
	}
	for _, m := range h.Messages {
		add(m.To.Name(), m.Created, m.Confirmed, m.Abandoned)
	}
	for _, c := range h.Copies {
		add(c.Conn.Client.Name, c.Message.Created, c.Sent, c.Committed)
	}
	for _, d := range h.Deliveries {
		if add(d.ID, d.Copy.Sent, d.Conn.Opened, d.Seen, d.Acked); d.Flagged {
			add("again")
		}
	}
	for _, f := range h.Faults {
		add(f.Detail, f.At, f.Lasting)
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// Clock shows a moment as hours, minutes and seconds.
func Clock(at Moment) string {
	ms := at.Milliseconds()
	return fmt.Sprintf("%d:%02d:%02d.%03d", ms/3_600_000, ms/60_000%60, ms/1000%60, ms%1000)
}
