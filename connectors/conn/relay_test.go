package conn

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"actormq/internal/base/host/seeded"
	"actormq/supervisor"
)

// end is a socket, or an upstream, whose other side is the test.
type end struct {
	events             Events
	peer               Peer
	written            []byte
	stalled            bool
	lent               int
	closed, halfClosed bool
}

func (e *end) Start(events Events) { e.events = events }
func (e *end) Consumed()           { e.lent-- }
func (e *end) Close()              { e.closed = true }
func (e *end) CloseWrite()         { e.halfClosed = true }
func (e *end) Peer() Peer          { return e.peer }
func (e *end) Write(p []byte, _ ...Splice) (waiting int) {
	if e.written = append(e.written, p...); e.stalled {
		return len(e.written)
	}
	return 0
}

// lines greets, takes the line "login" for one, and echoes every other.
type lines struct {
	conn    *Conn
	refusal error
}

func (p *lines) Closing(error) {}
func (p *lines) Read(data []byte) (used int, _ error) {
	for line := range bytes.Lines(data) {
		if p.conn.Paused() || !bytes.HasSuffix(line, []byte("\n")) {
			break
		}
		if used += len(line); string(line) != "login\n" {
			p.conn.Out = append(p.conn.Out, line...)
			continue
		}
		p.conn.Authenticate("", nil, "", func(_ Identity, err error) {
			if p.refusal = err; err != nil {
				p.conn.Close(err)
			} else {
				p.conn.Out = append(p.conn.Out, "welcome\n"...)
			}
		})
	}
	return used, nil
}

// node has one client, and is its gate.
type node struct {
	*testing.T
	host           *seeded.Host
	client, leader *end
	protocol       lines
	answer         func(Identity, error)
}

func (n *node) Admit(_ Credentials, done func(Identity, error)) { n.answer = done }

func newNode(t *testing.T, peer Peer) *node {
	n := &node{T: t, host: seeded.New(1), client: &end{peer: peer}, leader: new(end)}
	server := &Server{Host: n.host, Log: zap.NewNop(), Gate: n, Relays: true, Supervisor: supervisor.Start(n.host, zap.NewNop()).Connections}
	server.Serve("test", n.client, func(c *Conn) Protocol {
		c.Out, n.protocol.conn = append(c.Out, "hello\n"...), c
		return &n.protocol
	})
	n.settle()
	return n
}

func relaying(t *testing.T) *node {
	n := newNode(t, Peer{})
	n.from(n.client, "login\n")
	n.passOn()
	n.client.written, n.leader.written = nil, nil
	return n
}

func (n *node) settle() { n.host.Run(time.Millisecond) }

func (n *node) from(e *end, text string) {
	e.lent++
	e.events.Received([]byte(text))
	n.settle()
}

func (n *node) passOn() {
	n.answer(Identity{Upstream: n.leader}, nil)
	n.settle()
}

func (n *node) expect(e *end, want string) {
	n.Helper()
	if string(e.written) != want {
		n.Fatalf("got %.40q (%d bytes), want %.40q (%d)", e.written, len(e.written), want, len(want))
	}
}

func TestTheLeaderGetsEveryByteOnceAndTheClientEveryReplyOnce(t *testing.T) {
	n := newNode(t, Peer{})
	for _, piece := range []string{"before\nlog", "in\nbehind\nhal", "f\n"} {
		n.from(n.client, piece)
	}
	n.passOn()
	n.from(n.client, "after\n")
	n.expect(n.leader, "before\nlogin\nbehind\nhalf\nafter\n")

	leader := newNode(t, Peer{Via: "n0"})
	leader.from(leader.client, string(n.leader.written))
	leader.answer(Identity{}, nil)
	leader.settle()
	n.from(n.leader, string(leader.client.written))
	n.expect(n.client, "hello\nbefore\nwelcome\nbehind\nhalf\nafter\n")

	if n.host.Run(2 * LoginTimeout); n.client.closed || n.client.lent+n.leader.lent != 0 {
		t.Fatalf("closed: %v; not given back: %d and %d", n.client.closed, n.client.lent, n.leader.lent)
	}
}

func TestARelayReadsNoFasterThanItsOtherSideTakes(t *testing.T) {
	piece := strings.Repeat("x", congestedBytes)
	for _, toLeader := range []bool{true, false} {
		n := relaying(t)
		source, sink := n.client, n.leader
		if !toLeader {
			source, sink = sink, source
		}
		sink.stalled = true
		for range 3 {
			n.from(source, piece)
		}
		if n.expect(sink, piece); source.lent != 2 {
			t.Fatalf("to the leader: %v; %d reads are held", toLeader, source.lent)
		}
		sink.stalled = false
		sink.events.Drained()
		n.settle()
		n.expect(sink, piece+piece+piece)
	}
}

func TestAClientThatStopsSendingStillGetsTheLeadersLastWords(t *testing.T) {
	n := relaying(t)
	n.client.events.Closed(io.EOF)
	if n.settle(); !n.leader.halfClosed || n.leader.closed || n.client.closed {
		t.Fatalf("%+v\n%+v", n.leader, n.client)
	}
	n.client.stalled = true
	first := strings.Repeat("x", congestedBytes)
	n.from(n.leader, first)
	n.from(n.leader, "goodbye\n")
	n.leader.events.Closed(io.EOF)
	n.settle()
	if n.expect(n.client, first+"goodbye\n"); !n.client.closed || !n.leader.closed {
		t.Fatal("a side is still open")
	}
}

func TestAnUpstreamThatCannotBeUsedIsClosed(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*node)
		refusal error
	}{
		"the login took too long": {func(n *node) { n.from(n.client, "login\n"); n.host.Run(2 * LoginTimeout) }, nil},
		"too much came before it": {func(n *node) { n.from(n.client, strings.Repeat("\n", maxPrologueBytes)+"login\n") }, errNotHere},
		"it is the connection's second": {func(n *node) {
			n.from(n.client, "login\nlogin\n")
			n.answer(Identity{}, nil)
			n.settle()
		}, errNotHere},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, Peer{})
			c.prepare(n)
			n.passOn()
			if n.expect(n.leader, ""); !n.leader.closed || !n.client.closed || !errors.Is(n.protocol.refusal, c.refusal) {
				t.Fatalf("closed: %v and %v; refused for %v", n.leader.closed, n.client.closed, n.protocol.refusal)
			}
		})
	}
}
