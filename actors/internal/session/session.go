// Package session is the actor of a client id. It owns who holds the id, who is in line for it, and when a delayed will
// goes out, and hands the id from connection to connection, one at a time. It also dispatches a stored session's queue.
package session

import (
	"slices"
	"time"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/queue"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/actors/mail"
)

// Claim is a connection's letter that asks for its client id.
type Claim struct {
	mail.Stamp
	Endpoint *state.Endpoint
	// The connection sets these, and the session reads them once it has left.
	Expiry    time.Duration
	Will      *record.Will // to be published after its delay
	Departure state.Departure

	contestedUntil int64
}

// Welcome answers a Claim.
type Welcome struct {
	mail.Stamp
	Endpoint   *state.Endpoint
	Resumed    bool
	Handshakes []record.Handshake
	Err        error
	Refused    bool // it was never in line for the id
}

// holders is who has a client id and who wants it. It passes from one incarnation to the next.
type holders struct {
	owner          *Claim
	line           []*Claim // accepted, in the order in which they get the id
	unjudged       []*Claim
	evicted        bool // the owner has been told to leave
	publishingWill bool // a delayed will is on its way, and the next connection has to wait
	alarm          state.Alarm
	status         state.SessionStatus

	queue   *state.Queue
	lineage *queue.Lineage // of that queue
}

// actor is one incarnation.
type actor struct {
	group   *state.Group
	session *state.Session
	*holders
	dispatcher *queue.Dispatcher // nil without a stored session
	passivable bool
}

// New is state.Actors.Session.
func New(g *state.Group, s *state.Session) func() mail.Behavior {
	var h *holders // most sessions are offline, and never need one
	return func() mail.Behavior {
		if h == nil {
			h = new(holders)
		}
		return &actor{group: g, session: s, holders: h}
	}
}

// Start implements mail.Behavior.
func (a *actor) Start() { a.advance() }

// Receive implements mail.Behavior.
func (a *actor) Receive(letter mail.Letter) {
	switch m := letter.(type) {
	case *Claim:
		a.unjudged = append(a.unjudged, m)
		a.advance()
	case *state.Review:
		a.alarm.Clear()
		a.advance()
	case *state.ConnectionClosing:
		a.advance()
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
	unused := a.owner == nil && len(a.unjudged) == 0
	if may := unused && (a.dispatcher == nil || a.dispatcher.Idle()); may != a.passivable {
		a.passivable = may
		a.session.Ref.AllowPassivation(may)
	}
	if unused && a.dispatcher == nil && a.session.HasLongName() {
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
func (a *actor) Passivated() { a.group.Update(nil, a.session.ForgetIfUnused) }

// advance moves the client id on as far as it can go. It works from the holders and
// the stored session alone, so a successor picks up wherever its predecessor stopped.
func (a *actor) advance() {
	var q *state.Queue
	for more := true; more; {
		var then func()
		a.group.Update(nil, func(tx *state.Txn) { then, q = a.step(tx), a.session.Queue(tx.View) })
		if more = then != nil; more {
			then()
		}
	}
	if a.dispatcher != nil && a.dispatcher.Queue() != q {
		a.dispatcher.Stop()
		a.dispatcher = nil
	}
	if a.queue != q {
		a.queue, a.lineage = q, new(queue.Lineage)
	}
	if a.dispatcher == nil && q != nil {
		a.dispatcher = queue.NewDispatcher(a.group, q, a.lineage)
		a.dispatcher.Start()
	}
}

// step returns what is to be done once its Txn is submitted, or nil if it has to wait.
func (a *actor) step(tx *state.Txn) (then func()) {
	if a.owner != nil && a.owner.Endpoint.Left() {
		a.release(tx)
	}
	a.line = slices.DeleteFunc(a.line, func(c *Claim) bool { return c.Endpoint.Left() })
	a.unjudged = slices.DeleteFunc(a.unjudged, func(c *Claim) bool { return c.Endpoint.Left() || a.judge(tx, c) })
	q := a.session.Queue(tx.View)
	a.publishingWill = a.publishingWill && q != nil && q.Status(tx.View).Will != nil
	switch {
	case a.owner != nil:
		if len(a.line) > 0 && !a.evicted {
			a.takeOver(tx.Now)
		}
	case a.publishingWill:
	case a.willIsDue(tx, q):
		will := q.DelayedWill(tx.View)
		a.publishingWill, will.Done = true, func(error) { a.session.Ref.Send(&state.Review{}) }
		return func() { a.group.System.Post(will) }
	case len(a.line) > 0:
		return a.admit(tx)
	}
	return nil
}

// willIsDue reports whether a delayed will's time has come, its session is about to end,
// or the client id is about to go to a connection that does not resume the session.
func (a *actor) willIsDue(tx *state.Txn, q *state.Queue) bool {
	if q == nil {
		return false
	}
	stored, end := q.Status(tx.View), q.EndsAt(tx.View)
	if stored.Will == nil {
		return false
	}
	if len(a.line) > 0 {
		if next := &a.line[0].Endpoint.Login; next.Session == nil || next.Session.Fresh || !stored.BelongsTo(next.User) {
			return true
		}
	}
	return stored.WillDue <= tx.Now || end != 0 && end <= tx.Now
}

func (a *actor) publishStatus() {
	status := a.status
	a.session.Status.Store(&status)
}
