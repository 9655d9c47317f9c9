package stomp

import (
	"fmt"

	"actormq/actors"
)

// transactionOf returns the transaction that a frame is part of, or nil.
func (p *protocol) transactionOf(f *frame) (*actors.Tx, error) {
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
		p.transactions = make(map[string]*actors.Tx)
	}
	p.transactions[name] = tx
	return nil
}

// takeTransaction returns the transaction that a COMMIT or an ABORT ends.
func (p *protocol) takeTransaction(f *frame) (*actors.Tx, error) {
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
