package system

import (
	"time"

	"go.uber.org/zap"

	"actormq/actors/internal/state"
	"actormq/internal/base/message"
)

// A sweep reads every retained message. So it waits this long after the first has expired, and after the last sweep.
const sweepPause, sweepPausePerMessage = time.Minute, time.Millisecond

// sweeping is how the janitor stands with expired retained messages, which no subscriber or list may ever meet.
type sweeping struct {
	sweep   *state.RetainedSweep // nil between two
	sweptAt int64
	alarm   state.Alarm
}

// sweepIsDue reports whether one is under way or may begin, and else sets the alarm for the next.
func (j *janitor) sweepIsDue() bool {
	var expiry int64
	var count int
	j.group.View(func(v state.View) { expiry, count = v.RetainedExpiry() })
	if j.sweep != nil || expiry == 0 {
		return j.sweep != nil
	}
	pause, since := (sweepPause + time.Duration(count)*sweepPausePerMessage).Milliseconds(), max(expiry, j.sweptAt)
	if j.group.Now()-pause >= since {
		return true
	}
	j.alarm.Set(j.group.Host, j.ref, max(since, since+pause)) // the sum may overflow
	return false
}

// sweepPage takes the sweep one page further.
func (j *janitor) sweepPage() {
	var topics []string
	j.group.Update(nil, func(tx *state.Txn) {
		if j.sweep == nil {
			j.sweep = tx.BeginRetainedSweep()
		}
		topics = j.sweep.NextTopics(tx)
	})
	if len(topics) == 0 {
		j.sweep, j.sweptAt = nil, j.group.Now()
		j.ref.Send(&state.Nudge{})
		return
	}
	var page []*message.Message
	var read int
	j.read(func() error {
		var err error
		if page, read, err = j.group.Store.RetainedPage(topics, true); err != nil { // which is no reason to stop the janitor's other work
			j.group.Log.Warn("some retained messages cannot be read, so they stay even if they have expired", zap.Error(err))
			read = len(topics)
		}
		return nil
	}, func() {
		j.group.Update(nil, func(tx *state.Txn) { j.sweep.Apply(tx, page, topics[read-1]) })
	})
}
