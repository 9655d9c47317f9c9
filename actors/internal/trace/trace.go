// Package trace keeps what has lately happened to a group's messages, in memory. Removals are stored too; see record.Removal.
package trace

import (
	"sync"

	"actormq/actors/backlog"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// The most events that a trace keeps.
const (
	MaxSends    = 16_384
	MaxCopies   = 16_384
	MaxSteps    = 32_768
	MaxFailures = 8_192 // sends, and as many steps, beyond the others
)

// Trace is a group's windows of events. A nil one keeps nothing.
type Trace struct {
	began int64

	// The group's lock guards these, since it is held anyway where they are written.
	sends  window[Send]
	copies window[Step]

	mu    sync.Mutex
	steps window[Step]
	// Messages that are not persistent go to plain subscribers in such numbers that they would push all other steps out.
	unconfirmed window[unconfirmedRun]
}

// New returns an empty trace, which grows to a sixteenth of the group's memory at most.
func New(account *memory.Account, now int64) *Trace {
	steps := func(most int, share int64) window[Step] {
		return window[Step]{memory: account, most: most, share: share}
	}
	t := &Trace{began: now, copies: steps(MaxCopies, 4), steps: steps(MaxSteps, 9)}
	t.unconfirmed = window[unconfirmedRun]{memory: account, most: MaxCopies, share: 3}
	t.sends = window[Send]{memory: account, most: MaxSends, share: 8, failures: &window[Send]{memory: account, most: MaxFailures, share: 4}}
	t.steps.failures = new(steps(MaxFailures, 4))
	return t
}

// Send notes what has happened to a message as a whole. The caller holds the group's lock.
func (t *Trace) Send(now int64, m *message.Message, client string, kind SendKind, cause string) {
	if t == nil {
		return
	}
	event := SendOf(m)
	event.Client, event.Kind, event.Cause = record.Clip(client), kind, record.Clip(cause)
	if kind == Scheduled || kind == Unscheduled {
		event.Own()
	}
	texts := len(event.To) + len(event.Client) + len(event.SenderID) + len(event.Correlation) + len(event.Cause)
	*t.sends.add(now, texts, kind == Refused || kind == RolledBack) = event
}

// Sent is Send for a message whose copies have been made.
func (t *Trace) Sent(now int64, m *message.Message, client string, kind SendKind, audience Audience) {
	if t == nil {
		return
	}
	to, client, head := record.Clip(m.To.Name), record.Clip(client), m.Head()
	senderID, correlation := record.Clip(head.SenderID), record.Clip(head.CorrelationID)
	failure := audience.Copies == 0 && !m.Retain && !message.IsSystemTopic(m.To.Name)
	s := t.sends.add(now, len(to)+len(client)+len(senderID)+len(correlation), failure) // filled in place, since every message comes here
	s.ID, s.To, s.ToKind, s.Client, s.SenderID, s.Correlation, s.Cause = m.ID, to, m.To.Kind, client, senderID, correlation, ""
	s.Kind, s.Audience, s.Volatile = kind, audience, !m.Persistent
}

// Made notes a new copy. client is a plain subscriber's. The caller holds the group's lock.
func (t *Trace) Made(now int64, id message.ID, place Place, client string) {
	if t != nil {
		client = record.Clip(client)
		s := t.copies.add(now, len(client)+place.texts(), false)
		s.ID, s.Place, s.Client = id, place, client // no event here has more
	}
}

// Step notes what has become of a copy. It needs no lock.
func (t *Trace) Step(now int64, s Step) { t.step(now, &s, false) }

// Failure is Step for a loss of which nothing is stored. It is kept for longer.
func (t *Trace) Failure(now int64, s Step) { t.step(now, &s, true) }

func (t *Trace) step(now int64, s *Step, failure bool) {
	if t == nil {
		return
	}
	s.Client = record.Clip(s.Client)
	t.mu.Lock()
	defer t.mu.Unlock()
	*t.steps.add(now, s.texts(), failure) = *s
}

// Snapshot is a copy of the windows. Each list has the oldest first.
type Snapshot struct {
	Sends                      []Timed[Send]
	Copies, Steps, Unconfirmed []Timed[Step]
	// Began is when the trace did. It has all events from Since on, all steps from StepsSince, and all failures from FailuresSince.
	Began, Since, StepsSince, FailuresSince int64
}

// Snapshot returns one. locked has to run its argument under the group's lock.
func (t *Trace) Snapshot(now int64, locked func(func())) (s Snapshot) {
	if t == nil {
		return Snapshot{Began: now, Since: now, StepsSince: now, FailuresSince: now}
	}
	locked(func() {
		s = Snapshot{Sends: t.sends.snapshot(), Copies: t.copies.snapshot(), Began: t.began}
		s.Since, s.FailuresSince = max(t.sends.forgotten, t.copies.forgotten)+1, t.sends.failures.forgotten+1
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	var forgotten int64
	s.Steps = t.steps.snapshot()
	s.Unconfirmed, forgotten = t.unconfirmedSteps()
	s.StepsSince = max(t.began, t.steps.forgotten+1)
	s.Since = max(s.StepsSince, s.Since, forgotten+1)
	s.FailuresSince = max(t.began, s.FailuresSince, t.steps.failures.forgotten+1)
	return s
}

// Holders returns who has which of a queue's messages in flight, as far as the trace shows. It needs no lock.
func (t *Trace) Holders(queue uint64) map[backlog.Position]string {
	holders := make(map[backlog.Position]string)
	if t == nil {
		return holders
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.steps.each(func(_ int64, s *Step) {
		if here := s.Queue != nil && s.Queue.ID == queue; here && s.Kind == Delivered {
			holders[backlog.Position(s.Number)] = s.Client
		} else if here {
			delete(holders, backlog.Position(s.Number))
		}
	})
	return holders
}
