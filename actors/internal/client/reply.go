package client

import (
	"actormq/actors/internal/errs"
	"actormq/actors/internal/fifo"
	"actormq/actors/internal/state"
)

// replies holds the rule that a reply follows the disk: it leaves only when all that the client has asked for before it is synced.
type replies struct {
	client *Client

	synced    uint64 // the count of its writes that are on disk
	afterAcks fifo.Rare[func()]
	syncing   int32 // replies that wait for a barrier
}

// confirm runs the callbacks of a finished batch.
func (r *replies) confirm(b *state.Batch) {
	if b.Synced() {
		r.synced = max(r.synced, b.SyncWatermark)
	}
	b.Answer(func() bool { return r.client.phase == connected }, r.client.sendRefused)
}

// After calls done, perhaps at once, when all that the client has asked for so far is on disk:
// sends, acknowledgements, QoS 2 state and subscriptions. It is how a connector times a reply.
func (r *replies) After(done func()) {
	switch c := r.client; {
	case c.phase != connected || c.group.Err() != nil:
	case c.idle() && r.mayAnswerAtOnce():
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
	case r.mayAnswerAtOnce() && r.syncing == 0 && r.afterAcks.Len() == 0:
		done()
	default:
		r.afterAcks.Push(done)
	}
}

func (r *replies) mayAnswerAtOnce() bool { return r.acksSynced() && !r.client.group.Broker.Replicated }

func (r *replies) acksSynced() bool {
	return r.synced == r.client.written && !r.client.awaitsRead() && r.client.writes.Len() == 0 && !r.client.unwritten
}

// unsynced returns the count of the client's writes if some may not be on disk yet, or else 0.
func (r *replies) unsynced() uint64 {
	if r.synced == r.client.written {
		return 0
	}
	return r.client.written
}

// backedUp reports whether so many replies are waiting that no more requests may be read.
func (r *replies) backedUp() bool {
	const most = 4096
	return r.afterAcks.Len()+int(r.syncing) >= most || r.client.lookups.Len() >= most
}

// sync serves AfterAcks. It waits for its last barrier, unless sends are about to leave, whose confirmations would overtake the replies.
func (r *replies) sync() {
	c := r.client
	if r.afterAcks.Len() == 0 || r.syncing > 0 && c.batch == nil || c.lookups.Len() > 0 {
		return
	}
	waiting, covers := r.afterAcks.Take(), c.written
	r.syncing += int32(len(waiting))
	c.group.Barrier(func(err error) {
		c.later(func() {
			if err != nil {
				c.wire.Close(errs.Store(err))
			}
			r.synced, r.syncing = max(r.synced, covers), r.syncing-int32(len(waiting))
			for _, done := range waiting {
				if c.phase == connected {
					done()
				}
			}
		})
	})
}
