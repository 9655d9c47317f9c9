package fleet

import (
	"slices"

	"actormq/sim/history"
	"actormq/sim/scenario"
)

// transaction is one that is not over. It holds a run of a flow's messages, or what one consumer acknowledges and forwards.
type transaction struct {
	*history.Transaction
	link     *link // on which it began
	sends    []*outgoing
	acks     int
	rollback bool // is how the application means to end it
	// What its protocol knows it by:
	number uint64
	id     []byte
}

// transactor is a protocol that has transactions. A cut may end the connection at any frame.
type transactor interface {
	begin(*transaction)
	sendIn(*transaction, *history.Copy)
	ackIn(*transaction, *incoming)
	// end commits it or rolls it back, and calls ended once it knows the outcome.
	end(*transaction)
}

func (c *client) newTransaction(spec scenario.Transacted) *transaction {
	tx := &transaction{Transaction: new(history.Transaction), link: c.link, rollback: c.fleet.phase == faulty && spec.Rollback.Draw(c.random)}
	c.transactions++
	return tx
}

// transactor is for a class that uses transactions, whose protocol the scenario has checked.
func (c *client) transactor() transactor { return c.protocol.(transactor) }

// sendTransaction sends the messages of one flow that are first in the outbox.
func (c *client) sendTransaction(p *flow) {
	l := c.link
	tx, speak := c.newTransaction(p.Transacted), c.transactor()
	for _, o := range c.outbox[:min(len(c.outbox), int(p.Transaction))] {
		if o.flow != p {
			break
		}
		sent := c.transmit(o, false)
		o.tx, sent.Tx, tx.sends, tx.Copies = tx, tx.Transaction, append(tx.sends, o), append(tx.Copies, sent)
	}
	l.ending = append(l.ending, tx)
	speak.begin(tx)
	for i := 0; i < len(tx.Copies) && c.link == l; i++ {
		speak.sendIn(tx, tx.Copies[i])
	}
	if c.link == l {
		c.endTransaction(tx)
	}
}

// transact acknowledges a delivery, and forwards it, in its consumer's transaction.
func (c *client) transact(in *incoming) {
	r, l, speak := in.consumer, c.link, c.transactor()
	tx := l.open[r]
	if tx == nil {
		tx = c.newTransaction(r.spec.Transacted)
		l.open[r] = tx
		speak.begin(tx)
	}
	in.Acked, in.Tx, tx.acks = c.fleet.stamp(), tx.Transaction, tx.acks+1
	if r.spec.Forward != "" && in.Copy != nil && c.link == l {
		sent := c.copyOf(in.Copy.Message, scenario.Destination{Queue: r.spec.Forward})
		sent.Forwards, sent.Tx, tx.Copies = in.Delivery, tx.Transaction, append(tx.Copies, sent)
		speak.sendIn(tx, sent)
	}
	if c.link == l {
		speak.ackIn(tx, in)
	}
}

// endIfDue ends a consumer's transaction when that is full, or has nothing more to wait for.
func (c *client) endIfDue(r *consumer) {
	l := c.link
	tx := l.open[r]
	if tx == nil || tx.acks < int(r.spec.Transaction) && slices.ContainsFunc(l.inbox, func(next *incoming) bool { return next.consumer == r }) {
		return
	}
	delete(l.open, r)
	l.ending = append(l.ending, tx)
	c.endTransaction(tx)
}

func (c *client) endTransaction(tx *transaction) {
	if tx.Ending = c.fleet.stamp(); !tx.rollback && !c.class.XA {
		tx.Committed = tx.Ending
	}
	c.transactor().end(tx)
}

// awaitsCommit reports whether the application is blocked in a consumer's commit. STOMP's
// goes on meanwhile, since no frame takes effect behind one that fails.
func (c *client) awaitsCommit(l *link) bool {
	return slices.ContainsFunc(l.ending, func(tx *transaction) bool { return tx.acks > 0 && (tx.rollback || c.Protocol != scenario.STOMP) })
}

// ended takes a transaction's outcome.
func (c *client) ended(tx *transaction, committed bool) {
	l, now := c.link, c.fleet.stamp()
	c.transactions--
	l.ending = slices.DeleteFunc(l.ending, func(other *transaction) bool { return other == tx })
	if committed {
		tx.Confirmed = now
		for _, sent := range tx.Copies {
			sent.Confirmed = now
		}
	} else {
		tx.Failed = now
	}
	for _, o := range tx.sends {
		if c.finish(o); committed {
			c.confirmed(o)
		} else {
			c.giveUp(o)
		}
	}
	// The protocols differ in what they send again after a rollback. After a reconnect, they all send everything.
	if !committed && tx.acks > 0 && tx.link == l {
		c.sayGoodbye()
		c.drop("its transaction was rolled back", true)
		return
	}
	c.work(l)
	c.pump()
}

// abandonTransactions leaves a lost connection's local transactions in doubt, and has their messages sent again.
func (c *client) abandonTransactions(l *link) {
	if c.class.XA {
		return // the next connection ends them
	}
	c.transactions -= len(l.open) + len(l.ending)
	for _, tx := range l.ending {
		for _, o := range tx.sends {
			o.tx = nil
		}
	}
}

// transacts reports whether the client uses transactions.
func (c *client) transacts() bool {
	return slices.ContainsFunc(c.class.Publish, func(p scenario.Publish) bool { return p.Transaction > 0 }) ||
		slices.ContainsFunc(c.class.Subscribe, func(s scenario.Subscribe) bool { return s.Transaction > 0 })
}

// sends reports whether the client publishes or forwards.
func (c *client) sends() bool {
	return len(c.class.Publish) > 0 || slices.ContainsFunc(c.class.Subscribe, func(s scenario.Subscribe) bool { return s.Forward != "" })
}

// stepsOf lists the places where a JMS-like client can be cut, given its protocol's names for them.
func (c *client) stepsOf(login, welcome, reply, send, delivery, ack string, ofTransactions ...string) []step {
	steps := []step{sending(login), receiving(welcome), receiving(reply)}
	if c.sends() {
		steps = append(steps, sending(send), receiving(reply))
	}
	if len(c.consumers) > 0 {
		steps = append(steps, receiving(delivery), sending(ack))
	}
	for i := 0; c.transacts() && i < len(ofTransactions); i++ {
		steps = append(steps, sending(ofTransactions[i]))
	}
	return steps
}
