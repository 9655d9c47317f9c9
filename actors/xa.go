package actors

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// branchState is where an xid stands. It has exactly one, from its begin until it is
// over; its outcome is then remembered on disk among the group's last maxSeenXids records.
type branchState uint8

const (
	branchOpen      branchState = iota
	branchPreparing             // its prepare is on the way, and may be held at a limit
	branchPrepared              // it is stored, and what it acknowledged is out of every consumer's reach
	branchEnding                // its commit or rollback is on the way
)

// branch is an XA transaction branch. The group's lock guards it.
type branch struct {
	xid   string
	user  string
	state branchState

	// While it is open:
	tx      *Tx
	members []*Client
	earlier outcome // of this xid's last use, of which this may be a replay

	txWork
	storedBytes int64
	room        reservation
	veto        error    // a rollback that came while it was preparing
	waiters     []*later // requests that came while it was preparing or ending
}

// maxBranchWaiters bounds those.
const maxBranchWaiters = 64

var (
	errNoBranch      = fmt.Errorf("%w: there is no such XA transaction", ErrNotFound)
	errBranchInUse   = fmt.Errorf("the XA transaction is %w", ErrInUse)
	errNotPrepared   = fmt.Errorf("%w, and is not prepared", errBranchInUse)
	errBranchSealed  = fmt.Errorf("%w: it has been prepared, and takes no more work", errBranchInUse)
	errBranchCutOff  = fmt.Errorf("%w: a connection of the XA transaction was lost, with work that cannot be repeated", ErrInvalid)
	errBranchAborted = fmt.Errorf("%w: the XA transaction was rolled back while it waited to be prepared", ErrInvalid)
)

// branchOf returns the branch with this xid if the client may use it, or nil.
func (c *Client) branchOf(xid string) *branch {
	b := c.group.branches[xid]
	if b == nil || b.user != c.login.User && (b.state == branchOpen || b.user != "") {
		return nil
	}
	return b
}

// BeginBranch opens an XA branch, or joins the open one with this xid. An xid is any bytes.
// Any connection of the same user may then use it. Until it is prepared, it rolls back
// if the client that opened it closes. Use AfterAcks to confirm it.
//
// A client that Replays may also begin one that is prepared or over. What it then repeats changes nothing.
func (c *Client) BeginBranch(xid string) (tx *Tx, err error) {
	fresh, err := c.Begin()
	if err != nil {
		return nil, err
	}
	fresh.xid = xid
	delete(c.sealed, xid)
	var cutOff bool
	err = c.try(func(ch *change) error {
		switch b := c.branchOf(xid); {
		case b == nil && c.group.branches[xid] == nil:
			tx, cutOff = fresh, c.openBranch(ch, fresh)
		case b != nil && b.state == branchOpen:
			tx, cutOff = b.tx, c.joinBranch(ch, b)
		case b != nil && c.login.Replays:
			tx, fresh.sealed = fresh, true
		default:
			return errBranchInUse
		}
		return nil
	})
	switch {
	case tx != fresh:
		fresh.end()
	case fresh.sealed:
		if c.sealed == nil {
			c.sealed = make(map[string]*Tx)
		}
		c.sealed[xid] = fresh
	}
	if cutOff {
		_ = tx.Fail(errBranchCutOff)
	}
	return tx, err
}

// openBranch reports whether this is the replay of a branch that has lost work.
func (c *Client) openBranch(ch *change, tx *Tx) (cutOff bool) {
	b := &branch{xid: tx.xid, user: c.login.User, tx: tx, members: []*Client{c}}
	if c.group.branches[b.xid] = b; c.login.Replays {
		b.earlier = c.group.outcomeOf(b.xid)
	}
	if len(c.consumers) > 0 {
		c.markUnrepeatable(ch, b)
	}
	return b.earlier == unrepeatable
}

// joinBranch reports whether the client has been a member before, on a connection that was lost.
func (c *Client) joinBranch(ch *change, b *branch) (cutOff bool) {
	if slices.Contains(b.members, c) {
		return false
	}
	cutOff = c.login.Replays && slices.ContainsFunc(b.members, func(other *Client) bool { return other.login.ConnectionID == c.login.ConnectionID })
	b.members = append(slices.DeleteFunc(b.members, func(other *Client) bool { return other.left && !other.login.Replays }), c)
	b.tx.owner.markUnrepeatable(ch, b)
	c.markUnrepeatable(ch, b)
	return cutOff
}

// markUnrepeatable stores that a replay would not bring back all of the branch, before anything can be lost.
func (c *Client) markUnrepeatable(ch *change, b *branch) {
	if c.login.Replays && b.earlier == 0 && c.group.outcomeOf(b.xid) == 0 {
		ch.noteOutcome(b.xid, unrepeatable)
	}
}

// ownBranches yields the open branches that the client began.
func (c *Client) ownBranches(yield func(*branch) bool) {
	for _, tx := range c.transactions {
		if b := c.group.branches[tx.xid]; b != nil && b.tx == tx && !yield(b) {
			return
		}
	}
}

