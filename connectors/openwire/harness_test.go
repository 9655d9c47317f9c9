package openwire

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/connectors/listen"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/host"
	"actormq/internal/base/message"
	"actormq/persistence/memstore"
	"actormq/supervisor"
)

const patience = 30 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// serve runs the connector on a group of its own, and returns its address.
func serve(t testing.TB, store *memstore.Store, policies ...actors.Policy) string {
	log := zap.NewNop()
	tree := supervisor.Start(host.Real{}, log)
	broker := actors.NewBroker(actors.Options{Host: host.Real{}, Store: store, Log: log, Supervisor: tree.Groups})
	group := must(broker.OpenGroup("test", 1, actors.Settings{Policies: policies}))
	server := &conn.Server{Host: host.Real{}, Log: log, Gate: conn.OpenGate{Group: group}, Supervisor: tree.Connections}
	sockets := must(listen.NewServer(0, log))
	t.Cleanup(func() {
		sockets.Close()
		tree.Stop()
	})
	return must(sockets.Listen(listen.Endpoint{Name: "openwire", Address: "127.0.0.1:0"}, func(socket conn.Socket) {
		server.Serve("openwire", socket, New)
	})).String()
}

func start(t testing.TB, policies ...actors.Policy) string {
	return serve(t, memstore.New(host.Real{}), policies...)
}

// peer speaks OpenWire as the Java client does, one command at a time.
type peer struct {
	t        testing.TB
	name     string
	socket   net.Conn
	in       *bufio.Reader
	out      []byte
	codec    codec.Codec
	commands int32
	serial   int64
	unasked  []codec.Command // what came while it waited for a response
}

func dial(t testing.TB, address string) *peer {
	socket := must(net.Dial("tcp", address))
	t.Cleanup(func() { _ = socket.Close() })
	return &peer{t: t, socket: socket, in: bufio.NewReader(socket), codec: codec.Codec{Version: codec.NewestVersion}}
}

func (p *peer) greet(options ...message.Property) *peer {
	options = append(options, message.Property{Name: "ProviderName", Value: message.StringValue("ActiveMQ")})
	p.post(&codec.WireFormatInfo{Version: codec.NewestVersion, Options: javadata.AppendMap(nil, options, javadata.ModifiedUTF8)})
	return p
}

// connect logs in as a failover client. The name is both its client id and its connection id.
func connect(t testing.TB, address, name string) *peer {
	t.Helper()
	p := dial(t, address).greet()
	p.name = name
	p.call(&codec.ConnectionInfo{Connection: p.id(codec.TypeConnectionID, 0), ClientID: name, FaultTolerant: true})
	return p
}

func (p *peer) id(kind codec.Type, value int64) codec.ID {
	return codec.ID{Kind: kind, Connection: "ID:" + p.name, Session: min(value, 1), Value: value}
}

// post queues a command, which leaves with the next read.
func (p *peer) post(command codec.Command) {
	p.commands++
	command.Head().CommandID = p.commands
	if p.out = p.codec.Append(p.out, command); len(p.out) > 64<<10 {
		p.flush()
	}
}

func (p *peer) flush() {
	_ = p.socket.SetDeadline(time.Now().Add(patience))
	if len(p.out) > 0 {
		_, _ = p.socket.Write(p.out) // a closed socket shows in the next read
		p.out = p.out[:0]
	}
}

// read returns nil once the broker has closed the connection. It passes over the greetings.
func (p *peer) read() codec.Command {
	p.t.Helper()
	if p.in.Buffered() == 0 {
		p.flush()
	}
	head, err := p.in.Peek(4)
	if timeout, ok := err.(net.Error); ok && timeout.Timeout() { //nolint:errorlint // straight from the socket
		p.t.Fatal("nothing came")
	} else if err != nil {
		return nil
	}
	frame := make([]byte, 4+binary.BigEndian.Uint32(head))
	must(io.ReadFull(p.in, frame))
	command := must(p.codec.Decode(frame))
	if kind := command.Type(); kind == codec.TypeWireFormatInfo || kind == codec.TypeBrokerInfo {
		return p.read()
	}
	return command
}

// begin sends a request, and returns the number to await.
func (p *peer) begin(command codec.Command) int32 {
	command.Head().ResponseRequired = true
	p.post(command)
	p.flush()
	return p.commands
}

