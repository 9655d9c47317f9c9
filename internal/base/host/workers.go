package host

import (
	"runtime"
	"sync"
)

const (
	maxParked = 16
	// tasksPerYield keeps busy workers from holding up the network poller and the store's writer.
	tasksPerYield = 64
)

// workers runs tasks on goroutines that it reuses. A new goroutine for each would
// spend a fifth of a busy broker's time growing stacks.
//
// It has no fixed size. While any task waits, one more goroutine is on its way to the
// queue, so a task that blocks or spins delays no other.
type workers struct {
	mu     sync.Mutex
	tasks  []func()
	next   int  // tasks before this one have been taken
	coming bool // a goroutine has been called, and has not reached the queue
	parked []chan struct{}
}

func (w *workers) run(task func()) {
	w.mu.Lock()
	w.tasks = append(w.tasks, task)
	w.call()
}

// call makes sure that a goroutine is coming if a task waits. It releases mu.
func (w *workers) call() {
	if w.coming || w.next == len(w.tasks) {
		w.mu.Unlock()
		return
	}
	w.coming = true
	last := len(w.parked) - 1
	if last < 0 {
		w.mu.Unlock()
		go w.work()
		return
	}
	wake := w.parked[last]
	w.parked = w.parked[:last]
	w.mu.Unlock()
	wake <- struct{}{}
}

func (w *workers) work() {
	wake := make(chan struct{}, 1)
	for {
		w.mu.Lock()
		w.coming = false
		for done := 1; w.next < len(w.tasks); done++ {
			task := w.take()
			w.call()
			if task(); done%tasksPerYield == 0 {
				runtime.Gosched()
			}
			w.mu.Lock()
		}
		if len(w.parked) == maxParked {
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
