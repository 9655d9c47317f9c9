package actors

import (
	"fmt"
	"math"
	"slices"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/mail"
)

var (
	errBoxDeleted  = fmt.Errorf("%w: it was deleted", ErrNotFound)
	errInterrupted = fmt.Errorf("%w: the actor failed part of the way through", ErrInternal)
)

// task is a pass through a box, for an operator or for one of the box's own rules.
type task struct {
	mail.Stamp
	box *box
	job backlog.Job
	// removal replaces discard for what the job removes.
	removal func(*change, *backlog.Removal)
	// ended runs on the box's actor; done runs anywhere, once the removals are on disk.
	ended func()
	done  func(removed int64, err error)
	count int64
}

func (t *task) remove(c *change, b *box, r *backlog.Removal) {
	t.count++
	if t.removal != nil && r.Reason != backlog.Poison {
		t.removal(c, r)
	} else {
		c.discard(b, &r.Entry, r.Reason, "")
	}
}

func (k *keeper) begin(t *task) {
	if t.box != k.box {
		t.done(0, errBoxDeleted)
		return
	}
	if k.tasks == nil {
		k.tasks = make(map[*backlog.Job]*task)
	}
	k.tasks[&t.job] = t
	k.backlog.Start(&t.job)
}

func (k *keeper) finish(job *backlog.Job) {
	t := k.tasks[job]
	delete(k.tasks, job)
	if t.ended != nil {
		t.ended()
	}
	if t.done != nil {
		k.group.store.Barrier(func(err error) { t.done(t.count, err) })
	}
}

// abandon fails the tasks that someone is waiting for.
func (k *keeper) abandon(err error) {
	for job, t := range k.tasks {
		if delete(k.tasks, job); t.done != nil {
			t.done(t.count, err)
		}
	}
}

// chores is the state of the passes that a box's own rules call for. One of each kind runs at a time.
type chores struct {
	due                bool // review at the next flush
	sweeping, trimming bool
	sweepNotBefore     int64
	ageCheckAt         int64
}

const (
	chorePause = 200 * time.Millisecond
	// sweepRest is the pause that each message kept by a sweep earns, so a deep box is not read all the time.
	sweepRest = 50 * time.Microsecond
)

// review takes up the box's settings, starts what is due, and sets the alarm for the rest.
func (k *keeper) review() {
	b := k.box
	k.chores.due = false
	b.alarm.clear()
	k.group.update(nil, func(c *change) {
		if b.deleted {
			return
		}
		if k.policy != b.policy {
			k.chores.ageCheckAt = 0
		}
		k.policy = b.policy
		k.backlog.Rules.Paused, k.backlog.Rules.MaxDeliveries = b.paused, b.policy.MaxDeliveries
		end := b.endsAt()
		if end != 0 && end <= c.now && b.will == nil {
			c.deleteBox(b, "nobody came back for it in time")
			return
		}
		b.alarm.set(k.group.host, b.ref, sooner(sooner(end, b.willDue), sooner(k.planSweep(c.now), k.planTrim(c.now))))
	})
}

func (k *keeper) exhausts(slot backlog.Slot) bool {
	return k.policy.MaxDeliveries > 0 && int(slot.Returns) >= k.policy.MaxDeliveries
}

// giveUpOn dead-letters messages that have come back for the last time, even if no consumer is left to ask for them.
func (k *keeper) giveUpOn(serials []uint64) {
	if len(serials) == 0 {
		return
	}
	job := backlog.Job{First: slices.Min(serials), Last: slices.Max(serials), PageCount: len(serials)}
	job.Visit = func(e *backlog.Entry, _ bool) (backlog.Reason, backlog.Next) {
		if k.exhausts(e.Slot) {
			return backlog.Exhausted, backlog.NextMessage
		}
		return backlog.Kept, backlog.NextMessage
	}
	k.begin(&task{box: k.box, job: job})
}

