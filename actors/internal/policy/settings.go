// Package policy is what an operator allows: a group's settings and quotas, the policies of its queues,
// and the rights of a login. It holds no state.
package policy

import (
	"slices"
	"time"

	"actormq/internal/base/message"
)

// Settings are what an operator chooses for one group. The zero value gives the defaults.
type Settings struct {
	Quota    Quota
	Limits   Limits
	Policies []Policy
	// WhenFull is Hold or Refuse: what a send meets at the disk quota, or on a full disk.
	WhenFull Outcome
	// HoldTimeout refuses a send that has been blocked for room this long; 0 for never.
	HoldTimeout time.Duration
	// DefaultTTL is for messages whose sender gave no time to live, and MaxTTL bounds those that senders give.
	DefaultTTL, MaxTTL time.Duration

	Routes []Route
	// VirtualTopics replace the usual one, unless they are nil.
	VirtualTopics []VirtualTopic
	// Destinations and Subscribers exist before any client asks for them.
	Destinations []message.Destination
	Subscribers  []Subscriber
	Bridges      []Bridge
	// Statistics answers the requests that clients make of ActiveMQ's statistics plugin.
	Statistics bool

	// DuplicateWindow is how many duplicate ids are remembered; 0 for DefaultDuplicateWindow.
	DuplicateWindow int
	// SlowSubscriberBytes is how much may wait for one subscriber before its
	// non-persistent topic messages are dropped; 0 for DefaultSlowSubscriberBytes.
	SlowSubscriberBytes int64
	// DropDenied is Mosquitto's way with what a login's rules deny. A send that its protocol cannot refuse
	// is confirmed, dropped and counted, and so is a will. A shared subscription is filtered for each member.
	DropDenied bool
	// SetUserID has the broker name the sender's login in each message. What a client claims there is never passed on.
	SetUserID bool
	// KeepSender has each message remember the client that sent it, for the broker's own use.
	KeepSender bool

	derived
}

// derived is what Compile works out, so that no send has to.
type derived struct {
	queueRoutes, topicRoutes message.Tree[int] // indexes of Routes
	declared                 map[message.Destination]bool
	targets                  map[message.Destination]bool // those that routes name outright
	declaredSubscribers      map[string]bool
	declaredTopics           map[subscriberKey][]message.Destination
	keepsLast                bool
}

// Compile returns the settings in the form that their methods need.
func (s Settings) Compile() *Settings {
	s.derived = derived{keepsLast: slices.ContainsFunc(s.Policies, func(p Policy) bool { return p.KeepLast > 0 })}
	if s.VirtualTopics == nil {
		s.VirtualTopics = usualVirtualTopics
	}
	s.indexRoutes()
	s.indexDeclared()
	return &s
}

// LimitLifetime gives a new message the time to live that the settings call for.
func (s *Settings) LimitLifetime(m *message.Message, now int64) {
	if m.Expires == 0 && s.DefaultTTL > 0 {
		m.Expires = now + s.DefaultTTL.Milliseconds()
	} else if m.Expires != 0 && s.MaxTTL > 0 {
		m.Expires = min(m.Expires, now+s.MaxTTL.Milliseconds())
	}
}

// Defaults for what Settings leave at zero.
const (
	DefaultDuplicateWindow     = 100_000
	DefaultSlowSubscriberBytes = 32 << 20
	DefaultMemoryBytes         = 256 << 20
	DefaultDeadLetterQueue     = "ActiveMQ.DLQ"
	DefaultRetryDelay          = time.Second
	DefaultRetryMaxDelay       = time.Minute
)

// Quota bounds a group. Zero means no bound, except where it says otherwise.
type Quota struct {
	Connections   int
	Destinations  int // queues, temporary destinations and topics with a retained message
	Subscriptions int // topic filters, queue consumers and stored sessions
	DiskBytes     int64
	// MemoryBytes bounds the messages, transactions, long names and caches that the group
	// holds in memory; 0 for DefaultMemoryBytes.
	MemoryBytes       int64
	MessagesPerSecond int64
	BytesPerSecond    int64
}

// Outcome is what happens at a limit.
type Outcome uint8

// The outcomes. Only the last three remove anything that was confirmed.
const (
	Hold       Outcome = iota // the producer waits
	Refuse                    // the producer gets an error
	DropOldest                // the oldest waiting messages are discarded
	DeadLetter                // the oldest waiting messages go to the dead-letter queue
	DropNewest                // the new message is confirmed and discarded
)
