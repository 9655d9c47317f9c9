// Package history is the record of one run: what its clients saw, what its operators did and, in a
// simulation, what the broker then said that it had. The fleet writes it; the checker and the report read it.
package history

import (
	"fmt"
	"time"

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
	Presence      []Presence
	Faults        []Fault
	Actions       []*Action
	Findings      []Finding
	Takeovers     []Takeover
	// ClockSkew is how far apart the clocks of a cluster's nodes may be.
	ClockSkew time.Duration
	// Audit is nil for a broker that is not simulated.
	Audit *Audit
	// Traces are those of its groups.
	Traces []Trace
	// Removed is when a rule last took each message from a subscription. The checker fills it in.
	Removed map[*Message]Moment
	// Traffic and faults run from Began to Calm.
	Began, Calm, Ended Moment
}

// Client is a device or a backend.
type Client struct {
	Number             int // its index in the history, as for the other types
	Group, Class, Name string
	Protocol           scenario.Protocol
	KeepAlive          time.Duration
	Clean              bool // nothing is kept for it between connections
}

func (c *Client) String() string { return c.Group + "/" + c.Name }

// Connection is one attempt of a client to be online.
type Connection struct {
	Number                int
	Client                *Client
	Opened, Online, Ended Moment
	Cause                 string // of the end
	// Answered is when the client sent the last request that the broker answered. The broker still held
	// the connection then, and has promised that every acknowledgement before it is on disk.
	Answered Moment
	// Subscribed is when the broker had granted all its subscriptions, if it asked for them.
	Subscribed Moment
	Goodbye    Moment
}

// Presence is an event that says that a client has come or gone.
type Presence struct {
	Subscription *Subscription
	Of           string // a client's name
	Connected    bool
	Seen         Moment
	// Event is its whole text, by which a repeat is known.
	Event   string
	Flagged bool
}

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

// Takeover is the start of a node's term as the leader of a group, which it knows by its number.
type Takeover struct {
	At    Moment
	Node  string
	Group int
	Term  uint64
}

// Action is something that an operator did, or tried to.
type Action struct {
	Kind           scenario.ActionKind
	Group, Address string // the address is empty if it was done to clients
	// Done is when the broker confirmed it; Undone, when the operator began to end a pause or a suspension.
	Began, Done, Undone Moment
	Answered            Moment // in any way; 0 if it never was
}

// Finding is a broken promise that was plain as it happened.
type Finding struct {
	Kind FindingKind
	At   Moment
	What string
	Rule string // is the same for findings of the same kind
}

// Find returns a finding.
func Find(kind FindingKind, at Moment, format string, values ...any) Finding {
	return Finding{kind, at, fmt.Sprintf(format, values...), format}
}

// FindingKind says which count a finding adds to.
type FindingKind uint8

// The kinds.
const (
	Corrupted FindingKind = iota
	Leaked
	Lost
	Exceeded
	Miscounted
	Undrained
	Diverged
	Mistraced
)

// Audit is what the broker had, and had removed, once the run had drained.
type Audit struct {
	Waiting   []Stored
	Retained  []Stored
	Removals  []Removal
	Scheduled int64 // messages that have yet to be sent
}

// Stored is a copy that waits at an address, or that is a topic's retained message.
type Stored struct {
	Group, Address string
	Copy           *Copy
}

// Removal is the broker's record of messages that a rule removed from an address.
type Removal struct {
	Stored  // with no copy if it only counts them
	Count   int
	At      Moment // at the earliest
	Reason  string
	MovedTo string // an address, if any
}

// Clock shows a moment as hours, minutes and seconds.
func Clock(at Moment) string {
	ms := at.Milliseconds()
	return fmt.Sprintf("%d:%02d:%02d.%03d", ms/3_600_000, ms/60_000%60, ms/1000%60, ms%1000)
}
