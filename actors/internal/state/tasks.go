package state

import (
	"sync"
	"time"

	"actormq/actors/internal/fifo"
	"actormq/internal/base/host"
	"actormq/internal/base/rare"
)

// maxReads is how many of a group's reads may be with the disk at once.
const maxReads = 4

// tasks is the broker's host as one group sees it. A panic in a task fails the group and not
// the process, and the group's timers end with it.
type tasks struct {
	host.Host
	group *Group

	mu      sync.Mutex
	timers  map[*timer]struct{}
	stopped bool
	reads   fifo.Queue[func()]
	readers int
}

type timer struct {
	host.Timer // nil if the group had stopped
	tasks      *tasks
}

// Reached implements rare.Counter.
func (t *tasks) Reached(b rare.Branch) { b.Reach(t.Host) }

// Go implements host.Host.
func (t *tasks) Go(work func()) { t.Host.Go(func() { t.run(work) }) }

func (t *tasks) run(work func()) {
	defer t.group.Contain()
	work()
}

// AfterFunc implements host.Host.
func (t *tasks) AfterFunc(d time.Duration, work func()) host.Timer {
	t.mu.Lock()
	defer t.mu.Unlock()
	pending := &timer{tasks: t}
	if t.stopped {
		return pending
	}
	pending.Timer = t.Host.AfterFunc(d, func() {
		if t.forget(pending) {
			t.run(work)
		}
	})
	if t.timers == nil {
		t.timers = make(map[*timer]struct{})
	}
	t.timers[pending] = struct{}{}
	return pending
}

// Stop implements host.Timer.
func (t *timer) Stop() bool {
	pending := t.tasks.forget(t)
	if pending {
		t.Timer.Stop()
	}
	return pending
}

func (t *tasks) forget(pending *timer) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, known := t.timers[pending]
	delete(t.timers, pending)
	return known
}

func (t *tasks) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for pending := range t.timers {
		pending.Timer.Stop()
	}
	t.timers, t.stopped = nil, true
}

// read runs work that blocks on the disk, in its turn. Each actor asks for one read at a time, which bounds the line.
func (t *tasks) read(work func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reads.Push(work); t.readers < maxReads {
		t.readers++
		t.Host.Go(t.serveRead)
	}
}

func (t *tasks) serveRead() {
	t.mu.Lock()
	if t.reads.Len() == 0 {
		t.readers--
		t.mu.Unlock()
		return
	}
	work := *t.reads.First()
	t.reads.Pop()
	t.mu.Unlock()
	t.run(work)
	t.Host.Go(t.serveRead)
}

// Timers counts the group's timers that have yet to fire.
func (g *Group) Timers() int {
	g.tasks.mu.Lock()
	defer g.tasks.mu.Unlock()
	return len(g.tasks.timers)
}
