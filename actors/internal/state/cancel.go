package state

import (
	"sync/atomic"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/trace"
	"actormq/actors/mail"
)

// Cancellations is one operator's cancelling of scheduled messages.
type Cancellations struct {
	Cause string
	Count atomic.Int64

	ledger ledger
}

// Cancel deletes a job with all of its repeats, in one batch with the record of why. Only the scheduler may post it.
func (c *Cancellations) Cancel(j record.Job) Send {
	return Send{Options: &Options{Op: cancelJob{job: j, of: c}}}
}

type cancelJob struct {
	noOp
	job record.Job
	of  *Cancellations
}

func (op cancelJob) accepted(tx *Txn) {
	unschedule(tx, op.job)
	x := record.RemovalOf("scheduler", op.job.Msg, backlog.Deleted)
	x.Cause = op.of.Cause
	tx.traceRemoval(trace.Place{}, x)
	op.of.ledger.enter(tx, x)
	op.of.Count.Add(1)
}

// TellScheduler sends a letter to the group's scheduler.
func (g *Group) TellScheduler(letter mail.Letter) { g.scheduler.Send(letter) }
