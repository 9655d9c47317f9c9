package listen

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"actormq/connectors/conn"
)

// polledSocket is the conn.Socket of a plain TCP connection. Its owner reads when the poller
// says that there is something, and writes go out from the caller while the kernel has room.
type polledSocket struct {
	listener *listener
	address  string

	// The poller serves many sockets, so it tells of input without waiting for mu.
	events  conn.Events // set before the socket is watched
	closing atomic.Bool // the poller does the reading
	readOn  atomic.Bool // a short read may not have been the last

	mu       sync.Mutex
	fd       int32 // -1 once released
	watched  uint32
	backlog  *backlog    // nil if nothing waits
	deadline *time.Timer // of a Close that has to wait
	lent     loans
	paused   bool // there may be more to read, and there is no chunk to lend
	readDone bool
}

// poller is for a socket that has not been released.
func (s *polledSocket) poller() *poller { return s.listener.pollers.of(s.fd) }

func (s *polledSocket) Peer() conn.Peer {
	return conn.Peer{Address: s.address, Transport: "tcp", Listener: s.listener.address, Group: s.listener.at.Group}
}

func (s *polledSocket) Start(events conn.Events) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.events != nil {
		return
	}
	if s.events = events; !s.poller().add(s.fd, s) {
		s.readDone = true
		s.release()
	}
	s.watch(false)
}

// watch brings the poller in line with the socket's state. With again, it
// also has it report input that it has reported before. The caller holds mu.
func (s *polledSocket) watch(again bool) {
	wanted := uint32(inputEvents | unix.EPOLLET)
	switch closing := s.closing.Load(); {
	case s.fd < 0 || s.events == nil:
		return
	case closing && s.readDone:
		wanted = unix.EPOLLET
	case closing: // level-triggered, so that the poller may stop after each read
		wanted = unix.EPOLLIN
	}
	if s.backlog != nil {
		wanted |= unix.EPOLLOUT
	}
	if wanted == s.watched && !again {
		return
	}
	if err := s.poller().watch(s.fd, s.watched != 0, wanted); err != nil {
		// The kernel is out of memory or of watches, and would never report on this socket.
		_ = unix.Shutdown(int(s.fd), unix.SHUT_RDWR)
		if !s.readDone {
			s.readDone = true
			go s.events.Closed(err)
		}
		return
	}
	s.watched = wanted
}

// ready implements watcher.
func (s *polledSocket) ready(events uint32) {
	if events&(unix.EPOLLOUT|unix.EPOLLHUP|unix.EPOLLERR) != 0 {
		s.flush()
	}
	// The end of the stream, or urgent data, may wait behind bytes that have no further event.
	if events&^(unix.EPOLLIN|unix.EPOLLOUT) != 0 {
		s.readOn.Store(true)
	}
	switch {
	case events == unix.EPOLLOUT:
	case !s.closing.Load():
		s.events.Readable()
	case s.discard():
		s.events.Closed(net.ErrClosed)
	}
}

// Poll implements conn.Polled.
func (s *polledSocket) Poll() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paused = s.lent.full(); s.paused || s.readDone || s.closing.Load() {
		return nil, nil
	}
	c, n, err := s.receive()
	if n == 0 {
		return nil, err
	}
	// A client that floods goes through the poller for each read, so that it takes turns with the others.
	if n == largeChunk || s.readOn.Load() {
		s.watch(true)
	}
	s.lent.add(c)
	return c.bytes[:n], nil
}

// receive returns a chunk if it has read any bytes.
func (s *polledSocket) receive() (*chunk, int, error) {
	c := newChunk(largeChunk)
	n, errno := transfer(unix.SYS_RECVFROM, int(s.fd), c.bytes)
	if n > 0 {
		return c.shrink(n), n, nil
	}
	if c.free(); errno == unix.EAGAIN {
		return nil, 0, nil
	}
	if s.readDone = true; errno != 0 {
		return nil, 0, errno
	}
	return nil, 0, io.EOF
}

// discard makes one read for a socket that is closing, and reports whether that found the end.
func (s *polledSocket) discard() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readDone {
		return false
	}
	c, n, err := s.receive()
	if n > 0 {
		c.free()
	} else if err != nil {
		s.settle()
	}
	return err != nil
}

func (s *polledSocket) Consumed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lent.freeOldest()
	if s.paused {
		s.paused = false
		s.watch(true)
	}
}

func (s *polledSocket) Write(p []byte, splices ...conn.Splice) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.fd < 0 || s.closing.Load():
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
	s.backlog = rest
	s.watch(false)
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
	n, errno := transfer(unix.SYS_SENDTO, int(s.fd), p)
	if errno != 0 && errno != unix.EAGAIN {
		_ = unix.Shutdown(int(s.fd), unix.SHUT_RDWR) // nothing may follow a gap
		return len(p)
	}
	return n
}

// flush sends as much of the backlog as the kernel takes.
func (s *polledSocket) flush() {
	s.mu.Lock()
	drained := s.backlog != nil && s.sendAll(s.backlog)
	if drained {
		s.backlog.free()
		s.backlog = nil
		s.settle()
	}
	s.mu.Unlock()
	if drained {
		s.events.Drained()
	}
}

// Close goes on reading until the peer hangs up too. To close with bytes unread
// would send a reset, which may overtake the last frame.
func (s *polledSocket) Close() {
	s.Start(noEvents{})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Swap(true) {
		return
	}
	if s.settle(); s.fd >= 0 {
		s.deadline = time.AfterFunc(closeTime, s.giveUp)
	}
}

// giveUp drops the backlog, and makes the poller's next read find the end.
func (s *polledSocket) giveUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fd >= 0 {
		_ = unix.Shutdown(int(s.fd), unix.SHUT_RDWR)
		s.backlog = nil
		s.settle()
	}
}

// settle takes whatever step of closing is due. The caller holds mu.
func (s *polledSocket) settle() {
	switch {
	case s.fd < 0 || !s.closing.Load() || s.backlog != nil:
	case s.readDone:
		s.release()
	default:
		_ = unix.Shutdown(int(s.fd), unix.SHUT_WR)
	}
	s.watch(false)
}

// cutOff implements watcher.
func (s *polledSocket) cutOff() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fd >= 0 {
		s.backlog, s.readDone = nil, true
		s.release()
	}
}

// release closes the descriptor, which also takes it out of the epoll set.
func (s *polledSocket) release() {
	if s.deadline != nil {
		s.deadline.Stop()
	}
	s.poller().forget(s.fd)
	_ = unix.Close(int(s.fd))
	s.fd = -1
	s.listener.limit.release()
}
