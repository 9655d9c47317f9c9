package listen

import (
	"encoding/binary"
	"io"
	"net"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestAnAcceptedSocketHasItsOptionsAndItsAddress(t *testing.T) {
	f := newFixture(t, 0)
	client := dial(must(f.Listen(Endpoint{Address: loopback, Group: "acme"}, f.accept)))
	defer client.Close()
	broker := await(t, f.owners)
	if p := broker.Peer(); p.Address != client.LocalAddr().String() || p.Transport != "tcp" || p.Group != "acme" {
		t.Errorf("%+v", p)
	}
	for _, option := range inheritedOptions {
		if got := must(unix.GetsockoptInt(int(broker.Socket.(*polledSocket).fd), option.level, option.name)); got != option.value {
			t.Errorf("%+v is %d", option, got)
		}
	}
	for want, ip := range map[string]string{"192.0.2.7:4000": "::ffff:192.0.2.7", "[2001:db8::7]:4000": "2001:db8::7"} {
		var from unix.RawSockaddrAny
		*(*unix.RawSockaddrInet6)(unsafe.Pointer(&from)) = unix.RawSockaddrInet6{
			Family: unix.AF_INET6, Addr: [16]byte(net.ParseIP(ip)), Port: binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, 4000)),
		}
		if got := addressOf(&from); got != want {
			t.Errorf("%s is spelled %s", want, got)
		}
	}
}

func TestAnIdleStreamHasNoReader(t *testing.T) {
	eachTransport(t, func(t *testing.T, broker *owner, client stream) {
		s, isStream := broker.Socket.(*streamSocket)
		for _, text := range []string{"first", string(noise(40_000)), "last"} {
			must(io.WriteString(client, text))
			if got := broker.read(t, len(text)); string(got) != text {
				t.Fatalf("got %.20q", got)
			}
			if isStream {
				eventually(t, "the reader ends", func() bool {
					s.mu.Lock()
					defer s.mu.Unlock()
					return s.idle
				})
			}
		}
	})
}
