package listen

import (
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// idling lets a stream's reader end when there is nothing to read, and has a poller start it again.
// A goroutine that waited instead would keep its stack and its buffer.
type idling struct {
	poller *poller // nil unless it is watched
	raw    syscall.RawConn
	fd     int32
	noWait bool // the reader's own
}

// watchFor has a poller wake the socket. If that cannot be had, reads wait.
func (c *counted) watchFor(s *streamSocket) {
	raw, err := c.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(descriptor uintptr) { // a closed connection says so at its first read
		fd := int32(descriptor)
		p := s.pollers.of(fd)
		if c.poller, c.raw, c.fd = p, raw, fd; !p.add(fd, s) || p.watch(fd, false, inputEvents|unix.EPOLLET) != nil {
			c.stopWatching()
			c.poller = nil
		}
	})
}

func (s *streamSocket) ready(uint32) { s.wake() }

func (s *streamSocket) cutOff() { s.abort() }

func (i *idling) stopWatching() {
	if i.poller != nil {
		i.poller.forget(i.fd)
	}
}

// setWaiting says whether a read that finds nothing waits, or returns errIdle.
func (i *idling) setWaiting(wait bool) { i.noWait = !wait && i.poller != nil }

func (c *counted) Read(p []byte) (n int, err error) {
	if !c.noWait || len(p) == 0 {
		return c.TCPConn.Read(p)
	}
	var errno syscall.Errno
	switch err = c.raw.Control(func(fd uintptr) { n, errno = transfer(unix.SYS_RECVFROM, int(fd), p) }); {
	case n > 0 || err != nil:
		return n, err
	case errno == unix.EAGAIN:
		return 0, errIdle
	case errno != 0:
		return 0, errno
	}
	return 0, io.EOF
}
