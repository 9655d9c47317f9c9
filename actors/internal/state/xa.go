package state

import (
	"fmt"
	"maps"
	"slices"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/trace"
	"actormq/actors/mail"
	"actormq/internal/base/rare"
)

// branchState is where an xid stands. It has exactly one, from its begin until it is
// over; its outcome is then remembered on disk among the group's last maxSeenXids records.
type branchState uint8

const (
	branchOpen      branchState = iota
	branchPreparing             // its prepare is on the way, and may be blocked at a limit
	branchPrepared              // it is stored, and what it acknowledged is out of every consumer's reach
	branchEnding                // its commit or rollback is on the way
)

// branches are a group's XA branches, and what it remembers of those that are over.
type branches struct {
	byXid map[string]*branch
	seen  window
}

// branch is an XA transaction branch.
type branch struct {
	xid   string
	user  string
	state branchState

	// While it is open:
	open    *Transaction
	members []*Endpoint // the first began it
	earlier outcome     // of this xid's last use, of which this may be a replay

	work
	stored      bool
	storedBytes int64
	room        reservation
	aborted     bool       // a rollback came while it was preparing
	waiters     []envelope // for requests that came while it was preparing or ending
}

// maxBranchWaiters bounds those.
const maxBranchWaiters = 64

// ErrReadOnly is the outcome of preparing a branch without work.
var ErrReadOnly = fmt.Errorf("%w: the XA transaction had no work", errs.ErrNotFound)

var (
	errNoBranch      = fmt.Errorf("%w: there is no such XA transaction", errs.ErrNotFound)
	errBranchInUse   = fmt.Errorf("the XA transaction is %w", errs.ErrInUse)
	errNotPrepared   = fmt.Errorf("%w, and is not prepared", errBranchInUse)
	errBranchSealed  = fmt.Errorf("%w: it has been prepared, and takes no more work", errBranchInUse)
	errBranchCutOff  = fmt.Errorf("%w: a connection of the XA transaction was lost, with work that cannot be repeated", errs.ErrInvalid)
	errBranchAborted = fmt.Errorf("%w: the XA transaction was rolled back while it waited to be prepared", errs.ErrInvalid)
)

// branch returns the one with this xid if the connection may use it, or nil.
func (e *Endpoint) branch(xid string) *branch {
	b := e.group.xa.byXid[xid]
	if b == nil || b.user != e.Login.User && (b.state == branchOpen || b.user != "") {
		return nil
	}
	return b
}

// OpenBranch returns the transaction of the open branch with this xid, or nil.
func (e *Endpoint) OpenBranch(_ View, xid string) *Transaction {
	if b := e.branch(xid); b != nil {
		return b.open
	}
	return nil
}

// PreparedBranches lists the xids that the connection's user has prepared and not ended.
func (e *Endpoint) PreparedBranches(v View) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(v.g.xa.byXid)), func(xid string) bool {
		b := e.branch(xid)
		return b == nil || b.state != branchPrepared
	})
}

// BeginBranch opens a branch with a fresh transaction, or joins the open one with its xid, and returns the branch's.
// A connection that Replays may also begin one that is prepared: it gets the fresh one back, sealed.
// Any other is refused, and the fresh one is sealed all the same: a JMS client waits for no answer, and sends on.
func (e *Endpoint) BeginBranch(tx *Txn, fresh *Transaction) (*Transaction, error) {
	xa := &tx.g.xa
	switch b := e.branch(fresh.Xid); {
	case b == nil && xa.byXid[fresh.Xid] == nil:
		b = &branch{xid: fresh.Xid, user: e.Login.User, open: fresh, members: []*Endpoint{e}}
		if xa.byXid[b.xid] = b; e.Login.Replays {
			b.earlier = xa.outcomeOf(b.xid)
		}
		if b.earlier == unrepeatable {
			rare.BranchCutOff.Reach(tx.g.Host)
			fresh.Fail(errBranchCutOff)
		} else if len(e.consumers) > 0 {
			b.markUnrepeatable(tx, e)
		}
		return fresh, nil
	case b != nil && b.state == branchOpen:
		b.join(tx, e)
		return b.open, nil
	case b != nil:
		if fresh.sealed = true; e.Login.Replays {
			rare.BranchReplayed.Reach(tx.g.Host)
			return fresh, nil
		}
	}
	return nil, errBranchInUse
}

// Sealed reports whether the transaction only replays a prepared branch.
func (t *Transaction) Sealed() bool { return t.sealed }

// EndWithBranch ends a sealed transaction if its branch is over, and reports whether it has.
func (t *Transaction) EndWithBranch(tx *Txn) bool {
	over := tx.g.xa.byXid[t.Xid] == nil
	if over {
		t.end()
	}
	return over
}

func (b *branch) join(tx *Txn, e *Endpoint) {
	if slices.Contains(b.members, e) {
		return
	}
	// The same client on a new connection repeats its sends, and has lost its acknowledgements.
	if e.Login.Replays && slices.ContainsFunc(b.members, func(other *Endpoint) bool { return other.Login.ConnectionID == e.Login.ConnectionID }) {
		b.open.Fail(errBranchCutOff)
	}
	b.members = append(slices.DeleteFunc(b.members, func(other *Endpoint) bool { return other.Left() && !other.Login.Replays }), e)
	b.markUnrepeatable(tx, b.members[0])
	b.markUnrepeatable(tx, e)
}

