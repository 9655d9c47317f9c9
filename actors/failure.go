package actors

import (
	"errors"
	"fmt"
	"runtime/debug"

	"go.uber.org/zap"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/persistence"
)

// A group is crash-only. A panic under its lock may leave a change half made, and after a refused write
// its memory is ahead of the store. Nothing mends either: the group is dropped, and loaded again.

// failure is why a group was dropped.
type failure struct {
	cause error
	stack string // empty unless it panicked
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

// view runs look under the lock.
func (g *Group) view(look func()) {
	g.mu.Lock()
	defer g.unlock()
	look()
}

// contain is deferred wherever the group's code runs outside an actor, and a panic would end the process.
func (g *Group) contain() {
	if reason := recover(); reason != nil {
		g.panicked(reason)
	}
}

func (g *Group) panicked(reason any) {
	g.fail(&failure{fmt.Errorf("%v", reason), string(debug.Stack())})
}

// writeFailed hears from the store. Any failure but a refusal is the whole store's, and the end of the broker.
func (g *Group) writeFailed(err error) {
	if errors.Is(err, persistence.ErrFull) {
		g.fail(&failure{cause: err})
	}
}

// fail may be called from anywhere. Once it returns, the group can write and confirm nothing more.
func (g *Group) fail(f *failure) {
	if !g.failure.CompareAndSwap(nil, f) {
		return
	}
	close(g.failed)
	wasRunning := g.broker.fence(g, f.cause)
	g.broker.Host.Go(func() {
		g.log.Error("the group failed, and is loaded again", zap.String("cause", f.cause.Error()), zap.String("stack", f.stack))
		if g.drop(); wasRunning {
			g.broker.reloadLater(g)
		}
	})
}

// errGroupFailed keeps the cause from clients, as it may name what is not theirs.
var errGroupFailed = fmt.Errorf("%w: the group failed, and is being loaded again", ErrInternal)

// err is nil until the group fails.
func (g *Group) err() error {
	if g.failure.Load() != nil {
		return errGroupFailed
	}
	return nil
}

// drop closes a failed group's clients, and stops all else that it runs.
func (g *Group) drop() {
	g.stop()
	g.view(func() {
		for _, c := range sortedByID(g.clients) {
			c.evict(errGroupFailed)
		}
		clear(g.clients)
		g.checkDrained()
	})
}

// CrashedUnderLock is the cause of a failure that Crash, or GroupCrashProperty, brought about.
const CrashedUnderLock = "crashed on request, under the lock"

// Crash panics the group under its lock, with a message counted and not yet stored.
func (g *Group) Crash() {
	defer g.contain()
	g.update(nil, func(c *change) {
		for _, b := range sortedByID(g.boxes) {
			c.count(b, backlog.Slot{Size: 1}, +1)
			c.touch(b)
		}
		panic(CrashedUnderLock)
	})
}

func crashGroupIfAsked(m *message.Message) {
	if _, asked := m.Head().Properties.Get(GroupCrashProperty); asked {
		panic(CrashedUnderLock)
	}
}
