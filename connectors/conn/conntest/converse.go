package conntest

import (
	"testing"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/host/seeded"
	"actormq/persistence/memstore"
)

// Converse is for fuzzing. A client sends these pieces and hangs up, does so again, and does so a third time after the broker
// has crashed. The test fails if the broker logs an error, keeps a connection that has gone, or cannot load what it stored.
// It returns what the broker wrote on each connection.
func Converse(t testing.TB, speak func(*conn.Conn) conn.Protocol, pieces ...[]byte) (written [][]byte) {
	t.Helper()
	stored := memstore.NewState()
	for run, connections := range []int{2, 1} {
		h := seeded.New(uint64(run))
		h.Run(time.Duration(run) * time.Minute)
		s := simulate(t, h, stored, actors.Settings{})
		for range connections {
			w := s.Dial(speak)
			for _, piece := range pieces {
				w.Send(piece)
			}
			w.HangUp()
			h.Run(time.Second)
			written = append(written, w.In)
		}
		s.ExpectNoErrors(t)
		var totals actors.Totals
		if s.Identity.Group.AddTotals(&totals); totals.Connections != 0 {
			t.Fatalf("%d connections are left", totals.Connections)
		}
	}
	return written
}

// ExpectNoErrors fails the test if the broker has logged an error, as it does when an actor or a group fails.
func (s *Simulation) ExpectNoErrors(t testing.TB) {
	t.Helper()
	for _, line := range s.Logs.FilterLevelExact(zap.ErrorLevel).All() {
		t.Fatalf("the broker logged: %s %v", line.Message, line.ContextMap())
	}
}
