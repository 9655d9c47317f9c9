package external

import (
	"sync"
	"time"
)

const (
	// maxWaiting bounds the logins that wait for one service of one group.
	maxWaiting = 8192
	// maxWait keeps a check within the time that a client has to log in.
	maxWait      = 8 * time.Second
	usualTimeout = 3 * time.Second
)

// workers run jobs in order, a bounded number at once. They are goroutines of their own, so a job may wait for the network.
type workers struct {
	mu      sync.Mutex
	idle    int // that may yet be started
	waiting []func()
}

// submit reports whether there was room for the job.
func (w *workers) submit(job func()) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.idle > 0:
		w.idle--
		go w.work(job)
	case len(w.waiting) < maxWaiting:
		w.waiting = append(w.waiting, job)
	default:
		return false
	}
	return true
}

func (w *workers) work(job func()) {
	for ; job != nil; job = w.next() {
		job()
	}
}

func (w *workers) next() (job func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiting) == 0 {
		w.idle, w.waiting = w.idle+1, nil
		return nil
	}
	job, w.waiting[0] = w.waiting[0], nil
	w.waiting = w.waiting[1:]
	return job
}
