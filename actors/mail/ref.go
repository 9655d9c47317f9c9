// Package mail gives each actor an address that outlives its incarnations.
//
// protoactor's own mailbox dies with its actor, and what it held vanishes. Here the
// waiting letters belong to the Ref, and each incarnation's protoactor mailbox draws
// on them. So a failure costs at most the letter in hand, and an idle actor can stop
// and be brought back by its next letter.
//
// Connections are light: their mailbox runs them without a protoactor process, which would add
// a quarter to an idle one's memory. They have no children, and are supervised like any other actor.
package mail

import (
	"slices"
	"sync"
	"time"
	"unique"
)

// Letter is a message between actors. A type becomes one by embedding Stamp.
type Letter interface{ letter() }

// Stamp makes the struct that embeds it a Letter.
type Stamp struct{}

func (Stamp) letter() {}

// Behavior is one incarnation of an actor. Its methods never run at once, and never block.
type Behavior interface {
	// Start runs first. State is loaded from here, not in the constructor.
	Start()
	Receive(Letter)
	// Flush runs after Start and after each run of letters: the place to batch effects.
	Flush()
}

// FailureHandler is a Behavior that cleans up after it has panicked.
type FailureHandler interface {
	// Failed is given the letter in hand, if there was one. It must not trust the behavior's state.
	Failed(inHand Letter)
}

// PassivationHandler is a Behavior that wants to know that it was stopped for being idle.
type PassivationHandler interface{ Passivated() }

// Activate asks a supervisor to spawn a child that has mail.
type Activate struct {
	Stamp
	Child *Ref
}

// Grown tells a supervisor that light children have started by themselves: its first, or many more.
type Grown struct{ Stamp }

// Exited tells a supervisor that a light child's incarnation is over.
type Exited struct {
	Stamp
	Child   *Ref
	Failure *Failure // nil unless it panicked
}

// Crash makes the actor that receives it panic.
type Crash struct{ Stamp }

// CrashedOnRequest is the cause of the failure that follows a Crash.
const CrashedOnRequest = "crashed on request"

// Ref is an actor's address. Its methods are safe for concurrent use.
type Ref struct {
	mu         sync.Mutex
	letters    []Letter
	current    *Mailbox // nil between incarnations
	next       int32    // letters before this one have been taken
	active     bool     // the parent has been asked to keep it running
	passivable bool
	used       bool // since the parent last looked
	retired    bool
	// A letter touches only the fields above, which fit a cache line.
	failure  *Failure
	family   *family // nil until it has had a child
	restarts int32
	slot     int32 // from 1, its place among the parent's children; guarded by the parent's mu

	// These never change.
	Name   string
	class  unique.Handle[class]
	parent *Ref
	create func() Behavior
}

// class is what many actors have in common.
type class struct {
	kind, folder string
	light        bool
}

// Failure describes a panic.
type Failure struct {
	At     time.Time
	Reason string
	Stack  string
	Streak int // failures in a row, without a calm spell between
}

// NewRoot returns the address of a supervisor that has no parent. Under it, actors of these kinds are light.
func NewRoot(lightKinds ...string) *Ref {
	return &Ref{class: unique.Make(class{kind: "root"}), active: true, family: &family{lightKinds: lightKinds}}
}

// Child returns the address of a new actor under r. It is spawned by its first letter, or by
// Activate. With a nil create it does nothing but supervise.
func (r *Ref) Child(kind, folder, name string, create func() Behavior) *Ref {
	root := r
	for root.parent != nil {
		root = root.parent
	}
	light := create != nil && slices.Contains(root.family.lightKinds, kind)
	return &Ref{Name: name, class: unique.Make(class{kind, folder, light}), parent: r, create: create}
}

// Kind is the one that it was made with.
func (r *Ref) Kind() string { return r.class.Value().kind }

// Folder comes between the parent's path and Name. It may be empty.
func (r *Ref) Folder() string { return r.class.Value().folder }

// Light reports whether the actor runs without a protoactor process.
func (r *Ref) Light() bool { return r.class.Value().light }

// Path is the actor's place in the tree.
func (r *Ref) Path() string {
	if r.parent == nil {
		return ""
	}
	if r.Folder() == "" {
		return r.parent.Path() + "/" + r.Name
	}
	return r.parent.Path() + "/" + r.Folder() + "/" + r.Name
}

// Send delivers a letter, activating the actor if need be. It never blocks:
// senders are bounded by credit. Letters from one sender arrive in order.
func (r *Ref) Send(letter Letter) {
	r.mu.Lock()
	if r.retired {
		r.mu.Unlock()
		return
	}
	r.letters = append(r.letters, letter)
	r.signal()
}

// Activate starts the actor if it is passive.
func (r *Ref) Activate() {
	r.mu.Lock()
	r.signal()
}

// signal makes sure that the mail will be read. It releases mu.
func (r *Ref) signal() {
	r.used = true
	if r.current != nil {
		r.current.schedule()
		return
	}
	passive := !r.active && !r.retired
	r.active = true
	r.mu.Unlock()
	if passive && (!r.Light() || !r.parent.startLight(r)) {
		r.parent.Send(&Activate{Child: r})
	}
}

// Active reports whether the actor is running, or about to.
func (r *Ref) Active() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.active
}

// AllowPassivation says whether the supervisor may stop the actor once it has been idle for a while.
func (r *Ref) AllowPassivation(may bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.passivable = may
}

// Passivate stops the actor after the letter in hand. Waiting or later mail starts it again.
func (r *Ref) Passivate() {
	r.mu.Lock()
	r.stop()
}

// Retire stops the actor and its children for good. Their mail is discarded.
func (r *Ref) Retire() {
	r.mu.Lock()
	r.retired, r.letters, r.next = true, nil, 0
	r.stop()
}

// stop ends the current incarnation, and releases mu.
func (r *Ref) stop() {
	if r.current == nil {
		r.mu.Unlock()
		return
	}
	r.current.passivate()
}

// waiting counts the letters. The caller holds mu.
func (r *Ref) waiting() int { return len(r.letters) - int(r.next) }

// take removes the oldest letter. The caller holds mu.
func (r *Ref) take() Letter {
	const keptCapacity = 16
	letter := r.letters[r.next]
	r.letters[r.next] = nil
	r.next++
	switch left := r.waiting(); {
	case left == 0 && cap(r.letters) <= keptCapacity:
		r.letters, r.next = r.letters[:0], 0
	case left == 0, r.next > 1024 && int(r.next) > left:
		r.letters, r.next = append([]Letter(nil), r.letters[r.next:]...), 0
	}
	return letter
}
