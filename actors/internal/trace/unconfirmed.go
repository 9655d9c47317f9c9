package trace

import (
	"slices"

	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// Run is messages that one producer sent in a row.
type Run struct {
	First message.ID
	Count uint64
}

// Extend takes in another run, and reports true, if that comes next.
func (r *Run) Extend(next Run) bool {
	if id := next.First; id.Sequence != r.First.Sequence+r.Count || id.Producer != r.First.Producer || id.Run != r.First.Run {
		return false
	}
	r.Count += next.Count
	return true
}

// unconfirmedRun stands for an Unconfirmed step of each of its messages.
type unconfirmedRun struct {
	Run
	consumer uint64
	client   string
}

// Unconfirmed notes messages that are not persistent, and have gone to a plain subscriber that acknowledges nothing.
func (t *Trace) Unconfirmed(now int64, runs []Run, consumer uint64, client string) {
	if t == nil {
		return
	}
	client = record.Clip(client)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, run := range runs {
		*t.unconfirmed.add(now, len(client), false) = unconfirmedRun{run, consumer, client}
	}
}

// unconfirmedSteps returns the latest MaxCopies, the oldest first, and the time of the latest that is left out. The caller holds mu.
func (t *Trace) unconfirmedSteps() (steps []Timed[Step], forgotten int64) {
	defer func() { slices.Reverse(steps) }()
	for _, timed := range slices.Backward(t.unconfirmed.snapshot()) {
		run := timed.Event
		step := Step{ID: run.First, Place: Place{Number: run.consumer}, Client: run.client, Kind: Unconfirmed}
		for left := run.Count; left > 0; left-- {
			if len(steps) == MaxCopies {
				return steps, max(timed.At, t.unconfirmed.forgotten)
			}
			step.ID.Sequence = run.First.Sequence + left - 1
			steps = append(steps, Timed[Step]{timed.At, step})
		}
	}
	return steps, t.unconfirmed.forgotten
}
