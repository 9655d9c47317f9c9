package replicated

import (
	"sync"

	"actormq/internal/base/host"
)

// loop runs work one piece at a time. It owns all Raft state, and nothing on it waits for the disk or the network,
// so neither delays a heartbeat. Raft's flow control bounds what waits for it.
type loop struct {
	host      host.Host
	afterPass func()

	mu               sync.Mutex
	waiting, spare   []func()
	running, stopped bool
}

// post has work run soon, and reports false once the loop has stopped.
func (l *loop) post(work func()) bool {
	added, idle := l.add(work)
	if idle {
		l.host.Go(l.pass)
	}
	return added
}

// run is post for a caller that holds no lock. If the loop is idle the caller runs it, which saves waking a thread.
func (l *loop) run(work func()) bool {
	added, idle := l.add(work)
	if idle {
		l.pass()
	}
	return added
}

func (l *loop) add(work func()) (added, idle bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		return false, false
	}
	l.waiting = append(l.waiting, work)
	idle, l.running = !l.running, true
	return true, idle
}

func (l *loop) pass() {
	l.mu.Lock()
	taken := l.waiting
	l.waiting = l.spare
	l.mu.Unlock()
	for _, work := range taken {
		if !l.stopped { // only the loop sets it
			work()
		}
	}
	l.afterPass()
	clear(taken)

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.spare, l.running = taken[:0], len(l.waiting) > 0; l.running {
		l.host.Go(l.pass)
	}
}

// stop is called on the loop.
func (l *loop) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopped = true
}
