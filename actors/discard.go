package actors

import (
	"cmp"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/persistence/keys"
)

// discard removes a message by a rule, in one batch with its dead letter, if the rule
// makes one, and with the record of why. cause is a consumer's own words, if it gave any.
func (c *change) discard(b *box, e *backlog.Entry, reason backlog.Reason, cause string) {
	if reason == backlog.Stale { // it left the totals at start-up
		c.erase(b.id, e.Slot)
		return
	}
	if !c.remove(b, e.Slot) {
		return
	}
	if e.Msg == nil {
		b.totals.dropped++
		c.recordMany(b.String(), reason, 1, cause)
		return
	}
	if reason == backlog.Expired {
		b.totals.expired++
	}
	queue := ""
	if e.Msg.Persistent && b.deadLetters(reason) {
		queue = c.deadLetter(b, e.Msg, reason, cause)
	}
	if queue != "" {
		b.totals.deadLettered++
	} else if reason != backlog.Expired {
		b.totals.dropped++
	}
	if reason == backlog.Poison && queue == "" {
		c.batch.Put(keys.Of(keys.Damaged, b.id, uint64(e.Pos)), appendEntry(nil, &backlog.Entry{Msg: e.Msg}))
	}
	c.record(b.String(), e.Msg, reason, cause, queue)
}

// deadLetters reports whether a persistent message removed for this reason is kept as a dead letter.
func (b *box) deadLetters(reason backlog.Reason) bool {
	switch reason {
	case backlog.Exhausted, backlog.Poison, backlog.Rejected, backlog.Undeliverable:
		return true
	case backlog.Expired: // MQTT's expiry is meant to discard
		return b.kind == queueBox || b.kind == durableBox
	case backlog.OverLimit, backlog.TooOld:
		return b.policy.WhenFull == DeadLetter
	default:
		return false
	}
}

// deadLetter stores a copy in the dead-letter queue of from, which may be nil, and returns that
// queue's name. It returns "" for a message that fails in the very queue that it would go to.
func (c *change) deadLetter(from *box, m *message.Message, reason backlog.Reason, cause string) string {
	policy, origin := &defaultPolicy, m.To
	if from != nil {
		policy = from.policy
	}
	_, again := m.Head().Properties.Get(message.FailureCause)
	if again = again && from != nil && from.name == policy.deadLetterQueue(m.Head().Original); again {
		if reason != backlog.Exhausted {
			return ""
		}
		origin = m.Head().Original
	}
	queue := c.queue(policy.deadLetterQueue(origin))
	if queue == from && reason != backlog.Exhausted {
		return ""
	}
	letter := m.Clone()
	head := letter.Edit()
	letter.To, letter.Expires, letter.Retain, head.Original = queue.destination(), 0, false, origin
	head.Properties.Delete(CrashProperty)
	head.Properties.Set(message.FailureCause, message.StringValue(cmp.Or(cause, causes[reason])))
	if m.Expires != 0 {
		head.Properties.Set(message.OriginalExpiration, message.LongValue(m.Expires))
	}
	if from != nil && !from.kind.isQueue() {
		head.Properties.Set(message.FailedSubscriber, message.StringValue(from.String()))
	}
	c.add(queue, letter, nil, 0)
	return queue.name
}

var causes = [backlog.Reasons]string{
	backlog.Expired:       "the message expired",
	backlog.Exhausted:     "the message was delivered too often without being acknowledged",
	backlog.Poison:        "the message kept crashing its actor",
	backlog.Rejected:      "a consumer rejected the message",
	backlog.OverLimit:     "the destination was over its limit",
	backlog.TooOld:        "the message was older than the destination's limit",
	backlog.Undeliverable: "the consumer's protocol cannot carry the message",
}
