package listen

import (
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"actormq/connectors/conn"
)

// polledSocket is the conn.Socket of a plain TCP connection. Its poller does
// all the reading; writes go out from the caller while the kernel has room.
type polledSocket struct {
	poller *poller
	limit  *limit
	peer   conn.Peer

	// writing is apart from mu so that the poller, which serves many sockets, does
	// not wait out a send in order to read. Take it first. To change a field that
	// is marked "both", hold both; to read it, either.
	writing  sync.Mutex
	fd       int         // both; -1 once released
	backlog  *backlog    // both; nil if nothing waits
	deadline *time.Timer // both; set by Close

	mu       sync.Mutex
	events   conn.Events
	lent     loans
	watched  uint32
	paused   bool // there is more to read, and no chunk to lend
	readDone bool
}

func (s *polledSocket) Peer() conn.Peer { return s.peer }

func (s *polledSocket) Start(events conn.Events) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.events == nil {
		s.events = events
		s.watch()
	}
}

// watch brings the poller in line with the socket's state. The caller holds mu.
func (s *polledSocket) watch() {
	if s.fd < 0 {
		return
	}
	var wanted uint32
	if s.events != nil && !s.paused && !s.readDone {
		wanted |= unix.EPOLLIN
	}
	if s.backlog != nil {
		wanted |= unix.EPOLLOUT
	}
	if err := s.poller.watch(s.fd, s.watched, wanted); err != nil {
		// The kernel is out of memory or of watches, and would never report on this socket.
		_ = unix.Shutdown(s.fd, unix.SHUT_RDWR)
		if s.events != nil && !s.readDone {
			s.readDone = true
			go s.events.Closed(err)
		}
		return
	}
	s.watched = wanted
}

// read makes one read. Only the poller calls it, which keeps Received and Closed in order.
func (s *polledSocket) read() {
	s.mu.Lock()
	data, err := s.receive()
	events := s.events
	s.mu.Unlock()
	if data != nil {
		events.Received(data)
	} else if err != nil {
		s.locked(s.settle)
		events.Closed(err)
	}
}

func (s *polledSocket) receive() ([]byte, error) {
	closing := s.deadline != nil
	if s.events == nil || s.readDone {
		return nil, nil
	}
	// Pausing only now, with more to read, spares two calls for a socket that catches up in time.
	if s.lent.full() && !closing {
		s.paused = true
		s.watch()
		return nil, nil
	}
	n, errno := transfer(unix.SYS_RECVFROM, s.fd, s.poller.spare.bytes)
	if errno == unix.EAGAIN || n > 0 && closing {
		return nil, nil
	}
	if n > 0 {
		c := s.poller.take(n)
		s.lent.add(c)
		return c.bytes[:n], nil
	}
	s.readDone = true
	switch {
	case closing:
		return nil, net.ErrClosed
	case errno != 0:
		return nil, errno
	}
	return nil, io.EOF
}

func (s *polledSocket) Consumed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lent.freeOldest()
	if s.paused {
		s.paused = false
		s.watch()
	}
}

func (s *polledSocket) Write(p []byte, splices ...conn.Splice) int {
	s.writing.Lock()
	defer s.writing.Unlock()
	switch {
	case s.fd < 0 || s.deadline != nil:
		return 0
	case s.backlog != nil:
		s.backlog.add(p, splices)
		return s.backlog.size
	case len(splices) == 0:
		if p = p[s.send(p):]; len(p) == 0 {
			return 0
		}
	}
	rest := newBacklog()
	if rest.add(p, splices); len(splices) > 0 && s.sendAll(rest) {
		rest.free()
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backlog = rest
	s.watch()
	return rest.size
}

// sendAll sends as much as the kernel takes, and reports whether that was all.
func (s *polledSocket) sendAll(b *backlog) bool {
	for b.size > 0 {
		piece, _ := b.first()
		sent := s.send(piece)
		if b.discard(sent); sent < len(piece) {
			return false
		}
	}
	return true
}

// send returns how many bytes are done with. On a broken connection that is
// all of them: reading reports the end, after what was received before it.
func (s *polledSocket) send(p []byte) int {
	if len(p) == 0 {
		return 0
	}
	n, errno := transfer(unix.SYS_SENDTO, s.fd, p)
	if errno != 0 && errno != unix.EAGAIN {
		_ = unix.Shutdown(s.fd, unix.SHUT_RDWR) // nothing may follow a gap
		return len(p)
	}
	return n
}

// flush sends as much of the backlog as the kernel takes.
func (s *polledSocket) flush() {
	var drained conn.Events
	s.locked(func() {
		if s.backlog != nil && s.sendAll(s.backlog) {
			s.backlog.free()
			s.backlog, drained = nil, s.events
			s.settle()
		}
	})
	if drained != nil {
		drained.Drained()
	}
}

// Close goes on reading until the peer hangs up too. To close with bytes unread
// would send a reset, which may overtake the last frame.
func (s *polledSocket) Close() {
	s.Start(noEvents{})
	s.locked(func() {
		if s.fd >= 0 && s.deadline == nil {
			s.deadline, s.paused = time.AfterFunc(closeTime, s.giveUp), false
			s.settle()
		}
	})
}

// giveUp drops the backlog, and makes the poller's next read find the end.
func (s *polledSocket) giveUp() {
	s.locked(func() {
		if s.fd >= 0 {
			_ = unix.Shutdown(s.fd, unix.SHUT_RDWR)
			s.backlog = nil
			s.settle()
		}
	})
}

// settle takes whatever step of closing is due. The caller holds both locks.
func (s *polledSocket) settle() {
	s.watch()
	switch {
	case s.fd < 0 || s.deadline == nil || s.backlog != nil:
	case s.readDone:
		s.deadline.Stop()
		s.release()
	default:
		_ = unix.Shutdown(s.fd, unix.SHUT_WR)
	}
}

// cutOff releases the descriptor of a socket whose poller has stopped.
func (s *polledSocket) cutOff() {
	s.locked(func() {
		if s.fd >= 0 {
			s.backlog, s.readDone = nil, true
			s.release()
		}
	})
}

func (s *polledSocket) release() {
	s.poller.forget(s.fd)
	_ = unix.Close(s.fd)
	s.fd = -1
	s.limit.release()
}

func (s *polledSocket) locked(f func()) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}
