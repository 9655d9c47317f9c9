package commit

import (
	"slices"
	"sync"

	"actormq/persistence"
)

// MostReads bounds the reads that are under way in a store, and with them their threads and pages.
const MostReads = 8

// Read runs a group's read of the engine, in its turn, or returns ErrClosed. Reads must not nest.
func (s *Store) Read(group persistence.GroupID, read func() error) error {
	s.reads.enter(group)
	defer s.reads.leave(group)
	s.reading.RLock()
	defer s.reading.RUnlock()
	if s.released {
		return persistence.ErrClosed
	}
	return read()
}

// readGate lets MostReads reads run, half of them for any one group, and gives waiting groups turns.
// A read waits only for reads that are running, so on a host with one thread none ever waits.
type readGate struct {
	mu      sync.Mutex
	running int
	groups  map[persistence.GroupID]readers // those with reads under way or waiting
	turns   []persistence.GroupID           // those with reads waiting, next first
}

type readers struct {
	running int
	waiting []chan struct{}
}

func (g *readGate) mayRun(group persistence.GroupID) bool {
	return g.running < MostReads && g.groups[group].running < MostReads/2
}

func (g *readGate) enter(group persistence.GroupID) {
	g.mu.Lock()
	r := g.groups[group]
	if g.mayRun(group) {
		g.running++
		r.running++
		g.groups[group] = r
		g.mu.Unlock()
		return
	}
	turn := make(chan struct{})
	if r.waiting = append(r.waiting, turn); len(r.waiting) == 1 {
		g.turns = append(g.turns, group)
	}
	g.groups[group] = r
	g.mu.Unlock()
	<-turn
}

func (g *readGate) leave(group persistence.GroupID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	r := g.groups[group]
	g.running--
	if r.running--; r.running == 0 && len(r.waiting) == 0 {
		delete(g.groups, group)
	} else {
		g.groups[group] = r
	}
	if i := slices.IndexFunc(g.turns, g.mayRun); i >= 0 {
		g.admit(i)
	}
}

// admit starts the first waiting read of the group at a place in the line, and sends that group to the back.
func (g *readGate) admit(place int) {
	group := g.turns[place]
	g.turns = slices.Delete(g.turns, place, place+1)
	r := g.groups[group]
	close(r.waiting[0])
	g.running++
	r.running++
	if r.waiting = r.waiting[1:]; len(r.waiting) > 0 {
		g.turns = append(g.turns, group)
	}
	g.groups[group] = r
}
