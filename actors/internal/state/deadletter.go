package state

import (
	"cmp"

	"actormq/actors/backlog"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
	"actormq/internal/base/rare"
)

// deadLetters reports whether a message removed for this reason is kept as a dead letter.
func (q *Queue) deadLetters(m *message.Message, reason backlog.Reason) bool {
	if !m.Persistent && (!q.policy.DeadLetterNonPersistent || q.Kind == record.TempQueue || message.IsSystemTopic(m.To.Name)) {
		return false
	}
	switch reason {
	case backlog.Poison, backlog.Undeliverable:
		return true
	case backlog.Exhausted, backlog.Rejected:
		return q.policy.OnRejected != policy.DropIt
	case backlog.Expired:
		if q.policy.OnExpired != policy.AsUsual && q.Kind != record.TempQueue {
			return q.policy.OnExpired == policy.DeadLetterIt
		}
		return q.Kind == record.NamedQueue || q.Kind == record.DurableQueue // MQTT's expiry is meant to discard
	case backlog.OverLimit, backlog.TooOld:
		return q.policy.WhenFull == policy.DeadLetter
	case backlog.Denied:
		return q.Kind == record.SharedQueue && q.hasAbsentMember() // who may have the right to read it
	default:
		return false
	}
}

func (q *Queue) hasAbsentMember() bool {
	absent := q.members
	for _, l := range q.links {
		if l.closed {
			continue
		}
		if absent--; l.Grant != nil && l.Consumer.Subscriber.Queue != nil { // its session is a member too
			absent--
		}
	}
	return absent > 0
}

// deadLetter stores a copy in the dead-letter queue of from, which may be nil, and returns that
// queue's name. It returns "" for a message that fails in the very queue that it would go to.
func deadLetter(tx *Txn, from *Queue, e *backlog.Entry, reason backlog.Reason, cause string) string {
	m, rules, origin := e.Msg, policy.Default, e.Msg.To
	if from != nil {
		rules = from.policy
	}
	_, isLetter := m.Head().Properties.Get(message.FailureCause)
	if isLetter && from != nil && reason == backlog.Expired && tx.g.Settings().TakesDeadLetters(from.Name) {
		return "" // its dead_letter_ttl is over
	}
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
	letter := sameAs(e)
	letter.failure = &record.Failure{Reason: reason, Copy: tx.NumberCopy(), Cause: cause}
	if rules.DeadLetterTTL > 0 {
		letter.failure.Expires = tx.Now + rules.DeadLetterTTL.Milliseconds()
	}
	if from != nil && !from.Kind.IsDestination() {
		letter.failure.Subscriber = from.String()
	} else if earlier, _ := m.Head().Properties.Get(message.FailedSubscriber); e.Stub {
		letter.failure.Subscriber = earlier.Text
	}
	if origin != m.To || e.Stub && m.Head().Original != (message.Destination{}) { // a stub's message has the topic's name
		letter.failure.Origin = origin
	}
	tx.g.limits.shorten(letter.failure)
	tx.add(to, letter, nil)
	tx.g.adviseFailure(deadLetterAdvisory, m)
	return to.Name
}

// shorten cuts a consumer's words at the group's limits. Past the overdraft it gives them up, and cuts long names.
func (l limits) shorten(f *record.Failure) {
	bytes := int64(f.Bytes())
	if cmp.Or(l.overDiskQuota(bytes), l.roomOnDisk(bytes)) == nil {
		return
	}
	if f.Cause = record.Clip(f.Cause); l.roomToOverdraw(bytes) != nil {
		f.Cause, f.Subscriber, f.Origin.Name = "", record.Clip(f.Subscriber), record.Clip(f.Origin.Name)
	}
}

// deadLetterQueue returns the queue with this name or, if there is no room for it or in it, the shared one.
// That takes every dead letter: each replaces a message that was admitted, and nobody is there to be blocked.
func deadLetterQueue(tx *Txn, name string, from *Queue, size int64) *Queue {
	g, to := tx.g, message.QueueNamed(name)
	q := g.named[name]
	switch {
	case q != nil && (q == from || g.limits.full(q, Amount{1, size}) == nil):
		return q
	case q != nil || to.Check() != nil || cmp.Or(g.limits.mayCreate(to, nil), g.limits.roomForName(costOfName(name))) != nil:
		rare.DeadLetterDiverted.Reach(tx.g.Host)
		return tx.namedQueue(policy.DefaultDeadLetterQueue)
	}
	return tx.namedQueue(name)
}

// NumberCopy returns a value for Headers.Copy.
func (tx *Txn) NumberCopy() uint64 { return tx.number(&tx.g.counters.Copies) }
