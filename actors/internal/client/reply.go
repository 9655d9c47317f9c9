package client

import (
	"actormq/actors/backlog"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/fifo"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
)

// replies holds the rule that a reply follows the disk: it leaves only when all that the client has asked for before it is synced.
type replies struct {
	client *Client

	writes          []func(*state.Txn) // to go in this flush's Txn, with the acknowledgements
	reports         []*link            // those with news for their queue
	unwritten       bool               // some of those have acknowledgements
	written, synced uint64             // counts of Txns
	afterAcks       []func()
	syncing         bool

	lookups   fifo.Queue[lookup] // settlements that wait for a read
	replaying int                // pages of retained messages being read
}

// confirm runs the callbacks of a finished batch.
func (r *replies) confirm(b *state.Batch) {
	if b.Synced() {
		r.synced = max(r.synced, b.Covers)
	}
	b.Answer(func() bool { return r.client.phase == connected })
}

// After calls done, perhaps at once, when all that the client has asked for so far is on disk:
// sends, acknowledgements, QoS 2 state and subscriptions. It is how a connector times a reply.
func (r *replies) After(done func()) {
	switch c := r.client; {
	case c.phase != connected || c.group.Err() != nil:
	case c.idle() && r.acksSynced():
		done()
	default:
		c.enqueue(state.Send{Done: func(err error) {
			if err != nil {
				c.wire.Close(err)
			} else {
				done()
			}
		}})
	}
}

// AfterAcks is After without waiting for sends, which may be blocked at a limit.
// It is for replies that need no place in line, such as that to a ping.
func (r *replies) AfterAcks(done func()) {
	switch c := r.client; {
	case c.phase != connected || c.group.Err() != nil:
	case r.acksSynced() && !r.syncing && len(r.afterAcks) == 0:
		done()
	default:
		r.afterAcks = append(r.afterAcks, done)
	}
}

func (r *replies) acksSynced() bool {
	return r.synced == r.written && !r.awaitsRead() && len(r.writes) == 0 && !r.unwritten
}

// unsynced returns the count of the client's writes if some may not be on disk yet, or else 0.
func (r *replies) unsynced() uint64 {
	if r.synced == r.written {
		return 0
	}
	return r.written
}

// awaitsRead reports whether sends and replies have to wait for a read. They wait for retained
// messages so that the first page of those is in line before anything sent after the subscription is confirmed.
func (r *replies) awaitsRead() bool { return r.lookups.Len() > 0 || r.replaying > 0 }

// backedUp reports whether so many replies are waiting that no more requests may be read.
func (r *replies) backedUp() bool {
	const most = 4096
	return len(r.afterAcks) >= most || r.lookups.Len() >= most
}

// sync serves AfterAcks.
func (r *replies) sync() {
	if len(r.afterAcks) == 0 || r.syncing || r.lookups.Len() > 0 {
		return
	}
	c, waiting, covers := r.client, r.afterAcks, r.written
	r.afterAcks, r.syncing = nil, true
	c.group.Barrier(func(err error) {
		c.later(func() {
			if err != nil {
				c.wire.Close(errs.Store(err))
			}
			r.synced, r.syncing = max(r.synced, covers), false
			for _, done := range waiting {
				if c.phase == connected {
					done()
				}
			}
		})
	})
}

// write runs a Txn now, on the client's behalf. Later replies wait for its sync.
func (r *replies) write(build func(*state.Txn)) {
	r.client.group.Update(nil, func(tx *state.Txn) {
		if build(tx); tx.Writes() {
			r.written++
		}
	})
}

// try is write for a change that may be refused. build must change nothing if it fails.
func (r *replies) try(build func(*state.Txn) error) error {
	err := errs.ErrGroupFailed
	r.write(func(tx *state.Txn) { err = build(tx) })
	return err
}

// writeSoon has a change made in the Txn of this flush's acknowledgements.
func (r *replies) writeSoon(build func(*state.Txn)) { r.writes = append(r.writes, build) }

// SetMark stores a QoS 2 handshake in the client's session, if that is a stored one. It is written in
// one batch with the acknowledgements made since the last flush.
func (r *replies) SetMark(h record.Handshake) {
	r.writeSoon(func(tx *state.Txn) { r.client.endpoint.SetHandshake(tx, h, true) })
}

// ClearMark undoes SetMark, or a Send's Mark once that send is done.
func (r *replies) ClearMark(h record.Handshake) {
	r.writeSoon(func(tx *state.Txn) { r.client.endpoint.SetHandshake(tx, h, false) })
}

// lookup is a delivered message that has to be read back.
type lookup struct {
	queue *state.Queue
	pos   backlog.Position
	then  func(*message.Message, error)
}

// readBack gives then a delivered message, or nil if it is no longer stored. The client's later
// sends and replies wait for that. An error also closes the connection.
func (r *replies) readBack(q *state.Queue, pos backlog.Position, then func(*message.Message, error)) {
	if r.lookups.Push(lookup{q, pos, then}); r.lookups.Len() == 1 {
		r.lookUpNext()
	}
}

// lookUpNext does the first in line. One at a time keeps dead letters in order, and memory bounded.
func (r *replies) lookUpNext() {
	c, next := r.client, *r.lookups.First()
	c.group.ReadNow(func() {
		page, err := c.group.Store.Page(next.queue.Identity, backlog.Read{Only: []backlog.Position{next.pos}, MaxCount: 1})
		c.later(func() {
			var m *message.Message
			if len(page.Entries) > 0 {
				m = page.Entries[0].Msg
			}
			if next.then(m, err); err != nil {
				c.wire.Close(errs.Store(err))
			}
			if r.lookups.Pop(); r.lookups.Len() > 0 {
				r.lookUpNext()
			}
		})
	})
}
