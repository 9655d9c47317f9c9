//go:build interop && linux

package cluster

import (
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/internal/testkit/brokertest"
	"actormq/sim/wire"
)

// line is a connection that yields whole frames.
type line struct {
	net.Conn
	t      *testing.T
	unread []byte
}

func dial(t *testing.T, address string) *line {
	t.Helper()
	conn, err := net.DialTimeout("tcp", address, brokertest.Patience)
	if err != nil {
		t.Fatal(err)
	}
	return speakOn(t, conn)
}

func speakOn(t *testing.T, conn net.Conn) *line {
	t.Cleanup(func() { conn.Close() })
	return &line{Conn: conn, t: t}
}

// send leaves an error for the next read to report.
func (l *line) send(frame []byte) { _, _ = l.Write(frame) }

func (l *line) next(parse func([]byte) (int, error)) error {
	err := l.SetReadDeadline(time.Now().Add(brokertest.Patience))
	for buffer := make([]byte, 4096); ; {
		used, parseErr := parse(l.unread)
		if l.unread = l.unread[used:]; used > 0 || parseErr != nil {
			return parseErr
		} else if err != nil {
			return err
		}
		var n int
		n, err = l.Read(buffer)
		l.unread = append(l.unread, buffer[:n]...)
	}
}

// device speaks MQTT 3.1.1, and sends only what it is told to.
type device struct {
	*line
	resumed bool
	held    []wire.Packet // of types that nobody has asked for yet
}

func (l *line) logIn(login wire.Login) *device {
	l.t.Helper()
	d := &device{line: l}
	d.send(wire.AppendConnect(nil, login))
	answer := d.take(wire.Connack)
	if d.resumed = answer.SessionPresent; answer.Code != 0 {
		l.t.Fatalf("%s was refused with code %d", login.ClientID, answer.Code)
	}
	return d
}

// session logs in with a persistent session.
func (s *site) session(n *node, id string) *device {
	s.t.Helper()
	return dial(s.t, n.MQTT).logIn(wire.Login{ClientID: id})
}

func (d *device) take(kind wire.Type) wire.Packet {
	d.t.Helper()
	for {
		if i := slices.IndexFunc(d.held, func(p wire.Packet) bool { return p.Type == kind }); i >= 0 {
			p := d.held[i]
			d.held = slices.Delete(d.held, i, i+1)
			return p
		}
		var p wire.Packet
		if err := d.next(p.Parse); err != nil {
			d.t.Fatalf("waiting for %s: %v", kind, err)
		}
		d.held = append(d.held, p)
	}
}

func (d *device) subscribe(filter string, qos byte) *device {
	d.t.Helper()
	d.send(wire.AppendSubscribe(nil, 1, filter, qos))
	if granted := d.take(wire.Suback).Code; granted != qos {
		d.t.Fatalf("%s was answered with %d", filter, granted)
	}
	return d
}

// publish returns at the first acknowledgement.
func (d *device) publish(h wire.Header, topic, body string) {
	d.t.Helper()
	d.send(wire.AppendPublish(nil, h, topic, []byte(body)))
	d.take([]wire.Type{1: wire.Puback, 2: wire.Pubrec}[h.QoS])
}

var atLeastOnce = wire.Header{ID: 1, QoS: 1}

// expect takes these messages, and acknowledges none.
func (d *device) expect(bodies ...string) (last wire.Packet) {
	d.t.Helper()
	for _, body := range bodies {
		if last = d.take(wire.Publish); string(last.Payload) != body {
			d.t.Fatalf("got %q on %s, want %q", last.Payload, last.Topic, body)
		}
	}
	return last
}

// leave returns once the broker has hung up.
func (d *device) leave() {
	d.send(wire.AppendEmpty(nil, wire.Disconnect))
	for d.next(new(wire.Packet).Parse) == nil {
	}
}

// stomp sends a frame with no body, and returns the next one that comes.
func (l *line) stomp(lines ...string) wire.Frame {
	l.t.Helper()
	l.send([]byte(strings.Join(lines, "\n") + "\n\n\x00"))
	return l.frame()
}

// frame passes over the line ends between frames.
func (l *line) frame() (f wire.Frame) {
	l.t.Helper()
	for len(f.Command) == 0 {
		if err := l.next(f.Parse); err != nil {
			l.t.Fatalf("waiting for a STOMP frame: %v", err)
		}
	}
	return f
}

func (s *site) backend(n *node) *line {
	s.t.Helper()
	l := dial(s.t, n.STOMP)
	if reply := l.stomp("CONNECT", "accept-version:1.2"); string(reply.Command) != "CONNECTED" {
		s.t.Fatalf("the login was refused: %s", reply.Header("message"))
	}
	return l
}

// enqueue sends a persistent message that has this label.
func (l *line) enqueue(queue, label string, headers ...string) {
	l.t.Helper()
	if reply := l.stomp(append([]string{"SEND", "destination:/queue/" + queue, "persistent:true", "receipt:r", "label:" + label}, headers...)...); string(reply.Command) != "RECEIPT" {
		l.t.Fatalf("the send was refused: %s", reply.Header("message"))
	}
}

// dequeue subscribes, and wants these labels first.
func (l *line) dequeue(queue string, labels ...string) {
	l.t.Helper()
	frame := l.stomp("SUBSCRIBE", "id:1", "destination:/queue/"+queue)
	for i, label := range labels {
		if i > 0 {
			frame = l.frame()
		}
		if got := string(frame.Header("label")); got != label {
			l.t.Fatalf("%s gave %s %q, want %q", queue, frame.Command, got, label)
		}
	}
}
