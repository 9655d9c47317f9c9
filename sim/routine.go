package sim

import (
	"iter"
	"slices"
	"time"
)

// routine is work that waits for other tasks. It has a stack of its own, yet runs only while the loop waits for it.
type routine struct {
	resume    func() (ready func() bool, suspended bool)
	stop      func()
	suspend   func(ready func() bool) (resumed bool)
	abandoned func() // may be nil
}

// powerLost unwinds a routine whose boot has ended.
type powerLost struct{}

// Spawn implements host.Cooperative.
func (b *boot) Spawn(work func()) { b.spawn(work, nil) }

// spawn also has abandoned called if the power fails before the work is done.
func (b *boot) spawn(work, abandoned func()) {
	r := &routine{abandoned: abandoned}
	r.resume, r.stop = iter.Pull(func(yield func(func() bool) bool) {
		defer func() {
			if reason := recover(); reason != nil && reason != (powerLost{}) {
				panic(withStack(reason))
			}
		}()
		r.suspend = yield
		work()
	})
	b.routines = append(b.routines, r)
	b.Go(func() { b.run(r) })
}

func (b *boot) run(r *routine) {
	b.running = r
	ready, suspended := r.resume()
	if b.running = nil; suspended {
		b.resumeWhen(r, ready, 100*time.Microsecond)
	} else {
		b.routines = slices.DeleteFunc(b.routines, func(other *routine) bool { return other == r })
	}
}

// resumeWhen looks less and less often, so that a long wait costs little.
func (b *boot) resumeWhen(r *routine, ready func() bool, pause time.Duration) {
	b.AfterFunc(pause, func() {
		if ready() {
			b.run(r)
		} else {
			b.resumeWhen(r, ready, min(2*pause, 20*time.Millisecond))
		}
	})
}

// Await implements host.Cooperative.
func (b *boot) Await(ready func() bool) {
	if b.running == nil && !b.alive() { // deferred work, while the routine is unwound
		panic(powerLost{})
	}
	if b.running == nil {
		panic("a task waits for others, and was not started by host.Spawn")
	}
	if !ready() && !b.running.suspend(ready) {
		panic(powerLost{})
	}
}

// abandon ends the routines of a boot that is over.
func (b *boot) abandon() {
	routines := b.routines
	b.routines = nil
	for _, r := range routines {
		if r.stop(); r.abandoned != nil {
			r.abandoned()
		}
	}
}
