package mail

import (
	"slices"
	"time"
)

// Adopt lists a child as active. Only r's own actor calls it.
func (r *Ref) Adopt(child *Ref) (children int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	child.slot = len(r.children)
	r.children = append(r.children, child)
	return len(r.children)
}

// Disown undoes Adopt.
func (r *Ref) Disown(child *Ref) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := len(r.children) - 1
	moved := r.children[last]
	r.children[child.slot], moved.slot = moved, child.slot
	r.children[last], r.children = nil, r.children[:last]
}

// Children returns the active children.
func (r *Ref) Children() []*Ref {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.children)
}

// Ending is what a supervisor should do about a child that has stopped.
type Ending uint8

// The endings.
const (
	Passive Ending = iota // disown it
	Needed                // it was passivated, but has mail: spawn it now
	Crashed               // spawn a successor after a backoff
)

// Ended records the end of the current incarnation, once protoactor has stopped it.
func (r *Ref) Ended() Ending {
	r.mu.Lock()
	m, ending := r.current, Passive
	r.current = nil
	switch {
	case r.retired:
	case !m.passivating:
		r.restarts++
		ending = Crashed
	case r.next < len(r.letters):
		ending = Needed
	default:
		r.active = false
	}
	r.mu.Unlock()
	if ending != Passive {
		return ending
	}
	switch handler := m.Behavior.(type) {
	case PassivationHandler:
		handler.Passivated()
	case Sleeper:
		handler.Rested()
	}
	return ending
}

// PassivateIfUnused stops the actor if it allows that and has had no letter since the last call.
func (r *Ref) PassivateIfUnused() {
	r.mu.Lock()
	unused := !r.used
	r.used = false
	if unused && r.passivable && r.current != nil && !r.current.running {
		r.current.passivate()
		return
	}
	r.mu.Unlock()
}

// State is what an actor is doing.
type State string

// The states.
const (
	Idle       State = "idle"
	Busy       State = "busy"
	Restarting State = "restarting"
	Stopped    State = "stopped"
)

// Status is a look at an actor from outside. It is to be had even while the actor is stuck.
type Status struct {
	State       State
	BusySince   time.Time
	Incarnation int // from 1
	Mailbox     int // letters waiting, without the one in hand
	Failure     *Failure
}

// Status returns the actor's status.
func (r *Ref) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := Status{State: Idle, Incarnation: r.restarts + 1, Mailbox: len(r.letters) - r.next, Failure: r.failure}
	switch m := r.current; {
	case !r.active || r.retired:
		s.State = Stopped
	case m == nil || m.closed:
		s.State = Restarting
	case m.running:
		s.State, s.BusySince = Busy, m.busySince
	}
	return s
}
