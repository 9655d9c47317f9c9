package actors

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"actormq/internal/message"
)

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

// Policy sets the rules for some queues or durable subscribers. Exactly one of
// Queue, Topic and Subscriber is set. Of the policies that match, the most specific applies, whole.
type Policy struct {
	Queue      string // pattern of queue names
	Topic      string // pattern; covers the durable subscribers with a filter inside it
	Subscriber string // a client id, or CLIENT:NAME; a last "*" stands for any ending

	Prioritize bool // deliver higher priorities first
	// DeadLetterQueue replaces DefaultDeadLetterQueue. "{name}" stands for the message's destination.
	DeadLetterQueue string
	// MaxDeliveries dead-letters a message that came back this many times; 0 for no limit.
	MaxDeliveries int
	// RetryOnNack makes a NACK a retry after RetryDelay, doubling up to RetryMaxDelay.
	RetryOnNack   bool
	RetryDelay    time.Duration
	RetryMaxDelay time.Duration

	MaxBytes int64
	MaxCount int64
	MaxAge   time.Duration
	WhenFull Outcome // at MaxBytes, MaxCount or MaxAge
	// AbandonAfter deletes a durable subscriber that has been away this long; 0 for never.
	AbandonAfter time.Duration
}

var defaultPolicy Policy

// policyFor picks the policy of a box. Among equally specific ones the last wins.
func (s *Settings) policyFor(b *box) *Policy {
	best, bestScore := &defaultPolicy, 0
	for i := range s.Policies {
		if score := s.Policies[i].fit(b); score > 0 && score >= bestScore {
			best, bestScore = &s.Policies[i], score
		}
	}
	switch {
	case b.kind == spillBox && best != &defaultPolicy: // a plain subscriber never holds a producer
		return &Policy{MaxBytes: best.MaxBytes, MaxCount: best.MaxCount, MaxAge: best.MaxAge, WhenFull: DropOldest}
	case b.kind == queueBox && best.limited() && s.takesDeadLetters(b.name) && !s.takesDeadLetters(best.Queue):
		// Limits that were meant for all queues would remove the very messages that they have put aside.
		unlimited := *best
		unlimited.MaxBytes, unlimited.MaxCount, unlimited.MaxAge = 0, 0, 0
		return &unlimited
	}
	return best
}

// takesDeadLetters reports whether a queue, or every queue of a pattern, is a dead-letter queue.
func (s *Settings) takesDeadLetters(queue string) bool {
	for i := range s.Policies {
		start, end, varies := strings.Cut(s.Policies[i].DeadLetterQueue, "{name}")
		if !varies && queue == start || varies && start+end != "" && strings.HasPrefix(queue, start) && strings.HasSuffix(queue, end) {
			return true
		}
	}
	return queue == DefaultDeadLetterQueue
}

// fit is 0 if the policy does not cover the box, and higher the more specific it is.
func (p *Policy) fit(b *box) int {
	switch {
	case b.kind.isQueue():
		if p.Queue != "" && message.Matches(p.Queue, b.name) {
			return specificity(p.Queue)
		}
	case b.kind == spillBox:
		return p.fitFilters(b.plain)
	case p.Subscriber == b.name:
		return math.MaxInt
	case p.Subscriber != "":
		if start, open := strings.CutSuffix(p.Subscriber, "*"); open && strings.HasPrefix(b.name, start) {
			return math.MaxInt/2 + len(start)
		}
	default:
		return p.fitFilters(b.subscriber)
	}
	return 0
}

func (p *Policy) fitFilters(s *subscriber) int {
	if p.Topic != "" && s != nil && slices.ContainsFunc(s.filters, func(f *filter) bool { return p.covers(f.To) }) {
		return specificity(p.Topic)
	}
	return 0
}

// covers reports whether a filter on this topic or pattern puts its subscriber under the policy.
func (p *Policy) covers(filter message.Destination) bool {
	return p.Topic != "" && message.Matches(p.Topic, filter.Name)
}

// rivals reports whether a new filter could put its subscriber under another policy than the present one.
func (s *Settings) rivals(present *Policy, filter message.Destination) bool {
	return slices.ContainsFunc(s.Policies, func(p Policy) bool {
		return p != *present && p.covers(filter) && (present.Topic == "" || specificity(p.Topic) >= specificity(present.Topic))
	})
}

func specificity(pattern string) int {
	score := 1
	for level := range strings.SplitSeq(pattern, ".") {
		switch level {
		case ">":
		case "*":
			score++
		default:
			score += 1000
		}
	}
	return score
}

// deadLetterQueue names the queue for dead letters that were sent to origin.
func (p *Policy) deadLetterQueue(origin message.Destination) string {
	return strings.ReplaceAll(cmp.Or(p.DeadLetterQueue, DefaultDeadLetterQueue), "{name}", origin.Name)
}

// retryDelay is the wait before a message that has been delivered this often goes out again.
func (p *Policy) retryDelay(deliveries int) time.Duration {
	delay := cmp.Or(p.RetryDelay, DefaultRetryDelay)
	ceiling := cmp.Or(p.RetryMaxDelay, max(delay, DefaultRetryMaxDelay))
	for ; deliveries > 1 && delay < ceiling; deliveries-- {
		delay *= 2
	}
	return min(delay, ceiling)
}
