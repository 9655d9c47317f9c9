package listen

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// inheritedOptions are what Go's net package sets on each connection. Linux copies them from the listener.
var inheritedOptions = [...]struct{ level, name, value int }{
	{unix.IPPROTO_TCP, unix.TCP_NODELAY, 1},
	{unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1},
	{unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, 15},
	{unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, 15},
	{unix.IPPROTO_TCP, unix.TCP_KEEPCNT, 9},
}

// servePlain accepts with one system call for each client. To take a connection over from Go's net package costs eleven.
func (s *Server) servePlain(l *listener, accept Accept) error {
	file, err := l.Listener.(*net.TCPListener).File() // a listener's own descriptor cannot be waited on
	if err != nil {
		return err
	}
	s.keep(l.address, file)
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var failures []error
	err = raw.Control(func(fd uintptr) {
		for _, option := range inheritedOptions {
			failures = append(failures, unix.SetsockoptInt(int(fd), option.level, option.name, option.value))
		}
	})
	if err = errors.Join(append(failures, err)...); err == nil {
		go l.acceptPlain(raw, accept)
	}
	return err
}

// acceptPlain returns when the listener is closed.
func (l *listener) acceptPlain(raw syscall.RawConn, accept Accept) {
	var (
		fd   int
		from unix.Sockaddr
		err  error
	)
	next := func(listening uintptr) bool {
		fd, from, err = unix.Accept4(int(listening), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
		return !errors.Is(err, unix.EAGAIN)
	}
	for pause := time.Duration(0); raw.Read(next) == nil; {
		switch {
		case errors.Is(err, unix.EINTR) || errors.Is(err, unix.ECONNABORTED):
		case err != nil:
			pause = l.backOff(pause, os.NewSyscallError("accept4", err))
		default:
			pause = 0
			if address := addressOf(from); l.hasRoom(address) {
				accept(&polledSocket{poller: l.pollers.of(int32(fd)), listener: l, address: address, fd: int32(fd)})
			} else {
				_ = unix.Close(fd)
			}
		}
	}
}

// addressOf spells an address as net.TCPAddr does.
func addressOf(from unix.Sockaddr) string {
	switch from := from.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(from.Addr), uint16(from.Port)).String()
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(from.Addr).Unmap().WithZone(zoneName(int(from.ZoneId))), uint16(from.Port)).String()
	}
	return ""
}

func zoneName(index int) string {
	if index == 0 {
		return ""
	}
	if device, err := net.InterfaceByIndex(index); err == nil {
		return device.Name
	}
	return strconv.Itoa(index)
}