// planSweep removes expired and stale messages, even if nobody consumes. It returns when to look again.
func (k *keeper) planSweep(now int64) int64 {
	b := k.box
	if k.chores.sweeping || b.totals.nextExpiry == 0 && !b.totals.hasStale {
		return 0
	}
	if at := max(b.totals.nextExpiry, k.chores.sweepNotBefore); at > now && !b.totals.hasStale {
		return at
	}
	var next, kept int64
	k.chores.sweeping, b.newExpiry = true, 0
	k.backlog.Extend(b.totals.Tail) // the pass must cover all that newExpiry did, synced or not
	k.begin(&task{box: b, job: backlog.Job{Visit: func(e *backlog.Entry, free bool) (backlog.Reason, backlog.Next) {
		if free && e.Expired(now) {
			return backlog.Expired, backlog.NextMessage
		}
		next, kept = sooner(next, e.Expires()), kept+1
		return backlog.Kept, backlog.NextMessage
	}}, ended: func() {
		k.group.update(nil, func(c *change) {
			b.totals.nextExpiry, b.totals.hasStale = sooner(next, b.newExpiry), false
			c.touch(b)
			k.chores.sweeping = false
			k.chores.sweepNotBefore = c.now + (chorePause + time.Duration(kept)*sweepRest).Milliseconds()
		})
		b.ref.Send(&review{})
	}})
	return 0
}

// planTrim holds the box to its policy's limits, from the oldest message on. It returns when to look again.
func (k *keeper) planTrim(now int64) int64 {
	b, p := k.box, k.policy
	if k.chores.trimming {
		return 0
	}
	var extraCount, extraBytes, shedBytes int64
	if b.shedding {
		shedBytes = int64(math.Ceil(k.group.overflowExcess(k.group.wantedBytes) * float64(b.totals.bytes)))
		b.shedding = shedBytes > 0
	}
	if !p.limited() && !b.shedding || b.totals.count == 0 {
		return 0
	}
	trims := p.trims() || b.kind == spillBox
	if p.trims() && p.MaxCount > 0 {
		extraCount = b.totals.count - p.MaxCount
	}
	if p.trims() && p.MaxBytes > 0 {
		extraBytes = b.totals.bytes - p.MaxBytes
	}
	if extraBytes = max(extraBytes, shedBytes); extraCount <= 0 && extraBytes <= 0 && (p.MaxAge == 0 || now < k.chores.ageCheckAt) {
		return k.chores.ageCheckAt
	}
	oldest := now
	t := &task{box: b}
	t.job.PageCount = int(max(extraCount, extraBytes*b.totals.count/max(b.totals.bytes, 1), 0)) + 8
	t.job.Visit = func(e *backlog.Entry, free bool) (backlog.Reason, backlog.Next) {
		old := p.MaxAge > 0 && now-e.Arrived >= p.MaxAge.Milliseconds()
		switch over := extraCount > 0 || extraBytes > 0; {
		case !trims || !old && !over:
			oldest = min(oldest, e.Arrived)
			return backlog.Kept, backlog.NextLane
		case !free:
			oldest = min(oldest, e.Arrived)
			return backlog.Kept, backlog.NextMessage
		}
		extraCount, extraBytes = extraCount-1, extraBytes-int64(e.Size)
		if old {
			return backlog.TooOld, backlog.NextMessage
		}
		return backlog.OverLimit, backlog.NextMessage
	}
	t.ended = func() {
		k.chores.trimming, k.chores.ageCheckAt = false, 0
		pause := now + chorePause.Milliseconds()
		if shedBytes > 0 {
			k.group.update(nil, func(c *change) { b.shedding, k.group.wantedBytes, c.freed = false, 0, true })
		}
		if p.MaxAge > 0 {
			due := oldest + p.MaxAge.Milliseconds()
			k.chores.ageCheckAt = max(due, pause)
			k.group.update(nil, func(c *change) { b.tooOld, c.freed = due <= now && b.policy == p, b.tooOld })
		}
		if t.count > 0 {
			pause = now // more may have come meanwhile
		}
		b.alarm.set(k.group.host, b.ref, pause)
	}
	k.chores.trimming = true
	k.begin(t)
	return 0
}
