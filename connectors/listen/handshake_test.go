package listen

import (
	"crypto/tls"
	"errors"
	"net"
	"testing"
	"time"

	"go.uber.org/zap"

	"actormq/connectors/conn"
	"actormq/internal/testkit/testcert"
)

func TestHandshakesWaitInABoundedLine(t *testing.T) {
	line := newHandshakes(make(chan struct{}, 1))
	if err := line.begin(time.Minute); err != nil {
		t.Fatal(err)
	}
	next := make(chan error)
	go func() { next <- line.begin(time.Minute) }()
	for len(line.front) == 0 {
		time.Sleep(time.Millisecond)
	}
	if err := line.begin(time.Millisecond); !errors.Is(err, errTooManyHandshakes) {
		t.Errorf("one that waited too long got %v", err)
	}
	line.waiting.open.Add(maxWaitingHandshakes)
	if err := line.begin(time.Minute); !errors.Is(err, errTooManyHandshakes) {
		t.Errorf("one past the bound got %v", err)
	}
	<-line.slots
	if err := <-next; err != nil {
		t.Errorf("the next in line got %v", err)
	}
}

// stalling sends its hello, and then neither reads nor writes.
type stalling struct {
	net.Conn
	answered chan<- struct{}
}

func (s stalling) Read(p []byte) (int, error) {
	_, _ = s.Conn.Read(p)
	s.answered <- struct{}{}
	return 0, errors.New("stalled")
}

func (stalling) Close() error { return nil }

func TestStalledAndFailedHandshakesHoldNoSlot(t *testing.T) {
	ca := testcert.Authority(t)
	s, err := NewServer(0, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	s.handshakeSlots = make(chan struct{}, 1)
	accepted := make(chan conn.Socket, 1)
	address, err := s.Listen(Endpoint{Address: "127.0.0.1:0", TLS: serverCertificates(t, ca, TLSFiles{ClientCA: ca.CertFile})}, func(s conn.Socket) { accepted <- s })
	if err != nil {
		t.Fatal(err)
	}
	dial := func() net.Conn {
		tcp, err := net.Dial("tcp", address.String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = tcp.Close() })
		return tcp
	}
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		answered := make(chan struct{}, 1)
		_ = tls.Client(stalling{dial(), answered}, ca.Client()).Handshake()
		<-answered
		stranger, known := ca.Client(testcert.Authority(t).Issue(t, "stranger")), ca.Client(ca.Issue(t, "known"))
		stranger.MaxVersion, known.MaxVersion = version, version
		if _, err := tls.Client(dial(), stranger).Read(make([]byte, 1)); err == nil {
			t.Fatal("a stranger got in")
		}
		if err := tls.Client(dial(), known).Handshake(); err != nil {
			t.Fatal(err)
		}
		(<-accepted).Close()
	}
}
