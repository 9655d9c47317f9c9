package mqtt

import (
	"bytes"
	"encoding/hex"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/mochi-mqtt/server/v2/packets"

	"actormq/internal/base/message"
)

// octets reads hex digits, with text between single quotes standing for an MQTT string.
func octets(spec string) (b []byte) {
	for i, part := range strings.Split(spec, "'") {
		if i%2 == 1 {
			b = appendField(b, part)
			continue
		}
		plain, err := hex.DecodeString(strings.ReplaceAll(part, " ", ""))
		if err != nil {
			panic(err)
		}
		b = append(b, plain...)
	}
	return b
}

// frameOf reads a first byte and a body.
func frameOf(spec string) frame {
	b := octets(spec)
	return frame{b[0], b[1:]}
}

func (f frame) bytes() []byte { return append(appendVarint([]byte{f.first}, len(f.body)), f.body...) }

func codeOf(err error) byte {
	if code, ok := errors.AsType[packets.Code](err); ok || err == nil {
		return code.Code
	}
	return packets.ErrUnspecifiedError.Code
}

// decodeAny runs the decoder that a packet calls for.
func decodeAny(f frame, l level) (err error) {
	if f.kind() == packets.Connect {
		_, err = decodeConnect(f)
		return err
	}
	if err := f.checkFlags(l); err != nil {
		return err
	}
	switch f.kind() {
	case packets.Publish:
		_, err = messageOf(f, l, 0)
	case packets.Subscribe, packets.Unsubscribe:
		_, _, err = decodeFilters(f, l)
	case packets.Disconnect:
		_, err = decodeDisconnect(f, l)
	default:
		_, _, err = decodeAck(f, l)
	}
	return err
}

func messageOf(f frame, l level, now int64) (*message.Message, error) {
	var p publish
	if err := p.decode(f, l); err != nil {
		return nil, err
	}
	to, err := parseTopic(p.topic)
	if err != nil {
		return nil, err
	}
	return p.message(to, now, bytes.Clone)
}

var decodeCases = []struct {
	name  string
	level level
	spec  string
	code  byte
}{
	// Legal, though mochi refuses them.
	{"empty will payload", v311, "10 'MQTT' 04 06 0000 'c' 'w' ''", 0},
	{"empty password", v311, "10 'MQTT' 04 c2 0000 'c' 'u' ''", 0},
	{"DUP on an MQTT 3.1 SUBSCRIBE", v31, "8a 0001 'a' 01", 0},
	// Illegal, though mochi accepts them or panics.
	{"SUBSCRIBE ends before its options", v5, "82 0001 00 'a'", 0x81},
	{"repeated property", v5, "30 'a' 04 0101 0101", 0x82},
	{"property runs past its block", v5, "30 'a' 02 03 'text'", 0x81},
	{"bytes after CONNECT", v311, "10 'MQTT' 04 02 0000 'c' 00", 0x81},
	{"will QoS without a will", v311, "10 'MQTT' 04 0a 0000 'c'", 0x81},
	{"reserved subscription bits", v5, "82 0001 00 'a' 41", 0x81},

	{"MQTT 3.1", v31, "10 'MQIsdp' 03 02 0000 'c'", 0},
	{"MQTT 3.1 without a client id", v31, "10 'MQIsdp' 03 02 0000 ''", 0x85},
	{"persistent session without a client id", v311, "10 'MQTT' 04 00 0000 ''", 0x85},
	{"MQTT 5 without a client id", v5, "10 'MQTT' 05 00 0000 00 ''", 0},
	{"unknown level", v311, "10 'MQTT' 06 02 0000 'c'", 0x84},
	{"unknown protocol", v311, "10 'HTTP' 04 02 0000 'c'", 0x80},
	{"flags on CONNECT", v311, "11 'MQTT' 04 02 0000 'c'", 0x81},
	{"reserved connect flag", v311, "10 'MQTT' 04 03 0000 'c'", 0x81},
	{"will QoS 3", v311, "10 'MQTT' 04 1e 0000 'c' 'w' 'x'", 0x81},
	{"wildcard in a will topic", v311, "10 'MQTT' 04 06 0000 'c' 'w/#' 'x'", 0x90},
	{"password alone in 3.1.1", v311, "10 'MQTT' 04 42 0000 'c' 'p'", 0x81},
	{"password alone in 5", v5, "10 'MQTT' 05 42 0000 00 'c' 'p'", 0},
	{"user name is not UTF-8", v311, "10 'MQTT' 04 82 0000 'c' 0001ff", 0x81},
	{"receive maximum 0", v5, "10 'MQTT' 05 02 0000 03 210000 'c'", 0x82},
	{"maximum packet size 0", v5, "10 'MQTT' 05 02 0000 05 2700000000 'c'", 0x82},
	{"authentication method", v5, "10 'MQTT' 05 02 0000 04 15'x' 'c'", 0x8c},
	{"authentication data alone", v5, "10 'MQTT' 05 02 0000 04 16'x' 'c'", 0x82},
	{"QoS 3", v311, "36 'a' 0001", 0x81},
	{"DUP at QoS 0", v311, "38 'a'", 0x81},
	{"packet id 0", v311, "32 'a' 0000", 0x82},
	{"empty topic", v311, "30 ''", 0x82},
	{"NUL in a topic", v311, "30 0002 6100", 0x81},
	{"surrogate in a topic", v311, "30 0003 eda080", 0x81},
	{"no property length", v5, "30 'a'", 0x81},
	{"unknown property", v5, "30 'a' 02 7f00", 0x81},
	{"subscription id from a publisher", v5, "30 'a' 02 0b01", 0x82},
	{"payload format 2", v5, "30 'a' 02 0102", 0x82},
	{"text payload that is not UTF-8", v5, "30 'a' 02 0101 ff", 0x99},
	{"wildcard in a response topic", v5, "30 'a' 04 08'#'", 0x82},
	{"PUBREL without its flag", v311, "60 0001", 0x81},
	{"reason code in 3.1.1", v311, "40 0001 00", 0x81},
	{"reason code and string", v5, "40 0001 80 04 1f'x'", 0},
	{"SUBSCRIBE without a filter", v311, "82 0001", 0x82},
	{"MQTT 5 options in 3.1.1", v311, "82 0001 'a' 04", 0x81},
	{"retain handling 3", v5, "82 0001 00 'a' 30", 0x82},
	{"subscription id 0", v5, "82 0001 02 0b00 'a' 00", 0x82},
	{"UNSUBSCRIBE without a filter", v5, "a2 0001 00", 0x82},
	{"DISCONNECT with a body in 3.1.1", v311, "e0 00", 0x81},
}

