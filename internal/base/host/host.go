// Package host is all that the broker's logic knows of time and threads.
// The simulator supplies its own Host, so one seed decides every interleaving.
package host

import "time"

// Host tells the time and runs work. Code that runs under the simulator starts
// no goroutine, reads no other clock and never waits for another task.
type Host interface {
	Now() time.Time
	// AfterFunc runs f once, as Go would, when d has passed.
	AfterFunc(d time.Duration, f func()) Timer
	// Go runs f soon, never before returning. f may block on the disk.
	Go(f func())
}

// Timer is a pending AfterFunc call.
type Timer interface {
	// Stop reports whether it prevented the call.
	Stop() bool
}

// Real is the machine's clock and the Go scheduler.
type Real struct{}

// Now implements Host.
func (Real) Now() time.Time { return time.Now() }

// AfterFunc implements Host.
func (Real) AfterFunc(d time.Duration, f func()) Timer { return time.AfterFunc(d, f) }

// Go implements Host.
func (Real) Go(f func()) { shared.run(f) }

var shared workers
