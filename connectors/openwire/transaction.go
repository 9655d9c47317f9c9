package openwire

import (
	"errors"
	"fmt"
	"math"

	"actormq/actors"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/body/javadata"
)

var errNoTransaction = errors.New("the transaction has ended, or never began")

// transaction finds an open transaction. A local one belongs to the connection, an XA branch to the group.
func (p *protocol) transaction(id codec.TransactionID) (tx *actors.Tx, err error) {
	if id.Kind == codec.TypeLocalTransactionID {
		tx = p.transactions[id.Value]
	} else if xid, ok := xidOf(id); ok {
		tx = p.client.Branch(xid)
	}
	if tx == nil {
		return nil, errNoTransaction
	}
	return tx, nil
}

// sendWithin adds a send to a transaction, or dooms that if the send is malformed.
func (p *protocol) sendWithin(id codec.TransactionID, request actors.Send, malformed error) error {
	tx, err := p.transaction(id)
	switch {
	case err != nil:
		return err
	case malformed != nil:
		return tx.Fail(malformed)
	}
	return tx.Publish(p.client, request)
}

func (p *protocol) transact(info *codec.TransactionInfo) {
	request, id := info.Header, info.Transaction
	if info.Step == codec.Recover {
		p.recoverBranches(request)
		return
	}
	if id.Kind != codec.TypeLocalTransactionID {
		p.transactXA(info)
		return
	}
	switch tx := p.transactions[id.Value]; {
	case info.Step == codec.Begin:
		var err error
		if tx == nil {
			if tx, err = p.client.Begin(); err == nil {
				p.transactions[id.Value] = tx
			}
		}
		p.answer(request, err)
	case info.Step == codec.Rollback:
		if delete(p.transactions, id.Value); tx != nil {
			tx.Rollback()
		}
		p.answer(request, nil)
	case info.Step != codec.CommitOnePhase:
		p.answer(request, fmt.Errorf("%w: a local transaction can only begin, commit or roll back", actors.ErrInvalid))
	case tx == nil:
		p.answer(request, fmt.Errorf("%w: %w", errRolledBack, errNoTransaction))
	default:
		delete(p.transactions, id.Value)
		tx.Commit(p.client, func(err error) {
			if err != nil && !errors.Is(err, actors.ErrInternal) { // after a store's failure, nobody knows
				err = fmt.Errorf("%w: %w", errRolledBack, err)
			}
			p.answer(request, err)
		})
	}
}

func (p *protocol) transactXA(info *codec.TransactionInfo) {
	request, client := info.Header, p.client
	xid, ok := xidOf(info.Transaction)
	if !ok {
		p.answer(request, &xaError{xaUnknown, errors.New("the transaction id is missing or too long")})
		return
	}
	// failure gives an error its code. That of a store says to ask again later.
	failure := func(code int, err error) error {
		switch {
		case err == nil:
			return nil
		case errors.Is(err, actors.ErrInternal):
			code = xaUnavailable
		case errors.Is(err, actors.ErrInUse):
			code = xaOutOfTurn
		}
		return &xaError{code, err}
	}
	open := client.Branch(xid)
	lost := xaUnknown // or, if the branch is open, what a refusal does to it
	if open != nil {
		lost = xaRolledBack
	}
	done := func(err error) { p.answer(request, failure(lost, err)) }
	switch step := info.Step; {
	case step == codec.Begin:
		_, err := client.BeginBranch(xid)
		p.confirm(request, failure(xaOutOfTurn, err))
	case step == codec.End: // from here on, a crash cannot hide from a replay that the branch has consumed
		p.confirm(request, nil)
	case step == codec.Forget: // the broker never decides a branch by itself
		p.answer(request, nil)
	case step == codec.Prepare:
		client.PrepareBranch(xid, func(readOnly bool, err error) {
			if err != nil {
				done(err)
				return
			}
			vote := &codec.Response{Kind: codec.TypeIntegerResponse, CorrelationID: request.CommandID}
			if readOnly {
				vote.Result = xaReadOnly
			}
			p.write(vote)
		})
	case step == codec.Rollback:
		client.RollbackBranch(xid, done)
	case step == codec.CommitOnePhase && open != nil:
		open.Commit(client, done)
	case step == codec.CommitOnePhase || step == codec.CommitTwoPhase:
		client.CommitBranch(xid, done)
	default:
		p.answer(request, &xaError{xaOutOfTurn, errors.New("that is no step of an XA transaction")})
	}
}

func (p *protocol) recoverBranches(request codec.Header) {
	response := &codec.Response{Kind: codec.TypeDataArrayResponse, CorrelationID: request.CommandID}
	xids := p.client.PreparedBranches()
	for _, xid := range xids[:min(len(xids), codec.MaxRecovered)] {
		r := javadata.NewReader([]byte(xid))
		response.Recovered = append(response.Recovered, codec.TransactionID{
			Kind: codec.TypeXATransactionID, Format: r.Int32(), Global: string(r.Take(int(r.Byte()))), Branch: string(r.Rest()),
		})
	}
	p.write(response)
}

// xidOf gives an XA id in the form that is stored. XA itself allows 64 bytes for each part.
func xidOf(id codec.TransactionID) (xid string, ok bool) {
	if id.Kind != codec.TypeXATransactionID || max(len(id.Global), len(id.Branch)) > math.MaxUint8 {
		return "", false
	}
	return string(append(javadata.AppendInt32(nil, id.Format), byte(len(id.Global)))) + id.Global + id.Branch, true
}
