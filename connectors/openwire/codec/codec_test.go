package codec

import (
	"bytes"
	_ "embed"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"actormq/internal/base/message"
)

//go:embed testdata/frames.txt
var javaFrames string

func eachJavaFrame(t testing.TB, visit func(version int, frame []byte)) {
	for line := range strings.Lines(javaFrames) {
		var version int
		var frame []byte
		if _, err := fmt.Sscanf(line, "%d %x", &version, &frame); err != nil {
			t.Fatal(err)
		}
		visit(version, frame)
	}
}

// What testdata/Frames.java sets.
var (
	connection = ID{Kind: TypeConnectionID, Connection: "ID:host-1"}
	consumer   = ID{TypeConsumerID, "ID:host-1", 2, 3}
	producer   = ID{TypeProducerID, "ID:host-1", 2, 4}
	xid        = TransactionID{Kind: TypeXATransactionID, Format: 6, Global: "\xff\x00"}
	text       = Message{
		Kind: TypeTextMessage, ID: MessageID{Producer: producer, Sequence: 8}, To: message.QueueNamed("orders"),
		Transaction: TransactionID{Kind: TypeLocalTransactionID, Connection: connection, Value: 5},
		ReplyTo:     message.Destination{Kind: message.TempQueue, Name: "ID:host-1:1"}, CorrelationID: "🚀",
		Persistent: true, Priority: 9, Timestamp: 1000, Content: []byte("\x00\x00\x00\x02hi"),
	}
	commands = []Command{
		&ConnectionInfo{Connection: connection, ClientID: "billing", User: "ann", Password: "secret", FaultTolerant: true},
		&SessionInfo{Session: ID{TypeSessionID, "ID:host-1", 2, 0}},
		&ConsumerInfo{
			Consumer: consumer, From: message.TopicNamed("a.>"), Prefetch: 100, Selector: "n > 1",
			SubscriptionName: "audit", Exclusive: true, Priority: 7,
		},
		&ProducerInfo{Producer: producer, WindowBytes: 4096},
		&text,
		&MessageDispatch{Consumer: consumer, Message: text, Redeliveries: 2},
		&MessageAck{Consumer: consumer, Kind: AckPoison, Last: text.ID, Count: 1, Cause: Exception{"java.lang.Throwable", "bad"}},
		&MessagePull{Consumer: consumer, TimeoutMillis: -1},
		&ConsumerControl{Consumer: consumer, Prefetch: 10},
		&RemoveSubscriptionInfo{Name: "audit", ClientID: "billing"},
		&RemoveInfo{Object: consumer, LastDelivered: 11},
		&DestinationInfo{Connection: connection, Destination: text.To, Remove: true},
		&TransactionInfo{Connection: connection, Transaction: xid, Step: Prepare},
		&Response{Kind: TypeDataArrayResponse, Recovered: []TransactionID{xid}},
		&Response{Kind: TypeIntegerResponse, Result: 3},
		&ProducerAck{Producer: producer, Bytes: 12},
		&ConnectionError{}, &BrokerInfo{}, &Signal{Kind: TypeKeepAliveInfo},
	}
)

func TestAgreesWithTheJavaClient(t *testing.T) {
	seen := 0
	eachJavaFrame(t, func(version int, frame []byte) {
		c, want := Codec{Version: version}, commands[seen%len(commands)]
		seen++
		if got, err := c.Decode(frame); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("version %d: read %+v, %v; want %+v", version, got, err, want)
		}
		if got := c.Append(nil, want); !bytes.Equal(got, frame) {
			t.Errorf("version %d, %T: wrote\n%x, want\n%x", version, want, got, frame)
		}
	})
	if seen != 2*len(commands) {
		t.Fatalf("%d frames", seen)
	}
}

func TestFramesOfTheWrongLengthAreRefused(t *testing.T) {
	eachJavaFrame(t, func(version int, frame []byte) {
		c, longer := Codec{Version: version}, append(frame[:len(frame):len(frame)], 0)
		for size := range len(longer) + 1 {
			if _, err := c.Decode(longer[:size]); err == nil && size != len(frame) {
				t.Errorf("accepted %d bytes of %x", size, frame)
			}
		}
	})
}

func TestFrameSize(t *testing.T) {
	for prefix, want := range map[string]int{"\x00\x00": 0, "\x00\x00\x00\x09": 13, "\x00\x00\x00\x0a": -1, "\x00\x00\x00\x00": -1, "\xff\xff\xff\xff": -1} {
		if got, err := FrameSize([]byte(prefix), 9); (err != nil) != (want < 0) || got != max(0, want) {
			t.Errorf("%x: got %d, %v", prefix, got, err)
		}
	}
}

func TestMessageIDText(t *testing.T) {
	for text, want := range map[string]bool{"ID:host-1:2:4:8": true, "a:-1:0:9": true, "a:1:02:3": false, "1:2:3": false, ":1:2:3": false, "ID:x:y:z": false} {
		if id, ok := ParseMessageID(text); ok != want || ok && id.String() != text {
			t.Errorf("%s: got %v, %v", text, id, ok)
		}
	}
}

func TestAMessageCostsNoAllocation(t *testing.T) {
	c, m := Codec{Version: NewestVersion}, text
	m.CorrelationID = ""
	frame := c.Append(nil, &m)
	if n := testing.AllocsPerRun(100, func() {
		decoded, _ := c.Decode(frame)
		c.Append(frame[:0], decoded)
	}); n != 0 {
		t.Fatalf("%v allocations", n)
	}
}

func FuzzDecode(f *testing.F) {
	eachJavaFrame(f, func(version int, frame []byte) { f.Add(version == OldestVersion, frame) })
	f.Fuzz(func(t *testing.T, old bool, frame []byte) {
		c := Codec{Version: NewestVersion}
		if old {
			c.Version = OldestVersion
		}
		command, err := c.Decode(frame)
		if err != nil {
			return
		}
		written := c.Append(nil, command)
		if _, err := c.Decode(written); err != nil {
			t.Fatalf("%x was read, and written as %x, which is not: %v", frame, written, err)
		}
	})
}
