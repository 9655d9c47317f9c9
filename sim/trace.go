package sim

import (
	"time"

	"actormq/actors"
	"actormq/sim/history"
)

// askTraces notes what each group's trace says at the very end, when asking can change nothing else.
func (s *site) askTraces(h *history.History) {
	if s.unfit() != nil || s.tamper.unwatched {
		return
	}
	for _, b := range s.boots() {
		for _, g := range b.Broker.Groups() {
			if t := s.askTrace(b, g, h); t != nil {
				if s.tamper.trace != nil {
					s.tamper.trace(t)
				}
				h.Traces = append(h.Traces, *t)
			}
		}
	}
}

func (s *site) askTrace(b *boot, g *actors.Group, h *history.History) (t *history.Trace) {
	const tries, pause = 5, 713 * time.Millisecond
	var err error
	for range tries {
		done := false
		b.spawn(func() {
			t, err = s.inspector.AskTrace(g, h)
			done = true
		}, func() { done = true })
		if s.runUntil(func() bool { return done }); !done {
			s.inspector.Find(history.Mistraced, "after the run, the trace of %s gave no answer", g.Name)
			return nil
		}
		if err == nil || s.running(g.Name) != g { // the nodes may have evened out their load
			return t
		}
		s.loop.Advance(pause)
	}
	s.inspector.Find(history.Mistraced, "after the run, the trace of %s could not be asked: %v", g.Name, err)
	return nil
}
