package commit

import "actormq/persistence"

// Throttle is an Engine that can fall behind. Rather than have the writer wait for it, which
// would hold up every group, it has the batches of some groups wait in their lanes.
type Throttle interface {
	// Defers reports whether a group's batch must wait for Store.Resume, given the weight of
	// the round so far. The writer calls it between rounds. It must not block.
	Defers(group persistence.GroupID, batchBytes, roundBytes int) bool
}

// defers reports whether a lane's request is kept out of this round.
func (s *Store) defers(l *lane, r *request) bool {
	return s.throttle != nil && len(r.batch) > 0 && !s.closed && s.failure == nil && s.throttle.Defers(l.group, r.bytes, s.weight)
}

// park takes a lane out of the turns. The caller holds mu.
func (s *Store) park(l *lane) {
	l.parked = true
	s.parked = append(s.parked, l)
	s.urgent -= l.urgent
}

// Resume gives the lanes that a Throttle deferred their turns again.
func (s *Store) Resume() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.parked) > 0 {
		s.unpark()
		s.wake()
	}
}

func (s *Store) unpark() {
	for _, l := range s.parked {
		l.parked = false
		s.urgent += l.urgent
	}
	s.turns, s.parked = append(s.turns, s.parked...), s.parked[:0]
}
