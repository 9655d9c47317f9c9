package amqp_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"actormq/internal/base/body/amqpdata"
	"actormq/internal/testkit/brokertest"
)

func TestWire(t *testing.T) {
	runAll(t, policies, []testCase{
		{"bare message", testBareMessage}, {"window", testWindow}, {"drain", testDrain}, {"pipelining", testPipelining},
		{"end of a browse", testEndOfBrowse}, {"aborted", testAborted}, {"sole connection", testSoleConnection}, {"challenge", testChallenge},
		{"commit", testCommit}, {"rollback", testRollback}, {"failed commit", testFailedCommit},
		{"bad messages", testBadMessages}, {"link errors", testLinkErrors}, {"session errors", testSessionErrors},
		{"connection errors", testConnectionErrors},
	})
}

func encode(t testing.TB, m *amqp.Message) []byte {
	b, err := m.MarshalBinary()
	must(t, err)
	return b
}

func target(address string) described { return list(amqpdata.Target, address) }

func testBareMessage(t *testing.T, b *brokertest.Broker) {
	// Encodings that no encoder would choose again: a symbolic descriptor, and wide forms of small values.
	bare := slices.Concat(
		encode(t, &amqp.Message{
			Properties:            &amqp.MessageProperties{MessageID: amqp.UUID{1}, CorrelationID: []byte{0xff}},
			ApplicationProperties: map[string]any{"JMSXGroupID": "g", "at": time.UnixMilli(5)},
		}),
		[]byte("\x00\xa3\x10amqp:data:binary\xb0\x00\x00\x00\x01a\x00\x80\x00\x00\x00\x00\x00\x00\x00\x75\xa0\x01b"))
	annotations, footer := encode(t, &amqp.Message{Annotations: amqp.Annotations{"x-opt-a": "1"}}), encode(t, &amqp.Message{Footer: amqp.Annotations{"x-opt-sum": "2"}})
	hop := encode(t, &amqp.Message{Header: &amqp.MessageHeader{Durable: true}, DeliveryAnnotations: amqp.Annotations{"x-opt-hop": "only"}})
	r := dialRaw(t, b.AMQP, 0)
	r.attachSender(0, target("bare"))
	same(t, "the outcome", r.transfer(0, nil, slices.Concat(hop, annotations, bare, footer)).kind(4), amqpdata.Accepted)
	r.attachReceiver(1, "bare")
	r.flow(1, 1, 0, 1, false)
	_, afterHeader, err := amqpdata.Parse(r.expect(amqpdata.Transfer).payload)
	must(t, err)
	same(t, "the message", afterHeader, slices.Concat(annotations, bare, footer))
}

func testWindow(t *testing.T, b *brokertest.Broker) {
	long := strings.Repeat("0123456789", 120)
	dial(t, b.AMQP, nil).send("window", long, long)
	r := dialRaw(t, b.AMQP, 0)
	r.attachReceiver(0, "window")
	r.flow(0, 0, 0, 5, true)
	for range 2 {
		var payload []byte
		for more := true; more; {
			r.sync(0)
			r.say(amqpdata.Flow, int(r.received), 1, 0, wideOpen)
			frame := r.expect(amqpdata.Transfer)
			payload, more = append(payload, frame.payload...), frame.text(5) == "true"
		}
		same(t, "the message ends with the body", bytes.HasSuffix(payload, []byte(long)), true)
	}
	same(t, "the delivery count after the drain", r.expect(amqpdata.Flow).text(5), "5")
}

func testDrain(t *testing.T, b *brokertest.Broker) {
	c, r := dial(t, b.AMQP, nil), dialRaw(t, b.AMQP, 0)
	c.send("drain", "a", "b", "c")
	r.attachReceiver(0, "drain")
	for _, step := range []struct {
		seen, credit, messages int
		count                  string
	}{{0, 1, 1, "1"}, {0, 2, 1, "2"}, {2, 8, 1, "10"}, {10, 3, 0, "13"}} {
		r.flow(wideOpen, 0, step.seen, step.credit, true)
		for range step.messages {
			r.expect(amqpdata.Transfer)
		}
		flow := r.expect(amqpdata.Flow)
		same(t, "count, credit and drain", []string{flow.text(5), flow.text(6), flow.text(8)}, []string{step.count, "0", "true"})
	}
	r.say(amqpdata.Disposition, true, 1<<32-5, 1, true, list(amqpdata.Accepted)) // a range that wraps around
	r.say(amqpdata.Disposition, true, 2, nil, true)                              // no outcome
	r.sync(wideOpen)
	c.holds("drain", "c")
}

