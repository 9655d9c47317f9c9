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
		queue = c.deadLetter(b, e, reason, cause)
	}
	if queue != "" {
		b.totals.deadLettered++
	} else if reason != backlog.Expired {
		b.totals.dropped++
	}
	if reason == backlog.Poison && queue == "" {
		c.batch.Put(keys.Of(keys.Damaged, b.id, uint64(e.Pos)), appendEntry(nil, &backlog.Entry{Msg: e.Msg}, false))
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
func (c *change) deadLetter(from *box, e *backlog.Entry, reason backlog.Reason, cause string) string {
	m, policy, origin := e.Msg, &defaultPolicy, e.Msg.To
	if from != nil {
		policy = from.policy
	}
	_, again := m.Head().Properties.Get(message.FailureCause)
	if again = again && from != nil && (from.name == policy.deadLetterQueue(m.Head().Original) || from.name == DefaultDeadLetterQueue); again {
		if reason != backlog.Exhausted {
			return ""
		}
		origin = m.Head().Original
	}
	queue := c.deadLetterQueue(policy.deadLetterQueue(origin), from, int64(m.Size()))
	if queue == from && reason != backlog.Exhausted {
		return ""
	}
	letter := m.Clone()
	head := letter.Edit()
	letter.To, letter.Expires, letter.Retain, head.Original = queue.destination(), 0, false, origin
	head.Copy = c.numberCopy()
	if c.group.overDiskQuota(int64(len(cause))+e.DiskBytes()) != nil {
		cause = clip(cause)
	}
	head.Properties.Delete(CrashProperty)
	head.Properties.Set(message.FailureCause, message.StringValue(cmp.Or(cause, causes[reason])))
	if m.Expires != 0 {
		head.Properties.Set(message.OriginalExpiration, message.LongValue(m.Expires))
	}
	if from != nil && !from.kind.isQueue() {
		head.Properties.Set(message.FailedSubscriber, message.StringValue(from.String()))
	}
	c.add(queue, sourceFrom(e.Slot, letter), nil)
	return queue.name
}

// deadLetterQueue returns the queue with this name or, if there is no room for it or in it, the shared one.
// That takes every dead letter: each replaces a message that was admitted, and nobody is there to be held.
func (c *change) deadLetterQueue(name string, from *box, size int64) *box {
	g, to := c.group, message.QueueNamed(name)
	b := g.queues[name]
	switch {
	case b != nil && (b == from || b.full(amount{1, size}) == nil):
		return b
	case b != nil || to.Check() != nil || cmp.Or(g.mayCreate(to, nil), g.roomForName(costOfName(name))) != nil:
		return c.queue(DefaultDeadLetterQueue)
	}
	return c.queue(name)
}

// numberCopy returns a value for Headers.Copy.
func (c *change) numberCopy() uint64 {
	c.group.counters.copies++
	c.countersChanged = true
	return c.group.counters.copies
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
