package listen

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"go.uber.org/zap"

	"actormq/connectors/conn"
	"actormq/internal/testkit/testcert"
)

const loopback = "127.0.0.1:0"

var proxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func await[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(20 * time.Second):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); <-time.After(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// owner is the broker's side of a socket.
type owner struct {
	conn.Socket
	received chan []byte
	drained  chan struct{}
	closed   chan error
}

func (o *owner) Received(p []byte) { o.received <- p }
func (o *owner) Closed(err error)  { o.closed <- err }
func (o *owner) Readable() {
	if p, end := o.Socket.(conn.Polled).Poll(); p != nil {
		o.Received(p)
	} else if end != nil {
		o.Closed(end)
	}
}

func (o *owner) Drained() {
	select {
	case o.drained <- struct{}{}:
	default:
	}
}

func (o *owner) read(t *testing.T, n int) (all []byte) {
	t.Helper()
	for len(all) < n {
		all = append(all, await(t, o.received)...)
		o.Consumed()
	}
	return all
}

type fixture struct {
	*Server
	owners chan *owner
}

func newFixture(t testing.TB, maxConnections int) fixture {
	f := fixture{must(NewServer(maxConnections, zap.NewNop())), make(chan *owner, 16)}
	t.Cleanup(f.Close)
	return f
}

func (f fixture) accept(s conn.Socket) {
	o := &owner{s, make(chan []byte, 1024), make(chan struct{}, 1), make(chan error, 2)}
	s.Start(o)
	f.owners <- o
}

func (f fixture) awaitReleased(t *testing.T) {
	t.Helper()
	eventually(t, "every socket is released", func() bool { open, _ := f.Connections(); return open == 0 })
}

func dial(addr net.Addr) net.Conn { return must(net.Dial("tcp", addr.String())) }

func serverCertificates(t *testing.T, ca testcert.Pair, files TLSFiles) *Certificates {
	pair := ca.Issue(t, "broker")
	files.Certificate, files.Key = pair.CertFile, pair.KeyFile
	return must(LoadCertificates(files))
}

// eachTransport runs a test on both ends of a connection of every kind.
func eachTransport(t *testing.T, test func(t *testing.T, broker *owner, client stream)) {
	ca := testcert.Authority(t)
	certificates := serverCertificates(t, ca, TLSFiles{})
	for name, connect := range map[string]func(fixture) stream{
		"tcp": func(f fixture) stream { return netStream{dial(must(f.Listen(Endpoint{Address: loopback}, f.accept)))} },
		"tls": func(f fixture) stream {
			addr := must(f.Listen(Endpoint{Address: loopback, TLS: certificates}, f.accept))
			return netStream{must(tls.Dial("tcp", addr.String(), ca.Client()))}
		},
		"proxy": func(f fixture) stream {
			client := dial(must(f.Listen(Endpoint{Address: loopback, Proxies: proxies}, f.accept)))
			must(io.WriteString(client, "PROXY TCP4 192.0.2.7 192.0.2.1 4000 1883\r\n"))
			return netStream{client}
		},
		"wss": func(f fixture) stream {
			addr := must(f.ListenWebSocket(Endpoint{Address: loopback, TLS: certificates}, WebSocketProtocols{MQTT: f.accept}))
			ws, _ := dialWebSocket(websocket.Dialer{TLSClientConfig: ca.Client()}, "wss://"+addr.String()+"/mqtt", nil)
			return &webStream{ws: ws}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, 0)
			client := connect(f)
			broker := await(t, f.owners)
			test(t, broker, client)
			client.Abort()
			broker.Close()
			f.awaitReleased(t)
		})
	}
}

func noise(n int) []byte {
	p := make([]byte, n)
	must(rand.NewChaCha8([32]byte{1}).Read(p))
	return p
}

func TestBytesArriveInOrderAndReadingWaitsForTheOwner(t *testing.T) {
	eachTransport(t, func(t *testing.T, broker *owner, client stream) {
		sent := noise(2 << 20)
		go func() { must(client.Write(sent)) }()
		eventually(t, "the socket lends all it may", func() bool { return len(broker.received) >= maxLent })
		broker.Write([]byte("x")) // a round trip gives it the time to overstep
		must(io.ReadFull(client, make([]byte, 1)))
		if len(broker.received) != maxLent {
			t.Fatalf("%d slices are lent", len(broker.received))
		}
		if !bytes.Equal(broker.read(t, len(sent)), sent) {
			t.Fatal("the bytes differ")
		}
	})
}

