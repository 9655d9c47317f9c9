package node_test

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"actormq/connectors/openwire/codec"
	"actormq/internal/base/message"
	"actormq/internal/testkit/brokertest"
)

// login is what a client offers. Every user of these tests has the password "secret".
type login struct {
	user, clientID string
	password       string // in place of the right one
	stored         bool   // an MQTT session that outlives the connection
	will           string // an MQTT topic
}

func (l login) secret() string {
	if l.password == "" && l.user != "" {
		return "secret"
	}
	return l.password
}

// client is the little that these tests need of any protocol. Each call waits for the broker's answer.
type client struct {
	send      func(to message.Destination, body string) error
	subscribe func(from message.Destination) error
	inbox     chan string
	socket    *watchedConn
}

// watchedConn notices when the broker hangs up.
type watchedConn struct {
	net.Conn
	ended context.Context
	end   context.CancelFunc
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		c.end()
	}
	return n, err
}

// Close is how some client libraries take the broker's goodbye.
func (c *watchedConn) Close() error {
	c.end()
	return c.Conn.Close()
}

// protocol speaks as a client over a socket.
type protocol struct {
	name    string
	address func(*brokertest.Broker) string
	logIn   func(context.Context, *client, login) error
}

var (
	mqtt      = protocol{"mqtt", func(b *brokertest.Broker) string { return b.MQTT }, speakMQTT}
	stomp     = protocol{"stomp", func(b *brokertest.Broker) string { return b.STOMP }, speakSTOMP}
	openWire  = protocol{"openwire", func(b *brokertest.Broker) string { return b.OpenWire }, speakOpenWire}
	protocols = []protocol{mqtt, stomp, openWire, {"amqp", func(b *brokertest.Broker) string { return b.AMQP }, speakAMQP}}
)

func eachProtocol(t *testing.T, test func(*testing.T, protocol)) {
	for _, p := range protocols {
		t.Run(p.name, func(t *testing.T) { test(t, p) })
	}
}

func (p protocol) over(t testing.TB, socket net.Conn, l login) (*client, error) {
	c := &client{inbox: make(chan string, 1<<14), socket: &watchedConn{Conn: socket}}
	c.socket.ended, c.socket.end = context.WithCancel(t.Context())
	t.Cleanup(func() { _ = socket.Close() })
	return c, p.logIn(t.Context(), c, l)
}

func (p protocol) try(t testing.TB, b *brokertest.Broker, l login) (*client, error) {
	return p.over(t, must(net.Dial("tcp", p.address(b))), l)
}

func (p protocol) connect(t testing.TB, b *brokertest.Broker, l login, subscriptions ...message.Destination) *client {
	t.Helper()
	c, err := p.try(t, b, l)
	ok(t, err)
	for _, from := range subscriptions {
		ok(t, c.subscribe(from))
	}
	return c
}

// expect takes the next messages. To show that something did not come, send a marker after it.
func (c *client) expect(t testing.TB, bodies ...string) {
	t.Helper()
	for _, want := range bodies {
		if got := await(t, c.inbox, "the message "+want); got != want {
			t.Fatalf("got %.80q, want %.80q", got, want)
		}
	}
}

func (c *client) expectClosed(t testing.TB) {
	t.Helper()
	await(t, c.socket.ended.Done(), "the end of the connection")
}

func await[T any](t testing.TB, c <-chan T, what string) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(brokertest.Patience):
		t.Fatalf("timed out waiting for %.80s", what)
	}
	return value
}

// retainedPrefix starts the body of a message that the MQTT client retains.
const retainedPrefix = "retained "