func testEndOfBrowse(t *testing.T, b *brokertest.Broker) {
	c, r := dial(t, b.AMQP, nil), dialRaw(t, b.AMQP, 0)
	c.send("browse", "a", "b")
	r.say(amqpdata.Attach, "browser", 0, true, 1, nil, list(amqpdata.Source, "browse", nil, nil, nil, nil, nil, symbol("copy")))
	r.expect(amqpdata.Attach)
	for seen := range 3 {
		if r.flow(wideOpen, 0, seen, 1, true); seen < 2 {
			r.expect(amqpdata.Transfer)
		}
		r.expect(amqpdata.Flow)
	}
	c.holds("browse", "a", "b")
}

func testPipelining(t *testing.T, b *brokertest.Broker) {
	r := connectRaw(t, b.AMQP, string(slices.Concat(
		[]byte(saslHeader), frameOf(list(amqpdata.SASLInit, symbol("ANONYMOUS"))), []byte(amqpHeader),
		frameOf(list(amqpdata.Open, "eager", nil, 512)), frameOf(list(amqpdata.Begin, nil, 0, 10, 10)),
		frameOf(list(amqpdata.Attach, "s", 0, false, nil, nil, nil, target("pipelined"), nil, nil, 0)),
		frameOf(list(amqpdata.Transfer, 0, 0, []byte{1}, 0), encode(t, durable("m"))...),
		frameOf(list(amqpdata.Detach, 0, true)), frameOf(list(amqpdata.End)), frameOf(list(amqpdata.Close)))), saslHeader)
	r.expect(amqpdata.SASLMechanisms)
	r.expect(amqpdata.SASLOutcome)
	same(t, "the second header", string(r.read(8)), amqpHeader)
	for _, kind := range []amqpdata.Descriptor{
		amqpdata.Open, amqpdata.Begin, amqpdata.Attach, amqpdata.Flow, amqpdata.Disposition, amqpdata.Detach, amqpdata.End, amqpdata.Close,
	} {
		r.expect(kind)
	}
	r.hungUp()
	dial(t, b.AMQP, nil).holds("pipelined", "m")
}

func testAborted(t *testing.T, b *brokertest.Broker) {
	r, m := dialRaw(t, b.AMQP, 0), encode(t, durable("whole"))
	r.attachSender(0, target("aborted"))
	r.write(
		frameOf(list(amqpdata.Transfer, 0, 0, []byte{1}, 0, false, true), encode(t, durable("aborted"))...),
		frameOf(list(amqpdata.Transfer, 0, nil, nil, nil, nil, nil, nil, nil, nil, true)),
		frameOf(list(amqpdata.Transfer, 0, 1, []byte{2}, 0, false, true), m[:5]...),
		frameOf(list(amqpdata.Transfer, 0), m[5:]...))
	same(t, "the delivery confirmed", r.expect(amqpdata.Disposition).text(1), "1")
	dial(t, b.AMQP, nil).holds("aborted", "whole")
}

func testSoleConnection(t *testing.T, b *brokertest.Broker) {
	open := func() *raw {
		r := connectRaw(t, b.AMQP, amqpHeader, amqpHeader)
		r.say(amqpdata.Open, "sole", nil, nil, nil, nil, nil, nil, nil, symbol("sole-connection-for-container"))
		return r
	}
	open().expect(amqpdata.Open)
	second := open()
	same(t, "a warning of the close", second.expect(amqpdata.Open).at(9).Get("amqp:connection-establishment-failed").IsNull(), false)
	same(t, "the field at fault", second.expect(amqpdata.Close).at(0, 2).Get("invalid-field").Is("container-id"), true)
}

