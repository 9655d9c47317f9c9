package state

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"

	"actormq/actors/backlog"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
	"actormq/persistence"
)

// A group is crash-only. A panic under its lock may leave a change half made, and after a refused write
// its memory is ahead of the store. Nothing mends either: the group is dropped, and loaded again.
// A leader that is deposed drops its groups in the same way, and the next leader loads them.

// Failure is why a group was dropped.
type Failure struct {
	Cause error
	Stack string // empty unless it panicked
}

// unlock is always deferred, so that it sees a panic. The panic goes on, since the caller's work is void.
func (g *Group) unlock() {
	reason := recover()
	if reason != nil {
		g.panicked(reason)
	}
	if g.mu.Unlock(); reason != nil {
		panic(reason)
	}
}

// Contain is deferred wherever the group's code runs outside an actor, and a panic would end the process.
func (g *Group) Contain() {
	if reason := recover(); reason != nil {
		g.panicked(reason)
	}
}

func (g *Group) panicked(reason any) {
	g.fail(Failure{fmt.Errorf("%v", reason), string(debug.Stack())})
}

// writeFailed hears from the store. Any other failure is the whole store's, and the end of the broker.
func (g *Group) writeFailed(err error) {
	if errors.Is(err, persistence.ErrFull) || errors.Is(err, persistence.ErrDeposed) {
		g.fail(Failure{Cause: err})
	}
}

// fail may be called from anywhere. Once it returns, the group can write and confirm nothing more.
func (g *Group) fail(f Failure) {
	told := errs.ErrGroupFailed
	if errors.Is(f.Cause, persistence.ErrDeposed) {
		told = errs.ErrGroupMoved
	}
	if g.down.CompareAndSwap(nil, &told) {
		close(g.failed)
		g.onFailed(f)
	}
}

// Err is nil until the group fails.
func (g *Group) Err() error {
	if told := g.down.Load(); told != nil {
		return *told
	}
	return nil
}

// FailActor panics the calling actor for an error of the store's, so that its successor tries again after a
// backoff. It returns if the whole group has failed or been stopped: the store may refuse that, and its actors are about to stop.
func (g *Group) FailActor(cause error) {
	if g.Err() == nil && !g.stopped.Load() {
		panic(cause)
	}
}

// Failed is closed when the group fails.
func (g *Group) Failed() <-chan struct{} { return g.failed }

// Stop ends the group's actors and timers, and gives its memory back to the broker.
func (g *Group) Stop() {
	g.stopped.Store(true)
	g.supervisor.Retire()
	g.tasks.stop()
	g.Memory.Close()
}

// Drop stops a failed group, and closes its clients.
func (g *Group) Drop() {
	g.Stop()
	g.withLock(func() {
		View{g}.Evict(func(*Login) error { return cmp.Or(g.Err(), errs.ErrGroupFailed) })
		clear(g.connections.endpoints)
		g.checkDrained()
	})
}

// Under Broker.DebugFaults, a message with one of these properties causes a panic.
const (
	CrashProperty      = record.CrashProperty // in the topic, queue or subscription that handles it
	GroupCrashProperty = "ActorMQCrashGroup"  // in its group, under the lock and half stored
)

// CrashedUnderLock is the cause of a failure that Crash, or GroupCrashProperty, brought about.
const CrashedUnderLock = "crashed on request, under the lock"

// Crash panics, with a message counted in every queue and not yet stored.
func (tx *Txn) Crash() {
	for _, q := range sortedByID(tx.g.queues) {
		tx.count(q, backlog.Slot{Size: 1}, +1)
		tx.touch(q)
	}
	panic(CrashedUnderLock)
}

// CrashIfAsked is where an actor meets CrashProperty.
func (g *Group) CrashIfAsked(m *message.Message) {
	g.crashOn(m, CrashProperty, "crashed on a message that asked for it")
}

func (g *Group) crashOn(m *message.Message, property, cause string) {
	if g.asksFor(m, property) {
		panic(cause)
	}
}

func (g *Group) asksFor(m *message.Message, property string) (asked bool) {
	if g.Broker.DebugFaults {
		_, asked = m.Head().Properties.Get(property)
	}
	return asked
}
