package state

import (
	"time"

	"actormq/actors/internal/catalog"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/internal/slab"
	"actormq/internal/base/host"
)

// deadlines says when each stored session's actor next has something to do, with one timer for them all.
// An actor that is running keeps an alarm of its own, and leaves its time here when it stops. A review too many is harmless.
type deadlines struct {
	heap   slab.Heap // by row
	timer  host.Timer
	at     int64 // when that fires
	paused bool  // the group is loading, or some actors have just been started and the next have to wait for them
	// replanning is the next row to be planned under new policies, or 0.
	replanning catalog.Row
	// planned are the settings that the rows from there on were planned under, or nil if those were not all the same.
	planned *policy.Settings
}

const (
	// wokenAtOnce actors are started in one turn, so that a million deadlines at one time do not make a million actors.
	wokenAtOnce = 256
	wakingPause = 5 * time.Millisecond
	// replannedAtOnce rows are looked at under one hold of the lock.
	replannedAtOnce = 1024
)

// reviewBy has a stored session's actor sent a Review at this time, or sooner. It does nothing for a time of 0.
func (g *Group) reviewBy(row catalog.Row, at int64) {
	if d := &g.deadlines; at != 0 && row != 0 {
		d.heap.Set(uint32(row), record.Sooner(d.heap.Of(uint32(row)), at))
		d.setTimer(g)
	}
}

func (d *deadlines) setTimer(g *Group) {
	at, _ := d.heap.First()
	if at == 0 || d.paused || d.timer != nil && d.at <= at {
		return
	}
	if d.timer != nil {
		d.timer.Stop()
	}
	d.at, d.timer = at, g.Host.AfterFunc(waitUntil(g.Host, at), func() { g.Update(nil, d.wake) })
}

// wake starts the first of the actors that are due.
func (d *deadlines) wake(tx *Txn) {
	g := tx.g
	if d.timer != nil {
		d.timer.Stop()
	}
	d.timer, d.paused = nil, false
	for range wokenAtOnce {
		at, row := d.heap.First()
		if at == 0 || at > tx.Now {
			d.setTimer(g)
			return
		}
		d.heap.Set(row, 0)
		g.queue(g.catalog.ID(catalog.Row(row))).Ref.Send(&Review{})
	}
	d.paused = true
	g.Host.AfterFunc(wakingPause, func() {
		g.Read(func(error) { g.Update(nil, d.wake) }) // behind their writes and their reads
	})
}

// plan sets a session's deadline from its records alone. They do not say how old its messages are, so under a MaxAge its actor has to look.
func (q *Queue) plan(v View, now int64) {
	q.policy = v.g.policyFor(q)
	if t := &q.totals; t.HasStale || t.Count > 0 && q.policy.MaxAge > 0 || q.overLimit() {
		v.g.reviewBy(q.row, now)
	} else {
		v.g.reviewBy(q.row, record.Sooner(record.Sooner(t.NextExpiry, q.EndsAt(v)), q.attributes.WillDue))
	}
}

// planAfterArrival brings forward the deadline of a passive session, for messages that were added to it.
func (q *Queue) planAfterArrival(tx *Txn, wasEmpty bool) {
	at := q.totals.NextExpiry
	if q.overLimit() {
		at = tx.Now
	} else if wasEmpty && q.policy.MaxAge > 0 { // else an older message has seen to that
		at = record.Sooner(at, tx.Now+q.policy.MaxAge.Milliseconds())
	}
	tx.g.reviewBy(q.row, at)
}

// overLimit reports whether the queue has more than its policy lets it keep.
func (q *Queue) overLimit() bool {
	p, t := q.policy, &q.totals
	return p.Trims() && (p.MaxCount > 0 && t.Count > p.MaxCount || p.MaxBytes > 0 && t.Bytes > p.MaxBytes)
}

// replanAll plans anew, a part at a time, each stored session that had another policy before.
func (d *deadlines) replanAll(tx *Txn, before *policy.Settings) {
	running := d.replanning != 0
	if d.replanning, d.planned = 1, nil; !running {
		d.planned = before
		d.replan(tx)
	}
}

func (d *deadlines) replan(tx *Txn) {
	g := tx.g
	for end := min(d.replanning+replannedAtOnce, g.catalog.End()); d.replanning < end; d.replanning++ {
		row := d.replanning
		if g.catalog.Kind(row) == record.SessionQueue && (d.planned == nil || *g.sessionPolicy(d.planned, row) != *g.sessionPolicy(g.Settings(), row)) {
			g.peek(row).plan(tx.View, tx.Now)
		}
	}
	if d.replanning == g.catalog.End() {
		d.replanning, d.planned = 0, nil
	} else {
		g.Host.Go(func() { g.Update(nil, d.replan) })
	}
}