func TestDecodersFollowTheSpecification(t *testing.T) {
	for _, c := range decodeCases {
		if err := decodeAny(frameOf(c.spec), c.level); codeOf(err) != c.code {
			t.Errorf("%s: got %#x (%v), want %#x", c.name, codeOf(err), err, c.code)
		}
	}
}

func TestCountsAreBounded(t *testing.T) {
	users := bytes.Repeat(octets("26 'k' 'v'"), message.MaxProperties+1)
	for name, f := range map[string]frame{
		"user properties": {0x30, append(appendVarint(octets("'a'"), len(users)), users...)},
		"filters":         {0x82, append(octets("0001 00"), bytes.Repeat(octets("'a' 00"), maxFilters+1)...)},
	} {
		if err := decodeAny(f, v5); codeOf(err) != 0x95 {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestMochiPanicIsAnError(t *testing.T) {
	if _, err := decodeWith((*packets.Packet).SubscribeDecode, frameOf("82 0001 00 'a'"), v5); codeOf(err) != 0x81 {
		t.Errorf("got %v", err)
	}
}

func TestSplit(t *testing.T) {
	whole := frame{0x30, make([]byte, 300)}.bytes()
	for n := range whole {
		if _, size, err := split(whole[:n], 303); size != 0 || err != nil {
			t.Fatalf("%d bytes: got size %d, %v", n, size, err)
		}
	}
	if f, size, err := split(append(whole, 0xc0), 303); size != 303 || len(f.body) != 300 || err != nil {
		t.Errorf("whole packet: got size %d, %v", size, err)
	}
	if _, _, err := split(whole[:3], 302); codeOf(err) != 0x95 {
		t.Errorf("over the limit, by its header alone: got %v", err)
	}
	if _, _, err := split(octets("30 8080808000"), 303); codeOf(err) != 0x81 {
		t.Errorf("length of five bytes: got %v", err)
	}
}

func TestDisconnectKeepsALoneReason(t *testing.T) {
	for spec, want := range map[string]disconnect{"e0": {}, "e0 04": {reason: 4}, "e0 00 05 1100000009": {0, true, 9}} {
		if got, err := decodeDisconnect(frameOf(spec), v5); got != want || err != nil {
			t.Errorf("%s: got %+v, %v", spec, got, err)
		}
	}
}

func TestNothingKeptPointsIntoTheReadBuffer(t *testing.T) {
	f := frameOf("10 'MQTT' 05 ee 003c 0d 1100000007 210002 220003 1700 'id' 0e 1800000005 0200000002 03't' 'a/b' 'bye' 'user' 'secret'")
	got, err := decodeConnect(f)
	clear(f.body)
	want := connect{
		level: v5, clientID: "id", user: "user", password: []byte("secret"), clean: true, keepAliveSeconds: 60,
		willDelaySeconds: 5, sessionExpirySeconds: 7, receiveMaximum: 2, aliasMaximum: 3, noProblemInfo: true,
		will: &message.Message{
			To: message.TopicNamed("a.b"), Body: []byte("bye"), Expires: 2000, Headers: &message.Headers{ContentType: "t"},
			Persistent: true, Retain: true, QoS: 1, FromMQTT: true, Priority: message.DefaultPriority,
		},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("CONNECT: got %+v with will %+v, %v", got, got.will, err)
	}

	f = frameOf("82 0009 02 0b07 'a/+' 2d")
	id, filters, err := decodeFilters(f, v5)
	clear(f.body)
	wantFilters := packets.Subscriptions{{Filter: "a/+", Identifier: 7, Qos: 1, NoLocal: true, RetainAsPublished: true, RetainHandling: 2}}
	if err != nil || id != 9 || !reflect.DeepEqual(filters, wantFilters) {
		t.Errorf("SUBSCRIBE: got %d %+v, %v", id, filters, err)
	}
}

func TestPropertiesComeBackAsSent(t *testing.T) {
	block := octets("0101 020000003c 03'text/plain' 08'a/b.c' 09 000200ff 26'k''1' 26'JMSXGroupID''g' 26'k''2'")
	f := frame{0x30, append(appendVarint(octets("'t'"), len(block)), block...)}
	m, err := messageOf(f, v5, 5000)
	if err != nil {
		t.Fatal(err)
	}
	clear(f.body)
	if got := appendMessageProperties(nil, m, m.Body, 5999); !bytes.Equal(got, block) {
		t.Errorf("got % x, want % x", got, block)
	}
	if h := m.Head(); h.ReplyTo != message.TopicNamed("a.b/c") || h.GroupID != "g" || m.Kind != message.TextBody {
		t.Errorf("other protocols would see %+v", h)
	}
}

func TestHeadersOfOtherProtocolsStayLegal(t *testing.T) {
	m := &message.Message{Kind: message.TextBody, Body: []byte{0xff}, Headers: &message.Headers{
		ReplyTo: message.Destination{Kind: message.TempQueue, Name: "ID:a.b"}, ContentType: "\xff", GroupID: "g",
		Properties: message.Properties{
			{Name: "n", Value: message.LongValue(7)},
			{Name: "nul", Value: message.StringValue("\x00")},
			{Name: "long", Value: message.StringValue(strings.Repeat("x", 1<<16))},
		},
	}}
	want := octets("08'$reply/temp-queue/ID:a/b' 26'n''7' 26'JMSXGroupID''g'")
	if got := appendMessageProperties(nil, m, m.Body, 0); !bytes.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if to, err := parseTopic([]byte("$reply/temp-queue/ID:a/b")); to != m.Headers.ReplyTo || err != nil {
		t.Errorf("the answer would go to %v, %v", to, err)
	}
	if got := appendTopic(nil, message.TopicNamed("a*b.c>+")); !bytes.Equal(got, octets("'a*b/c>*'")) {
		t.Errorf("a JMS name became the topic %q", got)
	}
}

func TestFilters(t *testing.T) {
	for filter, want := range map[string]string{"#": ">", "+/a/#": "*.a.>", "/": ".", "a*/>": "a+.#", "$share/g/a/+": "g a.*", "$shared": "$shared"} {
		pattern, share, err := parseFilter(filter)
		if got := strings.TrimSpace(share + " " + pattern.Name); got != want || err != nil {
			t.Errorf("%s: got %q, %v", filter, got, err)
		}
	}
	for _, filter := range []string{"", "#/a", "a/#/", "a+/b", "a#", "$share/", "$share/g", "$share/g/", "$share//a", "$share/+/a"} {
		if _, _, err := parseFilter(filter); codeOf(err) != 0x8f {
			t.Errorf("%q: got %v", filter, err)
		}
	}
}

func TestHotPacketsDecodeWithoutAllocating(t *testing.T) {
	pub, ack := frameOf("32 'a/b' 0001 03 230001 ff").bytes(), frameOf("40 0001 10 00")
	allocations := testing.AllocsPerRun(10, func() {
		var p publish
		f, _, splitErr := split(pub, 100)
		_, _, ackErr := decodeAck(ack, v5)
		if err := errors.Join(splitErr, p.decode(f, v5), ackErr); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// FuzzDecode holds that no packet panics, and that an accepted PUBLISH can be sent on as it came.
func FuzzDecode(f *testing.F) {
	for _, c := range decodeCases {
		f.Add(frameOf(c.spec).bytes(), byte(c.level-v31))
	}
	f.Fuzz(func(t *testing.T, data []byte, dialect byte) {
		l := v31 + level(dialect%3)
		packet, size, err := split(data, 1<<16)
		if err != nil || size == 0 || decodeAny(packet, l) != nil || packet.kind() != packets.Publish {
			return
		}
		m, _ := messageOf(packet, l, 1)
		block := appendMessageProperties(nil, m, m.Body, 1)
		body := append(append(appendVarint(appendTopic(nil, m.To), len(block)), block...), m.Body...)
		again, err := messageOf(frame{0x30, body}, v5, 1)
		if err != nil || again.To != m.To || again.Expires != m.Expires || !bytes.Equal(again.Body, m.Body) ||
			!reflect.DeepEqual(again.Head(), m.Head()) {
			t.Errorf("sent %+v, got back %+v, %v", m, again, err)
		}
	})
}
