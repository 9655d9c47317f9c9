// Package conntest runs one connector inside a test, on a store whose syncs the test controls.
package conntest

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/connectors/listen"
	"actormq/internal/base/host"
	"actormq/persistence"
	"actormq/supervisor"
)

// Patience is how long a test waits for something that must happen.
const Patience = 30 * time.Second

// Serve runs a connector on a group of its own, and returns its address. An actor that fails, fails the test.
func Serve(t testing.TB, speak func(*conn.Conn) conn.Protocol, store persistence.Store, settings actors.Settings) string {
	t.Helper()
	core, logged := observer.New(zap.ErrorLevel)
	log := zap.New(core)
	tree := supervisor.Start(host.Real{}, log)
	broker := actors.NewBroker(actors.Options{Host: host.Real{}, Store: store, Log: log, Supervisor: tree.Groups})
	group, err := broker.OpenGroup("test", 1, settings)
	if err != nil {
		t.Fatal(err)
	}
	sockets, err := listen.NewServer(0, log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, line := range logged.All() {
			t.Errorf("the broker logged: %s %v", line.Message, line.ContextMap())
		}
		sockets.Close()
		tree.Stop()
	})
	server := &conn.Server{Host: host.Real{}, Log: log, Gate: conn.OpenGate{Group: group}, Supervisor: tree.Connections}
	address, err := sockets.Listen(listen.Endpoint{Name: "test", Address: "127.0.0.1:0"}, func(socket conn.Socket) {
		server.Serve("test", socket, speak)
	})
	if err != nil {
		t.Fatal(err)
	}
	return address.String()
}

// Socket is a client's end of a connection.
type Socket struct {
	net.Conn
	T testing.TB
	// In is what has come. The test cuts frames off its front.
	In []byte
}

// Dial connects until the test ends.
func Dial(t testing.TB, address string) *Socket {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	return &Socket{Conn: socket, T: t}
}

// Send writes bytes. If the broker has closed the connection, that shows in the next Fill.
func (s *Socket) Send(data []byte) {
	_ = s.SetWriteDeadline(time.Now().Add(Patience))
	_, _ = s.Write(data)
}

func (s *Socket) read(patience time.Duration) error {
	var buffer [4096]byte
	_ = s.SetReadDeadline(time.Now().Add(patience))
	n, err := s.Read(buffer[:])
	s.In = append(s.In, buffer[:n]...)
	return err
}

// Fill waits for more bytes, and reports false if the broker closes the connection instead.
func (s *Socket) Fill() bool {
	s.T.Helper()
	err := s.read(Patience)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		s.T.Fatalf("waiting for the broker: %v", err)
	}
	return err == nil
}

// Syncs is a store whose syncs can be held back.
type Syncs interface {
	HoldSyncs()
	Held() bool
	ReleaseSyncs()
}

// SendUnanswered sends a request, and fails the test unless it causes a sync and nothing comes before that ends.
func (s *Socket) SendUnanswered(store Syncs, request []byte) {
	s.T.Helper()
	store.HoldSyncs()
	defer store.ReleaseSyncs()
	s.Send(request)
	for deadline, held := time.Now().Add(Patience), false; !held; {
		held = store.Held()
		if err := s.read(20 * time.Millisecond); len(s.In) > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			s.T.Fatalf("%q was answered before its sync: %q, %v", request, s.In, err)
		}
		if time.Now().After(deadline) {
			s.T.Fatalf("%q caused no sync", request)
		}
	}
}
