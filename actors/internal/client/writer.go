package client

import (
	"actormq/actors/internal/errs"
	"actormq/actors/internal/fifo"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
)

// writer gathers what a client changes beside its sends, so that one flush makes one Txn.
type writer struct {
	client *Client

	writes  fifo.Rare[func(*state.Txn)] // to go in this flush's Txn, with the acknowledgements
	reports []*link                     // those with news for their queue
	written uint64                      // the count of its Txns
}

// write runs a Txn now, on the client's behalf. Later replies wait for its sync.
func (w *writer) write(build func(*state.Txn)) {
	w.client.group.Update(nil, func(tx *state.Txn) {
		if build(tx); tx.Writes() {
			w.written++
		}
	})
}

// try is write for a change that may be refused. build must change nothing if it fails.
func (w *writer) try(build func(*state.Txn) error) error {
	err := errs.ErrGroupFailed
	w.write(func(tx *state.Txn) { err = build(tx) })
	return err
}

// writeSoon has a change made in the Txn of this flush's acknowledgements.
func (w *writer) writeSoon(build func(*state.Txn)) { w.writes.Push(build) }

// SetMark stores a QoS 2 handshake in the client's session, if that is a stored one. It is written in
// one batch with the acknowledgements made since the last flush.
func (w *writer) SetMark(h record.Handshake) {
	w.writeSoon(func(tx *state.Txn) { w.client.endpoint.SetHandshake(tx, h, true) })
}

// ClearMark undoes SetMark, or a Send's Mark once that send is done.
func (w *writer) ClearMark(h record.Handshake) {
	w.writeSoon(func(tx *state.Txn) { w.client.endpoint.SetHandshake(tx, h, false) })
}
