package listen

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"actormq/connectors/conn"
	"actormq/internal/base/host"
)

// stream is a blocking connection that can end its sending side alone.
type stream interface {
	io.ReadWriter
	// Send writes a backlog.
	Send(*backlog) error
	// CloseWrite tells the peer that nothing more follows.
	CloseWrite() error
	// ReadNow is Read, but returns errIdle if it would have to wait for the client to begin something new.
	ReadNow(p []byte) (int, error)
	// TCP returns the connection at the bottom.
	TCP() *counted
	// Abort releases the connection at once, and ends any Read or Write.
	Abort()
}

// errIdle is temporary, so TLS keeps what it has of a record and can be read again.
var errIdle error = idleError{}

type idleError struct{}

func (idleError) Error() string   { return "there is nothing to read now" }
func (idleError) Timeout() bool   { return true }
func (idleError) Temporary() bool { return true }

// netStream is a TCP connection, perhaps under a PROXY header and TLS.
type netStream struct{ net.Conn }

func (s netStream) Send(b *backlog) error { return b.writeTo(s.Write) }

func (s netStream) CloseWrite() error {
	for layer := s.Conn; layer != nil; layer = beneath(layer) {
		if half, ok := layer.(interface{ CloseWrite() error }); ok {
			if err := half.CloseWrite(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s netStream) ReadNow(p []byte) (int, error) {
	tcp := s.TCP()
	tcp.setWaiting(false)
	defer tcp.setWaiting(true)
	return s.Read(p)
}

func (s netStream) TCP() *counted { return s.lowest().(*counted) }

// Abort closes the lowest layer, since TLS would wait to say goodbye.
func (s netStream) Abort() { _ = s.lowest().Close() }

func (s netStream) lowest() net.Conn {
	layer := s.Conn
	for beneath(layer) != nil {
		layer = beneath(layer)
	}
	return layer
}

func beneath(layer net.Conn) net.Conn {
	switch layer := layer.(type) {
	case interface{ NetConn() net.Conn }:
		return layer.NetConn()
	case interface{ Raw() net.Conn }:
		return layer.Raw()
	}
	return nil
}

// streamSocket is the conn.Socket of any stream. One task runs while there is something to read, and another while there
// is something to write. Where no poller can watch it, the reader waits instead of ending.
type streamSocket struct {
	stream  stream
	peer    conn.Peer
	pollers *pollers

	mu       sync.Mutex
	mayRead  sync.Cond
	events   conn.Events
	lent     loans
	backlog  *backlog    // not yet taken by the writer
	waiting  int         // the backlog and what the writer holds
	deadline *time.Timer // set by Close
	// The stream is released when both are done.
	readDone, writeDone bool
	idle                bool // no task reads
	readable            bool // more may have come since the reader began its last read
}

func newStreamSocket(stream stream, peer conn.Peer, pollers *pollers) *streamSocket {
	s := &streamSocket{stream: stream, peer: peer, pollers: pollers}
	s.mayRead.L = &s.mu
	return s
}

func (s *streamSocket) Peer() conn.Peer { return s.peer }

func (s *streamSocket) Start(events conn.Events) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.events == nil {
		s.events = events
		if secured := s.stream.TCP().secured; secured != nil {
			secured.socket.Store(s)
		}
		s.stream.TCP().watchFor(s)
		host.Real{}.Go(s.read)
	}
}

// wake sees to it that the stream is read once more.
func (s *streamSocket) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readable = !s.idle; s.idle {
		s.idle = false
		host.Real{}.Go(s.read)
	}
}

// goIdle reports whether the reader may end, which leaves the stream to the next wake.
func (s *streamSocket) goIdle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle, s.readable = !s.readable, false
	return s.idle
}

func (s *streamSocket) read() {
	var err error
	tcp := s.stream.TCP()
	for size := smallChunk; err == nil; {
		c := newChunk(size)
		var n int
		n, err = s.stream.ReadNow(c.bytes)
		if revoked := tcp.revocation(); revoked != nil {
			n, err = 0, revoked
		}
		if n > 0 && s.lend(c) {
			s.events.Received(c.bytes[:n])
		} else {
			c.free()
		}
		// A client that sends little waits with a small buffer.
		if size = smallChunk; n >= smallChunk {
			size = mediumChunk
		}
		if errors.Is(err, errIdle) {
			if err = nil; s.goIdle() {
				return
			}
		}
	}
	s.mu.Lock()
	if s.deadline != nil {
		err = net.ErrClosed
	}
	s.finish(&s.readDone)
	s.mu.Unlock()
	s.events.Closed(err)
}

// lend waits until the owner has room for a chunk. It reports false once the socket is closing.
func (s *streamSocket) lend(c *chunk) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.lent.full() && s.deadline == nil {
		s.mayRead.Wait()
	}
	if s.deadline != nil {
		return false
	}
	s.lent.add(c)
	return true
}

func (s *streamSocket) Consumed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lent.freeOldest()
	s.mayRead.Signal()
}

func (s *streamSocket) Write(p []byte, splices ...conn.Splice) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(p)+len(splices) == 0 || s.deadline != nil {
		return s.waiting
	}
	if s.backlog == nil {
		s.backlog = newBacklog()
	}
	if s.waiting == 0 {
		host.Real{}.Go(s.write)
	}
	s.waiting += s.backlog.add(p, splices)
	return s.waiting
}

func (s *streamSocket) write() {
	s.mu.Lock()
	for s.backlog != nil {
		batch, size := s.backlog, s.backlog.size
		s.backlog = nil
		s.mu.Unlock()
		_ = s.stream.Send(batch) // the reader reports a broken stream, after what it still holds
		s.mu.Lock()
		s.waiting -= size
		batch.free()
	}
	events, closing := s.events, s.deadline != nil
	s.mu.Unlock()
	if events != nil {
		events.Drained()
	}
	if closing {
		s.endWriting()
	}
}

// Close goes on reading until the peer hangs up too. To close with bytes unread
// would send a reset, which may overtake the last frame.
func (s *streamSocket) Close() {
	s.Start(noEvents{})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deadline != nil {
		return
	}
	s.deadline = time.AfterFunc(closeTime, s.abort)
	s.mayRead.Signal()
	if s.waiting == 0 {
		go s.endWriting()
	}
}

// abort has the reader find the end.
func (s *streamSocket) abort() {
	s.stream.Abort()
	s.wake()
}

func (s *streamSocket) endWriting() {
	_ = s.stream.CloseWrite() // the peer may be gone
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finish(&s.writeDone)
}

func (s *streamSocket) finish(side *bool) {
	*side = true
	if s.readDone && s.writeDone {
		s.deadline.Stop()
		s.stream.Abort()
	}
}

// noEvents stands in for the owner of a socket that was closed before it was started.
type noEvents struct{}

func (noEvents) Received([]byte) {}
func (noEvents) Readable()       {}
func (noEvents) Drained()        {}
func (noEvents) Closed(error)    {}
