package mail

import (
	"slices"
	"time"
)

// grownEvery is how many light children start between two Grown letters.
const grownEvery = 512

// family is a supervisor's part of a Ref.
type family struct {
	children   []*Ref // the active ones
	adoptions  int
	lightKinds []string // of the root; never changes
}

// Adopt lists a child as active. Only r's own actor calls it.
func (r *Ref) Adopt(child *Ref) (children int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.adopt(child)
}

func (r *Ref) adopt(child *Ref) (children int) {
	if r.family == nil {
		r.family = new(family)
	}
	f := r.family
	f.children, f.adoptions = append(f.children, child), f.adoptions+1
	child.slot = int32(len(f.children))
	return len(f.children)
}

// startLight adopts and starts a light child without a turn of r's actor. It leaves that to
// an Activate letter while the actor is not running, or has yet to disown the child.
func (r *Ref) startLight(child *Ref) bool {
	r.mu.Lock()
	if r.current == nil || r.current.closed || child.slot != 0 {
		r.mu.Unlock()
		return false
	}
	// Under the lock, so that a supervisor that is stopping finds the incarnation.
	m := child.Incarnate(r.current.host)
	grown := m != nil && (r.adopt(child) == 1 || r.family.adoptions%grownEvery == 0)
	r.mu.Unlock()
	if m != nil {
		m.Start()
	}
	if grown {
		r.Send(&Grown{})
	}
	return true
}

// Disown undoes Adopt.
func (r *Ref) Disown(child *Ref) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.family
	last := len(f.children) - 1
	moved := f.children[last]
	f.children[child.slot-1], moved.slot = moved, child.slot
	f.children[last], f.children, child.slot = nil, f.children[:last], 0
}

// Children returns the active children.
func (r *Ref) Children() []*Ref {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.family == nil {
		return nil
	}
	return slices.Clone(r.family.children)
}

// Census counts the active children, and all that were ever adopted.
func (r *Ref) Census() (children, adoptions int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.family == nil {
		return 0, 0
	}
	return len(r.family.children), r.family.adoptions
}

// Incarnated reports whether an incarnation has begun and has yet to be Ended.
func (r *Ref) Incarnated() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current != nil
}

// Halt ends a light actor's incarnation because its supervisor is stopping. Exited follows.
func (r *Ref) Halt() {
	r.mu.Lock()
	if r.current == nil {
		r.mu.Unlock()
		return
	}
	r.current.closed = true
	r.current.schedule()
}

// Ending is what a supervisor should do about a child that has stopped.
type Ending uint8

// The endings.
const (
	Passive Ending = iota // disown it
	Needed                // it was passivated, but has mail: spawn it now
	Crashed               // spawn a successor after a backoff
)

// Ended records the end of the current incarnation, once it has stopped.
func (r *Ref) Ended() Ending {
	r.mu.Lock()
	m, ending := r.current, Passive
	r.current = nil
	switch {
	case r.retired:
	case !m.passivating:
		r.restarts++
		ending = Crashed
	case r.waiting() > 0:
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
	s := Status{State: Idle, Incarnation: int(r.restarts) + 1, Mailbox: r.waiting(), Failure: r.failure}
	switch m := r.current; {
	case !r.active || r.retired:
		s.State = Stopped
	case m == nil || m.closed:
		s.State = Restarting
	case m.running && m.busySince == 0: // it is about to run
		s.State = Busy
	case m.running:
		s.State, s.BusySince = Busy, time.Unix(0, m.busySince)
	}
	return s
}