// clearHarmlessMarks lets the replay of a closing client's branches go ahead, where there was nothing to acknowledge.
func (c *Client) clearHarmlessMarks() {
	if !c.login.Replays || len(c.transactions) == 0 || slices.ContainsFunc(c.consumers, func(k *Consumer) bool { return len(k.held) > 0 }) {
		return
	}
	c.transactions = slices.DeleteFunc(c.transactions, (*Tx).isOver)
	harmless := slices.DeleteFunc(slices.Clone(c.transactions), (*Tx).hasAcks)
	c.write(func(ch *change) {
		for b := range c.ownBranches {
			if len(b.members) == 1 && b.earlier == 0 && slices.Contains(harmless, b.tx) {
				ch.clearMark(b.xid)
			}
		}
	})
}

// Branch returns the XA branch with this xid that the client may add work to, or nil. Tx.Commit commits it in one phase.
func (c *Client) Branch(xid string) (tx *Tx) {
	if tx := c.sealed[xid]; tx != nil {
		return tx
	}
	c.group.view(func() {
		if b := c.branchOf(xid); b != nil {
			tx = b.tx
		}
	})
	return tx
}

// PreparedBranches lists the xids that the client's user has prepared and not ended.
func (c *Client) PreparedBranches() (xids []string) {
	c.group.view(func() {
		xids = slices.DeleteFunc(slices.Sorted(maps.Keys(c.group.branches)), func(xid string) bool {
			b := c.branchOf(xid)
			return b == nil || b.state != branchPrepared
		})
	})
	return xids
}

// request is a step that a transaction manager asks of a branch.
type request uint8

const (
	prepare request = iota
	commitOnePhase
	commitPrepared
	rollBack
)

// PrepareBranch stores an open branch. With readOnly it had no work, and is over.
// After an error other than ErrInUse it has been rolled back.
func (c *Client) PrepareBranch(xid string, done func(readOnly bool, err error)) {
	c.step(xid, prepare, func(err error) {
		if err == errReadOnly { //nolint:errorlint // it is never wrapped
			done(true, nil)
		} else {
			done(false, err)
		}
	})
}

// errReadOnly is the outcome of preparing a branch without work.
var errReadOnly = fmt.Errorf("%w: the XA transaction had no work", ErrNotFound)

// CommitBranch commits a prepared branch. No limit can refuse it.
func (c *Client) CommitBranch(xid string, done func(error)) { c.step(xid, commitPrepared, done) }

// RollbackBranch rolls back a branch, prepared or not.
func (c *Client) RollbackBranch(xid string, done func(error)) { c.step(xid, rollBack, done) }

// step moves a branch on. The decision and the change of state are one step under the lock; the work follows in
// the client's line of sends.
func (c *Client) step(xid string, asked request, done func(error)) {
	if sealed := c.sealed[xid]; sealed != nil {
		if err := sealed.failure(); err != nil && asked != rollBack {
			c.reply(done, err)
			return
		}
		if asked != prepare {
			sealed.end()
			delete(c.sealed, xid)
		}
	}
	open := c.Branch(xid)
	idle := open != nil && open.isEmpty()
	next := func() { c.reply(done, errGroupFailed) }
	c.write(func(ch *change) { next = c.decide(ch, xid, asked, idle, done) })
	next()
}

// decide returns what is left to do once the lock is released. idle says that an open branch has no work.
func (c *Client) decide(ch *change, xid string, asked request, idle bool, done func(error)) func() {
	reply := func(err error) func() { return func() { c.reply(done, err) } }
	switch b := c.branchOf(xid); {
	case b == nil:
		return reply(errNoBranch)
	case b.state == branchOpen:
		return c.decideOpen(ch, b, asked, idle, done)
	case b.state == branchPrepared && asked == prepare:
		return reply(nil)
	case b.state == branchPrepared:
		b.state = branchEnding
		return func() { c.endPrepared(b, asked != rollBack, done) }
	case b.state == branchPreparing && asked == rollBack:
		b.veto, ch.freed = errBranchAborted, true
		return reply(nil)
	case b.state == branchPreparing && asked != prepare:
		return reply(errNotPrepared)
	case len(b.waiters) >= maxBranchWaiters:
		return reply(errBranchInUse)
	default:
		b.waiters = append(b.waiters, &later{client: c, work: func() {
			if c.state == connected {
				c.step(xid, asked, done)
			}
		}})
		return func() {}
	}
}

// repeated answers the last request of a replay, whose first answer was lost.
func repeated(asked request, was outcome) error {
	if was == rolledBack && asked == rollBack || was == committed && (asked == commitOnePhase || asked == commitPrepared) {
		return nil
	}
	return errNoBranch
}

