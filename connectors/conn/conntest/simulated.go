package conntest

import (
	"io"
	"slices"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/host/seeded"
	"actormq/persistence/memstore"
	"actormq/supervisor"
)

// Moment is enough simulated time for the broker to do all that waits for no timer.
const Moment = 5 * time.Millisecond

// Simulation is a broker in memory, whose clock the test moves.
type Simulation struct {
	Host  *seeded.Host
	Logs  *observer.ObservedLogs // warnings, and worse
	Store *memstore.Store
	// Identity is what every login gets, unless Refusal is set.
	Identity conn.Identity
	Refusal  error

	server *conn.Server
}

// Simulate starts a broker with one group.
func Simulate(t testing.TB, settings actors.Settings) *Simulation {
	t.Helper()
	return simulate(t, seeded.New(1), memstore.NewState(), settings)
}

func simulate(t testing.TB, h *seeded.Host, stored *memstore.State, settings actors.Settings) *Simulation {
	t.Helper()
	core, logs := observer.New(zap.WarnLevel)
	log := zap.New(core)
	s, tree := &Simulation{Host: h, Logs: logs, Store: memstore.Open(h, stored)}, supervisor.Start(h, log)
	group, err := actors.NewBroker(actors.Options{Host: h, Store: s.Store, Log: log, Supervisor: tree.Groups}).OpenGroup("test", 1, settings)
	if err != nil {
		t.Fatal(err)
	}
	s.Identity.Group, s.server = group, &conn.Server{Host: h, Log: log, Gate: s, Supervisor: tree.Connections}
	return s
}

// Admit implements conn.Gate.
func (s *Simulation) Admit(_ conn.Credentials, done func(conn.Identity, error)) {
	done(s.Identity, s.Refusal)
}

// Wire is a simulated connection, and the broker's conn.Socket for it.
type Wire struct {
	// In is what the broker has written. The test cuts frames off its front.
	In []byte
	// Copied counts the bytes that were not in splices, and Bodies lists those that were.
	Copied int
	Bodies [][]byte
	// Stalled makes the broker see what it writes as unsent, until Drain.
	Stalled bool
	Closed  bool

	host   *seeded.Host
	events conn.Events
	unsent int
}

// Dial connects a client that speaks a protocol.
func (s *Simulation) Dial(speak func(*conn.Conn) conn.Protocol) *Wire {
	w := &Wire{host: s.Host}
	s.server.Serve("test", w, speak)
	s.Host.Run(Moment)
	return w
}

// Send gives the broker bytes, in reads of a real socket's size, and a Moment.
func (w *Wire) Send(data []byte) {
	for read := range slices.Chunk(data, 64<<10) {
		w.events.Received(read)
	}
	w.host.Run(Moment)
}

// Drain ends a stall.
func (w *Wire) Drain() {
	w.Stalled, w.unsent = false, 0
	w.events.Drained()
	w.host.Run(Moment)
}

// HangUp closes the client's end.
func (w *Wire) HangUp() {
	w.events.Closed(io.EOF)
	w.host.Run(Moment)
}

// Start implements conn.Socket.
func (w *Wire) Start(events conn.Events) { w.events = events }

// Consumed implements conn.Socket.
func (w *Wire) Consumed() {}

// Close implements conn.Socket.
func (w *Wire) Close() { w.Closed = true }

// Peer implements conn.Socket.
func (w *Wire) Peer() conn.Peer { return conn.Peer{} }

// Write implements conn.Socket.
func (w *Wire) Write(p []byte, splices ...conn.Splice) int {
	written := conn.Joined(p, splices...)
	w.In, w.Copied = append(w.In, written...), w.Copied+len(p)
	for _, s := range splices {
		w.Bodies = append(w.Bodies, s.Body)
	}
	if w.Stalled {
		w.unsent += len(written)
	}
	return w.unsent
}
