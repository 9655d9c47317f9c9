package state

import (
	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
	"actormq/internal/base/rare"
	"actormq/persistence/keys"
)

// schedule stores a message for later.
func (tx *Txn) schedule(m *message.Message, s *record.Schedule) { tx.scheduleFor("", m, s) }

// scheduleFor is schedule for a message that has just come from this client.
func (tx *Txn) scheduleFor(client string, m *message.Message, s *record.Schedule) {
	tx.g.Trace.Send(tx.Now, m, client, trace.Scheduled, trace.DueAt(s.Due()))
	tx.countScheduled(m, +1)
	tx.batch.Put(keys.Of(keys.Scheduled, uint64(s.Due()), tx.number(&tx.g.counters.Schedules)), record.EncodeJob(s, m))
	tx.due = record.Sooner(tx.due, s.Due())
}

func (tx *Txn) countScheduled(m *message.Message, sign int64) {
	g, bytes := tx.g, sign*int64(m.Size())
	g.counters.ScheduledCount += sign
	g.counters.ScheduledBytes += bytes
	g.disk.bytes += bytes
	tx.countersChanged = true
}

func unschedule(tx *Txn, j record.Job) {
	tx.batch.Delete(j.Key)
	tx.g.Trace.Send(tx.Now, j.Msg, "", trace.Unscheduled, "")
	tx.countScheduled(j.Msg, -1)
	tx.g.flow.holds.endJob(j)
	tx.freed = true
}

// reschedule moves a job to its next turn. It keeps its serial, by which operators know it.
func reschedule(tx *Txn, j record.Job, rest *record.Schedule) {
	key := keys.Of(keys.Scheduled, uint64(rest.Due()), j.Serial())
	if string(key) != string(j.Key) {
		tx.batch.Delete(j.Key)
	}
	tx.batch.Put(key, record.EncodeJob(rest, j.Msg))
	tx.g.Trace.Send(tx.Now, j.Msg, "", trace.Unscheduled, "")
	tx.g.Trace.Send(tx.Now, j.Msg, "", trace.Scheduled, trace.DueAt(rest.Due()))
	tx.g.flow.holds.endJob(j)
	tx.due = record.Sooner(tx.due, rest.Due())
}

// Blockage is shared by the due messages of one destination, so that none passes one that found no room.
// The scheduler may look at it once their batch has finished.
type Blockage struct {
	First []byte // the key of the first that stays scheduled; nil if all were sent
	cause error
}

// FireJob sends m for a job, in one batch with the job's deletion and, unless rest is nil, its next turn.
// Where a producer would be blocked, the job stays as it is.
func FireJob(j record.Job, m *message.Message, rest *record.Schedule, blockage *Blockage) Send {
	s := Send{Msg: m, Resent: true, NoWait: true, Metered: rest != nil, Options: &Options{Op: &fireJob{j, m, rest, blockage}}}
	if j.Schedule.IsResend() { // it has been through the routes before
		s.forwarding = kept
	}
	return s
}

type fireJob struct {
	job      record.Job
	msg      *message.Message
	rest     *record.Schedule
	blockage *Blockage
}

func (op *fireJob) admit(a *admission) error {
	if a.due = true; op.rest == nil { // the last copy takes the record's place
		a.freedBytes += int64(op.msg.Size()) + stubBytes
	}
	return op.blockage.cause
}

func (op *fireJob) accepted(tx *Txn) {
	if op.rest == nil {
		unschedule(tx, op.job)
	} else {
		reschedule(tx, op.job, op.rest)
	}
}

func (op *fireJob) refused(tx *Txn, cause error) {
	if blocks(cause) {
		if op.blockage.cause == nil {
			rare.ScheduleBlocked.Reach(tx.g.Host)
			*op.blockage = Blockage{op.job.Key, cause}
			tx.g.flow.holds.blockJob(op.job, cause)
		}
		return
	}
	rare.ScheduleRefused.Reach(tx.g.Host)
	op.accepted(tx)
	m, reason, why, movedTo := op.msg, backlog.OverLimit, "it was refused when it fell due: "+cause.Error(), ""
	if m.To.IsTemporary() && tx.g.temporaries[m.To] == nil {
		reason, why = backlog.Deleted, "the temporary destination is gone"
	} else if op.rest == nil && m.Persistent { // the last copy is the one that was confirmed to its sender
		movedTo = deadLetter(tx, nil, &backlog.Entry{Msg: op.toDeadLetter(tx.g)}, reason, why)
	}
	tx.record(m.To.String(), m, reason, why, movedTo)
}

// Unrouted stands for the subscriber in a dead letter that has yet to follow its routes. A retry gives it back to the scheduler.
const Unrouted = "scheduler"

func (op *fireJob) toDeadLetter(g *Group) *message.Message {
	s := Send{Msg: op.msg}
	if op.job.Schedule.IsResend() || len(g.forward(&s)) == 0 && s.Err == nil {
		return op.msg
	}
	m := op.msg.Clone()
	m.Edit().Properties.Set(message.FailedSubscriber, message.StringValue(Unrouted))
	return m
}

// DropJob deletes a job that a client has cancelled, or sets aside one that cannot be read.
func DropJob(j record.Job) Send { return Send{Options: &Options{Op: dropJob{job: j}}} }

type dropJob struct {
	noOp
	job record.Job
}

func (op dropJob) accepted(tx *Txn) {
	j := op.job
	if j.Msg != nil {
		unschedule(tx, j)
		tx.record("scheduler", j.Msg, backlog.Deleted, "a client cancelled it", "")
		return
	}
	tx.batch.Delete(j.Key)
	tx.batch.Put(append(keys.Of(keys.Damaged), j.Key...), j.Value)
	tx.recordMany("scheduler", backlog.Damaged, 1, "")
}
