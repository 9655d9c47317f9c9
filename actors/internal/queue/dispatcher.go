// Package queue is the actor that dispatches a queue's stored messages, be it a named queue or a subscriber's. It owns
// the window of them that is in memory, who has which, and the passes that expiry and limits call for. Package backlog has the rules.
package queue

import (
	"fmt"

	"actormq/actors/backlog"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/state"
	"actormq/actors/mail"
	"actormq/internal/base/rare"
)

// Dispatcher is one incarnation of a queue's actor, or the part of a session's that serves its queue.
// It is a shell around a Backlog.
type Dispatcher struct {
	group   *state.Group
	queue   *state.Queue
	lineage *Lineage
	backlog *backlog.Backlog
	policy  *policy.Policy

	consumers   map[*state.Link]*consumer
	awaited     map[*state.Link]bool // those that have yet to say what they hold
	wide        bool                 // its consumers each read many queues
	tasks       map[*backlog.Job]*Task
	maintenance maintenance
}

// Lineage is what the dispatchers of one queue pass from one incarnation to the next.
type Lineage struct {
	Alarm       state.Alarm
	crashes     map[backlog.Position]int // that messages have caused
	windowBytes int64                    // its part of the group's memory
}

// New is state.Actors.Queue.
func New(g *state.Group, q *state.Queue) func() mail.Behavior {
	lineage := new(Lineage)
	return func() mail.Behavior { return NewDispatcher(g, q, lineage) }
}

// NewDispatcher returns one that has yet to Start.
func NewDispatcher(g *state.Group, q *state.Queue, lineage *Lineage) *Dispatcher {
	return &Dispatcher{group: g, queue: q, lineage: lineage, consumers: make(map[*state.Link]*consumer)}
}

// Queue is the one that it serves.
func (d *Dispatcher) Queue() *state.Queue { return d.queue }

// Idle reports whether it could be dropped at no loss.
func (d *Dispatcher) Idle() bool { return len(d.awaited) == 0 && d.backlog.Idle() }

// Start implements mail.Behavior. A successor starts from the store, and hands out nothing until
// every consumer has said what it holds, so a failure neither repeats nor reorders a delivery.
func (d *Dispatcher) Start() {
	q := d.queue
	d.group.View(func(v state.View) {
		d.backlog, d.policy = q.NewBacklog(v), q.Policy(v)
		for _, l := range q.Links(v) {
			if d.awaited == nil {
				d.awaited = make(map[*state.Link]bool)
			}
			rare.SuccessorReattached.Reach(d.group.Host)
			d.awaited[l] = true
			l.Consumer.Endpoint.Mailbox.Send(&Reattach{Link: l, Dispatcher: d})
		}
		d.group.Barrier(d.saved) // the predecessor's writes
	})
	d.backlog.Rules.Poisoned, d.maintenance.due = d.lineage.poisoned(), true
}

// Receive implements mail.Behavior.
func (d *Dispatcher) Receive(letter mail.Letter) {
	switch m := letter.(type) {
	case *Report:
		d.report(m)
	case *Attach:
		if m.Link.Consumer.Spec.Browse { // it covers all that was committed before it began
			d.takeInbox()
		}
		d.attach(m)
	case *state.Resume:
		if m.Actor == d {
			m.Work()
		}
	case *state.Review:
		d.maintenance.due = true
	case *state.Unpin:
		d.unpin(m)
	case *Task:
		d.takeInbox() // the pass covers all that was committed before it was asked for
		d.begin(m)
	case *state.Retire:
		d.Stop()
		d.queue.Ref.Retire()
	}
}

// Flush implements mail.Behavior. It is the only place where the Backlog's effects happen.
func (d *Dispatcher) Flush() {
	g, q := d.group, d.queue
	d.backlog.Rules.Shrink = d.shrink()
	if len(d.awaited) > 0 { // new messages wait for them in the inbox
		return
	}
	if d.takeInbox(); d.maintenance.due {
		d.maintenance.review(d)
	}
	effects := d.backlog.Step(g.Now())
	if len(effects.Removals) > 0 || len(effects.Returns) > 0 || effects.Progress != nil {
		d.store(&effects)
	}
	d.charge(d.backlog.Bytes())
	q.InFlight.Store(int64(d.backlog.Out()))
	q.Retrying.Store(int64(d.backlog.Retrying()))
	for _, h := range effects.Handovers {
		c := h.To.Credit.(*consumer)
		c.unsent = state.Amount{}
		c.link.Consumer.Endpoint.Mailbox.Send(&Handover{Link: c.link, Entries: h.Entries, Dry: h.Dry, Starved: h.Starved, Woken: h.Woken, Drain: c.drain})
	}
	if effects.Read != nil {
		d.read(*effects.Read)
	}
	for _, job := range effects.Finished {
		d.finish(job)
	}
	d.lineage.Alarm.Set(g.Host, q.Ref, effects.WakeAt)
}

func (d *Dispatcher) takeInbox() {
	entries, tail, review := d.queue.Inbox.Take()
	for _, e := range entries {
		d.backlog.Arrive(e)
	}
	d.backlog.Extend(tail)
	d.maintenance.due = d.maintenance.due || review
}

// shrink is how far it keeps less at hand than usual: when memory is short, or it is one of many that share a consumer.
func (d *Dispatcher) shrink() uint {
	if d.wide {
		return d.group.Memory.Shrink(memory.Tight)
	}
	return d.group.Memory.Shrink(memory.Ample)
}

// charge enters the size of its windows in the group's account.
func (d *Dispatcher) charge(bytes int64) {
	d.group.Memory.Add(memory.Queued, bytes-d.lineage.windowBytes)
	d.lineage.windowBytes = bytes
}

func (d *Dispatcher) store(effects *backlog.Effects) {
	q := d.queue
	var done func(error)
	if effects.Progress != nil {
		done = d.saved
	}
	d.group.Update(done, func(tx *state.Txn) {
		if q.Status(tx.View).Deleted {
			return
		}
		for _, slot := range effects.Returns {
			q.SaveReturns(tx, slot.Pos, slot.Returns)
		}
		for i := range effects.Removals {
			r := &effects.Removals[i]
			delete(d.lineage.crashes, r.Pos)
			if t := d.tasks[r.Job]; t != nil {
				t.remove(tx, r)
			} else {
				q.Discard(tx, &r.Entry, r.Reason, "")
			}
		}
		if effects.Progress != nil {
			q.SaveProgress(tx, effects.Progress)
		}
	})
}

func (d *Dispatcher) saved(err error) {
	if err == nil {
		d.queue.Ref.Send(&state.Resume{Actor: d, Work: d.backlog.Saved})
	}
}

func (d *Dispatcher) read(r backlog.Read) {
	g, q := d.group, d.queue
	g.Read(func(err error) {
		var page backlog.Page
		if err == nil { // it may have waited behind many others, which have filled the memory
			r.MaxBytes = min(r.MaxBytes, WindowBytes(g))
			page, err = g.Store.Page(q.Identity, r)
		}
		q.Ref.Send(&state.Resume{Actor: d, Work: func() {
			if err != nil {
				d.abandon(fmt.Errorf("%w: %s cannot be read: %w", errs.ErrInternal, q, err))
				g.FailActor(err)
				return
			}
			d.backlog.Loaded(page)
		}})
	})
}

// Stop lets go of a queue that has been deleted.
func (d *Dispatcher) Stop() {
	d.abandon(errs.ErrQueueDeleted)
	d.lineage.Alarm.Clear()
	d.charge(0)
}