func speakMQTT(ctx context.Context, c *client, l login) error {
	peer := paho.NewClient(paho.ClientConfig{
		Conn: packets.NewThreadSafeConn(c.socket), PacketTimeout: brokertest.Patience,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(r paho.PublishReceived) (bool, error) {
			c.inbox <- string(r.Packet.Payload)
			return true, nil
		}},
	})
	c.send = func(to message.Destination, body string) error {
		ack, err := peer.Publish(ctx, &paho.Publish{Topic: message.SwapMQTT(to.Name), QoS: 1, Payload: []byte(body), Retain: strings.HasPrefix(body, retainedPrefix)})
		if ack != nil && ack.ReasonCode >= 0x80 {
			return fmt.Errorf("reason %#x", ack.ReasonCode)
		}
		return err
	}
	c.subscribe = func(from message.Destination) error {
		ack, err := peer.Subscribe(ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: message.SwapMQTT(from.Name), QoS: 1}}})
		if ack != nil && ack.Reasons[0] >= 0x80 {
			return fmt.Errorf("reason %#x", ack.Reasons[0])
		}
		return err
	}
	hello := &paho.Connect{ClientID: l.clientID, CleanStart: !l.stored, Username: l.user, UsernameFlag: l.user != "", Password: []byte(l.secret()), PasswordFlag: l.user != ""}
	if l.stored {
		hello.Properties = &paho.ConnectProperties{SessionExpiryInterval: new(uint32(3600))}
	}
	if l.will != "" {
		hello.WillMessage = &paho.WillMessage{Topic: l.will, QoS: 1, Payload: []byte("will")}
	}
	ack, err := peer.Connect(ctx, hello)
	if ack != nil && ack.ReasonCode >= 0x80 {
		return fmt.Errorf("reason %#x", ack.ReasonCode)
	}
	return err
}

// converse runs a protocol whose answers come in the order of its requests. next reads one frame.
func converse(c *client, next func() (answered bool, err error)) (ask func(frame []byte) error) {
	answers := make(chan error, 1)
	go func() {
		defer close(answers)
		for c.socket.ended.Err() == nil {
			if answered, err := next(); answered {
				answers <- err
			}
		}
	}()
	return func(frame []byte) error {
		_, _ = c.socket.Write(frame) // the reader says why
		if err, open := <-answers; open {
			return err
		}
		return io.EOF
	}
}

func speakSTOMP(_ context.Context, c *client, l login) error {
	input := bufio.NewReader(c.socket)
	ask := converse(c, func() (bool, error) {
		frame, _ := input.ReadString(0)
		head, body, _ := strings.Cut(strings.Trim(frame, "\n\x00"), "\n\n")
		switch command, _, _ := strings.Cut(head, "\n"); command {
		case "MESSAGE":
			c.inbox <- body
		case "ERROR":
			return true, errors.New(frame)
		case "CONNECTED", "RECEIPT":
			return true, nil
		}
		return false, nil
	})
	spell := strings.NewReplacer("queue://", "/queue/", "topic://", "/topic/").Replace
	c.send = func(to message.Destination, body string) error {
		return ask(fmt.Appendf(nil, "SEND\ndestination:%s\npersistent:true\nreceipt:r\n\n%s\x00", spell(to.String()), body))
	}
	c.subscribe = func(from message.Destination) error {
		return ask(fmt.Appendf(nil, "SUBSCRIBE\ndestination:%s\nid:%[1]s\nreceipt:r\n\n\x00", spell(from.String())))
	}
	hello := "CONNECT\naccept-version:1.2\nhost:localhost\n"
	if l.user != "" {
		hello += "login:" + l.user + "\npasscode:" + l.secret() + "\n"
	}
	if l.clientID != "" {
		hello += "client-id:" + l.clientID + "\n"
	}
	return ask([]byte(hello + "\n\x00"))
}

var openWireConnections atomic.Int64