func (c *Client) decideOpen(ch *change, b *branch, asked request, idle bool, done func(error)) func() {
	tx, replayed := b.tx, idle && (b.earlier == committed || b.earlier == rolledBack)
	switch {
	case replayed && asked == prepare:
		return func() { c.reply(done, nil) }
	case replayed:
		ch.closeBranch(b, 0)
		return func() {
			tx.end()
			c.reply(done, repeated(asked, b.earlier))
		}
	case asked == commitPrepared:
		return func() { c.reply(done, errNotPrepared) }
	case asked == rollBack:
		ch.closeBranch(b, 0)
		if c.group.outcomeOf(b.xid) == unrepeatable {
			ch.noteOutcome(b.xid, rolledBack)
		}
		return func() {
			work, _ := tx.end()
			c.group.endWork(work, false, c)
			c.reply(done, nil)
		}
	case asked == prepare:
		b.state, b.tx, b.members = branchPreparing, nil, nil
		return func() { c.prepareBranch(b, tx, done) }
	default:
		b.state, b.tx, b.members = branchEnding, nil, nil
		return func() { c.commitOpen(b, tx, done) }
	}
}

// reply answers in its turn, once all that the answer rests on is on disk.
func (c *Client) reply(done func(error), err error) {
	c.enqueue(send{done: func(failed error) { done(cmp.Or(failed, err)) }, sendExtras: &sendExtras{also: func(ch *change) { ch.leans = true }}})
}

// enter puts the branch in a state in which it can take requests, and lets those that have waited try again.
func (b *branch) enter(state branchState) {
	for _, waiter := range b.waiters {
		waiter.client.ref.Send(waiter)
	}
	b.state, b.waiters = state, nil
}

// closeBranch ends a branch and, unless that is 0, remembers its outcome.
func (c *change) closeBranch(b *branch, was outcome) {
	delete(c.group.branches, b.xid)
	b.tx = nil
	if b.enter(branchEnding); was != 0 {
		c.noteOutcome(b.xid, was)
	}
}

func (c *Client) prepareBranch(b *branch, tx *Tx, done func(error)) {
	g := c.group
	work := tx.mustEnd()
	if work.err == nil && len(work.sends)+len(work.acks) == 0 {
		c.write(func(ch *change) {
			ch.closeBranch(b, 0)
			ch.clearMark(b.xid)
		})
		c.reply(done, errReadOnly)
		return
	}
	c.enqueue(send{err: work.err, done: done, sendExtras: &sendExtras{
		later: work.sends, acks: work.acks, veto: &b.veto,
		also: func(ch *change) {
			b.txWork = work
			ch.noteSends(b.xid, work.sequences)
			ch.batch.Put(preparedKey(b.xid), b.append(nil))
			ch.holdPrepared(b, c.producer)
		},
		otherwise: func(ch *change, _ error) {
			ch.closeBranch(b, 0)
			g.endWork(work, false, nil)
		},
	}})
}

// holdPrepared counts a prepared branch's record, and sets room aside for its commit.
func (c *change) holdPrepared(b *branch, from *producer) {
	g := c.group
	var d demand
	for i := range b.sends {
		c.expectAt(b.sends[i].msg.To)
		b.storedBytes += b.sends[i].storedBytes()
	}
	_ = c.measureLater(from, b.sends, &d, true) // no limit applies to what is promised
	g.diskBytes += b.storedBytes
	b.room = g.reserve(max(d.diskBytes-b.storedBytes, 0), d.boxes)
	b.enter(branchPrepared)
}

func (c *Client) commitOpen(b *branch, tx *Tx, done func(error)) {
	work := tx.mustEnd()
	c.enqueueWork(work, 0, done, &sendExtras{
		acks: work.acks,
		also: func(ch *change) {
			ch.noteSends(b.xid, work.sequences)
			ch.closeBranch(b, committed)
			ch.commitAcks(work)
		},
		otherwise: func(ch *change, _ error) {
			ch.closeBranch(b, 0)
			c.group.endWork(work, false, nil)
		},
	})
}

func (c *Client) endPrepared(b *branch, commit bool, done func(error)) {
	g, work, was := c.group, txWork{}, rolledBack
	if commit {
		work.sends, was = b.sends, committed
	}
	c.enqueueWork(work, promised, func(err error) {
		if err != nil {
			err = fmt.Errorf("%w: the XA transaction is still prepared: %w", ErrInternal, err)
		}
		done(err)
	}, &sendExtras{
		also: func(ch *change) {
			g.diskBytes -= b.storedBytes
			b.room.release(ch)
			ch.batch.Delete(preparedKey(b.xid))
			ch.closeBranch(b, was)
			for _, ack := range b.acks {
				if ack.consumer == nil {
					delete(ack.box.pinned, ack.slot.Pos)
				}
			}
			if commit {
				ch.commitAcks(b.txWork)
			} else {
				ch.afterSubmit = append(ch.afterSubmit, func() { g.endWork(b.txWork, false, nil) })
			}
		},
		otherwise: func(*change, error) { b.enter(branchPrepared) },
	})
}

// abandonBranch forgets an open branch whose transaction has ended with its connection.
func (g *Group) abandonBranch(tx *Tx) {
	g.update(nil, func(c *change) {
		if b := g.branches[tx.xid]; b != nil && b.tx == tx {
			c.closeBranch(b, 0)
		}
	})
}
