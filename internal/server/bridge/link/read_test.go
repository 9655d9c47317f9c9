package link

import (
	"bufio"
	"bytes"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"actormq/connectors/openwire"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
	"actormq/internal/server/config"
)

// heard is all that a link has reported.
type heard struct {
	opened   int
	settled  []uint64
	messages []*message.Message
	receipts []Receipt
	ends     []error
}

func (h *heard) Opened(Opening)              { h.opened++ }
func (h *heard) Settled(tag uint64, _ error) { h.settled = append(h.settled, tag) }
func (h *heard) Ended(err error)             { h.ends = append(h.ends, err) }

func (h *heard) Received(m *message.Message, r Receipt) {
	h.messages, h.receipts = append(h.messages, m), append(h.receipts, r)
}

// streamOf reads these bytes, in its caller's goroutine.
func streamOf(h *heard, data []byte, out io.Writer) *stream {
	s := newStream(Options{Events: h, Bridge: new(config.Bridge)})
	s.in, s.out = bufio.NewReader(bytes.NewReader(data)), bufio.NewWriter(out)
	return s
}

// play reads to the end, and confirms each message. The link has sent one, with the tag 7.
func (h *heard) play(t *testing.T, s *stream, read func() error) {
	s.run(func() error {
		for {
			if err := read(); err != nil {
				return err
			}
			s.Confirm(h.receipts)
			if h.receipts = nil; s.writeReceipts() != nil || s.out.Flush() != nil {
				t.Fatal("a message cannot be confirmed")
			}
		}
	})
	if len(h.ends) != 1 || h.ends[0] == nil || h.opened > 1 || h.settled != nil && !slices.Equal(h.settled, []uint64{7}) {
		t.Fatalf("the link reported %+v", h)
	}
}

func playMQTT(t *testing.T, version level, data []byte, out io.Writer) *heard {
	h := new(heard)
	l := &mqttLink{stream: streamOf(h, data, out), level: version, tags: map[uint16]uint64{1: 7}, awaited: 1}
	greeted := false
	h.play(t, l.stream, func() error {
		if greeted {
			return l.read()
		}
		greeted = true
		_, err := version.readConnack(l.in)
		return err
	})
	return h
}

var connacks = map[level]string{level5: "\x20\x03\x01\x00\x00", level311: "\x20\x02\x01\x00"}

func TestASessionThatWasTakenOverMayHoldQoS2(t *testing.T) {
	for version, publish := range map[level]string{level5: "\x34\x07\x00\x01t\x00\x09\x00x", level311: "\x34\x06\x00\x01t\x00\x09x"} {
		var out bytes.Buffer
		h := playMQTT(t, version, []byte(connacks[version]+publish+"\x62\x02\x00\x09"), &out)
		if len(h.messages) == 0 || string(h.messages[0].Body) != "x" || !h.messages[0].Persistent {
			t.Fatalf("level %d: got %+v", version, h)
		}
		for _, kind := range []byte{packets.PUBREC, packets.PUBCOMP} {
			if answer := out.Next(2 + int(out.Bytes()[1])); answer[0] != kind<<4 || answer[3] != 9 {
				t.Errorf("level %d: the answer is %x, want one of type %d", version, answer, kind)
			}
		}
	}
}

func FuzzMQTT(f *testing.F) {
	f.Add(true, []byte(connacks[level5]+"\x90\x04\x00\x01\x00\x01"+"\x40\x03\x00\x01\x87"+"\x33\x12\x00\x03a/b\x00\x09\x09\x01\x01\x26\x00\x01k\x00\x01vx"+"\xe0\x02\x95\x00"))
	f.Add(false, []byte(connacks[level311]+"\x90\x03\x00\x01\x01"+"\x40\x02\x00\x01\x40\x02\x00\x01"+"\x32\x06\x00\x01t\x00\x09x"+"\xd0\x00"))
	f.Add(true, []byte("\x20\x02\x00\x01"))
	f.Add(true, []byte(connacks[level5]+"\x30\xff\xff\xff\xff\x7f"))
	f.Fuzz(func(t *testing.T, five bool, data []byte) {
		version, now := level311, time.Now()
		if five {
			version = level5
		}
		for _, m := range playMQTT(t, version, data, io.Discard).messages {
			p, err := exportPublish(m, now)
			if err != nil {
				continue
			}
			var wire bytes.Buffer
			if err := level5.write(&wire, p); err != nil {
				t.Fatal(err)
			}
			again := playMQTT(t, level5, append([]byte(connacks[level5]), wire.Bytes()...), io.Discard).messages
			if len(again) != 1 || again[0].To != m.To || !bytes.Equal(again[0].Body, m.Body) || again[0].Retain != m.Retain {
				t.Fatalf("%+v came back as %+v", m, again)
			}
		}
	})
}

