package connectors_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/packets"

	"actormq/actors"
	"actormq/connectors/conn/conntest"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/body/amqpdata"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
	"actormq/sim/wire"
)

// dialects has what the fuzzer needs of each of the clients, in their order.
var dialects = []struct {
	// wrap makes a send of what is fuzzed.
	wrap func(fuzzed []byte) []byte
	// read checks the first frame that the broker wrote, and says how long it is and whether it delivers a message.
	read func(written []byte) (size int, delivers bool, err error)
}{{wrapMQTT, readMQTT}, {wrapSTOMP, readSTOMP}, {wrapOpenWire, readOpenWire}, {amqpTransfers, readAMQP}}

func wrapMQTT(propertiesAndBody []byte) []byte {
	return mqttPacket(0x30, mqttText("t"), string(propertiesAndBody))
}

func readMQTT(written []byte) (int, bool, error) {
	r := bytes.NewReader(written)
	packet, err := packets.ReadPacket(r)
	return len(written) - r.Len(), err == nil && packet.Type == packets.PUBLISH, err
}

func wrapSTOMP(headersAndBody []byte) []byte {
	return slices.Concat([]byte("SEND\ndestination:/topic/t\n"), headersAndBody, []byte{0})
}

func readSTOMP(written []byte) (int, bool, error) {
	if written[0] == '\n' {
		return 1, false, nil
	}
	size, err := new(wire.Frame).Parse(written)
	return size, bytes.HasPrefix(written, []byte("MESSAGE\n")), err
}

func wrapOpenWire(command []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(command))), command...)
}

func readOpenWire(written []byte) (int, bool, error) {
	size, err := codec.FrameSize(written, len(written)-4)
	if size == 0 {
		return 0, false, err
	}
	command, err := (&codec.Codec{Version: codec.NewestVersion}).Decode(written[:size])
	return size, err == nil && command.Type() == codec.TypeMessageDispatch, err
}

func readAMQP(written []byte) (int, bool, error) {
	size := int(binary.BigEndian.Uint32(written))
	_, payload, err := amqpdata.Parse(written[8:size])
	if err == nil {
		_, err = amqpdata.ReadSections(payload)
	}
	return size, written[10] == byte(amqpdata.Transfer), err
}

type send struct {
	from   uint8
	fuzzed []byte
}

func sends(t testing.TB) []send {
	all := []send{
		{0, []byte("\x1f\x01\x01\x02\x00\x00\x00\x09\x08\x00\x01r\x09\x00\x01\xff\x03\x00\x06text/x\x26\x00\x01k\x00\x01vbody")},
		{1, []byte("persistent:true\npriority:9\nreply-to:/temp-topic/r\ncorrelation-id:ID\\cAMQP_ULONG\\c7\ntype:x\nJMSXGroupID:g\nJMSXGroupSeq:2\nk:v\n\nbody")},
	}
	items := message.Properties{
		{Name: "n", Value: message.LongValue(7)}, {Name: "f", Value: message.FloatValue(message.Double, 0.5)},
		{Name: "c", Value: message.Value{Kind: message.Char, Int: 'c'}}, {Name: "b", Value: message.Value{Kind: message.Bytes, Text: "\xff"}},
		{Name: "l", Value: message.Value{Kind: message.List, Items: message.Properties{{Value: message.StringValue("é")}}}},
	}
	asMap := javadata.AppendMap(nil, items, javadata.ModifiedUTF8)
	for kind, content := range [][]byte{
		codec.TypeTextMessage: javadata.AppendLongText(nil, "body"), codec.TypeBytesMessage: {1}, codec.TypeObjectMessage: {2},
		codec.TypeMapMessage: asMap, codec.TypeStreamMessage: javadata.AppendStream(nil, items[:4]),
	} {
		if content != nil {
			all = append(all, send{2, commands(&codec.Message{
				Kind: codec.Type(kind), ID: codec.MessageID{Producer: codec.ID{Kind: codec.TypeProducerID, Connection: "ID:c"}, Sequence: 1}, To: topic,
				ReplyTo: message.QueueNamed("r"), CorrelationID: "c", JMSType: "x", GroupID: "g", Content: content, Properties: asMap,
			})[4:]})
		}
	}
	for _, m := range []goamqp.Message{
		{Data: [][]byte{{1}, {2}}}, {Value: "body"}, {Value: map[string]any{"a": []any{1, 0.5, nil}}}, {Sequence: [][]any{{true, "b"}}},
	} {
		m.Header, m.Annotations = &goamqp.MessageHeader{Durable: true, TTL: time.Minute}, goamqp.Annotations{"x-opt-k": "v"}
		m.Properties = &goamqp.MessageProperties{MessageID: goamqp.UUID{1}, CorrelationID: []byte{0xff}, ReplyTo: new("r"), Subject: new("x"), ContentType: new("text/x")}
		m.ApplicationProperties = map[string]any{"k": uint16(1)}
		sections, err := m.MarshalBinary()
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, send{3, sections})
	}
	return all
}

// cross has one client send, and counts each one's deliveries. A sender may be closed; any other must be able to read all that it gets.
func cross(t *testing.T, s send) (deliveries []int) {
	broker, sender := conntest.Simulate(t, actors.Settings{}), int(s.from)%len(clients)
	wires := make([]*conntest.Wire, len(clients))
	for i, c := range clients {
		wires[i] = c.connect(broker, c.subscribe)
	}
	wires[sender].Send(dialects[sender].wrap(s.fuzzed))
	broker.Host.Run(100 * time.Millisecond)
	broker.ExpectNoErrors(t)
	deliveries = make([]int, len(clients))
	for i, c := range clients {
		if wires[i].Closed && i != sender {
			t.Fatalf("a send in %s closed the %s client: %q", clients[sender].name, c.name, wires[i].In)
		}
		for written := wires[i].In; len(written) > 0; {
			size, delivers, err := dialects[i].read(written)
			if size == 0 || err != nil {
				t.Fatalf("a send in %s reached %s as %q: %v", clients[sender].name, c.name, written, err)
			}
			if written = written[size:]; delivers {
				deliveries[i]++
			}
		}
	}
	return deliveries
}

func TestEachProtocolsSendsReachEveryProtocol(t *testing.T) {
	for _, s := range sends(t) {
		if got := cross(t, s); !slices.Equal(got, []int{1, 1, 1, 1}) {
			t.Errorf("%q in %s was delivered %v times", s.fuzzed, clients[s.from].name, got)
		}
	}
}

// FuzzCrossing holds that nothing one client sends, in any protocol, can break another's connection.
func FuzzCrossing(f *testing.F) {
	for _, s := range sends(f) {
		f.Add(s.from, s.fuzzed)
	}
	f.Fuzz(func(t *testing.T, from uint8, fuzzed []byte) { cross(t, send{from, fuzzed}) })
}
