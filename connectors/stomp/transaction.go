package stomp

import (
	"cmp"
	"fmt"
	"slices"

	"actormq/actors"
)

// transaction is an open transaction. Its NACKs wait here, and take effect just ahead of its commit.
type transaction struct {
	*actors.Tx
	nacks []delivery // in order
}

type delivery struct {
	subscription *subscription
	tag          actors.Tag
}

func (tx *transaction) findNack(d delivery) (int, bool) {
	return slices.BinarySearchFunc(tx.nacks, d, func(a, b delivery) int {
		return cmp.Or(cmp.Compare(a.subscription.number, b.subscription.number), cmp.Compare(a.tag, b.tag))
	})
}

func (tx *transaction) nack(s *subscription, tag actors.Tag) {
	if i, found := tx.findNack(delivery{s, tag}); !found {
		tx.nacks = slices.Insert(tx.nacks, i, delivery{s, tag})
		s.consumer.Received(actors.One(tag))
	}
}

// ack passes over the deliveries that the transaction has refused.
func (tx *transaction) ack(s *subscription, span actors.Span) {
	i, _ := tx.findNack(delivery{s, span.First})
	for _, refused := range tx.nacks[i:] {
		if refused.subscription != s || refused.tag > span.Last {
			break
		}
		tx.Ack(s.consumer, actors.Span{First: span.First, Last: refused.tag - 1})
		span.First = refused.tag + 1
	}
	tx.Ack(s.consumer, span)
}

// transactionOf returns the transaction that a frame is part of, or nil.
func (p *protocol) transactionOf(f *frame) (*transaction, error) {
	name, named := f.lookup("transaction")
	tx := p.transactions[name]
	if named && tx == nil {
		return nil, fmt.Errorf("there is no transaction %q", name)
	}
	return tx, nil
}

func (p *protocol) begin(f *frame) error {
	name, err := f.id("transaction")
	if err != nil {
		return err
	}
	if p.transactions[name] != nil {
		return fmt.Errorf("the transaction %q has begun already", name)
	}
	tx, err := p.client.Begin()
	if err != nil {
		return err
	}
	if p.transactions == nil {
		p.transactions = make(map[string]*transaction)
	}
	p.transactions[name] = &transaction{Tx: tx}
	return nil
}

// takeTransaction returns the transaction that a COMMIT or an ABORT ends.
func (p *protocol) takeTransaction(f *frame) (*transaction, error) {
	name, err := f.require("transaction")
	if err != nil {
		return nil, err
	}
	defer delete(p.transactions, name)
	return p.transactionOf(f)
}

func (p *protocol) commit(f *frame) error {
	tx, err := p.takeTransaction(f)
	if err != nil {
		return err
	}
	for _, d := range tx.nacks {
		d.subscription.consumer.Nack(actors.One(d.tag), nackCause)
	}
	done, _ := p.outcome(f)
	tx.Commit(p.client, done)
	return nil
}

func (p *protocol) abort(f *frame) error {
	tx, err := p.takeTransaction(f)
	if err == nil {
		tx.Rollback()
	}
	return err
}
