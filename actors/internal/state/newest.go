package state

import (
	"actormq/actors/backlog"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
	"actormq/internal/base/rare"
)

// A backlog that drops its newest messages is no concern of admission: the send is accepted, and this one copy is not made.

// dropsNewest reports whether the queue is too full for a copy, and is of that kind.
func (q *Queue) dropsNewest(g *Group, m *message.Message) bool {
	if q.policyDrops(g, m) {
		return true
	}
	if p := q.policy; p.MaxCount > 0 || p.MaxBytes > 0 || q.Kind != record.SessionQueue || q.attributes.Online {
		return false
	}
	switch l := &g.Settings().Limits; {
	case l.QueuedMessages == 0 && l.QueuedBytes == 0:
		return false
	case !m.Persistent: // it would take the place of one that was confirmed
		return true
	default:
		return q.totals.Count > 0 && (l.QueuedMessages > 0 && q.totals.Count >= l.QueuedMessages || l.QueuedBytes > 0 && q.totals.Bytes+int64(m.Size()) > l.QueuedBytes)
	}
}

// policyDrops is the part of dropsNewest that the queue's policy asks for. The rest is the group's bound on offline sessions.
func (q *Queue) policyDrops(g *Group, m *message.Message) bool {
	p := q.policy
	return p.WhenFull == policy.DropNewest && p.Limited() && g.limits.full(q, Amount{1, int64(m.Size() + q.GrowthOf(m))}) != nil
}

// dropNewest counts and records the copy that is not made.
func (q *Queue) dropNewest(tx *Txn, m *message.Message) {
	rare.NewestDropped.Reach(tx.g.Host)
	cause := "the backlog was full, and its policy drops the newest"
	if !q.policyDrops(tx.g, m) {
		cause = "the session was offline, and its backlog was full"
		if !m.Persistent {
			cause = "the session was offline, and its bounded backlog keeps only persistent messages"
		}
	}
	tx.touch(q)
	q.totals.Dropped++
	tx.recordAt(trace.Place{Queue: q.Identity}, q.String(), m, backlog.OverLimit, cause, "")
}
