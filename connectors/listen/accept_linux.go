package listen

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"
	"time"
	"unsafe"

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
		fd   uintptr
		from unix.RawSockaddrAny
		err  syscall.Errno
	)
	next := func(listening uintptr) bool {
		// The call is raw for the reason that transfer's is. unix.Accept4 would also make a second, to ask for the protocol.
		size := uint32(unix.SizeofSockaddrAny)
		fd, _, err = unix.RawSyscall6(unix.SYS_ACCEPT4, listening, uintptr(unsafe.Pointer(&from)), uintptr(unsafe.Pointer(&size)), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, 0)
		return err != unix.EAGAIN
	}
	for pause := time.Duration(0); raw.Read(next) == nil; {
		switch {
		case err == unix.EINTR || err == unix.ECONNABORTED:
		case err != 0:
			pause = l.backOff(pause, os.NewSyscallError("accept4", err))
		default:
			pause = 0
			if address := addressOf(&from); l.hasRoom(address) {
				accept(&polledSocket{listener: l, address: address, fd: int32(fd)})
			} else {
				_ = unix.Close(int(fd))
			}
		}
	}
}

// addressOf spells an address as net.TCPAddr does.
func addressOf(from *unix.RawSockaddrAny) string {
	v4, v6 := (*unix.RawSockaddrInet4)(unsafe.Pointer(from)), (*unix.RawSockaddrInet6)(unsafe.Pointer(from))
	ip := netip.AddrFrom4(v4.Addr)
	if from.Addr.Family == unix.AF_INET6 {
		ip = netip.AddrFrom16(v6.Addr).Unmap().WithZone(zoneName(int(v6.Scope_id)))
	}
	port := binary.BigEndian.Uint16((*[2]byte)(unsafe.Pointer(&v4.Port))[:]) // it has the same place in both
	return netip.AddrPortFrom(ip, port).String()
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
