package state

import (
	"cmp"

	"actormq/actors/backlog"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// deadLetters reports whether a persistent message removed for this reason is kept as a dead letter.
func (q *Queue) deadLetters(reason backlog.Reason) bool {
	switch reason {
	case backlog.Exhausted, backlog.Poison, backlog.Rejected, backlog.Undeliverable:
		return true
	case backlog.Expired: // MQTT's expiry is meant to discard
		return q.Kind == record.NamedQueue || q.Kind == record.DurableQueue
	case backlog.OverLimit, backlog.TooOld:
		return q.policy.WhenFull == policy.DeadLetter
	default:
		return false
	}
}

// deadLetter stores a copy in the dead-letter queue of from, which may be nil, and returns that
// queue's name. It returns "" for a message that fails in the very queue that it would go to.
func deadLetter(tx *Txn, from *Queue, e *backlog.Entry, reason backlog.Reason, cause string) string {
	m, rules, origin := e.Msg, policy.Default, e.Msg.To
	if from != nil {
		rules = from.policy
	}
	_, isLetter := m.Head().Properties.Get(message.FailureCause)
	if isLetter && from != nil && (from.Name == rules.DeadLetterQueueFor(m.Head().Original) || from.Name == policy.DefaultDeadLetterQueue) {
		if reason != backlog.Exhausted {
			return ""
		}
		origin = m.Head().Original
	}
	to := deadLetterQueue(tx, rules.DeadLetterQueueFor(origin), from, int64(m.Size()))
	if to == from && reason != backlog.Exhausted {
		return ""
	}
	if tx.g.overDiskQuota(int64(len(cause))+e.DiskBytes()) != nil {
		cause = record.Clip(cause)
	}
	letter := m.Clone()
	head := letter.Edit()
	letter.To, letter.Expires, letter.Retain, head.Original = to.Destination(), 0, false, origin
	head.Copy = tx.NumberCopy()
	head.Properties.Delete(CrashProperty)
	head.Properties.Set(message.FailureCause, message.StringValue(cmp.Or(cause, record.Causes[reason])))
	if m.Expires != 0 {
		head.Properties.Set(message.OriginalExpiration, message.LongValue(m.Expires))
	}
	if from != nil && !from.Kind.IsDestination() {
		head.Properties.Set(message.FailedSubscriber, message.StringValue(from.String()))
	}
	tx.add(to, sourceFrom(e.Slot, letter), nil)
	return to.Name
}

// deadLetterQueue returns the queue with this name or, if there is no room for it or in it, the shared one.
// That takes every dead letter: each replaces a message that was admitted, and nobody is there to be held.
func deadLetterQueue(tx *Txn, name string, from *Queue, size int64) *Queue {
	g, to := tx.g, message.QueueNamed(name)
	q := g.named[name]
	switch {
	case q != nil && (q == from || q.full(Amount{1, size}) == nil):
		return q
	case q != nil || to.Check() != nil || cmp.Or(g.mayCreate(to, nil), g.roomForName(costOfName(name))) != nil:
		return tx.namedQueue(policy.DefaultDeadLetterQueue)
	}
	return tx.namedQueue(name)
}

// NumberCopy returns a value for Headers.Copy.
func (tx *Txn) NumberCopy() uint64 { return tx.number(&tx.g.counters.Copies) }
