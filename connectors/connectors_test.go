// Package connectors_test holds what every protocol must do alike, on a simulated broker.
package connectors_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"actormq/connectors/amqp"
	"actormq/connectors/conn"
	"actormq/connectors/conn/conntest"
	"actormq/connectors/mqtt"
	"actormq/connectors/openwire"
	"actormq/connectors/openwire/codec"
	"actormq/connectors/stomp"
	"actormq/internal/base/body/amqpdata"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
)

// client speaks just enough of a protocol to use the topic "t".
type client struct {
	name  string
	login func(*conntest.Simulation) *conntest.Wire
	// subscribe is a request, and publish makes one for persistent text that asks for a confirmation.
	subscribe []byte
	publish   func(text string, properties ...message.Property) []byte
}

var clients = []client{
	{
		"mqtt", loginWith(mqtt.New, mqttPacket(0x10, mqttText("MQTT"), "\x05\x02\x00\x00\x00", mqttText(""))),
		mqttPacket(0x82, "\x00\x01\x00", mqttText("t"), "\x01"), mqttPublish,
	},
	{
		"stomp", loginWith(stomp.New, []byte("CONNECT\naccept-version:1.2\n\n\x00")),
		[]byte("SUBSCRIBE\nid:1\ndestination:/topic/t\n\n\x00"), stompSend,
	},
	{
		"openwire", loginWith(openwire.New, commands(
			&codec.WireFormatInfo{Version: codec.NewestVersion},
			&codec.ConnectionInfo{Header: request, Connection: codec.ID{Kind: codec.TypeConnectionID, Connection: "ID:c"}, FaultTolerant: true})),
		commands(&codec.ConsumerInfo{Consumer: codec.ID{Kind: codec.TypeConsumerID, Connection: "ID:c"}, From: topic, Prefetch: 10}),
		func(text string, properties ...message.Property) []byte {
			return commands(jmsMessage(text, properties...))
		},
	},
	{"amqp", amqpLogin(128 << 10), amqpSubscribe, amqpPublish},
}

func eachClient(t *testing.T, test func(*testing.T, client)) {
	for _, c := range clients {
		t.Run(c.name, func(t *testing.T) { test(t, c) })
	}
}

func named(name string) client {
	return clients[slices.IndexFunc(clients, func(c client) bool { return c.name == name })]
}

// connect logs in, sends these requests, and forgets the answers.
func (c client) connect(broker *conntest.Simulation, requests ...[]byte) *conntest.Wire {
	w := c.login(broker)
	w.Send(slices.Concat(requests...))
	w.In, w.Copied = nil, 0
	return w
}

func loginWith(speak func(*conn.Conn) conn.Protocol, request []byte) func(*conntest.Simulation) *conntest.Wire {
	return func(broker *conntest.Simulation) *conntest.Wire {
		w := broker.Dial(speak)
		w.Send(request)
		return w
	}
}

func has(w *conntest.Wire, text string) bool { return bytes.Contains(w.In, []byte(text)) }

func property(name, text string) message.Property {
	return message.Property{Name: name, Value: message.StringValue(text)}
}

func mqttText(text string) string {
	return string(binary.BigEndian.AppendUint16(nil, uint16(len(text)))) + text
}

func mqttSized(text string) string {
	return string(binary.AppendUvarint(nil, uint64(len(text)))) + text
}

func mqttPacket(first byte, parts ...string) []byte {
	return append([]byte{first}, mqttSized(strings.Join(parts, ""))...)
}

func mqttPublish(text string, properties ...message.Property) []byte {
	block := "\x01\x01"
	for _, p := range properties {
		block += "\x26" + mqttText(p.Name) + mqttText(p.Value.Text)
	}
	return mqttPacket(0x32, mqttText("t"), "\x00\x07", mqttSized(block), text)
}

func stompSend(text string, properties ...message.Property) []byte {
	frame := []byte("SEND\ndestination:/topic/t\npersistent:true\nreceipt:r\n")
	for _, p := range properties {
		frame = fmt.Appendf(frame, "%s:%s\n", p.Name, p.Value.Text)
	}
	return fmt.Appendf(frame, "\n%s\x00", text)
}

var (
	topic   = message.TopicNamed("t")
	request = codec.Header{CommandID: 7, ResponseRequired: true}
)

func commands(all ...codec.Command) (frames []byte) {
	for _, command := range all {
		frames = (&codec.Codec{Version: codec.NewestVersion}).Append(frames, command)
	}
	return frames
}

func jmsMessage(text string, properties ...message.Property) *codec.Message {
	return &codec.Message{
		Header: request, Kind: codec.TypeTextMessage, To: topic, Persistent: true,
		Content: javadata.AppendLongText(nil, text), Properties: javadata.AppendMap(nil, properties, javadata.ModifiedUTF8),
	}
}

func amqpFrame(kind amqpdata.Descriptor, payload []byte, write func(*amqpdata.Writer)) []byte {
	w := amqpdata.Writer{B: []byte{0, 0, 0, 0, 2, 0, 0, 0}}
	fields := w.Fields(kind)
	write(&w)
	w.Close(fields)
	binary.BigEndian.PutUint32(w.B, uint32(len(w.B)+len(payload)))
	return append(w.B, payload...)
}

func uints(numbers ...uint32) func(*amqpdata.Writer) {
	return func(w *amqpdata.Writer) {
		for _, n := range numbers {
			w.Uint(n)
		}
	}
}

// amqpAttach has the handle 0 send, and 1 receive.
func amqpAttach(handle uint32, terminus amqpdata.Descriptor) []byte {
	return amqpFrame(amqpdata.Attach, nil, func(w *amqpdata.Writer) {
		w.String("link")
		w.Uint(handle)
		w.Bool(handle == 1)
		w.Skip(3 - int(handle))
		fields := w.Fields(terminus)
		w.String(topic.String())
		w.Close(fields)
	})
}

const wide = 1 << 30

var amqpSubscribe = append(amqpAttach(1, amqpdata.Source), amqpFrame(amqpdata.Flow, nil, uints(0, wide, 0, wide, 1, 0, 10))...)

func amqpLogin(frameBytes uint32) func(*conntest.Simulation) *conntest.Wire {
	open := amqpFrame(amqpdata.Open, nil, func(w *amqpdata.Writer) {
		w.String("container")
		w.Null()
		w.Uint(frameBytes)
	})
	begin := amqpFrame(amqpdata.Begin, nil, func(w *amqpdata.Writer) {
		w.Null()
		uints(0, wide, wide)(w)
	})
	return loginWith(amqp.New, slices.Concat([]byte("AMQP\x00\x01\x00\x00"), open, begin, amqpAttach(0, amqpdata.Target)))
}

func amqpPublish(text string, properties ...message.Property) []byte {
	var w amqpdata.Writer
	header := w.Fields(amqpdata.Header)
	w.Bool(true)
	w.Close(header)
	w.Describe(amqpdata.ApplicationProperties)
	w.Value(message.Value{Kind: message.Map, Items: properties})
	w.Describe(amqpdata.AMQPValue)
	w.String(text)
	return amqpTransfers(w.B)
}

func amqpTransfers(payload []byte) (frames []byte) {
	for len(payload) > 0 {
		part := payload[:min(len(payload), 100_000)]
		payload = payload[len(part):]
		frames = append(frames, amqpFrame(amqpdata.Transfer, part, func(w *amqpdata.Writer) {
			uints(0, 0)(w)
			w.Skip(3)
			w.Bool(len(payload) > 0)
		})...)
	}
	return frames
}
