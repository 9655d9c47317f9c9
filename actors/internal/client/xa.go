package client

import (
	"errors"
	"maps"

	"actormq/actors/internal/state"
)

// BeginBranch opens an XA branch, or joins the open one with this xid. An xid is any bytes.
// Any connection of the same user may then use it. Until it is prepared, it rolls back
// if the client that opened it closes. Use AfterAcks to confirm it.
//
// A client that Replays may also begin one that is prepared or over. What it then repeats changes nothing.
func (c *Client) BeginBranch(xid string) (*Tx, error) {
	if err := c.roomForTransaction(); err != nil {
		return nil, err
	}
	ts, fresh, tx := c.transactions, c.group.NewTransaction(xid), &Tx{client: c}
	err := c.try(func(txn *state.Txn) (err error) {
		tx.work, err = c.endpoint.BeginBranch(txn, fresh)
		return err
	})
	if earlier := ts.sealed[xid]; earlier != nil && !earlier.Ended() && fresh.Sealed() {
		tx.work = earlier // which remembers any work that it had to refuse
	} else if delete(ts.sealed, xid); fresh.Sealed() {
		c.addSealed(fresh)
	} else if tx.work == fresh {
		ts.open = append(ts.open, tx)
	}
	if err != nil {
		return nil, err
	}
	return tx, nil
}

// Branch returns the XA branch with this xid that the client may add work to, or nil. Tx.Commit commits it in one phase.
func (c *Client) Branch(xid string) *Tx {
	work := c.transactions.sealedBranch(xid)
	if work == nil {
		c.group.View(func(v state.View) { work = c.endpoint.OpenBranch(v, xid) })
	}
	if work == nil {
		return nil
	}
	return &Tx{c, work}
}

// PreparedBranches lists the xids that the client's user has prepared and not ended.
func (c *Client) PreparedBranches() (xids []string) {
	c.group.View(func(v state.View) { xids = c.endpoint.PreparedBranches(v) })
	return xids
}

// PrepareBranch stores an open branch. With readOnly it had no work, and is over.
// After an error other than errs.ErrInUse it has been rolled back.
func (c *Client) PrepareBranch(xid string, done func(readOnly bool, err error)) {
	c.stepBranch(xid, state.Prepare, func(err error) {
		if errors.Is(err, state.ErrReadOnly) {
			done(true, nil)
		} else {
			done(false, err)
		}
	})
}

// CommitBranch commits a prepared branch. No limit can refuse it.
func (c *Client) CommitBranch(xid string, done func(error)) {
	c.stepBranch(xid, state.CommitPrepared, done)
}

// RollbackBranch rolls back a branch, prepared or not.
func (c *Client) RollbackBranch(xid string, done func(error)) {
	c.stepBranch(xid, state.RollBack, done)
}

func (c *Client) stepBranch(xid string, step state.Step, done func(error)) {
	r := state.BranchRequest{Xid: xid, Step: step, Done: done, Sealed: c.transactions.sealedBranch(xid)}
	r.Retry = &later{client: c, work: func() {
		if c.phase == connected {
			c.stepBranch(xid, step, done)
		}
	}}
	c.write(func(tx *state.Txn) { c.enqueue(c.endpoint.StepBranch(tx, r)...) })
	if r.Sealed != nil && r.Sealed.Ended() {
		delete(c.transactions.sealed, xid)
	}
}

// addSealed also forgets those whose branch another connection has ended, once there are many.
func (c *Client) addSealed(work *state.Transaction) {
	const many = 64
	ts := c.transactions
	if ts.sealed == nil {
		ts.sealed = make(map[string]*state.Transaction)
	}
	if len(ts.sealed) >= many {
		c.group.Update(nil, func(tx *state.Txn) {
			maps.DeleteFunc(ts.sealed, func(_ string, old *state.Transaction) bool { return old.EndWithBranch(tx) })
		})
	}
	ts.sealed[work.Xid], ts.open = work, append(ts.open, &Tx{c, work})
}

func (ts *transactions) sealedBranch(xid string) *state.Transaction {
	if ts == nil {
		return nil
	}
	return ts.sealed[xid]
}

// mayConsume tells the client's open branches that it has a consumer now.
func (ts *transactions) mayConsume(txn *state.Txn) {
	if ts != nil {
		for _, tx := range ts.open {
			tx.work.MayConsume(txn)
		}
	}
}
