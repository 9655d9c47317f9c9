package state

import (
	"time"

	"actormq/actors/mail"
	"actormq/internal/base/host"
)

// Alarm sends an actor a Review at the soonest time asked for. It belongs to that actor.
type Alarm struct {
	at    int64
	timer host.Timer
}

// maxAlarm keeps a far-off time from overflowing a duration. An early review is harmless.
const maxAlarm = 24 * time.Hour

// Set does nothing for a time of 0.
func (a *Alarm) Set(h host.Host, ref *mail.Ref, at int64) {
	if at == 0 || a.timer != nil && a.at <= at {
		return
	}
	a.Clear()
	a.at, a.timer = at, h.AfterFunc(waitUntil(h, at), func() { ref.Send(&Review{}) })
}

func waitUntil(h host.Host, at int64) time.Duration {
	return time.Duration(min(at-h.Now().UnixMilli(), maxAlarm.Milliseconds())) * time.Millisecond
}

// Clear comes first in every review, which then sets what is still needed. It returns the time that was set, or 0.
func (a *Alarm) Clear() (at int64) {
	if a.timer != nil {
		a.timer.Stop()
	}
	at, *a = a.at, Alarm{}
	return at
}
