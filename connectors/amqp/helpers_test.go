package amqp_test

import (
	"context"
	"errors"
	"reflect"
	"testing"

	"github.com/Azure/go-amqp"

	"actormq/internal/testkit/brokertest"
)

// client is a go-amqp connection with one session.
type client struct {
	t       *testing.T
	ctx     context.Context
	conn    *amqp.Conn
	session *amqp.Session
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), brokertest.Patience)
	t.Cleanup(cancel)
	return ctx
}

func dial(t *testing.T, address string, options *amqp.ConnOptions) *client {
	t.Helper()
	return dialURL(t, "amqp://"+address, options)
}

func dialURL(t *testing.T, url string, options *amqp.ConnOptions) *client {
	t.Helper()
	c := &client{t: t, ctx: patient(t)}
	var err error
	c.conn, err = amqp.Dial(c.ctx, url, options)
	must(t, err)
	t.Cleanup(func() { _ = c.conn.Close() })
	c.session, err = c.conn.NewSession(c.ctx, nil)
	must(t, err)
	return c
}

func (c *client) sender(address string, options *amqp.SenderOptions) *amqp.Sender {
	c.t.Helper()
	s, err := c.session.NewSender(c.ctx, address, options)
	must(c.t, err)
	return s
}

func (c *client) receiver(address string, options *amqp.ReceiverOptions) *amqp.Receiver {
	c.t.Helper()
	r, err := c.session.NewReceiver(c.ctx, address, options)
	must(c.t, err)
	return r
}

func durable(text string) *amqp.Message {
	return &amqp.Message{Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Value: text}
}

func (c *client) post(address string, messages ...*amqp.Message) {
	c.t.Helper()
	s := c.sender(address, nil)
	for _, m := range messages {
		must(c.t, s.Send(c.ctx, m, nil))
	}
	must(c.t, s.Close(c.ctx))
}

func (c *client) send(address string, texts ...string) {
	c.t.Helper()
	var messages []*amqp.Message
	for _, text := range texts {
		messages = append(messages, durable(text))
	}
	c.post(address, messages...)
}

// next receives a message with this text, and leaves it unsettled.
func (c *client) next(r *amqp.Receiver, text string) *amqp.Message {
	c.t.Helper()
	m, err := r.Receive(c.ctx, nil)
	must(c.t, err)
	same(c.t, "the body", m.Value, any(text))
	return m
}

// take receives and accepts messages with these texts.
func (c *client) take(r *amqp.Receiver, texts ...string) {
	c.t.Helper()
	for _, text := range texts {
		must(c.t, r.AcceptMessage(c.ctx, c.next(r, text)))
	}
}

// holds consumes a queue, which has to hold just these texts. A last message shows that nothing else is there.
func (c *client) holds(queue string, texts ...string) {
	c.t.Helper()
	c.send(queue, "last")
	r := c.receiver(queue, nil)
	c.take(r, append(texts, "last")...)
	must(c.t, r.Close(c.ctx))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %.300v, want %.300v", what, any(got), any(want))
	}
}

func refused(t *testing.T, err error, want amqp.ErrCond) {
	t.Helper()
	if got, ok := errors.AsType[*amqp.Error](err); !ok || got.Condition != want {
		t.Fatalf("got %v, want %s", err, want)
	}
}

type testCase struct {
	name string
	run  func(*testing.T, *brokertest.Broker)
}

// runAll runs cases that keep to destinations of their own against one broker.
func runAll(t *testing.T, config string, cases []testCase) {
	t.Parallel()
	b := brokertest.Start(t, brokertest.Config(t, config))
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { c.run(t, b) })
	}
}
