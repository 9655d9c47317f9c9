// Package loop runs timed work on one goroutine, as fast as it can or at the pace of the real clock.
package loop

import (
	"context"
	"time"

	"actormq/internal/base/host"
	"actormq/internal/base/host/seeded"
)

// Loop is a clock and the work that waits on it. Only Post may be called from another goroutine.
type Loop struct {
	clock   *seeded.Host
	stopped bool

	// A real loop has these.
	began time.Time
	posts chan func()
}

// Virtual returns a loop whose clock jumps to the next thing to do.
func Virtual(seed uint64) *Loop { return &Loop{clock: seeded.New(seed)} }

// Real returns a loop that keeps pace with the machine's clock.
func Real(seed uint64) *Loop {
	return &Loop{clock: seeded.New(seed), began: time.Now(), posts: make(chan func(), 256)}
}

// Now is the time since the loop was made.
func (l *Loop) Now() time.Duration { return l.clock.Elapsed() }

// After has work run once d has passed. The seed orders work that is due at the same instant.
func (l *Loop) After(d time.Duration, work func()) host.Timer { return l.clock.AfterFunc(d, work) }

// Post hands work to a real loop. It waits while the loop is behind, and gives up when ctx ends.
func (l *Loop) Post(ctx context.Context, work func()) {
	select {
	case l.posts <- work:
	case <-ctx.Done():
	}
}

// Advance lets this much time pass on a virtual loop.
func (l *Loop) Advance(d time.Duration) { l.clock.Run(d) }

// Stop makes Run return once the work that is due has been done.
func (l *Loop) Stop() { l.stopped = true }

// Run works until Stop is called, nothing is left to wait for, or ctx ends.
func (l *Loop) Run(ctx context.Context) error {
	for l.stopped = false; !l.stopped && ctx.Err() == nil; {
		switch wait, pending := l.clock.Next(); {
		case !pending:
			return nil
		case l.posts == nil:
			l.clock.Run(wait)
		default:
			l.await(ctx, l.began.Add(l.Now()+wait))
		}
	}
	return ctx.Err()
}

// await sleeps until this time or until work is posted, and then catches up with the real clock.
func (l *Loop) await(ctx context.Context, until time.Time) {
	posted := func() {}
	select {
	case posted = <-l.posts:
	case <-time.After(time.Until(until)):
	case <-ctx.Done():
	}
	l.clock.Run(time.Since(l.began) - l.Now())
	posted()
}
