package actors

import (
	"time"

	"actormq/actors/backlog"
	"actormq/actors/mail"
	"actormq/internal/host"
	"actormq/internal/message"
)

// The letters that actors exchange. A parcel is one too.

// To any actor.
type (
	// nudge says that there may be work; the actor looks when it flushes.
	nudge struct{ mail.Stamp }
	// review has an actor look again at its settings and deadlines.
	review struct{ mail.Stamp }
	// resume carries on work that waited for the disk. Only the incarnation that began it does so.
	resume struct {
		mail.Stamp
		actor mail.Behavior
		work  func()
	}
)

// To a box's actor.
type (
	// attach adds a consumer or, answering a reattach, tells a successor what the consumer holds.
	attach struct {
		mail.Stamp
		link    *link
		answers *keeper
		returns int64 // of the link's, how many it is not to wait for
		held    []heldSlot
		browsed backlog.Position
		closed  bool // what it holds is in transactions
	}
	// report is a consumer's news.
	report struct {
		mail.Stamp
		link     *link
		settled  []backlog.Position // the consumer has submitted their removal
		returned []returned
		wake     bool   // there is credit again
		drain    uint64 // if not 0, begin the drain with this number
		close    bool
		keep     []backlog.Position // at the close, what is in transactions
		finished bool               // it is closed, and holds nothing
	}
	// unpin ends a transaction that was prepared before the broker started.
	unpin struct {
		mail.Stamp
		box       *box
		slots     []backlog.Slot
		committed bool
	}
	// retire stops the actor of a deleted box.
	retire struct{ mail.Stamp }
)

type heldSlot struct {
	pos   backlog.Position
	group uint64
}

type returned struct {
	slot  backlog.Slot
	retry bool // after the policy's delay
	// declined, unless it is Kept, says why this consumer cannot take it.
	declined backlog.Reason
}

// To a connection.
type (
	// welcome ends a login that needed its session.
	welcome struct {
		mail.Stamp
		Welcome
		err error
	}
	evict struct {
		mail.Stamp
		client *Client
		cause  error
	}
	// handover brings messages from a box.
	handover struct {
		mail.Stamp
		link    *link
		entries []backlog.Entry
		// These are as in backlog.Handover.
		dry, starved, woken bool
		drain               uint64 // the one that dry ends
	}
	// copies brings topic messages straight to a plain subscriber.
	copies struct {
		mail.Stamp
		consumer *Consumer
		items    []topicCopy
	}
	// reattach comes from a box's new actor.
	reattach struct {
		mail.Stamp
		link   *link
		keeper *keeper
	}
	// offer names another box for a consumer to take from: a new queue that its pattern
	// matches, or where its overflow goes.
	offer struct {
		mail.Stamp
		consumer *Consumer
		box      *box
		filter   Filter
	}
	boxDeleted struct {
		mail.Stamp
		link *link
	}
	// later runs on the connection's actor.
	later struct {
		mail.Stamp
		client *Client
		work   func()
	}
)

type topicCopy struct {
	msg   *message.Message
	grant *backlog.Grant
}

// alarm sends an actor a review at the soonest time asked for.
type alarm struct {
	at    int64
	timer host.Timer
}

// maxAlarm keeps a far-off time from overflowing a duration. An early review is harmless.
const maxAlarm = 24 * time.Hour

// set does nothing for a time of 0.
func (a *alarm) set(h host.Host, ref *mail.Ref, at int64) {
	if at == 0 || a.timer != nil && a.at <= at {
		return
	}
	a.clear()
	wait := time.Duration(min(at-h.Now().UnixMilli(), maxAlarm.Milliseconds())) * time.Millisecond
	a.at, a.timer = at, h.AfterFunc(wait, func() { ref.Send(&review{}) })
}

// clear comes first in every review, which then sets what is still needed.
func (a *alarm) clear() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}
