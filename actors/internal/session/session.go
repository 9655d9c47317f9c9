// Package session is the actor of a client id, and the events that announce its clients. The actor dispatches a stored session's
// queue, and is woken for its deadlines. It runs only while there is such work: a session that is offline, or has nothing pending, needs none.
package session

import (
	"actormq/actors/internal/errs"
	"actormq/actors/internal/queue"
	"actormq/actors/internal/state"
	"actormq/actors/mail"
)

// lineage passes from one incarnation to the next.
type lineage struct {
	queue      *state.Queue
	dispatched queue.Lineage // of that queue
}

// actor is one incarnation.
type actor struct {
	group   *state.Group
	session *state.Session
	*lineage
	dispatcher *queue.Dispatcher // nil without a stored session
	passivable bool
}

// New is state.Actors.Session.
func New(g *state.Group, s *state.Session) func() mail.Behavior {
	var l *lineage // most sessions never need one
	return func() mail.Behavior {
		if l == nil {
			l = new(lineage)
		}
		return &actor{group: g, session: s, lineage: l}
	}
}

// Start implements mail.Behavior.
func (a *actor) Start() { a.review() }

// Receive implements mail.Behavior.
func (a *actor) Receive(letter mail.Letter) {
	switch m := letter.(type) {
	case *state.Review:
		a.review()
	case *queue.Task:
		if a.dispatcher == nil {
			m.Done(errs.ErrQueueDeleted)
		}
	}
	if a.dispatcher != nil {
		a.dispatcher.Receive(letter)
	}
}

// Flush implements mail.Behavior.
func (a *actor) Flush() {
	if a.dispatcher != nil {
		a.dispatcher.Flush()
	}
	if may := a.dispatcher == nil || a.dispatcher.Idle(); may != a.passivable {
		a.passivable = may
		a.session.Ref.AllowPassivation(may)
	}
	if a.dispatcher == nil && a.session.HasLongName() {
		a.session.Ref.Passivate()
	}
}

// Failed implements mail.FailureHandler.
func (a *actor) Failed(inHand mail.Letter) {
	if a.dispatcher != nil {
		a.dispatcher.Failed(inHand)
	}
}

// Passivated implements mail.PassivationHandler.
func (a *actor) Passivated() {
	until := a.dispatched.Alarm.Clear()
	a.group.Update(nil, func(tx *state.Txn) { a.session.Passivated(tx, until) })
}

// review does what is due, and sees to it that the dispatcher is that of the session's present queue.
func (a *actor) review() {
	var q *state.Queue
	a.group.Update(nil, func(tx *state.Txn) { q = a.session.Review(tx) })
	if a.dispatcher != nil && a.dispatcher.Queue() != q {
		a.dispatcher.Stop()
		a.dispatcher = nil
	}
	if a.queue != q {
		a.dispatched.Alarm.Clear()
		*a.lineage = lineage{queue: q}
	}
	if a.dispatcher == nil && q != nil {
		a.dispatcher = queue.NewDispatcher(a.group, q, &a.dispatched)
		a.dispatcher.Start()
	}
}
