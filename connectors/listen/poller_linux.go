package listen

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"actormq/internal/base/host"
)

// pollers watch the sockets, which therefore need no goroutine or buffer while idle.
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

func (ps *pollers) of(fd int32) *poller { return ps.all[int(fd)%len(ps.all)] }

func (ps *pollers) stop() {
	for _, p := range ps.all {
		p.stop()
	}
}

// inputEvents are all that may make a read worth while.
const inputEvents = unix.EPOLLIN | unix.EPOLLRDHUP | unix.EPOLLPRI

// watcher is the poller's view of a socket. Its methods never block.
type watcher interface {
	// ready is given epoll's events. They may be left from an earlier socket
	// with the same number, so only the results of calls are to be believed.
	ready(events uint32)
	// cutOff says that the poller has stopped.
	cutOff()
}

// poller is one epoll set. Go's own poller waits on it, so no thread blocks or spins.
type poller struct {
	fd   int
	file *os.File

	mu      sync.Mutex
	sockets map[int32]watcher // nil once stopped
}

func startPoller() (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	p := &poller{fd: fd, file: os.NewFile(uintptr(fd), "epoll"), sockets: map[int32]watcher{}}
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
		ready  [len(events)]watcher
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
		for i, s := range ready[:count] {
			if s != nil {
				s.ready(events[i].Events)
			}
		}
		clear(ready[:count])
	}
}

// add reports false if the poller has stopped.
func (p *poller) add(fd int32, s watcher) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sockets != nil {
		p.sockets[fd] = s
	}
	return p.sockets != nil
}

// watch sets the events that a descriptor is watched for. Any that hold now are reported.
func (p *poller) watch(fd int32, watched bool, events uint32) error {
	op := unix.EPOLL_CTL_ADD
	if watched {
		op = unix.EPOLL_CTL_MOD
	}
	event := unix.EpollEvent{Events: events, Fd: fd}
	if _, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_CTL, uintptr(p.fd), uintptr(op), uintptr(fd), uintptr(unsafe.Pointer(&event)), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func (p *poller) forget(fd int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.sockets, fd)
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
