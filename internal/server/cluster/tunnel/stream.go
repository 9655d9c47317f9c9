package tunnel

import (
	"bytes"
	"io"
	"net"
	"time"

	"actormq/connectors/conn"
	"actormq/internal/base/pack"
)

const (
	// maxLent is how many slices the owner may hold, as with any socket.
	maxLent = 4
	// closeTime bounds how long a closed stream goes on sending.
	closeTime = 5 * time.Second
)

// Stream is one client's connection: a conn.Upstream where it was opened, and a conn.Socket where it was accepted.
// Its tunnel's mutex guards it. Its events only send letters, so it reports them under that.
type Stream struct {
	tunnel   *Tunnel
	id       uint64
	tag      int
	peer     conn.Peer
	answered func(*Stream) // until the other end has
	events   conn.Events

	window      int
	unsent      [][]byte
	unsentBytes int
	queued      bool // in tunnel.waiting

	unread []byte
	lent   []int // the sizes of the slices that the owner has
	held   int   // of the other end's window
	owed   int   // of that, what has been consumed

	finishing, closing, ended bool
	cause                     error // why nothing more will be received
	reported                  bool
}

// Accept takes a stream that the other end has opened for a client.
func (s *Stream) Accept(peer conn.Peer) {
	s.tunnel.mu.Lock()
	defer s.tunnel.mu.Unlock()
	if s.peer = peer; !s.ended {
		s.tunnel.send(acceptFrame, s.id, nil)
	}
}

// Peer implements conn.Socket.
func (s *Stream) Peer() conn.Peer { return s.peer }

// Start implements conn.Socket.
func (s *Stream) Start(events conn.Events) {
	s.tunnel.mu.Lock()
	defer s.tunnel.mu.Unlock()
	s.events = events
	s.report()
}

func (s *Stream) receive(kind byte, content []byte) error {
	switch kind {
	case acceptFrame:
		s.answer(s)
	case dataFrame:
		if s.held += len(content); s.held > streamWindow {
			return errOverrun
		}
		if s.cause == nil {
			s.unread = append(s.unread, content...)
			s.report()
		}
	case windowFrame:
		s.window += windowIn(content)
		s.flush()
	case finishFrame:
		s.stopReading(io.EOF)
	case closeFrame:
		s.end(io.EOF)
	}
	return nil
}

func (s *Stream) answer(with *Stream) {
	if answered := s.answered; answered != nil {
		s.answered = nil
		s.tunnel.host.Go(func() { answered(with) })
	}
}

// report lends what has come. What came last goes at once, so that an owner who has stopped reading still hears of the end.
func (s *Stream) report() {
	if s.events == nil || s.reported {
		return
	}
	if len(s.unread) > 0 && (len(s.lent) < maxLent || s.cause != nil) {
		s.lent = append(s.lent, len(s.unread))
		s.events.Received(s.unread)
		s.unread = nil
	}
	if s.reported = s.cause != nil; s.reported {
		s.events.Closed(s.cause)
	}
}

func (s *Stream) stopReading(cause error) {
	if s.cause == nil {
		s.cause = cause
		s.report()
	}
}

// Consumed implements conn.Socket.
func (s *Stream) Consumed() {
	s.tunnel.mu.Lock()
	defer s.tunnel.mu.Unlock()
	s.owed += s.lent[0]
	if s.lent = s.lent[:copy(s.lent, s.lent[1:])]; s.owed >= streamWindow/4 && !s.ended {
		s.tunnel.send(windowFrame, s.id, pack.Uint(nil, uint64(s.owed)))
		s.held, s.owed = s.held-s.owed, 0
	}
	s.report()
}

// Write implements conn.Socket.
func (s *Stream) Write(p []byte, splices ...conn.Splice) (waiting int) {
	s.tunnel.mu.Lock()
	defer s.tunnel.mu.Unlock()
	if s.ended || s.closing || s.finishing {
		return s.unsentBytes
	}
	from := 0
	for _, splice := range splices {
		s.keep(bytes.Clone(s.sendSome(p[from:splice.At])))
		s.keep(s.sendSome(splice.Body))
		from = splice.At
	}
	s.keep(bytes.Clone(s.sendSome(p[from:])))
	s.queue()
	return s.unsentBytes
}

// sendSome sends what may leave at once, and returns the rest.
func (s *Stream) sendSome(p []byte) (rest []byte) {
	for len(p) > 0 && s.unsentBytes == 0 && s.maySend() {
		p = s.sendFrame(p)
	}
	return p
}

func (s *Stream) maySend() bool { return s.window > 0 && s.tunnel.window > 0 }

func (s *Stream) sendFrame(p []byte) (rest []byte) {
	n := min(len(p), s.window, dataBytes)
	s.window, s.tunnel.window = s.window-n, s.tunnel.window-n-frameCost
	s.tunnel.send(dataFrame, s.id, p[:n])
	return p[n:]
}

func (s *Stream) keep(p []byte) {
	if len(p) > 0 {
		s.unsent, s.unsentBytes = append(s.unsent, p), s.unsentBytes+len(p)
	}
}

// queue has the stream wait its turn, if only the link's window holds it back.
func (s *Stream) queue() {
	if s.unsentBytes > 0 && s.window > 0 && !s.queued {
		s.queued, s.tunnel.waiting = true, append(s.tunnel.waiting, s)
	}
}

// flush sends what has waited: one frame's worth while other streams wait too.
func (s *Stream) flush() {
	if s.unsentBytes == 0 {
		return
	}
	for sent := 0; s.unsentBytes > 0 && s.maySend() && (sent < dataBytes || len(s.tunnel.waiting) == 0); {
		first := s.unsent[0]
		rest := s.sendFrame(first)
		sent, s.unsentBytes = sent+len(first)-len(rest), s.unsentBytes-len(first)+len(rest)
		if s.unsent[0] = rest; len(rest) == 0 {
			s.unsent[0], s.unsent = nil, s.unsent[1:]
		}
	}
	if s.queue(); s.unsentBytes == 0 {
		s.unsent = nil
		s.events.Drained()
		s.conclude()
	}
}

// conclude tells the other end that nothing more follows, once all has left.
func (s *Stream) conclude() {
	switch {
	case s.ended || s.unsentBytes > 0:
	case s.closing:
		s.tunnel.send(closeFrame, s.id, nil)
		s.end(net.ErrClosed)
	case s.finishing:
		s.tunnel.send(finishFrame, s.id, nil)
	}
}

// CloseWrite implements conn.Upstream.
func (s *Stream) CloseWrite() {
	s.tunnel.mu.Lock()
	defer s.tunnel.mu.Unlock()
	if !s.finishing {
		s.finishing = true
		s.conclude()
	}
}

// Close implements conn.Socket.
func (s *Stream) Close() {
	t := s.tunnel
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.closing {
		return
	}
	s.closing, s.unread = true, nil
	s.stopReading(net.ErrClosed)
	if s.conclude(); !s.ended {
		t.host.AfterFunc(closeTime, func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			s.unsent, s.unsentBytes = nil, 0
			s.conclude()
		})
	}
}

func (s *Stream) end(cause error) {
	s.ended = true
	delete(s.tunnel.streams, s.id)
	if s.unsentBytes > 0 {
		s.unsent, s.unsentBytes = nil, 0
		s.events.Drained()
	}
	s.answer(nil)
	s.stopReading(cause)
}
