package queue

import (
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/internal/base/rare"
)

// maintenance is the state of the passes that a queue's own rules call for. One of each kind runs at a time.
type maintenance struct {
	due                bool // review at the next flush
	sweeping, trimming bool
	sweepNotBefore     int64
	ageCheckAt         int64
}

const (
	passPause = 200 * time.Millisecond
	// sweepPause is what each message kept by a sweep adds to that, so a deep queue is not read all the time.
	sweepPause = 50 * time.Microsecond
)

// review takes up the queue's settings, starts what is due, and sets the alarm for the rest.
func (m *maintenance) review(d *Dispatcher) {
	q := d.queue
	m.due = false
	d.lineage.Alarm.Clear()
	d.group.Update(nil, func(tx *state.Txn) {
		status := q.Status(tx.View)
		if status.Deleted {
			return
		}
		if d.policy != status.Policy {
			m.ageCheckAt = 0
		}
		d.policy = status.Policy
		d.backlog.Rules.Paused, d.backlog.Rules.MaxDeliveries = status.Paused, d.policy.MaxDeliveries
		if d.backlog.Rules.Exclusive = d.policy.Exclusive; q.Kind != record.SessionQueue { // which has one consumer
			d.backlog.Rules.StickBy = d.policy.StickBy
		}
		end := q.EndsAt(tx.View)
		if end != 0 && end <= tx.Now && status.Will == nil {
			rare.SessionExpired.Reach(d.group.Host)
			q.Delete(tx, "nobody came back for it in time")
			return
		}
		next := record.Sooner(m.planSweep(tx, d, &status.Totals), m.planTrim(tx, d, &status.Totals))
		d.lineage.Alarm.Set(d.group.Host, q.Ref, record.Sooner(record.Sooner(end, status.WillDue), next))
	})
}

// planSweep removes expired and stale messages, even if nobody consumes. It returns when to look again.
func (m *maintenance) planSweep(tx *state.Txn, d *Dispatcher, totals *record.Totals) int64 {
	q, now := d.queue, tx.Now
	if m.sweeping || totals.NextExpiry == 0 && !totals.HasStale {
		return 0
	}
	if at := max(totals.NextExpiry, m.sweepNotBefore); at > now && !totals.HasStale {
		return at
	}
	var next, kept int64
	t := &Task{Queue: q}
	t.Job.Visit = func(e *backlog.Entry, free bool) (backlog.Reason, backlog.Next) {
		if free && e.Expired(now) {
			return backlog.Expired, backlog.NextMessage
		}
		next, kept = record.Sooner(next, e.Expires()), kept+1
		return backlog.Kept, backlog.NextMessage
	}
	t.ended = func() {
		d.group.Update(nil, func(tx *state.Txn) { q.EndSweep(tx, next) })
		m.sweeping, m.sweepNotBefore = false, d.group.Now()+(passPause+time.Duration(kept)*sweepPause).Milliseconds()
		q.Ref.Send(&state.Review{})
	}
	m.sweeping = true
	d.backlog.Extend(q.BeginSweep(tx)) // synced or not
	d.begin(t)
	return 0
}

// trim is one pass that holds a queue to its policy's limits, from the oldest message on.
type trim struct {
	policy  *policy.Policy
	removes bool // else it only finds the oldest message
	now     int64
	extra   state.Amount // what has yet to go
	oldest  int64        // when the oldest of those that it kept arrived
}

func (t *trim) over() bool { return t.extra.Count > 0 || t.extra.Bytes > 0 }

func (t *trim) visit(e *backlog.Entry, free bool) (backlog.Reason, backlog.Next) {
	old := t.policy.MaxAge > 0 && t.now-e.Arrived >= t.policy.MaxAge.Milliseconds()
	switch {
	case !t.removes || !old && !t.over():
		t.oldest = min(t.oldest, e.Arrived)
		return backlog.Kept, backlog.NextLane
	case !free:
		t.oldest = min(t.oldest, e.Arrived)
		return backlog.Kept, backlog.NextMessage
	}
	if t.extra = t.extra.Plus(-1, -int64(e.Size)); old {
		return backlog.TooOld, backlog.NextMessage
	}
	return backlog.OverLimit, backlog.NextMessage
}

// planTrim starts a trim if one is due. It returns when to look again.
func (m *maintenance) planTrim(tx *state.Txn, d *Dispatcher, totals *record.Totals) int64 {
	q, p := d.queue, d.policy
	if m.trimming {
		return 0
	}
	shed := q.ToShed(tx)
	if !p.Limited() && shed == 0 || totals.Count == 0 {
		return 0
	}
	pass := &trim{policy: p, removes: p.Trims() || shed > 0, now: tx.Now, oldest: tx.Now, extra: state.Amount{Bytes: shed}}
	if p.Trims() && p.MaxCount > 0 {
		pass.extra.Count = totals.Count - p.MaxCount
	}
	if p.Trims() && p.MaxBytes > 0 {
		pass.extra.Bytes = max(shed, totals.Bytes-p.MaxBytes)
	}
	if !pass.over() && (p.MaxAge == 0 || tx.Now < m.ageCheckAt) {
		return m.ageCheckAt
	}
	t := &Task{Queue: q, Job: backlog.Job{Visit: pass.visit}}
	t.Job.PageCount = int(max(pass.extra.Count, pass.extra.Bytes*totals.Count/max(totals.Bytes, 1), 0)) + 8
	t.ended = func() { m.endTrim(d, pass, shed > 0, t.removed > 0) }
	m.trimming = true
	d.begin(t)
	return 0
}

func (m *maintenance) endTrim(d *Dispatcher, pass *trim, shed, removed bool) {
	q, again := d.queue, pass.now+passPause.Milliseconds()
	m.trimming, m.ageCheckAt = false, 0
	d.group.Update(nil, func(tx *state.Txn) {
		if shed {
			q.Shed(tx)
		}
		if maxAge := pass.policy.MaxAge; maxAge > 0 {
			due := pass.oldest + maxAge.Milliseconds()
			m.ageCheckAt = max(due, again)
			q.SetTooOld(tx, pass.policy, due <= pass.now)
		}
	})
	if removed {
		again = pass.now // more may have come meanwhile
	}
	d.lineage.Alarm.Set(d.group.Host, q.Ref, again)
}
