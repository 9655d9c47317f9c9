// Package seeded is a Host with one thread and a clock of its own. A seed decides
// the order of its tasks, so a run can be repeated exactly.
package seeded

import (
	"container/heap"
	"math"
	"math/rand/v2"
	"time"

	"actormq/internal/base/host"
)

// Epoch is when every run starts.
var Epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// Host implements host.Host. It is not safe for concurrent use.
type Host struct {
	random *rand.Rand
	now    time.Duration // since the Epoch
	ready  []func()
	timers timers
	made   uint64
}

// New returns a host with nothing to do.
func New(seed uint64) *Host { return &Host{random: rand.New(rand.NewPCG(seed, 0))} }

// Now implements host.Host.
func (h *Host) Now() time.Time { return Epoch.Add(h.now) }

// Elapsed is the time since the Epoch.
func (h *Host) Elapsed() time.Duration { return h.now }

// Go implements host.Host.
func (h *Host) Go(f func()) { h.ready = append(h.ready, f) }

// AfterFunc implements host.Host.
func (h *Host) AfterFunc(d time.Duration, f func()) host.Timer {
	h.made++
	t := &timer{due: h.now + min(max(d, 0), math.MaxInt64-h.now), serial: h.made, work: f}
	heap.Push(&h.timers, t)
	return t
}

// Step runs one of the tasks that are ready, and reports whether there was one.
func (h *Host) Step() bool {
	if len(h.ready) == 0 {
		return false
	}
	i, last := h.random.IntN(len(h.ready)), len(h.ready)-1
	work := h.ready[i]
	h.ready[i], h.ready[last] = h.ready[last], nil
	h.ready = h.ready[:last]
	work()
	return true
}

// Next returns how long it is until the first timer is due, and whether there is one.
func (h *Host) Next() (time.Duration, bool) {
	if len(h.timers) == 0 {
		return 0, false
	}
	return h.timers[0].due - h.now, true
}

// Run lets this much time pass. The clock moves only while no task is ready.
func (h *Host) Run(d time.Duration) {
	for end := h.now + d; ; {
		for h.Step() {
		}
		if len(h.timers) == 0 || h.timers[0].due > end {
			h.now = end
			return
		}
		for h.now = h.timers[0].due; len(h.timers) > 0 && h.timers[0].due <= h.now; {
			if t := heap.Pop(&h.timers).(*timer); t.work != nil {
				h.Go(t.work)
				t.work = nil
			}
		}
	}
}

type timer struct {
	due    time.Duration
	serial uint64
	work   func() // nil once stopped or fired
}

func (t *timer) Stop() bool {
	pending := t.work != nil
	t.work = nil
	return pending
}

// timers is a heap, the soonest first.
type timers []*timer

func (t timers) Len() int      { return len(t) }
func (t timers) Swap(i, j int) { t[i], t[j] = t[j], t[i] }
func (t timers) Less(i, j int) bool {
	return t[i].due < t[j].due || t[i].due == t[j].due && t[i].serial < t[j].serial
}
func (t *timers) Push(x any) { *t = append(*t, x.(*timer)) }
func (t *timers) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}
