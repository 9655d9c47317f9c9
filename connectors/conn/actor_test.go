package conn

import (
	"errors"
	"testing"
	"time"

	"go.uber.org/zap"

	"actormq/internal/base/host/seeded"
	"actormq/supervisor"
)

// deafSocket takes nothing of what is written to it.
type deafSocket struct {
	waiting int
	closed  bool
}

func (s *deafSocket) Start(Events) {}
func (s *deafSocket) Consumed()    {}
func (s *deafSocket) Close()       { s.closed = true }
func (s *deafSocket) Peer() Peer   { return Peer{} }
func (s *deafSocket) Write(p []byte, _ ...Splice) int {
	s.waiting += len(p)
	return s.waiting
}

// crier writes notices that nobody asked for.
type crier struct{ cause error }

func (p *crier) Read(data []byte) (int, error) { return len(data), nil }
func (p *crier) Closing(cause error)           { p.cause = cause }

func TestNoticesDoNotPileUpForAClientThatNeverReads(t *testing.T) {
	h, socket, protocol, notice := seeded.New(1), new(deafSocket), new(crier), make([]byte, 1<<20)
	server := &Server{Host: h, Log: zap.NewNop(), Supervisor: supervisor.Start(h, zap.NewNop()).Connections}
	server.Serve("test", socket, func(c *Conn) Protocol {
		for i := range 100 {
			c.AfterFunc(time.Duration(i)*time.Millisecond, func() { c.Out = append(c.Out, notice...) })
		}
		return protocol
	})
	h.Run(time.Second)
	if !socket.closed || !errors.Is(protocol.cause, errDeaf) || socket.waiting > maxPiledBytes+2*len(notice) {
		t.Fatalf("closed: %v, for %v, with %d bytes waiting", socket.closed, protocol.cause, socket.waiting)
	}
}
