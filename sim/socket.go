package sim

import (
	"io"
	"slices"

	"actormq/connectors/conn"
	"actormq/sim/fleet"
	"actormq/sim/loop"
)

const (
	// maxLent is how many reads the broker may hold, as with a real socket.
	maxLent = 4
	// readBytes is the most that one of them has.
	readBytes = 64 << 10
	// kernelBytes are taken from the broker while the client is not reading.
	kernelBytes = 16 << 10
)

// socket is the broker's end of a simulated connection.
type socket struct {
	loop    *loop.Loop
	boot    *boot // nil if the power was off
	far     fleet.Receiver
	address string
	events  conn.Events

	unread [][]byte
	lent   int
	unsent []byte
	paused bool

	reading           bool // a task is on its way to read
	peerLeft, closing bool
	// Each end is told once that the connection is over.
	brokerTold, clientTold bool
}

// Peer implements conn.Socket.
func (s *socket) Peer() conn.Peer { return conn.Peer{Address: s.address, Transport: "tcp"} }

// Start implements conn.Socket.
func (s *socket) Start(events conn.Events) {
	s.events = events
	s.readSoon()
}

// Consumed implements conn.Socket.
func (s *socket) Consumed() {
	s.lent--
	s.readSoon()
}

// Write implements conn.Socket.
func (s *socket) Write(p []byte, splices ...conn.Splice) (waiting int) {
	switch {
	case !s.boot.alive() || s.clientTold || len(p) == 0:
	case s.paused:
		s.unsent = append(s.unsent, conn.Joined(p, splices...)...)
	default:
		s.far.Received(conn.Joined(p, splices...))
	}
	return max(len(s.unsent)-kernelBytes, 0)
}

// Close implements conn.Socket. What a paused client has not read by now is lost.
func (s *socket) Close() {
	if s.boot.alive() {
		s.closing, s.unread, s.unsent = true, nil, nil
		s.tellClient("the broker closed it")
		s.readSoon()
	}
}

func (s *socket) reset() { s.tellClient("it was reset") }

func (s *socket) tellClient(cause string) {
	if !s.clientTold {
		s.clientTold = true
		s.loop.After(0, func() { s.far.Closed(cause) })
	}
}

func (s *socket) readSoon() {
	readable := len(s.unread) > 0 && s.lent < maxLent
	if over := len(s.unread) == 0 && (s.peerLeft || s.closing); (readable || over) && s.events != nil && !s.reading && !s.brokerTold {
		s.reading = true
		s.boot.Go(s.read)
	}
}

func (s *socket) read() {
	for s.reading = false; len(s.unread) > 0 && s.lent < maxLent; s.unread = s.unread[1:] {
		s.lent++
		s.events.Received(s.unread[0])
	}
	if len(s.unread) == 0 && (s.peerLeft || s.closing) {
		s.brokerTold = true
		s.events.Closed(io.EOF)
	}
}

// pipe is the same connection as the fleet's proxy sees it.
type pipe socket

func (p *pipe) Write(data []byte) {
	switch s := (*socket)(p); {
	case !s.boot.alive():
		s.reset()
	case !s.closing && !s.peerLeft:
		s.unread = slices.AppendSeq(s.unread, slices.Chunk(data, readBytes))
		s.readSoon()
	}
}

func (p *pipe) Pause(paused bool) {
	s, unsent := (*socket)(p), p.unsent
	if s.paused = paused; paused {
		return
	}
	s.unsent = nil
	if s.Write(unsent); len(unsent) > kernelBytes {
		s.boot.Go(s.events.Drained)
	}
}

func (p *pipe) Close() {
	if s := (*socket)(p); s.boot.alive() {
		s.peerLeft = true
		s.readSoon()
	}
}
