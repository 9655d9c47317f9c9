// Package seeded is a Host with one thread and a clock of its own. A seed decides
// the order of its tasks, so a run can be repeated exactly.
package seeded

import (
	"container/heap"
	"math/rand/v2"
	"time"

	"actormq/internal/host"
)

// Epoch is when every run starts.
var Epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// Host implements host.Host. It is not safe for concurrent use.
type Host struct {
	random *rand.Rand
	now    time.Time
	ready  []func()
	timers timers
	made   uint64
}

// New returns a host with nothing to do.
func New(seed uint64) *Host { return &Host{random: rand.New(rand.NewPCG(seed, 0)), now: Epoch} }

// Now implements host.Host.
func (h *Host) Now() time.Time { return h.now }

// Go implements host.Host.
func (h *Host) Go(f func()) { h.ready = append(h.ready, f) }

// AfterFunc implements host.Host.
func (h *Host) AfterFunc(d time.Duration, f func()) host.Timer {
	h.made++
	t := &timer{due: h.now.Add(max(d, 0)), serial: h.made, work: f}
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

// Run lets this much time pass. The clock moves only while no task is ready.
func (h *Host) Run(d time.Duration) {
	for end := h.now.Add(d); ; {
		for h.Step() {
		}
		if len(h.timers) == 0 || h.timers[0].due.After(end) {
			h.now = end
			return
		}
		for h.now = h.timers[0].due; len(h.timers) > 0 && !h.timers[0].due.After(h.now); {
			if t := heap.Pop(&h.timers).(*timer); t.work != nil {
				h.Go(t.work)
				t.work = nil
			}
		}
	}
}

type timer struct {
	due    time.Time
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
	return t[i].due.Before(t[j].due) || t[i].due.Equal(t[j].due) && t[i].serial < t[j].serial
}
func (t *timers) Push(x any) { *t = append(*t, x.(*timer)) }
func (t *timers) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}
