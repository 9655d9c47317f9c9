package wire

import (
	"errors"
	"reflect"
	"testing"
)

func TestAppendsWhatTheSpecificationsSay(t *testing.T) {
	send := AppendNumber(AppendHeader(AppendCommand(nil, "SEND"), "destination", "a:b\\\n"), "receipt", 7)
	for want, got := range map[string][]byte{
		"\x10\x13\x00\x04MQTT\x04\xc2\x00\x3c\x00\x01c\x00\x01u\x00\x01p": AppendConnect(nil,
			Login{ClientID: "c", User: "u", Password: "p", Clean: true, KeepAliveSeconds: 60}),
		"\x3c\x07\x00\x01t\x01\x02hi":   AppendPublish(nil, Header{ID: 258, QoS: 2, Dup: true}, "t", []byte("hi")),
		"\x31\x03\x00\x01t":             AppendPublish(nil, Header{Retain: true}, "t", nil),
		"\x62\x02\x00\x09":              AppendAck(nil, Pubrel, 9),
		"\x82\x06\x00\x01\x00\x01#\x02": AppendSubscribe(nil, 1, "#", 2),
		"\xc0\x00":                      AppendEmpty(nil, Pingreq),
		"SEND\ndestination:a\\cb\\\\\\n\nreceipt:7\ncontent-length:2\n\nhi\x00": AppendBody(send, []byte("hi")),
		"ACK\nid:a\\cb\n\n\x00": AppendEnd(AppendRaw(AppendCommand(nil, "ACK"), "id", `a\cb`)),
	} {
		if string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPacketIsParsedOnlyWhenWhole(t *testing.T) {
	want := Packet{Type: Publish, Header: Header{ID: 5, QoS: 1, Dup: true}, Topic: []byte("a/b"), Payload: make([]byte, 300)}
	data := AppendPublish(nil, want.Header, "a/b", want.Payload)
	var got Packet
	for size := range data {
		if used, err := got.Parse(data[:size]); used != 0 || err != nil {
			t.Fatalf("%d bytes gave %d, %v", size, used, err)
		}
	}
	if used, err := got.Parse(append(data, 0xd0)); used != len(data) || err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %d, %v, %+v", used, err, got)
	}
	for _, bad := range []string{"\x30\xff\xff\xff\xff\x01", "\x32\x03\x00\x01t", "\x36\x02\x00\x00", "\x40\x01\x00", "\x00\x00"} {
		if _, err := got.Parse([]byte(bad)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%q gave %v", bad, err)
		}
	}
}

func TestFrameIsParsedOnlyWhenWhole(t *testing.T) {
	for data, body := range map[string]string{
		"MESSAGE\nacks:no\nack:1\nack:2\ncontent-length:3\n\na\x00b\x00": "a\x00b",
		"MESSAGE\r\nack:1\r\n\r\ntext\x00":                               "text",
	} {
		var f Frame
		for size := range len(data) {
			if used, err := f.Parse([]byte(data[:size])); used != 0 || err != nil {
				t.Fatalf("%q gave %d, %v", data[:size], used, err)
			}
		}
		used, err := f.Parse([]byte("\n" + data + "\n"))
		if used != 1+len(data) || err != nil || string(f.Command) != "MESSAGE" || string(f.Header("ack")) != "1" || string(f.Body) != body {
			t.Errorf("%q gave %d, %v, %q", data, used, err, f)
		}
	}
}

func TestNothingAllocates(t *testing.T) {
	buffer, body := make([]byte, 0, 256), []byte("body")
	var p Packet
	var f Frame
	if allocations := testing.AllocsPerRun(10, func() {
		_, _ = p.Parse(AppendPublish(buffer, Header{ID: 1, QoS: 1}, "topic", body))
		_, _ = f.Parse(AppendBody(AppendRaw(AppendHeader(AppendCommand(buffer, "MESSAGE"), "a", "b:c"), "d", body), body))
	}); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("MESSAGE\ncontent-length:1\n\nx\x00"))
	f.Add(AppendPublish(nil, Header{ID: 1, QoS: 2}, "t", []byte("x")))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, parse := range []func([]byte) (int, error){new(Packet).Parse, new(Frame).Parse} {
			if used, _ := parse(data); used < 0 || used > len(data) {
				t.Errorf("used %d of %d bytes", used, len(data))
			}
		}
	})
}
