package config

import (
	"errors"
	"fmt"

	"actormq/internal/base/message"
)

// Policy sets the rules for some queues, topics or durable subscribers; actors.Policy says what each field does.
type Policy struct {
	Pattern
	Subscriber string `json:"subscriber,omitempty"`

	Prioritize  bool     `json:"prioritize,omitempty"`
	Prefetch    int      `json:"prefetch,omitempty"`
	Exclusive   bool     `json:"exclusive,omitempty"`
	StickBy     Affinity `json:"stick_by,omitempty"`
	KeepLast    int      `json:"keep_last,omitempty"`
	Retroactive bool     `json:"retroactive,omitempty"`

	DeadLetterQueue         string   `json:"dead_letter_queue,omitempty"`
	DeadLetterTTL           Duration `json:"dead_letter_ttl,omitempty"`
	DeadLetterNonPersistent bool     `json:"dead_letter_non_persistent,omitempty"`
	OnExpired               Disposal `json:"on_expired,omitempty"`
	OnRejected              Disposal `json:"on_rejected,omitempty"`

	MaxDeliveries   int      `json:"max_deliveries,omitempty"`
	RetryOnNack     bool     `json:"retry_on_nack,omitempty"`
	RetryOnReject   bool     `json:"retry_on_reject,omitempty"`
	MaxRetries      int      `json:"max_retries,omitempty"`
	RetryFirstDelay Duration `json:"retry_first_delay,omitempty"`
	RetryDelay      Duration `json:"retry_delay,omitempty"`
	RetryMaxDelay   Duration `json:"retry_max_delay,omitempty"`
	RetryMultiplier float64  `json:"retry_multiplier,omitempty"`

	MaxBytes        Size     `json:"max_bytes,omitempty"`
	MaxCount        int      `json:"max_count,omitempty"`
	MaxAge          Duration `json:"max_age,omitempty"`
	WhenFull        Outcome  `json:"when_full,omitempty"`
	HoldTimeout     Duration `json:"hold_timeout,omitempty"`
	AbandonAfter    Duration `json:"abandon_after,omitempty"`
	DeleteAfterIdle Duration `json:"delete_after_idle,omitempty"`
}

// maxKeptLast bounds keep_last.
const maxKeptLast = 100_000

func (p *Policy) check() error {
	ofTopics := p.Topic != "" || p.MQTT != ""
	switch dead := message.QueueNamed(p.DeadLetterQueue); {
	case dead.Name != "" && (dead.Check() != nil || dead.IsPattern()):
		return at("dead_letter_queue", fmt.Errorf("%q cannot name a queue", dead.Name))
	case p.RetryMaxDelay != 0 && p.RetryMaxDelay < p.RetryDelay:
		return at("retry_max_delay", errors.New("it is shorter than retry_delay"))
	case p.RetryMultiplier != 0 && p.RetryMultiplier < 1:
		return at("retry_multiplier", errors.New("it must be 1, for the same wait each time, or more"))
	case p.MaxRetries != 0 && !p.RetryOnNack && !p.RetryOnReject:
		return at("max_retries", errors.New("nothing is retried without retry_on_reject or retry_on_nack"))
	case p.AbandonAfter != 0 && p.Queue != "":
		return at("abandon_after", errors.New("it applies to durable subscribers, not to queues"))
	case p.DeleteAfterIdle != 0 && p.Queue == "":
		return at("delete_after_idle", errors.New("it applies to queues; for durable subscribers, use abandon_after"))
	case p.KeepLast != 0 && !ofTopics:
		return at("keep_last", errors.New("it applies to topics"))
	case p.KeepLast > maxKeptLast:
		return at("keep_last", fmt.Errorf("it may be %d at most", maxKeptLast))
	case p.Retroactive && !ofTopics:
		return at("retroactive", errors.New("it applies to topics"))
	}
	return p.checkBeside("subscriber", p.Subscriber != "")
}

// Disposal is what becomes of a message that has failed.
type Disposal string

// The disposals.
const (
	DeadLetterIt Disposal = "dead-letter"
	DropIt       Disposal = "drop"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Disposal) UnmarshalText(text []byte) error { return OneOf(d, text, DeadLetterIt, DropIt) }

// Affinity is what keeps messages with one of several consumers.
type Affinity string

// The affinities.
const (
	ByTopic  Affinity = "topic"
	BySender Affinity = "sender"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Affinity) UnmarshalText(text []byte) error { return OneOf(a, text, ByTopic, BySender) }
