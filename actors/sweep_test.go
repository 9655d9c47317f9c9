package actors

import (
	"fmt"
	"math"
	"testing"
	"time"

	"actormq/actors/backlog"
	"actormq/persistence/keys"
)

func TestExpiredRetainedMessagesGoThoughNothingMeetsThem(t *testing.T) {
	const fleet = 600 // more than a page
	for _, restart := range []bool{false, true} {
		w := newWorld(t, 1, Settings{})
		p, now := w.anonymous(), w.group.state.Now()
		retain := func(topic string, expires int64) {
			m := text("topic://"+topic, "x")
			m.Retain, m.Expires = true, expires
			p.post(m)
		}
		for i := range fleet {
			retain(fmt.Sprint("d.", i), now+time.Hour.Milliseconds())
		}
		retain("d.7", 0)
		retain("later", now+3*time.Hour.Milliseconds())
		retain("never", math.MaxInt64)
		if w.settle(); restart {
			w.restart()
		}
		left := func() string {
			return fmt.Sprint(w.counts().Retained, len(w.stored(keys.Retained)), w.removed(backlog.Expired))
		}
		w.host.Run(50 * time.Minute)
		same(t, "before their time", left(), fmt.Sprint(fleet+2, fleet+2, 0))
		w.host.Run(15 * time.Minute)
		same(t, "after it", left(), fmt.Sprint(3, 3, fleet-1))
		w.host.Run(2 * time.Hour)
		same(t, "after that of one which the first sweep left", left(), fmt.Sprint(2, 2, fleet))
		w.audit()
	}
}
