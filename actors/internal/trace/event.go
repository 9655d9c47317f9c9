package trace

import (
	"strings"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// Timed is an event with its time, in epoch ms.
type Timed[T any] struct {
	At    int64
	Event T
}

// SendKind is what happened to a message as a whole.
type SendKind uint8

// The kinds of Send.
const (
	Sent        SendKind = iota // its copies were made
	Resumed                     // the last of its copies were made, and others by an earlier run
	Refused                     // with a cause
	Repeated                    // it had been accepted before
	Withheld                    // it was accepted, and its own destination does not get it
	Answered                    // it was a request to the broker
	RolledBack                  // with its transaction
	Scheduled                   // the cause says when it is due
	Unscheduled                 // it fell due, or was cancelled
	Retained                    // it took the place of its topic's retained message
	Cleared                     // the topic's retained message went, for a cause. The event has no id
)

// Send is something that happened to a message as a whole.
type Send struct {
	ID                    message.ID
	To, Client            string
	SenderID, Correlation string
	Cause                 string
	Audience
	ToKind message.DestinationKind
	Kind   SendKind
	// Volatile says that the copies for plain subscribers are not traced until they leave.
	Volatile bool
}

// Audience counts those whose filters matched a message's destination. A queue is one.
type Audience struct {
	Copies   int32 // they were given one
	Dropped  int32 // they had no room for one
	Filtered int32 // by a selector, or as its sender
}

// SendOf describes a message, with its texts cut short.
func SendOf(m *message.Message) Send {
	head := m.Head()
	return Send{ID: m.ID, To: record.Clip(m.To.Name), ToKind: m.To.Kind, SenderID: record.Clip(head.SenderID), Correlation: record.Clip(head.CorrelationID)}
}

// DueAt is the cause of a Scheduled event.
func DueAt(due int64) string { return "it is due at " + time.UnixMilli(due).UTC().Format(time.RFC3339) }

// Own has the event keep no part of a stored record in memory.
func (s *Send) Own() {
	s.To, s.SenderID, s.Correlation = strings.Clone(s.To), strings.Clone(s.SenderID), strings.Clone(s.Correlation)
}

// Destination is where the message was sent.
func (s *Send) Destination() message.Destination {
	return message.Destination{Kind: s.ToKind, Name: s.To}
}

// Place tells one copy of a message from its others. It is zero where no copy was made.
type Place struct {
	Queue *record.Identity // nil for a plain subscriber
	// Number is the copy's position in its queue, or the number of the plain subscriber's consumer.
	Number uint64
}

// In returns the place of a stored copy.
func In(queue *record.Identity, pos backlog.Position) Place { return Place{queue, uint64(pos)} }

func (p Place) texts() int {
	const identityBytes = 32
	if p.Queue == nil {
		return 0
	}
	return identityBytes + len(p.Queue.Name)
}

// StepKind is what happened to a copy.
type StepKind uint8

// The kinds of Step. Those from Settled on end the copy.
const (
	Made StepKind = iota
	Delivered
	Returned
	Settled
	Bridged      // settled by a bridge
	Unconfirmed  // it went out, and needs no acknowledgement
	PassedOn     // another copy, for the same subscriber, has taken its place
	Removed      // for a reason
	Abandoned    // its plain subscriber has gone
	QueueDeleted // with the copy or, if the event has no id, with all that it had
)

// Step is something that happened to one copy.
type Step struct {
	ID message.ID
	Place
	Client string
	// Removal, which may be nil, says more of a copy that was not consumed. With it the step can be understood once its send is forgotten.
	Removal *record.Removal
	Kind    StepKind
	Reason  backlog.Reason
}

func (s *Step) texts() int {
	const removalBytes = 160
	bytes := len(s.Client) + s.Place.texts()
	if x := s.Removal; x != nil {
		bytes += removalBytes + len(x.From) + len(x.To) + len(x.SenderID) + len(x.Correlation) + len(x.Cause) + len(x.MovedTo)
	}
	return bytes
}

// Note returns a removal for a Step: with its texts cut short, and keeping no part of a message in memory.
func Note(x record.Removal) *record.Removal {
	for _, text := range [...]*string{&x.From, &x.To, &x.SenderID, &x.Correlation, &x.Cause, &x.MovedTo} {
		*text = strings.Clone(record.Clip(*text))
	}
	return &x
}
