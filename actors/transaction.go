package actors

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"actormq/actors/backlog"
	"actormq/internal/message"
)

// maxTransactions bounds one connection's open transactions.
const maxTransactions = 10_000

// Tx gathers sends and acknowledgements, in memory, and commits them as one batch.
// A refusal of any of them makes the commit fail.
type Tx struct {
	group *Group
	owner *Client
	xid   string // empty for a local one
	// sealed is a replay of a branch that is prepared already. It takes only what that has.
	sealed bool

	// An XA branch may be worked on from several connections.
	mu sync.Mutex
	txWork
	ended bool
}

// txAck is an acknowledgement that waits for its transaction.
type txAck struct {
	consumer *Consumer // nil if it was prepared in an earlier run
	tag      Tag
	box      *box // nil if no box has the message
	slot     backlog.Slot
	nack     *txNack // nil unless the delivery is refused
}

// txNack is what a refusal in a transaction comes to.
type txNack struct {
	retry bool
	cause string
	msg   *message.Message // for the dead letter; it has been read by the time of the commit
}

// Begin opens a local transaction. It rolls back if the client closes first.
func (c *Client) Begin() (*Tx, error) {
	c.transactions = slices.DeleteFunc(c.transactions, (*Tx).isOver)
	if len(c.transactions) >= maxTransactions {
		return nil, fmt.Errorf("%w: a connection may have %d open transactions", ErrQuota, maxTransactions)
	}
	tx := &Tx{group: c.group, owner: c}
	c.transactions = append(c.transactions, tx)
	return tx, nil
}

func (tx *Tx) isOver() bool {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return tx.ended
}

func (tx *Tx) hasAcks() bool {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return len(tx.acks) > 0
}

func (tx *Tx) isEmpty() bool {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return len(tx.sends)+len(tx.acks) == 0 && tx.err == nil
}

func (tx *Tx) failure() error { return tx.Fail(nil) }

// Publish adds a send by the client c. Of the request, only Msg and Also count and, in an XA branch, Origin and Sequence.
// An error also dooms the transaction.
func (tx *Tx) Publish(c *Client, request Send) error {
	if len(request.Also) > MaxDestinations {
		return tx.Fail(errTooManyDestinations)
	}
	if tx.xid != "" && c.login.Replays && tx.group.hasSend(tx.xid, &request) {
		return nil
	}
	if tx.sealed {
		return tx.Fail(errBranchSealed)
	}
	sends := []send{c.prepare(request.Msg, nil)}
	for _, to := range request.Also {
		sends = append(sends, c.prepare(request.Msg, &to))
	}
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.ended {
		return errTxEnded
	}
	for _, s := range sends {
		if tx.err = cmp.Or(tx.err, s.err); !tx.stage(s.bytes()) {
			return tx.err
		}
		tx.sends = append(tx.sends, s)
	}
	if tx.xid != "" && request.Origin != "" {
		if tx.sequences == nil {
			tx.sequences = make(map[string]uint64)
		}
		tx.sequences[request.Origin] = max(tx.sequences[request.Origin], request.Sequence)
	}
	return nil
}

var errTxEnded = fmt.Errorf("%w: the transaction has ended", ErrNotFound)

// Fail dooms the transaction, and returns the cause.
func (tx *Tx) Fail(cause error) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.err == nil {
		tx.err = cause
	}
	return cmp.Or(cause, tx.err)
}

// Ack adds acknowledgements, which stop counting against the prefetch. After a rollback the deliveries
// are unsettled again, with the same consumer and tags; nothing is sent again until it closes.
func (tx *Tx) Ack(c *Consumer, span Span) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.sealed {
		tx.err = errBranchSealed
	}
	if tx.ended || tx.sealed {
		return
	}
	c.each(span, func(h *held) {
		c.claim(h)
		tx.acks = append(tx.acks, txAck{c, h.tag, h.link.boxOrNil(), h.slot, nil})
	})
	if span.First <= c.claimedThrough+1 { // the next cumulative one need not pass over these again
		c.claimedThrough = max(c.claimedThrough, min(span.Last, c.lastTag))
	}
}

// Nack adds refusals to a local transaction: as Consumer.Nack, but with the commit and in its batch.
// The dead letters to be count against the memory quota.
func (tx *Tx) Nack(c *Consumer, span Span, cause string) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.ended {
		return
	}
	c.each(span, func(h *held) {
		nack := &txNack{retry: c.retries(h), cause: cause}
		c.claim(h)
		tx.acks = append(tx.acks, txAck{c, h.tag, h.link.boxOrNil(), h.slot, nack})
		if h.link != nil && !nack.retry && tx.stage(int64(h.slot.Size)) {
			c.client.readBack(h.link.box, h.slot.Pos, func(m *message.Message, err error) { nack.msg, nack.retry = m, err != nil })
		}
	})
}

