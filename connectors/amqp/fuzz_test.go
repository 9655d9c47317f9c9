package amqp_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"actormq/actors"
	connector "actormq/connectors/amqp"
	"actormq/connectors/conn/conntest"
	"actormq/internal/base/body/amqpdata"
)

var opening = slices.Concat([]byte(amqpHeader), frameOf(list(amqpdata.Open, "c")), frameOf(list(amqpdata.Begin, nil, 0, 100, 100)))

func TestASilentConnectionIsClosed(t *testing.T) {
	broker := conntest.Simulate(t, actors.Settings{})
	s := broker.Dial(connector.New)
	s.Send(opening)
	for range 4 {
		broker.Host.Run(29 * time.Second)
		s.Send([]byte{0, 0, 0, 8, 2, 0, 0, 0})
	}
	same(t, "closed while it beats", s.Closed, false)
	s.In = nil
	broker.Host.Run(40 * time.Second)
	same(t, "closed", s.Closed, true)
	v, _, err := amqpdata.Parse(s.In[8:])
	must(t, err)
	same(t, "the error", reply{Value: v}.text(0, 0), "amqp:resource-limit-exceeded")
}

// FuzzConnection holds that no input fails an actor, and that the broker writes only well-formed frames.
func FuzzConnection(f *testing.F) {
	m, id := durable("text"), []byte{0, 0, 0, 0, 0, 0, 0, 1}
	m.Properties, m.ApplicationProperties = &amqp.MessageProperties{MessageID: uint64(1)}, map[string]any{"a": 1}
	m.Annotations = amqp.Annotations{"x-opt-delivery-time": int64(1)}
	links := slices.Concat(
		frameOf(list(amqpdata.Attach, "s", 0, false, nil, nil, nil, target("q"), nil, nil, 0)),
		frameOf(list(amqpdata.Attach, "r", 1, true, nil, nil, list(amqpdata.Source, "q,ActiveMQ.DLQ"))),
		frameOf(list(amqpdata.Attach, "d", 2, true, nil, nil, list(amqpdata.Source, "topic://t", 2))),
		frameOf(list(amqpdata.Attach, "t", 3, true, nil, nil, list(amqpdata.Source, nil, nil, nil, nil, true))),
		frameOf(list(amqpdata.Attach, "c", 4, false, nil, nil, nil, list(amqpdata.Coordinator))),
		frameOf(list(amqpdata.Transfer, 4, 0), command(list(amqpdata.Declare))...),
		frameOf(list(amqpdata.Transfer, 0, 1), encode(f, m)...),
		frameOf(list(amqpdata.Flow, 0, 100, 0, 100, 1, 0, 5, nil, false, true)))
	f.Add(links, slices.Concat(frameOf(list(amqpdata.Disposition, true, 0, 1, false, list(amqpdata.Rejected))), frameOf(list(amqpdata.Detach, 2, true))))
	f.Add(links, slices.Concat(
		frameOf(list(amqpdata.Disposition, true, 0, 1, false, list(amqpdata.TransactionalState, id, list(amqpdata.Accepted)))),
		frameOf(list(amqpdata.Transfer, 4, 2), command(list(amqpdata.Discharge, id, false))...),
		frameOf(list(amqpdata.End)), frameOf(list(amqpdata.Close))))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		for _, written := range conntest.Converse(t, connector.New, opening, first, second) {
			expectFrames(t, written)
		}
	})
}

// FuzzLogin holds the same of the protocol headers, SASL and open.
func FuzzLogin(f *testing.F) {
	open := append([]byte(amqpHeader), frameOf(list(amqpdata.Open, "c", "host", 512, 1, 100))...)
	f.Add(append([]byte(saslHeader), frameOf(list(amqpdata.SASLInit, symbol("PLAIN"), []byte("\x00user\x00secret")))...), open)
	f.Add(slices.Concat([]byte(saslHeader), frameOf(list(amqpdata.SASLInit, symbol("PLAIN"))), frameOf(list(amqpdata.SASLResponse, []byte("u\x00u\x00p")))), open)
	f.Add([]byte("AMQP\x00\x00\x09\x01"), []byte{})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		for _, written := range conntest.Converse(t, connector.New, first, second) {
			expectFrames(t, bytes.TrimPrefix(written, []byte(saslHeader)))
		}
	})
}

func expectFrames(t *testing.T, written []byte) {
	for len(written) > 0 {
		if rest, ok := bytes.CutPrefix(written, []byte(amqpHeader)); ok {
			written = rest
			continue
		}
		size := binary.BigEndian.Uint32(written)
		if body := written[8:size]; len(body) > 0 { // else a heart-beat
			_, payload, err := amqpdata.Parse(body)
			must(t, err)
			_, err = amqpdata.ReadSections(payload)
			must(t, err)
		}
		written = written[size:]
	}
}
