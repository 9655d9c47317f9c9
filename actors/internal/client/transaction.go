package client

import (
	"fmt"
	"slices"

	"actormq/actors/backlog"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/refusal"
	"actormq/actors/internal/state"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
)

// maxTransactions bounds one connection's open transactions.
const maxTransactions = 10_000

// transactions are those that a client has begun. A nil one has none.
type transactions struct {
	open []*Tx
	// sealed are those of them that replay prepared XA branches, by xid.
	sealed map[string]*state.Transaction
}

// Tx gathers sends and acknowledgements, in memory, and commits them as one batch.
// A refusal of any of them makes the commit fail.
type Tx struct {
	client *Client // that began or joined it
	work   *state.Transaction
}

// Begin opens a local transaction. It rolls back if the client closes first.
func (c *Client) Begin() (*Tx, error) {
	if err := c.roomForTransaction(); err != nil {
		return nil, err
	}
	tx := &Tx{c, c.group.NewTransaction("")}
	c.transactions.open = append(c.transactions.open, tx)
	return tx, nil
}

func (c *Client) roomForTransaction() error {
	if c.transactions == nil {
		c.transactions = new(transactions)
	}
	ts := c.transactions
	if ts.open = slices.DeleteFunc(ts.open, func(tx *Tx) bool { return tx.work.Ended() }); len(ts.open) >= maxTransactions {
		return fmt.Errorf("%w: a connection may have %d open transactions", errs.ErrQuota, maxTransactions)
	}
	return nil
}

// Publish adds a send by the client c. Of the request, only Msg and Also count and, in an XA branch, Origin and Sequence.
// An error also dooms the transaction.
func (tx *Tx) Publish(c *Client, request Send) error {
	if xid := tx.work.Xid; xid != "" && c.endpoint.Login.Replays {
		var repeat bool
		if c.group.View(func(v state.View) { repeat = v.BranchHas(xid, request.Origin, request.Sequence) }); repeat {
			return nil
		}
	}
	var first state.Send
	c.prepare(&first, request.Msg)
	parts := c.parts(first, request)
	for i := range parts {
		parts[i].Err = c.Refused(refusal.Send, parts[i].Msg.To, parts[i].Err)
	}
	err := tx.work.AddSends(c.Name(), parts, request.Origin, request.Sequence)
	if err != nil {
		c.group.TraceSend(request.Msg, c.Name(), trace.Refused, err.Error())
	}
	return c.Refused(refusal.Send, request.Msg.To, err)
}

// Fail dooms the transaction, and returns the cause.
func (tx *Tx) Fail(cause error) error {
	tx.work.Fail(cause)
	return cause
}

// Ack adds acknowledgements, which stop counting against the prefetch. After a rollback the deliveries
// are unsettled again, with the same consumer and tags; nothing is sent again until it closes.
func (tx *Tx) Ack(c *Consumer, span Span) {
	u := &c.unacked
	if tx.claim(c, span, func(*delivered) *state.Nack { return nil }) && span.First <= u.claimedThrough+1 {
		u.claimedThrough = max(u.claimedThrough, min(span.Last, u.lastTag)) // the next cumulative one need not pass over these again
	}
}

// Nack adds refusals to a local transaction: as Consumer.Nack, but with the commit and in its batch.
// Messages that will be dead-lettered count against the memory quota.
func (tx *Tx) Nack(c *Consumer, span Span, cause string) {
	tx.claim(c, span, func(d *delivered) *state.Nack {
		nack := &state.Nack{Retry: c.retries(d, true), Cause: cause}
		if d.link != nil && !nack.Retry && tx.work.Stage(int64(d.slot.Size)) {
			c.client.readBack(d.link.Queue, d.slot.Pos, func(m *message.Message, err error) { nack.Msg, nack.Retry = m, err != nil })
		}
		return nack
	})
}

// claim puts deliveries in the transaction, and reports whether that has taken them.
func (tx *Tx) claim(c *Consumer, span Span, nack func(*delivered) *state.Nack) bool {
	var few [4]state.Ack
	acks := few[:0]
	c.unacked.each(span, func(d *delivered) {
		ack := state.Ack{Consumer: &c.shared, Tag: uint64(d.tag), Slot: d.slot, Nack: nack(d)}
		if d.link != nil {
			ack.Queue = d.link.Queue
		}
		acks = append(acks, ack)
	})
	taken := tx.work.AddAcks(acks)
	if taken {
		c.each(span, c.unacked.claim)
	}
	return taken
}

// Commit writes the transaction, in order with the other sends of the client c.
// If done gets an error, the transaction has been rolled back.
func (tx *Tx) Commit(c *Client, done func(error)) {
	if xid := tx.work.Xid; xid != "" {
		c.stepBranch(xid, state.CommitOnePhase, done)
	} else {
		c.enqueue(tx.work.Commit(done)...)
	}
}

// Rollback discards the transaction. Call it on the actor of the client that began it, or use Client.RollbackBranch.
func (tx *Tx) Rollback() {
	c := tx.client
	if tx.work.Xid != "" {
		hadUnacked := slices.ContainsFunc(c.open, func(consumer *Consumer) bool { return consumer.unacked.len() > 0 })
		c.write(func(txn *state.Txn) { tx.work.Abandon(txn, hadUnacked) })
	}
	for _, ended := range tx.work.Rollback() {
		if e := ended.Acks[0].Consumer.Endpoint; e == &c.endpoint {
			pass(ended)
		} else {
			e.Mailbox.Send(ended)
		}
	}
}

func (ts *transactions) rollBackAll() {
	if ts != nil {
		for _, tx := range ts.open {
			tx.Rollback()
		}
	}
}

// endAcks settles, or frees, the deliveries of a transaction that has ended.
func (c *Consumer) endAcks(m *state.TxEnded) {
	for _, ack := range m.Acks {
		switch d := c.unacked.at(Tag(ack.Tag)); {
		case m.Committed && ack.Nack != nil && ack.Nack.Retry:
			c.giveBack(d, true, true)
		case m.Committed:
			if ack.Nack == nil {
				c.traceStep(d, c.settlement())
			} else if d.link == nil {
				c.traceLoss(d, trace.Removed, backlog.Rejected, ack.Nack.Cause)
			}
			if c.forget(d); d.link != nil {
				d.link.settle(d.slot)
			}
		case c.closed:
			c.giveBack(d, true, false)
		default:
			c.unacked.unclaim(d)
		}
	}
	c.tidy()
}
