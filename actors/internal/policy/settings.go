// Package policy is what an operator allows: a group's settings and quotas, the policies of its queues,
// and the rights of a login. It holds no state.
package policy

import "time"

// Settings are what an operator chooses for one group. The zero value gives the defaults.
type Settings struct {
	Quota    Quota
	Policies []Policy
	// WhenFull is Hold or Refuse: what a send meets at the disk quota, or on a full disk.
	WhenFull Outcome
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

// The outcomes. Only the last two remove anything that was confirmed.
const (
	Hold       Outcome = iota // the producer waits
	Refuse                    // the producer gets an error
	DropOldest                // the oldest waiting messages are discarded
	DeadLetter                // the oldest waiting messages go to the dead-letter queue
)
