package queue

import (
	"actormq/actors/backlog"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/state"
	"actormq/actors/mail"
)

// Task is a letter that asks for a pass through a queue, for an operator or for one of the queue's own rules.
type Task struct {
	mail.Stamp
	Queue *state.Queue
	Job   backlog.Job
	// Remove, unless it is nil, takes the place of Queue.Discard for what the job removes.
	Remove func(*state.Txn, *backlog.Entry)
	// Done, which may be nil, runs anywhere, once the removals are on disk.
	Done func(error)

	ended   func() // runs on the queue's actor
	removed int64
}

func (t *Task) remove(tx *state.Txn, r *backlog.Removal) {
	if t.removed++; t.Remove != nil && r.Reason != backlog.Poison {
		t.Remove(tx, &r.Entry)
	} else {
		t.Queue.Discard(tx, &r.Entry, r.Reason, "")
	}
}

func (d *Dispatcher) begin(t *Task) {
	if t.Queue != d.queue {
		t.Done(errs.ErrQueueDeleted)
		return
	}
	if d.tasks == nil {
		d.tasks = make(map[*backlog.Job]*Task)
	}
	d.tasks[&t.Job] = t
	d.backlog.Start(&t.Job)
}

func (d *Dispatcher) finish(job *backlog.Job) {
	t := d.tasks[job]
	if delete(d.tasks, job); t.ended != nil {
		t.ended()
	}
	if t.Done != nil {
		d.group.Barrier(t.Done)
	}
}

// abandon fails the tasks that someone is waiting for.
func (d *Dispatcher) abandon(err error) {
	for job, t := range d.tasks {
		if delete(d.tasks, job); t.Done != nil {
			t.Done(err)
		}
	}
}
