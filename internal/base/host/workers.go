package host

import (
	"runtime"
	"sync"
	"time"
)

const (
	maxParked = 32
	// tasksPerYield keeps busy workers from holding up the network poller and the store's writer.
	tasksPerYield = 64
	// After firstBurst new goroutines the next one waits for burstPause, and each further burst is twice as large.
	firstBurst = 8
	burstPause = time.Millisecond
)

// workers runs tasks on goroutines that it reuses. A new goroutine for each would
// spend a fifth of a busy broker's time growing stacks.
//
// It has no fixed size. While any task waits, one more goroutine is on its way to the queue, so a task that
// blocks or spins delays the others only briefly. It grows in bursts: when the kernel suspends the holder
// of a group's lock for a moment, every waiting task would otherwise get a goroutine, only to wait for that lock.
type workers struct {
	mu      sync.Mutex
	tasks   []func()
	next    int  // tasks before this one have been taken
	coming  int  // goroutines that were called, or have yielded, and have not reached the queue
	made    int  // new goroutines since the queue was last empty
	pausing bool // between two bursts
	parked  []chan struct{}
}

func (w *workers) run(task func()) {
	w.mu.Lock()
	w.tasks = append(w.tasks, task)
	w.call()
}

// call makes sure that a goroutine is coming if a task waits. It releases mu.
func (w *workers) call() {
	if w.coming > 0 || w.next == len(w.tasks) {
		w.mu.Unlock()
		return
	}
	if last := len(w.parked) - 1; last >= 0 {
		wake := w.parked[last]
		w.parked = w.parked[:last]
		w.coming++
		w.mu.Unlock()
		wake <- struct{}{}
		return
	}
	defer w.mu.Unlock()
	if w.pausing {
		return
	}
	if w.made++; w.made >= firstBurst && w.made&(w.made-1) == 0 {
		w.pausing = true
		time.AfterFunc(burstPause, w.endPause)
		return
	}
	w.coming++
	go w.work()
}

func (w *workers) endPause() {
	w.mu.Lock()
	w.pausing = false
	w.call()
}

func (w *workers) work() {
	wake := make(chan struct{}, 1)
	for {
		w.mu.Lock()
		w.coming--
		done := 0
		for ; done < tasksPerYield && w.next < len(w.tasks); done++ {
			task := w.take()
			w.call()
			task()
			w.mu.Lock()
		}
		if done == tasksPerYield { // it counts as coming, or each yield would add a goroutine
			w.coming++
			w.mu.Unlock()
			runtime.Gosched()
			continue
		}
		if w.made = 0; len(w.parked) == maxParked {
			w.mu.Unlock()
			return
		}
		w.parked = append(w.parked, wake)
		w.mu.Unlock()
		<-wake
	}
}

func (w *workers) take() func() {
	task := w.tasks[w.next]
	w.tasks[w.next] = nil
	if w.next++; w.next >= len(w.tasks)-w.next {
		left := copy(w.tasks, w.tasks[w.next:])
		clear(w.tasks[left:])
		w.tasks, w.next = w.tasks[:left], 0
	}
	return task
}
