package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/actors/mail"
	"actormq/internal/base/host"
	"actormq/internal/server/bridge/link"
	"actormq/internal/server/config"
)

// The wait before another connection doubles from the first of these to the second.
const (
	defaultRetryDelay    = 250 * time.Millisecond
	defaultRetryMaxDelay = 30 * time.Second
	// maxRetryAfter bounds the wait that a remote side can ask for.
	maxRetryAfter = 10 * time.Minute
)

// bridge is the actor that keeps one connection going. Every incarnation shares it.
type bridge struct {
	runner      *Runner
	group, name string
	ref         *mail.Ref
	log         *zap.Logger
	record      record

	plan    *plan // nil once it is removed
	current *connection
	timer   host.Timer // while it waits
	streak  int        // of connections that got nowhere
	// doubts passes from each connection to the next.
	doubts doubts
}

// call runs work on an actor.
type call struct {
	mail.Stamp
	work func()
}

func newBridge(r *Runner, group, name string) *bridge {
	b := &bridge{runner: r, group: group, name: name, log: r.Log.With(zap.String("group", group), zap.String("bridge", name))}
	b.ref = r.Supervisor.Child("bridge", group, name, func() mail.Behavior { return b })
	return b
}

func (b *bridge) later(work func()) { b.ref.Send(&call{work: work}) }

// configure may be called from anywhere.
func (b *bridge) configure(spec config.Bridge, suspended bool) {
	next := planOf(spec, suspended)
	b.record.setPlan(next)
	b.later(func() {
		if !next.equals(b.plan) {
			b.replace(next)
		}
	})
}

// remove may be called from anywhere.
func (b *bridge) remove() { b.later(func() { b.replace(nil) }) }

func (b *bridge) replace(next *plan) {
	if b.plan, b.streak = next, 0; b.timer != nil {
		b.timer.Stop()
		b.timer = nil
	}
	if c := b.current; c != nil {
		c.later(func() { c.Close(errReplaced) })
	}
}

var errReplaced = errors.New("the bridge was changed or stopped")

// Start implements mail.Behavior.
func (*bridge) Start() {}

// Receive implements mail.Behavior.
func (*bridge) Receive(letter mail.Letter) { letter.(*call).work() }

// Flush implements mail.Behavior. It starts a connection if one is due.
func (b *bridge) Flush() {
	broker := b.runner.Broker
	switch {
	case b.current != nil || b.timer != nil:
	case b.plan == nil:
		b.ref.Retire()
	case b.plan.suspended || !broker.IsOpen(b.group): // it is configured again when that ends, perhaps otherwise
		b.plan = planOf(b.plan.Bridge, true)
		b.record.setState(Stopped, b.now())
	case len(b.plan.in)+len(b.plan.out) == 0:
		b.record.setState(Up, b.now())
	default:
		if g := broker.Group(b.group); g != nil {
			b.connect(g)
		} else {
			b.ended(fmt.Errorf("%w: the group is not running", actors.ErrInternal), false)
		}
	}
}

func (b *bridge) connect(g *actors.Group) {
	if b.streak == 0 {
		b.record.setState(Connecting, b.now())
	}
	c := &connection{bridge: b, plan: b.plan, group: g, doubts: b.doubts, wary: b.streak > 0}
	c.ref = b.ref.Child("bridge-connection", "", "connection", func() mail.Behavior { return c })
	b.current = c
	c.ref.Activate()
}

func (b *bridge) now() int64 { return b.runner.Host.Now().UnixMilli() }

// ended plans the next connection. worked says that the last had proved itself.
func (b *bridge) ended(cause error, worked bool) {
	if b.current = nil; errors.Is(cause, errReplaced) || errors.Is(cause, link.ErrBehind) {
		return
	}
	if worked {
		b.streak = 0
	}
	routine := errors.Is(cause, actors.ErrShutdown) || errors.Is(cause, actors.ErrGroupMoved)
	if isNew := b.record.noteFailure(cause, b.now()); !routine && (isNew || b.streak == 0) {
		b.log.Warn("a bridge is down, and keeps trying", zap.String("cause", describe(cause)))
	}
	if b.plan == nil {
		return
	}
	var timer host.Timer
	timer = b.runner.Host.AfterFunc(b.backoff(cause), func() {
		b.later(func() {
			if b.timer == timer {
				b.timer = nil
			}
		})
	})
	b.timer, b.streak = timer, b.streak+1
}

// backoff takes up to a quarter off, by the bridge's name and the time, so that many bridges to one broker do not return at once.
func (b *bridge) backoff(cause error) time.Duration {
	ceiling := cmp.Or(time.Duration(b.plan.RetryMaxDelay), max(time.Duration(b.plan.RetryDelay), defaultRetryMaxDelay))
	wait := min(cmp.Or(time.Duration(b.plan.RetryDelay), defaultRetryDelay), ceiling)
	for i := 0; i < b.streak && wait < ceiling; i++ {
		wait = min(2*wait, ceiling)
	}
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, b.group, b.name, b.now())
	wait -= time.Duration(hash.Sum64() % uint64(wait/4+1))
	if asked, ok := errors.AsType[link.RetryAfter](cause); ok {
		return max(wait, min(asked.Wait, maxRetryAfter))
	}
	return wait
}
