package link

import (
	"net"
	"syscall"
)

// setLowWater has the socket count as readable from this many bytes on. Linux wakes its reader if as many are there already.
func setLowWater(c *net.TCPConn, bytes int) {
	if raw, err := c.SyscallConn(); err == nil { // a closed connection fails its next read
		_ = raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, bytes) })
	}
}
