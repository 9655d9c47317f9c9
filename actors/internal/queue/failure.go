package queue

import (
	"fmt"

	"actormq/actors/backlog"
	"actormq/actors/internal/errs"
	"actormq/actors/mail"
	"actormq/internal/base/rare"
)

// poisonCrashes is how many panics one message may cause before it is dead-lettered.
const poisonCrashes = 3

var errInterrupted = fmt.Errorf("%w: the actor failed part of the way through", errs.ErrInternal)

// Failed implements mail.FailureHandler.
func (d *Dispatcher) Failed(inHand mail.Letter) {
	if d.backlog != nil && d.backlog.InHand != 0 {
		rare.MessagePoisoned.Reach(d.group.Host)
		d.lineage.blame(d.backlog.InHand)
	}
	for _, c := range d.consumers {
		c.credit.Add(c.unsent)
	}
	if t, ok := inHand.(*Task); ok && d.tasks[&t.Job] == nil {
		t.Done(errInterrupted)
	}
	d.abandon(errInterrupted)
}

func (l *Lineage) blame(pos backlog.Position) {
	const maxSuspects = 4096
	if l.crashes == nil || len(l.crashes) >= maxSuspects {
		l.crashes = make(map[backlog.Position]int)
	}
	l.crashes[pos]++
}

// poisoned returns the messages that are to be removed on sight.
func (l *Lineage) poisoned() (all map[backlog.Position]bool) {
	for pos, crashes := range l.crashes {
		if crashes < poisonCrashes {
			continue
		}
		if all == nil {
			all = make(map[backlog.Position]bool)
		}
		all[pos] = true
	}
	return all
}