// stage accounts for more memory, and reports whether the transaction can still commit.
func (tx *Tx) stage(bytes int64) bool {
	if tx.err == nil {
		if tx.err = tx.group.memory.stage(bytes); tx.err == nil {
			tx.bytes += bytes
		}
	}
	return tx.err == nil
}

// end takes what the transaction has gathered. It reports false if someone has already.
func (tx *Tx) end() (work txWork, ok bool) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	work, ok = tx.txWork, !tx.ended
	tx.txWork, tx.ended = txWork{}, true
	return work, ok
}

// mustEnd is end, with the work failing if there is none to take.
func (tx *Tx) mustEnd() txWork {
	work, ok := tx.end()
	if !ok {
		work.err = errTxEnded
	}
	return work
}

// txWork is what a transaction has gathered.
type txWork struct {
	sends     []send
	acks      []txAck
	sequences map[string]uint64 // the highest of each origin's sends
	bytes     int64             // of memory
	err       error
}

// Commit writes the transaction, in order with the other sends of the client c.
// If done gets an error, the transaction has been rolled back.
func (tx *Tx) Commit(c *Client, done func(error)) {
	if tx.xid != "" {
		c.step(tx.xid, commitOnePhase, done)
		return
	}
	work := tx.mustEnd()
	c.enqueueWork(work, 0, done, &sendExtras{
		acks:      work.acks,
		also:      func(ch *change) { ch.commitAcks(work) },
		otherwise: func(*change, error) { tx.group.endWork(work, false, nil) },
	})
}

// enqueueWork sends a transaction's messages as one unit, with a last send that carries its other writes.
func (c *Client) enqueueWork(work txWork, exempt exemption, done func(error), last *sendExtras) {
	for i, s := range work.sends {
		s.joined, s.exempt = i > 0, exempt
		c.enqueue(s)
	}
	c.enqueue(send{joined: len(work.sends) > 0, exempt: exempt, err: work.err, done: done, sendExtras: last})
}

func (c *change) commitAcks(work txWork) {
	for _, ack := range work.acks {
		switch {
		case ack.box == nil:
		case ack.nack == nil:
			c.consume(ack.box, ack.slot)
		case !ack.nack.retry:
			c.discard(ack.box, &backlog.Entry{Slot: ack.slot, Msg: ack.nack.msg}, backlog.Rejected, ack.nack.cause)
		}
	}
	c.afterSubmit = append(c.afterSubmit, func() { c.group.endWork(work, true, nil) })
}

// Rollback discards the transaction. Call it on the actor of the client that began it, or use Client.RollbackBranch.
func (tx *Tx) Rollback() {
	work, ok := tx.end()
	if ok && tx.xid != "" {
		tx.group.abandonBranch(tx)
	}
	tx.group.endWork(work, false, tx.owner)
}

// endWork tells the holders of a transaction's deliveries how it ended. A commit has been submitted by now.
// here is the client whose actor is running, if any; it is told at once.
func (g *Group) endWork(work txWork, committed bool, here *Client) {
	g.memory.add(staged, -work.bytes)
	for rest := work.acks; len(rest) > 0; {
		first, n := rest[0], 1
		for n < len(rest) && rest[n].consumer == first.consumer && (first.consumer != nil || rest[n].box == first.box) {
			n++
		}
		run := rest[:n]
		switch rest = rest[n:]; {
		case first.consumer == nil:
			letter := &unpin{box: first.box, committed: committed}
			for _, ack := range run {
				letter.slots = append(letter.slots, ack.slot)
			}
			first.box.ref.Send(letter)
		case first.consumer.client == here:
			first.consumer.endAcks(run, committed)
		default:
			first.consumer.client.later(func() { first.consumer.endAcks(run, committed) })
		}
	}
}

func (c *Consumer) endAcks(acks []txAck, committed bool) {
	for _, ack := range acks {
		switch h := &c.held[c.search(ack.tag)]; {
		case committed && ack.nack != nil && ack.nack.retry:
			c.giveBack(h, true, true)
		case committed:
			if ack.nack == nil {
				c.traceStep(h, settledEvent)
			} else if h.link == nil {
				c.traceStep(h, droppedEvent)
			}
			if c.forget(h); h.link != nil {
				h.link.settle(h.slot)
			}
		case c.closed:
			c.giveBack(h, true, false)
		default:
			h.state, c.claimedThrough = unsettled, min(c.claimedThrough, h.tag-1)
		}
	}
	c.tidy()
}
