package commit

import (
	"slices"
	"time"
)

const (
	// turnBytes and turnEntries are what one group may add to a round before the next has its turn.
	turnBytes   = 1 << 20
	turnEntries = 4096
	// mostRoundBytes ends a round. Groups that it left out come first in the next.
	mostRoundBytes = 4 << 20
	// lazyDelay is how long a batch that nobody waits for may wait for company.
	lazyDelay = 8 * time.Millisecond
)

// phase is what the writer is doing. It is no goroutine, but work that a task takes up.
type phase int

const (
	idle      phase = iota
	scheduled       // a task will start it
	working
	held // a round is appended, and BeforeSync has its sync
)

// wake sees to it that what is queued gets committed. The caller holds mu.
func (s *Store) wake() {
	switch {
	case s.phase != idle || len(s.turns) == 0:
	case s.urgent > 0:
		s.phase = scheduled
		s.options.Host.Go(s.resumer())
	case s.lazySince.IsZero():
		s.lazySince = s.options.Host.Now()
		if s.lazyTimer == nil {
			s.lazyTimer = s.options.Host.AfterFunc(lazyDelay, s.lazyDue)
		}
	}
}

// lazyDue commits lazy batches that found no company. Rounds leave the timer running,
// which is cheaper than stopping it, so it may find younger batches than it was set for.
func (s *Store) lazyDue() {
	s.mu.Lock()
	s.lazyTimer = nil
	if s.phase != idle || s.lazySince.IsZero() {
		s.mu.Unlock()
		return
	}
	if age := s.options.Host.Now().Sub(s.lazySince); age >= 0 && age < lazyDelay {
		s.lazyTimer = s.options.Host.AfterFunc(lazyDelay-age, s.lazyDue)
		s.mu.Unlock()
		return
	}
	s.work()
}

// resumer returns a function that takes up the writer's work, unless Close got there first.
func (s *Store) resumer() func() {
	s.ticket++
	ticket := s.ticket
	return func() {
		s.mu.Lock()
		if s.ticket != ticket {
			s.mu.Unlock()
			return
		}
		s.work()
	}
}

// work commits rounds until nobody is waiting. It is entered with mu held, and releases it.
func (s *Store) work() {
	s.ticket++
	appended := s.phase == held
	s.phase = working
	for {
		if !appended {
			s.gather()
			if s.append() && s.options.BeforeSync != nil && !s.closed {
				s.phase = held
				proceed := s.resumer()
				s.rested.Broadcast()
				s.mu.Unlock()
				s.options.BeforeSync(proceed)
				return
			}
		}
		appended = false
		s.finish()
		if s.urgent == 0 && !s.behind && (!s.closed || len(s.turns) == 0) {
			break
		}
	}
	s.phase = idle
	s.wake()
	s.rested.Broadcast()
	s.mu.Unlock()
}

// gather fills the round, giving each waiting group a turn.
func (s *Store) gather() {
	s.lazySince = time.Time{}
	s.weight = 0
	n := 0
	for ; n < len(s.turns) && s.fits(&s.turns[n].queued[0]); n++ {
		if l := s.turns[n]; s.take(l) {
			s.served = append(s.served, l)
		} else {
			s.park(l)
		}
	}
	s.turns = slices.Delete(s.turns, 0, n)
	for _, l := range s.served {
		if len(l.queued) > 0 {
			s.turns = append(s.turns, l)
		}
	}
	s.behind = len(s.turns) > 0
}

func (s *Store) fits(r *request) bool {
	return s.weight == 0 || s.weight+r.bytes <= s.options.RoundBytes
}

// take moves one turn's worth of a lane's requests into the round, and reports whether that was any.
func (s *Store) take(l *lane) bool {
	n, entries := 0, 0
	for end := s.weight + turnBytes; n < len(l.queued) && s.weight < end && entries < turnEntries; n++ {
		r := &l.queued[n]
		if !s.fits(r) || s.defers(l, r) {
			break
		}
		s.weight += r.bytes
		entries += len(r.batch)
		if r.urgent {
			s.urgent--
			l.urgent--
		}
		if len(r.batch) > 0 {
			s.index++
			s.round = append(s.round, Write{Group: l.group, Batch: r.batch})
		}
		r.index = s.index
	}
	l.lazyBytes = 0
	if n == len(l.queued) {
		l.taken, l.queued = l.queued, l.taken
	} else {
		l.taken = append(l.taken, l.queued[:n]...)
		clear(l.queued[:n])
		l.queued = l.queued[n:]
	}
	return n > 0
}

func (s *Store) needsEngine() bool {
	return s.failure == nil && (len(s.round) > 0 || s.options.SyncBarriers && len(s.served) > 0)
}

// append hands the round to the engine, and reports whether there is now something to sync.
func (s *Store) append() bool {
	if !s.needsEngine() {
		return false
	}
	s.mu.Unlock()
	if err := s.engine.Append(s.round, s.index); err != nil {
		s.Fail(err)
	}
	s.mu.Lock()
	return s.failure == nil
}

// finish syncs the round, and only then answers those who wait for it.
func (s *Store) finish() {
	if s.needsEngine() {
		s.mu.Unlock()
		if err := s.engine.Sync(); err != nil {
			s.Fail(err)
		} else {
			s.syncs.Add(1)
		}
		s.mu.Lock()
	}
	failure := s.failure
	s.mu.Unlock()
	s.queued.Add(-int64(s.weight))
	for _, l := range s.served {
		for i := range l.taken {
			l.taken[i].answer(failure)
		}
		clear(l.taken)
		l.taken = l.taken[:0]
	}
	clear(s.round)
	s.round, s.served = s.round[:0], s.served[:0]
	s.mu.Lock()
}