func TestWhatCannotLeaveIsCopiedAndDrainedFollows(t *testing.T) {
	eachTransport(t, func(t *testing.T, broker *owner, client stream) {
		var sent []byte
		for waiting := 0; waiting < 1<<20; {
			p := noise(300_001)
			sent = append(sent, p...)
			waiting = broker.Write(p)
			clear(p)
		}
		got := make([]byte, len(sent))
		must(io.ReadFull(client, got))
		await(t, broker.drained)
		if !bytes.Equal(got, sent) {
			t.Fatal("the bytes differ")
		}
	})
}

func TestABodyIsSentFromWhereItLies(t *testing.T) {
	eachTransport(t, func(t *testing.T, broker *owner, client stream) {
		first, second := noise(32<<20), noise(70_000)
		frames, splices := []byte("<a><b>"), []conn.Splice{{At: 2, Body: first}, {At: 5, Body: second}}
		broker.Write([]byte("before"))
		broker.Write(frames, splices...)
		broker.Write(frames, splices[1])
		second[0]++ // no socket takes the first body whole, so only a copy could miss this
		broker.Write([]byte("after"))
		want := slices.Concat([]byte("before"), conn.Joined(frames, splices...), conn.Joined(frames, splices[1]), []byte("after"))
		got := make([]byte, len(want))
		if must(io.ReadFull(client, got)); !bytes.Equal(got, want) {
			t.Fatal("the bytes differ")
		}
	})
}

func TestLastFrameReachesAClientThatIsStillSending(t *testing.T) {
	eachTransport(t, func(t *testing.T, broker *owner, client stream) {
		must(client.Write([]byte("bad")))
		await(t, broker.received)
		last := noise(6 << 20)
		broker.Write(last)
		broker.Close()
		must(client.Write(make([]byte, 6<<20)))
		if got, err := io.ReadAll(client); err != nil || !bytes.Equal(got, last) {
			t.Fatalf("got %d of %d bytes, and %v", len(got), len(last), err)
		}
		client.Abort()
		if err := await(t, broker.closed); !errors.Is(err, net.ErrClosed) {
			t.Fatal(err)
		}
	})
}

func TestClientThatHasFinishedSendingStillGetsItsReply(t *testing.T) {
	eachTransport(t, func(t *testing.T, broker *owner, client stream) {
		must(client.Write([]byte("send")))
		if err := client.CloseWrite(); err != nil {
			t.Fatal(err)
		}
		if got, err := broker.read(t, 4), await(t, broker.closed); string(got) != "send" || !errors.Is(err, io.EOF) {
			t.Fatalf("got %q and %v", got, err)
		}
		broker.Write([]byte("receipt"))
		broker.Close()
		if got := must(io.ReadAll(client)); string(got) != "receipt" {
			t.Fatalf("got %q", got)
		}
	})
}

func TestCloseGivesUpOnAClientThatNeverReads(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	for _, at := range []Endpoint{{Address: loopback}, {Address: loopback, Proxies: proxies}} {
		client := dial(must(f.Listen(at, f.accept)))
		defer client.Close()
		must(io.WriteString(client, "PROXY UNKNOWN\r\n"))
		broker := await(t, f.owners)
		broker.Write(make([]byte, 16<<20))
		broker.Close()
	}
	f.awaitReleased(t)
}

func BenchmarkIdleSocket(b *testing.B) {
	const count = 2000
	heap := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc + m.StackInuse)
	}
	for b.Loop() {
		f, sockets := newFixture(b, 0), make(chan conn.Socket, count)
		addr := must(f.Listen(Endpoint{Address: loopback}, func(s conn.Socket) { s.Start(noEvents{}); sockets <- s }))
		before := heap()
		var held [count]conn.Socket
		for i := range held {
			client := dial(addr)
			held[i] = <-sockets
			_ = client.Close()
		}
		b.ReportMetric((heap()-before)/count, "B/socket")
		for _, s := range held {
			s.Close()
		}
	}
}