// await fails if another response comes first.
func (p *peer) await(id int32) *codec.Response {
	p.t.Helper()
	for {
		switch command := p.read().(type) {
		case nil:
			p.t.Fatalf("closed before the response, after %+v", p.unasked)
		case *codec.Response:
			if command.CorrelationID != id {
				p.t.Fatalf("got the response to %d, want %d", command.CorrelationID, id)
			}
			return command
		default:
			p.unasked = append(p.unasked, command)
		}
	}
}

func (p *peer) call(command codec.Command) *codec.Response {
	p.t.Helper()
	response := p.await(p.begin(command))
	if response.Kind == codec.TypeExceptionResponse {
		p.t.Fatalf("%T: %+v", command, response.Exception)
	}
	return response
}

// refused expects an exception whose class or text holds want.
func (p *peer) refused(want string, command codec.Command) {
	p.t.Helper()
	if got := p.await(p.begin(command)).Exception; !strings.Contains(got.Class+" "+got.Text, want) {
		p.t.Errorf("%T: got %+v, want %s", command, got, want)
	}
}

func next[T codec.Command](p *peer) T {
	p.t.Helper()
	var command codec.Command
	if len(p.unasked) > 0 {
		command, p.unasked = p.unasked[0], p.unasked[1:]
	} else {
		command = p.read()
	}
	typed, ok := command.(T)
	if !ok {
		p.t.Fatalf("got %+v, want a %T", command, typed)
	}
	return typed
}

// text makes a persistent text message for a queue.
func (p *peer) text(queue, text string, properties ...message.Property) *codec.Message {
	p.serial++
	m := &codec.Message{
		Kind: codec.TypeTextMessage, ID: codec.MessageID{Producer: p.id(codec.TypeProducerID, 1), Sequence: p.serial},
		To: message.QueueNamed(queue), Persistent: true, Priority: 4, Content: javadata.AppendLongText(nil, text),
	}
	if len(properties) > 0 {
		m.Properties = javadata.AppendMap(nil, properties, javadata.ModifiedUTF8)
	}
	return m
}

func (p *peer) send(queue string, texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		p.call(p.text(queue, text))
	}
}

func (p *peer) consumerInfo(queue string, prefetch int32) *codec.ConsumerInfo {
	p.serial++
	return &codec.ConsumerInfo{Consumer: p.id(codec.TypeConsumerID, p.serial), From: message.QueueNamed(queue), Prefetch: prefetch}
}

func (p *peer) consume(queue string, prefetch int32) codec.ID {
	p.t.Helper()
	info := p.consumerInfo(queue, prefetch)
	p.call(info)
	return info.Consumer
}

func textOf(d *codec.MessageDispatch) string {
	return string(javadata.Text(javadata.NewReader(d.Message.Content).Block()))
}

func (p *peer) expect(texts ...string) (got []*codec.MessageDispatch) {
	p.t.Helper()
	for _, want := range texts {
		d := next[*codec.MessageDispatch](p)
		if got = append(got, d); textOf(d) != want {
			p.t.Fatalf("got %q, want %q", textOf(d), want)
		}
	}
	return got
}

// holds browses a queue, and expects these texts and no more.
func (p *peer) holds(queue string, texts ...string) {
	p.t.Helper()
	info := p.consumerInfo(queue, 1000)
	info.Browser = true
	p.call(info)
	p.expect(append(texts, "")...)
	p.call(&codec.RemoveInfo{Object: info.Consumer})
}

func ackOf(kind codec.AckKind, run ...*codec.MessageDispatch) *codec.MessageAck {
	return &codec.MessageAck{
		Consumer: run[0].Consumer, Kind: kind, First: run[0].Message.ID, Last: run[len(run)-1].Message.ID, Count: int32(len(run)),
	}
}

func (p *peer) localTransaction() codec.TransactionID {
	p.serial++
	id := codec.TransactionID{Kind: codec.TypeLocalTransactionID, Connection: p.id(codec.TypeConnectionID, 0), Value: p.serial}
	p.post(step(id, codec.Begin))
	return id
}

func step(id codec.TransactionID, step codec.Step) *codec.TransactionInfo {
	return &codec.TransactionInfo{Transaction: id, Step: step}
}

// within puts sends and acknowledgements into a transaction.
func (p *peer) within(id codec.TransactionID, commands ...codec.Command) {
	for _, command := range commands {
		switch c := command.(type) {
		case *codec.Message:
			c.Transaction = id
		case *codec.MessageAck:
			c.Transaction = id
		}
		p.post(command)
	}
}

// leave closes the connection in good order.
func (p *peer) leave() {
	p.t.Helper()
	p.call(&codec.RemoveInfo{Object: p.id(codec.TypeConnectionID, 0), LastDelivered: -1})
}
