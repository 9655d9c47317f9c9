package state

import (
	"actormq/actors/backlog"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/persistence/keys"
)

// What a queue's actor reads and stores for its own work.

// NewBacklog returns the queue's backlog as the store has it, with no consumers.
func (q *Queue) NewBacklog(v View) *backlog.Backlog {
	tail, empty := q.totals.Tail, q.empty()
	if q.wokenAt != 0 { // all that it has comes through the inbox
		tail.Serial, empty, q.wokenAt = q.wokenAt-1, true, 0
	}
	b := backlog.New(tail, q.progress(v.g), empty)
	b.Rules.StaleThrough = q.totals.StaleThrough
	for pos := range q.pinned {
		b.Hold(nil, pos, 0)
	}
	return b
}

func (q *Queue) empty() bool { return q.totals.Count == 0 && !q.totals.HasStale }

// dormant reports whether the queue is a session's that has nothing to dispatch, and no actor running.
func (q *Queue) dormant() bool { return q.Kind == record.SessionQueue && q.empty() && !q.Ref.Active() }

// SaveProgress stores where reading starts, and what may have gone out.
func (q *Queue) SaveProgress(tx *Txn, progress *backlog.Progress) {
	if q.row != 0 {
		tx.store(keys.Of(keys.Progress, q.ID), record.EncodeProgress(progress))
	} else {
		q.unstored = new(*progress)
	}
}

func (q *Queue) progress(g *Group) backlog.Progress {
	switch {
	case q.row != 0:
		return g.catalog.Progress(q.row)
	case q.unstored != nil:
		return *q.unstored
	}
	return backlog.Progress{}
}

// SaveReturns stores how often a message has been delivered.
func (q *Queue) SaveReturns(tx *Txn, pos backlog.Position, returns int32) {
	if !q.deleted {
		tx.batch.Put(record.ReturnsKey(q.ID, pos), record.EncodeReturns(returns))
	}
}

// BeginSweep starts a pass for expired messages, and returns the tail that it has to cover.
func (q *Queue) BeginSweep(*Txn) backlog.Tail {
	q.newExpiry = 0
	return q.totals.Tail
}

// EndSweep takes the soonest expiry among the messages that the pass kept.
func (q *Queue) EndSweep(tx *Txn, next int64) {
	q.totals.NextExpiry, q.totals.HasStale = record.Sooner(next, q.newExpiry), false
	tx.touch(q)
}

// SetTooOld says whether its oldest message is past the MaxAge of a policy, which may no longer be in force.
func (q *Queue) SetTooOld(tx *Txn, under *policy.Policy, tooOld bool) {
	tx.freed = tx.freed || q.tooOld
	q.tooOld = tooOld && q.policy == under
}