func framesOf(commands ...codec.Command) (frames []byte) {
	encoder := codec.Codec{Version: codec.NewestVersion}
	for _, command := range commands {
		frames = encoder.Append(frames, command)
	}
	return frames
}

func offerOf(provider, version string) codec.Command {
	return &codec.WireFormatInfo{Version: codec.NewestVersion, Options: javadata.AppendMap(nil, message.Properties{
		{Name: "ProviderName", Value: message.StringValue(provider)}, {Name: "ProviderVersion", Value: message.StringValue(version)},
	}, javadata.ModifiedUTF8)}
}

func dispatchOf(m *message.Message) codec.Command {
	producer := codec.ID{Kind: codec.TypeProducerID, Connection: "ID:c", Session: 1, Value: 1}
	return &codec.MessageDispatch{
		Consumer: codec.ID{Kind: codec.TypeConsumerID, Connection: "ID:c", Session: 1, Value: 1},
		Message:  *openwire.Export(m, codec.MessageID{Producer: producer, Sequence: 1}, javadata.ModifiedUTF8),
	}
}

func smiling() *message.Message {
	m := &message.Message{To: message.QueueNamed("q"), Body: []byte("text"), Kind: message.TextBody, Persistent: true}
	m.Edit().Properties.Set("mood", message.StringValue("😀"))
	return m
}

func playOpenWire(t *testing.T, data []byte, out io.Writer) *heard {
	h := new(heard)
	l := &openWireLink{stream: streamOf(h, data, out), connection: "ID:c", answers: map[int32]func(codec.Exception) error{}}
	h.play(t, l.stream, func() error {
		if l.awaited+h.opened > 0 {
			return l.read()
		} else if err := l.negotiate(); err != nil {
			return err
		}
		l.request("the login", &codec.SessionInfo{Session: l.id(codec.TypeSessionID, 0)})
		return l.send(l.out, Outgoing{Tag: 7, Msg: smiling()})
	})
	return h
}

func TestStringsAreWrittenAsTheRemoteBrokersClientsReadThem(t *testing.T) {
	for provider, plain := range map[string]bool{"ActiveMQ": true, "ActorMQ": false} {
		var out strings.Builder
		playOpenWire(t, framesOf(offerOf(provider, "5.17.2")), &out)
		if !strings.Contains(out.String(), "mood") || strings.Contains(out.String(), "😀") != plain {
			t.Errorf("%s was sent %q", provider, out.String())
		}
	}
}

func FuzzOpenWire(f *testing.F) {
	offer := offerOf("ActiveMQ", "6.1.0")
	f.Add(framesOf(offer, &codec.Response{CorrelationID: 1}, dispatchOf(smiling()), &codec.Response{CorrelationID: 2}, &codec.Response{CorrelationID: 2}))
	f.Add(framesOf(offer, &codec.Response{CorrelationID: 2, Exception: codec.Exception{Class: "java.lang.SecurityException"}}, &codec.Signal{Kind: codec.TypeShutdownInfo}))
	f.Add([]byte("HTTP/1.1 400 Bad Request\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		h := playOpenWire(t, data, io.Discard)
		if strings.Contains(h.ends[0].Error(), "could not be handled") {
			t.Fatal(h.ends[0])
		}
		for _, m := range h.messages {
			if m.To.Check() != nil {
				continue
			}
			again := playOpenWire(t, framesOf(offer, dispatchOf(m)), io.Discard).messages
			if len(again) != 1 || again[0].To != m.To || again[0].Kind != m.Kind || again[0].Persistent != m.Persistent {
				t.Fatalf("%+v came back as %+v", m, again)
			}
		}
	})
}

// FuzzGroup wants the same reports wherever the bytes are cut, as a cluster's relay may cut them.
func FuzzGroup(f *testing.F) {
	frames := appendFrame(nil, welcomeFrame, func(b []byte) []byte { return b })
	frames = appendFrame(frames, settledFrame, func(b []byte) []byte { return pack.Text(pack.Uint(b, 7), "no") })
	f.Add(appendFrame(frames, errorFrame, func(b []byte) []byte { return pack.Text(b, "full") }), uint8(2))
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		play := func(size int) *heard {
			h := new(heard)
			socket := &groupSocket{Options: Options{Events: h, Bridge: &config.Bridge{URL: "group://g"}}}
			for part := range slices.Chunk(data, size) {
				socket.Write(part)
			}
			return h
		}
		if whole, cut := play(len(data)+1), play(int(size)+1); !reflect.DeepEqual(whole, cut) {
			t.Fatalf("got %+v whole, and %+v in parts", whole, cut)
		}
	})
}
