package state

import (
	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/mail"
	"actormq/internal/base/message"
	"actormq/internal/base/selector"
)

// To any actor.
type (
	// Nudge says that there may be work; the actor looks when it flushes.
	Nudge struct{ mail.Stamp }
	// Review has an actor look again at its settings and deadlines.
	Review struct{ mail.Stamp }
	// Resume carries on work that waited for the disk. Only the incarnation that began it does so.
	Resume struct {
		mail.Stamp
		Actor mail.Behavior
		Work  func()
	}
)

// To a queue's actor.
type (
	// Retire stops the actor of a deleted queue.
	Retire struct{ mail.Stamp }
	// Unpin ends a transaction that was prepared before the group was loaded.
	Unpin struct {
		mail.Stamp
		Queue     *Queue
		Slots     []backlog.Slot
		Committed bool
	}
)

// To the scheduler, and to the janitor.
type (
	// Scheduled says that a message which is due at this time is on disk.
	Scheduled struct {
		mail.Stamp
		Due int64
	}
	// Clear names a deleted queue whose records are still stored.
	Clear struct {
		mail.Stamp
		Queue uint64
	}
)

// To a connection, which is also sent each Batch of its own that it has to answer.
type (
	// Welcome ends its login.
	Welcome struct {
		mail.Stamp
		Endpoint   *Endpoint
		Resumed    bool
		Handshakes []record.Handshake
		Err        error
		Refused    bool // it was never in line for its client id
	}
	// Evict closes it.
	Evict struct {
		mail.Stamp
		Endpoint *Endpoint
		Cause    error
	}
	// Copies brings topic messages straight to a plain subscriber.
	Copies struct {
		mail.Stamp
		Consumer *Consumer
		Items    []Copy // only to be read, since other subscribers may share the list
		Bytes    int64  // BytesOf(Items)
		Burst    bool   // Items is a burst, or the rest of one
	}
	// Offer names another queue for a consumer to take from: a new one that its pattern matches, or its overflow.
	Offer struct {
		mail.Stamp
		Consumer *Consumer
		Queue    *Queue
		Selector *selector.Selector
	}
	// QueueDeleted ends a link.
	QueueDeleted struct {
		mail.Stamp
		Link *Link
	}
	// TxEnded says what became of one consumer's acknowledgements in a transaction. A commit has been submitted by now.
	TxEnded struct {
		mail.Stamp
		Acks      []Ack
		Committed bool
	}
	// TemporaryChanged is for one that watches temporary destinations.
	TemporaryChanged struct {
		mail.Stamp
		Endpoint *Endpoint
		To       message.Destination
		Exists   bool
	}
	// BatchLost says that a batch of its will never finish. Nothing in it was confirmed.
	BatchLost struct {
		mail.Stamp
		Endpoint *Endpoint
	}
)

// envelope is a letter that waits for a Txn.
type envelope struct {
	to     *mail.Ref
	letter mail.Letter
}

func sendAll(envelopes []envelope) {
	for _, e := range envelopes {
		e.to.Send(e.letter)
	}
}