func speakOpenWire(_ context.Context, c *client, l login) error {
	in, out := codec.Codec{Version: codec.NewestVersion}, codec.Codec{Version: codec.NewestVersion}
	exchange := converse(c, func() (bool, error) {
		frame := make([]byte, 4)
		_, _ = io.ReadFull(c.socket, frame)
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
		if _, err := io.ReadFull(c.socket, frame[4:]); err != nil || len(frame) == 4 {
			return false, nil
		}
		command, err := in.Decode(frame)
		switch command := command.(type) {
		case *codec.MessageDispatch:
			content := command.Message.Content
			if command.Message.Kind == codec.TypeTextMessage {
				content = content[4:]
			}
			c.inbox <- string(content)
		case *codec.Response:
			if command.Kind == codec.TypeExceptionResponse {
				err = errors.New(command.Exception.Class + ": " + command.Exception.Text)
			}
			return true, err
		}
		return err != nil, err
	})
	var serial int64
	ask := func(command codec.Command) error {
		serial++
		*command.Head() = codec.Header{CommandID: int32(serial), ResponseRequired: true}
		return exchange(out.Append(nil, command))
	}
	name := fmt.Sprint("ID:test-", openWireConnections.Add(1))
	c.send = func(to message.Destination, body string) error {
		id := codec.MessageID{Producer: codec.ID{Kind: codec.TypeProducerID, Connection: name, Session: 1, Value: 1}, Sequence: serial}
		return ask(&codec.Message{Kind: codec.TypeBytesMessage, ID: id, To: to, Persistent: true, Content: []byte(body)})
	}
	c.subscribe = func(from message.Destination) error {
		return ask(&codec.ConsumerInfo{Consumer: codec.ID{Kind: codec.TypeConsumerID, Connection: name, Session: 1, Value: serial}, From: from, Prefetch: 1000})
	}
	_, _ = c.socket.Write(out.Append(nil, &codec.WireFormatInfo{Version: codec.NewestVersion}))
	return ask(&codec.ConnectionInfo{Connection: codec.ID{Kind: codec.TypeConnectionID, Connection: name}, ClientID: l.clientID, User: l.user, Password: l.secret()})
}

// soleContainer swaps the library's open frame for one that claims a client id, as Qpid JMS does and the library cannot.
type soleContainer struct {
	net.Conn
	clientID string
}

func (c soleContainer) Write(p []byte) (int, error) {
	const open, capability = "\x02\x00\x00\x00\x00\x53\x10", "sole-connection-for-container"
	if c.clientID == "" || !strings.HasPrefix(string(p[4:]), open) {
		return c.Conn.Write(p)
	}
	fields := fmt.Sprintf("\x09\xa1%c%s@@@@@@@\xa3%c%s", len(c.clientID), c.clientID, len(capability), capability) // "@" is null
	_, err := fmt.Fprintf(c.Conn, "\x00\x00\x00%c%s\xc0%c%s", 4+len(open)+2+len(fields), open, len(fields), fields)
	return len(p), err
}

func speakAMQP(ctx context.Context, c *client, l login) error {
	options := &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()}
	if l.user != "" {
		options.SASLType = amqp.SASLTypePlain(l.user, l.secret())
	}
	peer, err := amqp.NewConn(ctx, soleContainer{c.socket, l.clientID}, options)
	if err != nil {
		return err
	}
	session, err := peer.NewSession(ctx, nil)
	c.send = func(to message.Destination, body string) error {
		sender, err := session.NewSender(ctx, to.String(), nil)
		if err != nil {
			return err
		}
		return sender.Send(ctx, &amqp.Message{Header: &amqp.MessageHeader{Durable: true}, Data: [][]byte{[]byte(body)}}, nil)
	}
	c.subscribe = func(from message.Destination) error {
		receiver, err := session.NewReceiver(ctx, from.String(), &amqp.ReceiverOptions{Credit: 1000})
		if err == nil {
			go c.receiveAMQP(ctx, receiver)
		}
		return err
	}
	return err
}

func (c *client) receiveAMQP(ctx context.Context, receiver *amqp.Receiver) {
	for m, err := receiver.Receive(ctx, nil); err == nil; m, err = receiver.Receive(ctx, nil) {
		text, _ := m.Value.(string)
		_ = receiver.AcceptMessage(ctx, m)
		c.inbox <- text + string(m.GetData())
	}
}