// markUnrepeatable stores that a member's replay would not bring back all of the branch, before anything can be lost.
func (b *branch) markUnrepeatable(tx *Txn, member *Endpoint) {
	if xa := &tx.g.xa; member.Login.Replays && b.earlier == 0 && xa.outcomeOf(b.xid) == 0 {
		xa.noteOutcome(tx, b.xid, unrepeatable)
	}
}

// branch returns the open branch whose transaction this is, or nil.
func (t *Transaction) branch() *branch {
	if b := t.group.xa.byXid[t.Xid]; b != nil && b.open == t {
		return b
	}
	return nil
}

// MayConsume is told when the connection that began a branch opens a consumer.
func (t *Transaction) MayConsume(tx *Txn) {
	if b := t.branch(); b != nil {
		b.markUnrepeatable(tx, b.members[0])
	}
}

// Abandon forgets a branch whose connection is closing; Rollback follows. If that
// connection had nothing to acknowledge, a replay of the branch may go ahead.
func (t *Transaction) Abandon(tx *Txn, hadUnacked bool) {
	if b := t.branch(); b != nil {
		if !hadUnacked && len(t.peek().acks) == 0 && len(b.members) == 1 && b.earlier == 0 {
			tx.g.xa.clearUnrepeatable(tx, b.xid)
		}
		b.close(tx, 0)
	}
}

// Step is something that a transaction manager asks of a branch.
type Step uint8

// The steps.
const (
	Prepare Step = iota
	CommitOnePhase
	CommitPrepared
	RollBack
)

// BranchRequest is a step, and who waits for its outcome.
type BranchRequest struct {
	Xid  string
	Step Step
	Done func(error)
	// Retry is sent to the connection, in place of an answer, once a branch that is busy can take the request.
	Retry mail.Letter
	// Sealed is the connection's replay of the branch, if it has one.
	Sealed *Transaction
}

// StepBranch moves a branch on. It returns the unit that does the work and gives the answer, for the connection to send.
func (e *Endpoint) StepBranch(tx *Txn, r BranchRequest) []Send {
	reply := func(answer error) []Send { return []Send{Reply(r.Done, answer)} }
	if r.Sealed != nil {
		if err := r.Sealed.peek().err; err != nil && r.Step != RollBack {
			return reply(err)
		}
		if r.Step != Prepare {
			r.Sealed.end()
		}
	}
	switch b := e.branch(r.Xid); {
	case b == nil:
		return reply(errNoBranch)
	case b.state == branchOpen:
		return b.stepOpen(tx, e, r)
	case b.state == branchPrepared && r.Step == Prepare:
		return reply(nil)
	case b.state == branchPrepared:
		return b.endPrepared(r.Step != RollBack, r.Done)
	case b.state == branchPreparing && r.Step == RollBack:
		b.aborted, tx.freed = true, true
		return reply(nil)
	case b.state == branchPreparing && r.Step != Prepare:
		return reply(errNotPrepared)
	case len(b.waiters) >= maxBranchWaiters:
		return reply(errBranchInUse)
	default:
		rare.BranchBusy.Reach(tx.g.Host)
		b.waiters = append(b.waiters, envelope{e.Mailbox, r.Retry})
		return nil
	}
}

func (b *branch) stepOpen(tx *Txn, e *Endpoint, r BranchRequest) []Send {
	reply := func(answer error) []Send { return []Send{Reply(r.Done, answer)} }
	xa, gathered := &tx.g.xa, b.open.peek()
	replayed := gathered.empty() && (b.earlier == committed || b.earlier == rolledBack)
	switch {
	case replayed && r.Step == Prepare:
		return reply(nil)
	case !replayed && r.Step == CommitPrepared:
		return reply(errNotPrepared)
	}
	b.work, b.open, b.members = b.open.end(), nil, nil
	switch {
	case replayed: // it gets the answer that was lost
		if b.close(tx, 0); (b.earlier == rolledBack) != (r.Step == RollBack) {
			return reply(errNoBranch)
		}
		return reply(nil)
	case r.Step == RollBack:
		if b.close(tx, 0); xa.outcomeOf(b.xid) == unrepeatable {
			xa.noteOutcome(tx, b.xid, rolledBack)
		}
		b.trace(tx.g, trace.RolledBack, "")
		b.rollBack(tx)
		return reply(nil)
	case r.Step == CommitOnePhase:
		b.state = branchEnding
		return b.unit(0, r.Done, commitBranch{b})
	case b.empty():
		b.close(tx, 0)
		xa.clearUnrepeatable(tx, b.xid)
		return reply(ErrReadOnly)
	}
	b.state = branchPreparing
	return []Send{{Err: b.err, Done: r.Done, Options: &Options{Op: prepareBranch{b, &e.Producer}}}}
}

func (b *branch) endPrepared(commit bool, done func(error)) []Send {
	var w work
	if b.state = branchEnding; commit {
		w.sends = b.sends
	}
	return w.unit(Promised, func(err error) {
		if err != nil {
			err = fmt.Errorf("%w: the XA transaction is still prepared: %w", errs.ErrInternal, err)
		}
		done(err)
	}, endBranch{branch: b, commit: commit})
}

// enter puts the branch in a state in which it can take requests, and lets those that have waited try again.
func (b *branch) enter(state branchState) {
	sendAll(b.waiters)
	b.state, b.waiters = state, nil
}

// close ends the branch and, unless that is 0, remembers its outcome.
func (b *branch) close(tx *Txn, was outcome) {
	delete(tx.g.xa.byXid, b.xid)
	b.open = nil
	if b.enter(branchEnding); was != 0 {
		tx.g.xa.noteOutcome(tx, b.xid, was)
	}
}
