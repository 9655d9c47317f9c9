// Package trace keeps what has lately happened to a group's messages, in memory. Removals are stored apart; see record.Removal.
package trace

import (
	"sync"
	"sync/atomic"

	"actormq/actors/internal/memory"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// The most events that a trace keeps.
const (
	MaxSends = 16_384
	MaxSteps = 32_768
)

// Kind is what happened.
type Kind uint8

// The kinds of Send, and then of Step.
const (
	Sent Kind = iota
	Refused
	Repeated
	Scheduled
	Delivered
	Settled
	Returned
	Dropped
)

// Send is a message's arrival.
type Send struct {
	At                    int64
	ID                    message.ID
	To, Client            string
	SenderID, Correlation string
	Copies                int32
	ToKind                message.DestinationKind
	Kind                  Kind
}

// SendOf describes a message, with its texts cut short.
func SendOf(m *message.Message, at int64) Send {
	head := m.Head()
	return Send{
		At: at, ID: m.ID, To: record.Clip(m.To.Name), ToKind: m.To.Kind,
		SenderID: record.Clip(head.SenderID), Correlation: record.Clip(head.CorrelationID),
	}
}

// Destination is where the message was sent.
func (s *Send) Destination() message.Destination {
	return message.Destination{Kind: s.ToKind, Name: s.To}
}

// Step is something that became of one of its copies.
type Step struct {
	At     int64
	ID     message.ID
	Client string
	Queue  *record.Identity // nil for a plain subscriber
	Kind   Kind
}

// Trace is a group's window of events. It is safe for concurrent use, and a nil one keeps nothing.
type Trace struct {
	memory *memory.Account
	bytes  atomic.Int64

	sendsMu sync.Mutex
	sends   Ring[Send]
	stepsMu sync.Mutex
	steps   Ring[Step]
}

// New returns an empty trace, which grows to a sixteenth of the group's memory at most.
func New(account *memory.Account) *Trace { return &Trace{memory: account} }

// Send notes a message's arrival from a client.
func (t *Trace) Send(now int64, m *message.Message, client string, kind Kind, copies int) {
	const eventBytes = 112
	if t == nil {
		return
	}
	event := SendOf(m, now)
	event.Client, event.Kind, event.Copies = record.Clip(client), kind, int32(copies)
	t.sendsMu.Lock()
	defer t.sendsMu.Unlock()
	grow := t.sends.CanGrow(MaxSends) && t.afford(t.sends.Len(), eventBytes+len(event.To)+len(event.SenderID)+len(event.Correlation))
	*t.sends.Next(grow) = event
}

// Step notes what became of a copy.
func (t *Trace) Step(now int64, id message.ID, kind Kind, client string, queue *record.Identity) {
	const eventBytes = 64
	if t == nil {
		return
	}
	t.stepsMu.Lock()
	defer t.stepsMu.Unlock()
	*t.steps.Next(t.steps.CanGrow(MaxSteps) && t.afford(t.steps.Len(), eventBytes)) = Step{now, id, record.Clip(client), queue, kind}
}

// afford charges for one more event in a ring of this length, if there is room.
func (t *Trace) afford(length, bytes int) bool {
	const least = 256
	if length >= least && t.bytes.Load() > t.memory.Limit()/16 {
		return false
	}
	t.bytes.Add(int64(bytes))
	t.memory.Add(memory.Cached, int64(bytes))
	return true
}

// Sends returns a copy of those in the window, the oldest first.
func (t *Trace) Sends() []Send {
	if t == nil {
		return nil
	}
	t.sendsMu.Lock()
	defer t.sendsMu.Unlock()
	return t.sends.Snapshot()
}

// Steps returns a copy of those in the window, the oldest first.
func (t *Trace) Steps() []Step {
	if t == nil {
		return nil
	}
	t.stepsMu.Lock()
	defer t.stepsMu.Unlock()
	return t.steps.Snapshot()
}
