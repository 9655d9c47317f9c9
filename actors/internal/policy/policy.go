package policy

import (
	"cmp"
	"math"
	"strings"
	"time"

	"actormq/actors/backlog"
	"actormq/internal/base/message"
)

// Policy sets the rules for some queues or durable subscribers. Exactly one of
// Queue, Topic and Subscriber is set. Of the policies that match, the most specific applies, whole.
type Policy struct {
	Queue      string // pattern of queue names
	Topic      string // pattern; covers the durable subscribers with a filter inside it
	Subscriber string // a client id, or CLIENT:NAME; a last "*" stands for any ending

	Prioritize bool // deliver higher priorities first
	Exclusive  bool // one consumer at a time gets all
	// StickBy keeps the messages of one topic, or of one sender, with one of several consumers.
	StickBy backlog.Affinity
	// Prefetch takes the place of a client's default; 0 leaves that.
	Prefetch int
	// KeepLast is how many of its latest messages a topic keeps for retroactive subscribers.
	KeepLast int
	// Retroactive makes all subscribers so, but for MQTT's.
	Retroactive bool

	// DeadLetterQueue replaces DefaultDeadLetterQueue. "{name}" stands for the message's destination.
	DeadLetterQueue string
	DeadLetterTTL   time.Duration // 0 for no end
	// DeadLetterNonPersistent has non-persistent messages dead-lettered too.
	DeadLetterNonPersistent bool
	OnExpired, OnRejected   Disposal

	// MaxDeliveries dead-letters a message that came back this many times; 0 for no limit.
	MaxDeliveries int
	// RetryOnNack makes a NACK a retry, and RetryOnReject any rejection, until the message has come back MaxRetries times.
	RetryOnNack, RetryOnReject bool
	MaxRetries                 int // 0 for no limit
	// See Backoff.
	RetryFirstDelay, RetryDelay, RetryMaxDelay time.Duration
	RetryMultiplier                            float64

	MaxBytes int64
	MaxCount int64
	MaxAge   time.Duration
	WhenFull Outcome // at MaxBytes, MaxCount or MaxAge
	// HoldTimeout replaces the group's, at those limits.
	HoldTimeout time.Duration
	// AbandonAfter deletes a durable subscriber that has been away this long; 0 for never.
	AbandonAfter time.Duration
	// DeleteAfterIdle deletes a queue that has had no message, consumer or producer for this long; 0 for never.
	DeleteAfterIdle time.Duration
}

// Disposal is what becomes of a message that has failed.
type Disposal uint8

// The disposals.
const (
	AsUsual Disposal = iota
	DeadLetterIt
	DropIt
)

// Default is the policy of a queue that no other covers. It must not be changed.
var Default = new(Policy)

// Limited reports whether the policy bounds a backlog.
func (p *Policy) Limited() bool { return p.MaxBytes > 0 || p.MaxCount > 0 || p.MaxAge > 0 }

// Trims reports whether its limits remove old messages.
func (p *Policy) Trims() bool { return p.WhenFull == DropOldest || p.WhenFull == DeadLetter }

// LimitsEntry reports whether it has limits that block or refuse a send.
func (p *Policy) LimitsEntry() bool {
	return p.Limited() && (p.WhenFull == Hold || p.WhenFull == Refuse)
}

// DeadLetterQueueFor names the queue for dead letters that were sent to origin.
func (p *Policy) DeadLetterQueueFor(origin message.Destination) string {
	return strings.ReplaceAll(cmp.Or(p.DeadLetterQueue, DefaultDeadLetterQueue), "{name}", origin.Name)
}

// Retries reports whether a message that has come back so often, and is now refused, is to be delivered again.
func (p *Policy) Retries(returns int, nack bool) bool {
	return (p.RetryOnReject || nack && p.RetryOnNack) && (p.MaxRetries == 0 || returns < p.MaxRetries)
}

// Backoff is the wait before a message that has been delivered this often goes out again.
func (p *Policy) Backoff(deliveries int) time.Duration {
	if deliveries <= 1 && p.RetryFirstDelay != 0 {
		return p.RetryFirstDelay
	}
	delay := cmp.Or(p.RetryDelay, DefaultRetryDelay)
	ceiling := cmp.Or(p.RetryMaxDelay, max(delay, DefaultRetryMaxDelay))
	if grown := float64(delay) * math.Pow(cmp.Or(p.RetryMultiplier, 2), float64(max(deliveries-1, 0))); grown < float64(ceiling) {
		return time.Duration(grown)
	}
	return ceiling
}
