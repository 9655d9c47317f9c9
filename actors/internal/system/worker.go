// Package system has the actors that work for a group as a whole: the scheduler, the janitor, the one that
// publishes its statistics, and the one that answers inquiries for them. Each owns its list of work, and its place in it.
package system

import (
	"actormq/actors/internal/state"
	"actormq/actors/mail"
)

// worker is an actor that does one thing at a time, and waits for the disk between its steps.
type worker struct {
	group *state.Group
	ref   *mail.Ref
	self  mail.Behavior
	busy  bool
}

// await returns a callback that goes on with then in the actor. An error fails the actor, whose successor tries again.
func (w *worker) await(then func()) func(error) {
	w.busy = true
	return func(err error) {
		w.ref.Send(&state.Resume{Actor: w.self, Work: func() {
			if err != nil {
				w.group.FailActor(err)
				return
			}
			w.busy = false
			then()
		}})
	}
}

// read runs find where it may block on the disk, and goes on with then in the actor.
func (w *worker) read(find func() error, then func()) {
	done := w.await(then)
	w.group.Read(func(err error) {
		if err == nil {
			err = find()
		}
		done(err)
	})
}

func (w *worker) resume(m *state.Resume) {
	if m.Actor == w.self {
		m.Work()
	}
}
