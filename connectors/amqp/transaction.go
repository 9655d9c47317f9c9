package amqp

import (
	"encoding/binary"
	"maps"
	"slices"

	"actormq/actors"
	"actormq/internal/base/body/amqpdata"
)

// transaction is a local one (part 4). Any session of its connection may work in it.
type transaction struct {
	work        *actors.Tx
	coordinator *producer
	retirements []retirement
}

// retirement is an outcome that waits for its transaction.
type retirement struct {
	id uint32
	delivery
	outcome outcome
}

func (c *connection) transaction(id []byte) (*transaction, error) {
	if len(id) == 8 {
		if tx := c.transactions[binary.BigEndian.Uint64(id)]; tx != nil {
			return tx, nil
		}
	}
	return nil, fail(unknownTransaction, "this connection has no such transaction")
}

// control serves a message to the coordinator.
func (p *producer) control(a *arrival, payload []byte) {
	s := send{p, a.id, a.settled}
	sections, err := amqpdata.ReadSections(payload)
	kind, list := sections.FirstBodyValue().Describe()
	switch fields := list.Fields(); {
	case a.refusal != nil:
		err = a.refusal
	case err != nil || kind != amqpdata.Declare && kind != amqpdata.Discharge:
		err = fail(decodeError, "the coordinator takes only declare and discharge")
	case a.settled:
		err = fail(illegalState, "a message to the coordinator must not be settled")
	case kind == amqpdata.Discharge:
		err = p.discharge(s, &fields)
	case !fields.Next().IsNull():
		err = fail(notImplemented, "distributed transactions are not supported")
	default:
		err = p.declare(s)
	}
	if err != nil {
		s.refuse(err)
	}
}

func (p *producer) declare(s send) error {
	work, err := p.client.Begin()
	if err != nil {
		return err
	}
	if p.declared++; p.transactions == nil {
		p.transactions = make(map[uint64]*transaction)
	}
	p.transactions[p.declared] = &transaction{work: work, coordinator: p}
	s.answer(func(w *amqpdata.Writer) {
		fields := w.Fields(amqpdata.Declared)
		w.Binary(binary.BigEndian.AppendUint64(nil, p.declared))
		w.Close(fields)
	})
	return nil
}

func (p *producer) discharge(s send, fields *amqpdata.Items) error {
	id, failed := fields.Bytes(), fields.Bool()
	if err := malformed("discharge", fields); err != nil {
		return err
	}
	tx, err := p.transaction(id)
	if err != nil {
		return err
	}
	delete(p.transactions, binary.BigEndian.Uint64(id))
	p.unconfirmed++
	answer := func(err error) {
		s.answer(func(w *amqpdata.Writer) { writeOutcome(w, err) })
		p.confirmed()
	}
	if failed {
		tx.rollBack()
		p.client.AfterAcks(func() { answer(nil) })
		return nil
	}
	tx.work.Commit(p.client, func(err error) {
		switch {
		case err == nil:
			tx.finish(func() { answer(nil) })
		case !p.closesFor(err):
			tx.undo()
			answer(p.commitFailure(err))
		}
	})
	return nil
}

// commitFailure reports a rollback. Qpid JMS takes the condition for that to mean "in doubt", and any other to mean a rollback.
func (c *connection) commitFailure(cause error) error {
	reported := rolledBack
	if c.qpidJMS {
		reported = conditionOf(cause)
	}
	return fail(reported, "the transaction was rolled back: %v", cause)
}

// abandonTransactions rolls back what a coordinator's link leaves open.
func (p *producer) abandonTransactions() {
	for _, id := range slices.Sorted(maps.Keys(p.transactions)) {
		if tx := p.transactions[id]; tx.coordinator == p {
			delete(p.transactions, id)
			tx.rollBack()
		}
	}
}

// publishWithin adds a send to a transaction. A refusal dooms it.
func (p *producer) publishWithin(s send, id []byte, request actors.Send, refusal error) {
	tx, err := p.transaction(id)
	switch {
	case err != nil:
		s.refuse(err)
		return
	case refusal != nil:
		err = tx.work.Fail(refusal)
	default:
		err = tx.work.Publish(p.client, request)
	}
	s.answer(func(w *amqpdata.Writer) {
		fields := w.Fields(amqpdata.TransactionalState)
		w.Binary(id)
		writeOutcome(w, err)
		w.Close(fields)
	})
}

// enlist has an acceptance written with the commit. Any other outcome is applied right after it.
func (tx *transaction) enlist(id uint32, d delivery, o outcome, settled bool) {
	if o.kind == amqpdata.Accepted {
		tx.work.Ack(d.to.source, actors.One(d.tag))
	}
	tx.retirements = append(tx.retirements, retirement{id, d, o})
	if d.enlisted = true; settled {
		d.to.forget(id, d)
	} else {
		d.to.unsettled[id] = d
	}
}

// finish settles, after a commit, what the client has not. done runs when all the outcomes are on disk.
func (tx *transaction) finish(done func()) {
	late := false
	for i := range tx.retirements {
		if r := &tx.retirements[i]; r.outcome.kind != amqpdata.Accepted {
			r.settle(&r.outcome)
			late = true
		}
	}
	confirm := func() {
		for i := range tx.retirements {
			r := &tx.retirements[i]
			if d, open := r.to.unsettled[r.id]; open {
				r.to.forget(r.id, d)
				r.to.writeSettlement(r.id, &r.outcome)
			}
		}
		done()
	}
	if late {
		tx.coordinator.client.AfterAcks(confirm)
	} else {
		confirm()
	}
}

func (tx *transaction) rollBack() {
	tx.work.Rollback()
	tx.undo()
}

// undo returns the deliveries that the client has settled. The others stay with it (4.4.4.2).
func (tx *transaction) undo() {
	for _, r := range tx.retirements {
		if _, open := r.to.unsettled[r.id]; open {
			r.to.unsettled[r.id] = delivery{to: r.to, tag: r.tag, rolledBack: true}
		} else {
			r.to.source.Release(actors.One(r.tag), true)
		}
	}
}