func testChallenge(t *testing.T, b *brokertest.Broker) {
	for response, code := range map[string]string{"\x00ann\x00secret": "0", "bob\x00ann\x00secret": "1", "ann": "1"} {
		r := connectRaw(t, b.AMQP, saslHeader, saslHeader)
		r.expect(amqpdata.SASLMechanisms)
		r.say(amqpdata.SASLInit, symbol("PLAIN"))
		r.expect(amqpdata.SASLChallenge)
		r.say(amqpdata.SASLResponse, []byte(response))
		same(t, "the outcome", r.expect(amqpdata.SASLOutcome).text(0), code)
	}
}

const coordinator = 9 // its handle

func command(d described) []byte {
	var w amqpdata.Writer
	w.Describe(amqpdata.AMQPValue)
	d.write(&w)
	return w.B
}

func (r *raw) declare() []byte {
	r.attachSender(coordinator, list(amqpdata.Coordinator))
	return r.transfer(coordinator, nil, command(list(amqpdata.Declare))).at(4, 0).Bytes()
}

func (r *raw) discharge(id []byte, fail bool) reply {
	return r.transfer(coordinator, nil, command(list(amqpdata.Discharge, id, fail)))
}

// forward takes a message from one queue and sends one to another, in a transaction that it leaves open.
func forward(t *testing.T, b *brokertest.Broker, from, to string) (*client, *raw, []byte) {
	c, r := dial(t, b.AMQP, nil), dialRaw(t, b.AMQP, 0)
	c.send(from, "taken")
	id := r.declare()
	r.attachSender(0, target(to))
	r.attachReceiver(1, from)
	r.flow(wideOpen, 1, 0, 1, false)
	r.expect(amqpdata.Transfer)
	r.say(amqpdata.Disposition, true, 0, nil, true, list(amqpdata.TransactionalState, id, list(amqpdata.Accepted)))
	same(t, "the provisional outcome", r.transfer(0, list(amqpdata.TransactionalState, id), encode(t, durable("sent"))).kind(4, 1), amqpdata.Accepted)
	return c, r, id
}

func testCommit(t *testing.T, b *brokertest.Broker) {
	c, r, id := forward(t, b, "commit.in", "commit.out")
	c.holds("commit.out")
	same(t, "the commit", r.discharge(id, false).kind(4), amqpdata.Accepted)
	same(t, "a second commit", r.discharge(id, false).text(4, 0, 0), "amqp:transaction:unknown-id")
	r.say(amqpdata.Close)
	r.expect(amqpdata.Close)
	c.holds("commit.in")
	c.holds("commit.out", "sent")
}

func testRollback(t *testing.T, b *brokertest.Broker) {
	for _, end := range []func(*raw, []byte){
		func(r *raw, id []byte) { same(t, "the rollback", r.discharge(id, true).kind(4), amqpdata.Accepted) },
		func(r *raw, _ []byte) { r.say(amqpdata.Detach, coordinator, true) },
		func(r *raw, _ []byte) { must(t, r.conn.Close()) },
	} {
		c, r, id := forward(t, b, "rollback.in", "rollback.out")
		end(r, id)
		again := c.receiver("rollback.in", nil)
		m := c.next(again, "taken")
		same(t, "the delivery count", m.Header.DeliveryCount, 1)
		must(t, again.AcceptMessage(c.ctx, m))
		must(t, again.Close(c.ctx))
		c.holds("rollback.out")
	}
}

func testFailedCommit(t *testing.T, b *brokertest.Broker) {
	c, r, id := forward(t, b, "failed.in", "full.refuse")
	c.send("full.refuse", "fills it")
	same(t, "the commit", r.discharge(id, false).text(4, 0, 0), "amqp:transaction:rollback")
	c.holds("failed.in", "taken")

	for library, want := range map[product]string{"QpidJMS": "amqp:resource-limit-exceeded", "other": "amqp:transaction:rollback"} {
		r = openRaw(t, b.AMQP, list(amqpdata.Open, "raw", nil, nil, nil, nil, nil, nil, nil, nil, library))
		id = r.declare()
		r.attachSender(0, target("full.refuse"))
		r.transfer(0, list(amqpdata.TransactionalState, id), encode(t, durable("refused")))
		same(t, "the commit of "+string(library), r.discharge(id, false).text(4, 0, 0), want)
	}
}

