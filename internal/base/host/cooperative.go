package host

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Cooperative is a Host with one thread. Code that waits for other tasks has to give that thread up meanwhile.
type Cooperative interface {
	Host
	// Spawn runs f soon, as a routine that may call Await.
	Spawn(f func())
	// Await suspends the calling routine until ready reports true.
	Await(ready func() bool)
}

// Spawn runs work that waits for other tasks: an operator's action, or the start of the broker.
func Spawn(h Host, work func()) {
	if single, ok := h.(Cooperative); ok {
		single.Spawn(work)
	} else {
		go work()
	}
}

// Await goes before an operation that blocks until other tasks have run. On a Cooperative host it
// returns once ready says that the operation will not block. On any other it does nothing.
func Await(h Host, ready func() bool) {
	if single, ok := h.(Cooperative); ok {
		single.Await(ready)
	}
}

// ProcessorsOf is how many of the host's tasks can run at once.
func ProcessorsOf(h Host) int {
	if _, single := h.(Cooperative); single {
		return 1
	}
	return Processors()
}

// Routines is a sync.WaitGroup for Spawn.
type Routines struct {
	all     sync.WaitGroup
	running atomic.Int64
}

// Spawn starts one more.
func (r *Routines) Spawn(h Host, work func()) {
	r.all.Add(1)
	r.running.Add(1)
	Spawn(h, func() {
		defer r.all.Done()
		defer r.running.Add(-1)
		work()
	})
}

// Wait returns once all have.
func (r *Routines) Wait(h Host) {
	Await(h, func() bool { return r.running.Load() == 0 })
	r.all.Wait()
}

// Mutex is a sync.Mutex that a routine may hold while it waits.
type Mutex struct {
	mu   sync.Mutex
	held atomic.Bool
}

// Lock is for a routine.
func (m *Mutex) Lock(h Host) {
	Await(h, func() bool { return !m.held.Load() })
	m.mu.Lock()
	m.held.Store(true)
}

// Unlock undoes Lock.
func (m *Mutex) Unlock() {
	m.held.Store(false)
	m.mu.Unlock()
}

// Poll is for a routine that waits until a condition holds, or ctx ends.
func Poll(ctx context.Context, h Host, condition func() bool) {
	over := func() bool { return condition() || ctx.Err() != nil }
	for Await(h, over); !over(); {
		time.Sleep(time.Millisecond)
	}
}
