package state

import (
	"sync/atomic"
	"time"

	"actormq/actors/internal/memory"
	"actormq/internal/base/rare"
)

// flow is what regulates a group's producers.
type flow struct {
	g           *Group
	rates       rates
	fanOut      *fanOut // the one in steps, if any
	writingWork int64   // of the fan-outs in batches that are not yet synced
	announcing  bool    // the wills and presence events of the last run's clients are yet to be published
	// waiting has a batch for each producer that cannot go on yet, the longest wait first.
	waiting        []*Batch
	retrying, poll bool
	holds          holds
	starvedAt      atomic.Int64 // see deadlock.go; 0 once a transaction has been refused for it
}

// waitingPoll is how often waiting batches are tried when nothing has been freed:
// rates refill, and disks are emptied by others.
const waitingPoll = 50 * time.Millisecond

// wait has a batch tried again later. If it is blocked, it waits for a limit and not for the broker's own work.
func (f *flow) wait(b *Batch, blocked bool) {
	f.waiting = append(f.waiting, b)
	if from := b.From; blocked && !from.blocked.Swap(true) && from.endpoint != nil {
		rare.SendBlocked.Reach(f.g.Host)
		from.endpoint.Mailbox.Send(&Nudge{}) // it now reads further ahead, to find acknowledgements
	}
	if !f.poll {
		f.poll = true
		f.g.Host.AfterFunc(waitingPoll, func() {
			f.g.withLock(func() {
				f.poll = false
				f.retrySoon()
			})
		})
	}
}

func (f *flow) retrySoon() {
	if len(f.waiting) == 0 || f.retrying {
		return
	}
	f.retrying = true
	f.g.Host.Go(func() {
		var batches []*Batch
		f.g.withLock(func() {
			// At a limit the first goes last next time, so that one producer cannot take all that is freed.
			if batches = f.waiting; batches[0].From.Blocked() {
				batches = append(batches[1:], batches[0])
			}
			f.waiting, f.retrying = nil, false
		})
		for _, b := range batches {
			b.Forward()
		}
	})
}

// GiveUp refuses the producer's sends that are blocked at a limit, now or later. None of them was confirmed.
func (p *Producer) GiveUp(tx *Txn) { p.gaveUp, tx.freed = true, true }

// blocked counts the producers that wait at a limit.
func (f *flow) blocked() int { return len(f.holds.producers) }

// What a copy takes in memory until its batch is on disk, beside its record.
const (
	storedCopyWork = 400
	plainCopyWork  = 16
)

// stepBytes bounds the work of one batch's fan-out.
func (f *flow) stepBytes() int64 { return min(max(f.g.Memory.Limit()/16, 16<<10), 1<<20) }

// mayFanOut reports whether this much work may begin now.
func (a *admission) mayFanOut(work int64) bool {
	f := &a.g.flow
	return f.writingWork < 2*a.step && (work <= a.step || f.fanOut == nil)
}

// endWork makes room for more fan-out, once some is on disk. It runs on the store's goroutine, which takes no group's lock.
func (f *flow) endWork(work int64) {
	g := f.g
	g.Memory.Add(memory.Inbound, -work)
	g.Host.Go(func() {
		g.withLock(func() {
			f.writingWork -= work
			f.retrySoon()
		})
	})
}
