package policy

import (
	"cmp"
	"strings"
	"time"

	"actormq/internal/base/message"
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

// Default is the policy of a queue that no other covers. It must not be changed.
var Default = new(Policy)

// Limited reports whether the policy bounds a backlog.
func (p *Policy) Limited() bool { return p.MaxBytes > 0 || p.MaxCount > 0 || p.MaxAge > 0 }

// Trims reports whether its limits remove old messages.
func (p *Policy) Trims() bool { return p.WhenFull == DropOldest || p.WhenFull == DeadLetter }

// LimitsEntry reports whether it has limits that keep new messages out.
func (p *Policy) LimitsEntry() bool { return p.Limited() && !p.Trims() }

// DeadLetterQueueFor names the queue for dead letters that were sent to origin.
func (p *Policy) DeadLetterQueueFor(origin message.Destination) string {
	return strings.ReplaceAll(cmp.Or(p.DeadLetterQueue, DefaultDeadLetterQueue), "{name}", origin.Name)
}

// Backoff is the wait before a message that has been delivered this often goes out again.
func (p *Policy) Backoff(deliveries int) time.Duration {
	delay := cmp.Or(p.RetryDelay, DefaultRetryDelay)
	ceiling := cmp.Or(p.RetryMaxDelay, max(delay, DefaultRetryMaxDelay))
	for ; deliveries > 1 && delay < ceiling; deliveries-- {
		delay *= 2
	}
	return min(delay, ceiling)
}