func testBadMessages(t *testing.T, b *brokertest.Broker) {
	var deep any = "core"
	for range 40 {
		deep = []any{deep}
	}
	r := dialRaw(t, b.AMQP, 0)
	r.attachSender(0, target("bad"))
	for _, payload := range []string{
		"plain bytes", "\x00\x53\x77\xa1\x05cut", "\x00\x53\x77\xa1\x01\xff", "\x00\x53\x77\x40\x00\x53\x70\x45",
		"\x00\x53\x70\xc0\x03\x01\xa1\x00", string(encode(t, &amqp.Message{Value: deep})),
	} {
		same(t, "the error", r.transfer(0, nil, []byte(payload)).text(4, 0, 0), "amqp:decode-error")
	}
	same(t, "the error", r.transfer(0, list(amqpdata.TransactionalState, []byte("none")), encode(t, durable("m"))).text(4, 0, 0), "amqp:transaction:unknown-id")
	r.transfer(0, nil, encode(t, durable("good")))
	dial(t, b.AMQP, nil).holds("bad", "good")
}

func testLinkErrors(t *testing.T, b *brokertest.Broker) {
	part := frameOf(list(amqpdata.Transfer, 0, 0, []byte{1}, 0, false, true), make([]byte, 127<<10)...)
	for want, frames := range map[string][][]byte{
		"amqp:decode-error":               {frameOf(list(amqpdata.Transfer, 0, 0, []byte{1}, 0, true), 0xff)},
		"amqp:invalid-field":              {frameOf(list(amqpdata.Transfer, 0))},
		"amqp:illegal-state":              {part, frameOf(list(amqpdata.Transfer, 0, 1))},
		"amqp:link:message-size-exceeded": slices.Repeat([][]byte{part}, 810),
	} {
		r := dialRaw(t, b.AMQP, 0)
		r.attachSender(0, target("errors"))
		for _, frame := range frames {
			r.write(frame)
		}
		same(t, "the error", r.expect(amqpdata.Detach).text(2, 0), want)
		r.say(amqpdata.Detach, 0, true)
		r.attachSender(0, target("errors"))
	}
}

func testSessionErrors(t *testing.T, b *brokertest.Broker) {
	for want, frame := range map[string]described{
		"amqp:session:unattached-handle": list(amqpdata.Transfer, 5, 0),
		"amqp:session:handle-in-use":     list(amqpdata.Attach, "again", 0, false, nil, nil, nil, target("errors")),
	} {
		r := dialRaw(t, b.AMQP, 0)
		r.attachSender(0, target("errors"))
		r.write(frameOf(frame), frameOf(frame))
		same(t, "the error", r.expect(amqpdata.End).text(0, 0), want)
		r.say(amqpdata.End)
		r.say(amqpdata.Begin, nil, 0, 1, 1)
		r.expect(amqpdata.Begin)
	}
}

func testConnectionErrors(t *testing.T, b *brokertest.Broker) {
	for frame, want := range map[string]string{
		"\x7f\xff\xff\xff\x02\x00\x00\x00":                                                                          "amqp:connection:framing-error",
		"\x00\x00\x00\x04\x02\x00\x00\x00":                                                                          "amqp:connection:framing-error",
		"\x00\x00\x00\x09\x02\x00\x00\x00\xff":                                                                      "amqp:decode-error",
		"\x00\x00\x00\x0c\x02\x00\x00\x07\x00\x53\x17\x45":                                                          "amqp:illegal-state",
		string(frameOf(list(amqpdata.Open, "again"))):                                                               "amqp:illegal-state",
		string(frameOf(list(amqpdata.Begin, nil, 0, 1, 1))):                                                         "amqp:illegal-state",
		string(frameOf(list(amqpdata.Detach, "text"))):                                                              "amqp:decode-error",
		string(frameOf(list(amqpdata.Attach, "a", 65536))):                                                          "amqp:connection:framing-error",
		string(frameOf(list(amqpdata.Attach, strings.Repeat("n", 600), 0, false, nil, nil, nil, target("errors")))): "amqp:frame-size-too-small",
	} {
		r := dialRaw(t, b.AMQP, 0)
		r.write([]byte(frame))
		same(t, "the error", r.expect(amqpdata.Close).text(0, 0), want)
		r.hungUp()
	}
	for _, header := range []string{"AMQP\x00\x00\x09\x01", "GET /"} {
		connectRaw(t, b.AMQP, header, saslHeader).hungUp()
	}
}
