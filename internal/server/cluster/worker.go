package cluster

import "sync"

// worker runs work that may wait for the disk or for other nodes. It runs it once more after each wake, and never twice at once.
type worker struct {
	member *Member
	work   func()

	mu             sync.Mutex
	running, again bool
}

func (w *worker) wake() {
	m := w.member
	m.mu.Lock() // so that no routine is added while Stop waits for them
	defer m.mu.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.again = true; !w.running && m.started && !m.stopping {
		w.running = true
		m.workers.Spawn(m.host, w.run)
	}
}

func (w *worker) run() {
	for w.next() {
		w.work()
	}
}

func (w *worker) next() bool {
	running := w.member.running()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running, w.again = w.again && running, false
	return w.running
}
