package brokertest

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"testing"
)

// These lie below the ports that the kernel hands out by itself, any of which a connection may take while a broker restarts.
const firstPort, ports = 10_000, 10_000

var triedPorts atomic.Int64

// ReserveAddress returns a loopback address that stays free for TCP until the test ends.
// It holds the same port for UDP, which tells the tests in other processes that it is taken.
func ReserveAddress(t testing.TB) string {
	t.Helper()
	for range ports {
		address := fmt.Sprint("127.0.0.1:", firstPort+(int64(os.Getpid())*997+triedPorts.Add(1))%ports)
		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if l, err := net.Listen("tcp", address); err == nil && l.Close() == nil {
			return address
		}
	}
	t.Fatal("no port is free")
	return ""
}
