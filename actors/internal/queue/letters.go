package queue

import (
	"actormq/actors/backlog"
	"actormq/actors/internal/state"
	"actormq/actors/mail"
)

// From a connection.
type (
	// Attach adds a consumer or, answering a Reattach, tells a successor what the consumer holds.
	Attach struct {
		mail.Stamp
		Link    *state.Link
		Credit  *Credit
		Answers *Dispatcher
		Returns int64 // of the link's, how many it is not to wait for
		Leases  []Lease
		Browsed backlog.Position
		Closed  bool // what it holds is in transactions
	}
	// Report is a consumer's news.
	Report struct {
		mail.Stamp
		Link     *state.Link
		Settled  []backlog.Position // the consumer has submitted their removal
		Returned []Return
		Wake     bool   // there is credit again
		Drain    uint64 // if not 0, begin the drain with this number
		Close    bool
		Keep     []backlog.Position // at the close, what is in transactions
		Finished bool               // it is closed, and holds nothing
	}
)

// Lease is a message that a consumer has.
type Lease struct {
	Pos   backlog.Position
	Group uint64 // from backlog.Entry.Bond
}

// Return is a message that a consumer gives back.
type Return struct {
	Slot  backlog.Slot
	Retry bool // after the policy's delay
	// Declined, unless it is Kept, says why this consumer cannot take it.
	Declined backlog.Reason
}

// To a connection.
type (
	// Handover brings messages.
	Handover struct {
		mail.Stamp
		Link    *state.Link
		Entries []backlog.Entry
		// These are as in backlog.Handover.
		Dry, Starved, Woken bool
		Drain               uint64 // the one that Dry ends
	}
	// Reattach comes from a queue's new dispatcher.
	Reattach struct {
		mail.Stamp
		Link       *state.Link
		Dispatcher *Dispatcher
	}
)
