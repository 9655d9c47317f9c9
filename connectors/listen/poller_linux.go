package listen

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"actormq/connectors/conn"
	"actormq/internal/base/host"
)

// pollers watch the plain TCP sockets, which therefore need no goroutine or buffer while idle.
type pollers struct{ all []*poller }

func startPollers() (*pollers, error) {
	ps := new(pollers)
	for range max(1, host.Processors()/2) {
		p, err := startPoller()
		if err != nil {
			ps.stop()
			return nil, err
		}
		ps.all = append(ps.all, p)
	}
	return ps, nil
}

// adopt takes the client's descriptor away from Go's net package, and with it the client's place under the limit.
func (ps *pollers) adopt(client *counted, peer conn.Peer) (conn.Socket, error) {
	fd, err := duplicate(client.TCPConn)
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	_ = client.TCPConn.Close()
	p := ps.all[fd%len(ps.all)]
	s := &polledSocket{poller: p, fd: fd, limit: client.limit, peer: peer}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sockets == nil {
		s.limit.release()
		return nil, errors.Join(os.ErrClosed, unix.Close(fd))
	}
	p.sockets[int32(fd)] = s
	return s, nil
}

func duplicate(c syscall.Conn) (fd int, err error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return 0, err
	}
	if failed := raw.Control(func(old uintptr) { fd, err = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) }); failed != nil {
		return 0, failed
	}
	return fd, err
}

func (ps *pollers) stop() {
	for _, p := range ps.all {
		p.stop()
	}
}

// poller is one level-triggered epoll set. Go's own poller waits on it, so no thread blocks or spins.
type poller struct {
	fd    int
	file  *os.File
	spare *chunk // what the next read goes into

	mu      sync.Mutex
	sockets map[int32]*polledSocket // nil once stopped
}

func startPoller() (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	p := &poller{fd: fd, file: os.NewFile(uintptr(fd), "epoll"), spare: newChunk(largeChunk), sockets: map[int32]*polledSocket{}}
	raw, err := p.file.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, p.file.Close())
	}
	go p.run(raw)
	return p, nil
}

func (p *poller) run(raw syscall.RawConn) {
	var (
		events [256]unix.EpollEvent
		ready  [len(events)]*polledSocket
		count  int
	)
	poll := func(fd uintptr) bool {
		n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, fd, uintptr(unsafe.Pointer(&events)), uintptr(len(events)), 0, 0, 0)
		if count = int(n); errno != 0 {
			count = 0
		}
		return count > 0 || errno == unix.EINTR
	}
	for raw.Read(poll) == nil {
		p.mu.Lock()
		for i, event := range events[:count] {
			ready[i] = p.sockets[event.Fd]
		}
		p.mu.Unlock()
		// An event may be left from an earlier socket with the same number. It
		// costs a futile call, since only the calls' results are believed.
		for i, s := range ready[:count] {
			if s != nil && events[i].Events&^unix.EPOLLIN != 0 {
				s.flush()
			}
			if s != nil && events[i].Events&^unix.EPOLLOUT != 0 {
				s.read()
			}
		}
		clear(ready[:count])
	}
}

// take returns a chunk with the n bytes just read into the spare.
func (p *poller) take(n int) *chunk {
	c := newChunk(n)
	if len(c.bytes) == largeChunk {
		c, p.spare = p.spare, c
	} else {
		copy(c.bytes, p.spare.bytes[:n])
	}
	return c
}

// watch changes the events that a descriptor is watched for. With none it
// leaves the set, where a hang-up would be reported again and again.
func (p *poller) watch(fd int, before, after uint32) error {
	op := unix.EPOLL_CTL_MOD
	switch {
	case before == after:
		return nil
	case before == 0:
		op = unix.EPOLL_CTL_ADD
	case after == 0:
		op = unix.EPOLL_CTL_DEL
	}
	return unix.EpollCtl(p.fd, op, fd, &unix.EpollEvent{Events: after, Fd: int32(fd)})
}

func (p *poller) forget(fd int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.sockets, int32(fd))
}

func (p *poller) stop() {
	p.mu.Lock()
	sockets := p.sockets
	p.sockets = nil
	p.mu.Unlock()
	for _, s := range sockets {
		s.cutOff()
	}
	_ = p.file.Close()
}

// transfer receives or sends without blocking. The call is raw because it returns at
// once: telling the scheduler of it would cost a thread's wake-up on a quiet broker.
func transfer(call uintptr, fd int, p []byte) (int, syscall.Errno) {
	for {
		n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), unix.MSG_NOSIGNAL, 0, 0)
		if errno == 0 {
			return int(n), 0
		} else if errno != unix.EINTR {
			return 0, errno
		}
	}
}
