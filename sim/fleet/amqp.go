package fleet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"actormq/internal/base/body/amqpdata"
)

// amqp is a client of AMQP 1.0 with one session. This file has its connection, and amqp_links.go its messages.
type amqp struct {
	*client
	amqpSession
}

// amqpSession is what lasts for one connection.
type amqpSession struct {
	frameBytes  int
	framesOut   uint32
	framesIn    uint32
	deliveries  uint32
	senders     [firstReceiver]amqpSender
	receivers   []amqpReceiver
	handles     map[uint32]int // the broker's, and ours for the same link
	outcomes    map[uint32]func(state amqpdata.Value)
	settlements map[uint32]func() // of deliveries that the broker is to settle second
	line        []amqpRequest
}

// Our handles. Those of the consumers follow.
const (
	relay = iota
	coordinator
	firstReceiver
)

// The protocol headers (2.2, 5.3.1).
const (
	amqpHeader = "AMQP\x00\x01\x00\x00"
	saslHeader = "AMQP\x03\x01\x00\x00"
)

const (
	amqpHeaderBytes = 8
	amqpFrameBytes  = 64 << 10
	wideWindow      = math.MaxInt32
)

// perform sends a frame, whose fields are written by a function.
func (a *amqp) perform(name string, kind amqpdata.Descriptor, fields func(*amqpdata.Writer), payload ...byte) {
	w := amqpdata.Writer{B: append(a.fleet.frame, 0, 0, 0, 0, 2, 0, 0, 0)}
	if kind >= amqpdata.SASLMechanisms {
		w.B[5] = 1
	}
	describe(&w, kind, fields)
	w.B = append(w.B, payload...)
	binary.BigEndian.PutUint32(w.B, uint32(len(w.B)))
	a.send(name, w.B)
}

// describe writes a described list.
func describe(w *amqpdata.Writer, kind amqpdata.Descriptor, fields func(*amqpdata.Writer)) {
	mark := w.Fields(kind)
	if fields != nil {
		fields(w)
	}
	w.Close(mark)
}

func (a *amqp) login() {
	a.amqpSession = amqpSession{
		receivers: make([]amqpReceiver, len(a.consumers)), handles: make(map[uint32]int),
		outcomes: make(map[uint32]func(amqpdata.Value)), settlements: make(map[uint32]func()),
	}
	a.send("header", append(a.fleet.frame, saslHeader...))
}

func (a *amqp) read(data []byte) (int, error) {
	if len(data) < amqpHeaderBytes {
		return 0, nil
	}
	if bytes.HasPrefix(data, []byte("AMQP")) {
		return amqpHeaderBytes, nil
	}
	size, offset := int(binary.BigEndian.Uint32(data)), 4*int(data[4])
	switch {
	case size > amqpFrameBytes || offset < amqpHeaderBytes || offset > size:
		return 0, errors.New("a frame's header is malformed")
	case size > len(data):
		return 0, nil
	case size == offset:
		return size, nil
	}
	performative, payload, err := amqpdata.Parse(data[offset:size])
	if err != nil {
		return 0, err
	}
	kind, list := performative.Describe()
	fields := list.Fields()
	a.handle(amqpNames[kind], func() { a.dispatch(kind, &fields, payload) })
	return size, fields.Err()
}

// amqpNames are those of the frames at which a connection can be cut.
var amqpNames = map[amqpdata.Descriptor]string{amqpdata.Open: "open", amqpdata.Transfer: "transfer", amqpdata.Disposition: "disposition"}

func (a *amqp) dispatch(kind amqpdata.Descriptor, fields *amqpdata.Items, payload []byte) {
	switch kind {
	case amqpdata.SASLMechanisms:
		a.authenticate()
	case amqpdata.SASLOutcome:
		if code := fields.Uint(0); code != 0 {
			a.drop(fmt.Sprintf("the broker refused the login with code %d", code), true)
		} else {
			a.open()
		}
	case amqpdata.Open:
		fields.Skip(2)
		a.frameBytes = int(min(fields.Uint(amqpFrameBytes), amqpFrameBytes))
	case amqpdata.Begin:
		a.loggedIn()
	case amqpdata.Attach:
		a.attached(fields)
	case amqpdata.Flow:
		a.credited(fields)
	case amqpdata.Transfer:
		a.transferred(fields, payload)
	case amqpdata.Disposition:
		a.disposed(fields)
	case amqpdata.Detach:
		if fields.Skip(2); a.fleet.phase != leaving {
			a.drop("the broker ended a link: "+causeIn(fields.Next()), true)
		}
	default:
		a.drop("the broker closed it: "+causeIn(fields.Next()), true)
	}
}

// causeIn words an error.
func causeIn(failure amqpdata.Value) string {
	_, list := failure.Describe()
	fields := list.Items()
	return fmt.Sprintf("%.80q %.200q", cmp.Or(string(fields.Next().Bytes()), "no error"), fields.Next().Bytes())
}

func (a *amqp) authenticate() {
	a.perform("sasl-init", amqpdata.SASLInit, func(w *amqpdata.Writer) {
		if a.account.User == "" {
			w.Symbol("ANONYMOUS")
			return
		}
		w.Symbol("PLAIN")
		w.Binary([]byte("\x00" + a.account.User + "\x00" + a.password()))
	})
}

func (a *amqp) open() {
	a.send("header", append(a.fleet.frame, amqpHeader...))
	a.perform("open", amqpdata.Open, func(w *amqpdata.Writer) {
		w.String(a.group.clientID(a.Name))
		w.Null()
		w.Uint(amqpFrameBytes)
		w.Null()
		w.Uint(uint32(a.KeepAlive.Milliseconds()))
		if w.Skip(3); slices.ContainsFunc(a.consumers, (*consumer).stored) {
			w.Symbols("sole-connection-for-container")
		}
	})
	a.perform("begin", amqpdata.Begin, func(w *amqpdata.Writer) {
		w.Null()
		w.Uint(0)
		w.Uint(wideWindow)
		w.Uint(wideWindow)
	})
}

func (a *amqp) ping() { a.send("", append(a.fleet.frame, 0, 0, 0, amqpHeaderBytes, 2, 0, 0, 0)) }

func (a *amqp) goodbye() { a.perform("close", amqpdata.Close, nil) }

func (a *amqp) steps() []step {
	return a.stepsOf("open", "open", "disposition", "transfer", "transfer", "disposition", "declare", "discharge", "discharge")
}
