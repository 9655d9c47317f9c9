package amqp_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	"actormq/internal/base/body/amqpdata"
	"actormq/internal/testkit/brokertest"
)

// raw is a client that writes the frames that no library would, on channel 0.
type raw struct {
	t        testing.TB
	conn     net.Conn
	in       *bufio.Reader
	received uint32 // transfer frames
	sent     uint32 // deliveries
}

// described is a described list. Its fields are nil, bool, int (a uint), string, []byte, symbol, product or described.
type described struct {
	kind   amqpdata.Descriptor
	fields []any
}

type symbol string

// product is the properties of an open, which name the client's library.
type product string

func list(kind amqpdata.Descriptor, fields ...any) described { return described{kind, fields} }

func (d described) write(w *amqpdata.Writer) {
	mark := w.Fields(d.kind)
	for _, field := range d.fields {
		switch v := field.(type) {
		case bool:
			w.Bool(v)
		case int:
			w.Uint(uint32(v))
		case string:
			w.String(v)
		case symbol:
			w.Symbol(string(v))
		case product:
			properties := w.Map()
			w.Symbol("product")
			w.String(string(v))
			w.Close(properties)
		case []byte:
			w.Binary(v)
		case described:
			v.write(w)
		default:
			w.Null()
		}
	}
	w.Close(mark)
}

func frameOf(d described, payload ...byte) []byte {
	w := amqpdata.Writer{B: []byte{0, 0, 0, 0, 2, 0, 0, 0}}
	if d.write(&w); d.kind >= amqpdata.SASLMechanisms {
		w.B[5] = 1
	}
	w.B = append(w.B, payload...)
	binary.BigEndian.PutUint32(w.B, uint32(len(w.B)))
	return w.B
}

const (
	amqpHeader = "AMQP\x00\x01\x00\x00"
	saslHeader = "AMQP\x03\x01\x00\x00"
	wideOpen   = 1 << 30
)

func connectRaw(t testing.TB, address, header, answer string) *raw {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(brokertest.Patience)))
	r := &raw{t: t, conn: conn, in: bufio.NewReader(conn)}
	r.write([]byte(header))
	same(t, "the header", string(r.read(8)), answer)
	return r
}

// dialRaw opens a connection that takes frames of 512 bytes, and begins a session.
func dialRaw(t testing.TB, address string, idleMillis int) *raw {
	t.Helper()
	return openRaw(t, address, list(amqpdata.Open, "raw", nil, 512, nil, idleMillis))
}

func openRaw(t testing.TB, address string, open described) *raw {
	t.Helper()
	r := connectRaw(t, address, amqpHeader, amqpHeader)
	r.write(frameOf(open), frameOf(list(amqpdata.Begin, nil, 0, wideOpen, wideOpen)))
	r.expect(amqpdata.Open)
	r.expect(amqpdata.Begin)
	return r
}

func (r *raw) write(frames ...[]byte) {
	r.t.Helper()
	_, err := r.conn.Write(bytes.Join(frames, nil))
	must(r.t, err)
}

func (r *raw) say(kind amqpdata.Descriptor, fields ...any) { r.write(frameOf(list(kind, fields...))) }

func (r *raw) read(n int) []byte {
	r.t.Helper()
	b := make([]byte, n)
	_, err := io.ReadFull(r.in, b)
	must(r.t, err)
	return b
}

func (r *raw) frame() []byte {
	r.t.Helper()
	size := r.read(4)
	return append(size, r.read(int(binary.BigEndian.Uint32(size))-4)...)
}

// reply is a frame from the broker.
type reply struct {
	amqpdata.Value
	payload []byte
}

// at follows a path of field numbers through described lists.
func (r reply) at(path ...int) amqpdata.Value {
	v := r.Value
	for _, index := range path {
		_, list := v.Describe()
		fields := list.Items()
		fields.Skip(index)
		v = fields.Next()
	}
	return v
}

func (r reply) text(path ...int) string { return new(amqpdata.Converter).Value(r.at(path...)).String() }

func (r reply) kind(path ...int) amqpdata.Descriptor {
	kind, _ := r.at(path...).Describe()
	return kind
}

func (r *raw) expect(kind amqpdata.Descriptor) reply {
	r.t.Helper()
	frame := r.frame()
	for len(frame) == 8 {
		frame = r.frame()
	}
	v, payload, err := amqpdata.Parse(frame[8:])
	must(r.t, err)
	got := reply{v, payload}
	if got.kind() != kind || len(frame) > 512 {
		r.t.Fatalf("got %q, want the performative %#x", frame, kind)
	}
	if kind == amqpdata.Transfer {
		r.received++
	}
	return got
}

func (r *raw) attachSender(handle int, target described) {
	r.t.Helper()
	r.say(amqpdata.Attach, "sender", handle, false, nil, nil, nil, target, nil, nil, 0)
	r.expect(amqpdata.Attach)
	r.expect(amqpdata.Flow)
}

func (r *raw) attachReceiver(handle int, address string) {
	r.t.Helper()
	r.say(amqpdata.Attach, "receiver", handle, true, nil, nil, list(amqpdata.Source, address))
	r.expect(amqpdata.Attach)
}

func (r *raw) flow(window, handle, deliveryCount, credit int, drain bool) {
	r.say(amqpdata.Flow, int(r.received), window, 0, wideOpen, handle, deliveryCount, credit, nil, drain)
}

// transfer sends an unsettled message in one frame, and returns the disposition.
func (r *raw) transfer(handle int, state any, payload []byte) reply {
	r.t.Helper()
	r.write(frameOf(list(amqpdata.Transfer, handle, int(r.sent), []byte{1}, 0, false, false, nil, state), payload...))
	r.sent++
	return r.expect(amqpdata.Disposition)
}

// sync shows that nothing else was on its way.
func (r *raw) sync(window int) {
	r.t.Helper()
	r.say(amqpdata.Flow, int(r.received), window, 0, wideOpen, nil, nil, nil, nil, nil, true)
	r.expect(amqpdata.Flow)
}

func (r *raw) hungUp() {
	r.t.Helper()
	_, err := r.in.ReadByte()
	same(r.t, "the end", err, io.EOF)
}
