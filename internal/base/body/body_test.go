package body

import (
	"bytes"
	"compress/zlib"
	"errors"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
)

func deflated(prefix, content []byte) []byte {
	b := bytes.NewBuffer(prefix)
	w, _ := zlib.NewWriterLevel(b, zlib.BestSpeed)
	_, _ = w.Write(content)
	_ = w.Close()
	return b.Bytes()
}

func TestOpenWireBodiesAsBytes(t *testing.T) {
	text := javadata.AppendLongText(nil, "é\x00🚀")
	items := message.Properties{
		{Name: "z", Value: message.Value{Kind: message.List, Items: message.Properties{{}, {Value: message.BoolValue(true)}}}},
		{Name: "nan", Value: message.FloatValue(message.Double, math.NaN())},
		{Name: "row", Value: message.Value{Kind: message.Bytes, Text: "\x00\xff"}},
		{Name: "🚀", Value: message.StringValue("\"a\"\n🚀")},
	}
	for want, m := range map[string]message.Message{
		"raw":      {Body: []byte("raw")},
		"é\x00🚀":   {Kind: message.TextBody, Encoding: message.OpenWireData, Body: text},
		"":         {Kind: message.TextBody, Encoding: message.OpenWireData},
		"small":    {Kind: message.TextBody, Encoding: message.OpenWireZlib, Body: deflated(nil, javadata.AppendLongText(nil, "small"))},
		"cut":      {Encoding: message.OpenWireZlib, Body: deflated([]byte{0, 0, 0, 3}, []byte("cut here"))},
		"\xac\xed": {Kind: message.ObjectBody, Encoding: message.OpenWireZlib, Body: deflated(nil, []byte{0xac, 0xed})},
		"{}":       {Kind: message.MapBody, Encoding: message.OpenWireData},
		`{"🚀":"\"a\"\u000a🚀","row":"AP8=","nan":"NaN","z":[null,true]}`: {
			Kind: message.MapBody, Encoding: message.OpenWireData, Body: javadata.AppendMap(nil, items, javadata.ModifiedUTF8),
		},
		`[[null,true],"NaN"]`: {
			Kind: message.StreamBody, Encoding: message.OpenWireZlib, Body: deflated(nil, javadata.AppendStream(nil, items[:2])),
		},
	} {
		if got, err := Bytes(&m); err != nil || string(got) != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestMalformedOpenWireBodies(t *testing.T) {
	for name, m := range map[string]message.Message{
		"short text":      {Kind: message.TextBody, Encoding: message.OpenWireData, Body: []byte{0, 0, 0, 9, 'a'}},
		"not zlib":        {Kind: message.TextBody, Encoding: message.OpenWireZlib, Body: []byte("plain")},
		"overstated size": {Encoding: message.OpenWireZlib, Body: deflated([]byte{0, 0, 0, 9}, []byte("a"))},
		"huge size":       {Encoding: message.OpenWireZlib, Body: deflated([]byte{0xff, 0, 0, 0}, []byte("a"))},
		"unknown tag":     {Kind: message.StreamBody, Encoding: message.OpenWireData, Body: []byte{99}},
	} {
		if got, err := Bytes(&m); err == nil {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestInflationIsBounded(t *testing.T) {
	const size = 1 << 16
	m := &message.Message{Kind: message.ObjectBody, Encoding: message.OpenWireZlib, Body: deflated(nil, make([]byte, size))}
	if got, err := inflate(m, size); err != nil || len(got) != size {
		t.Errorf("at the limit: got %d bytes, %v", len(got), err)
	}
	if _, err := inflate(m, size-1); !errors.Is(err, errInflated) {
		t.Errorf("past the limit: got %v", err)
	}
}

func TestALargeConversionIsSharedWhileItIsInUse(t *testing.T) {
	text := strings.Repeat("🚀", SharedBytes)
	read := func(text string) []byte { // as if from disk, anew for each reader
		return Shown(&message.Message{Kind: message.TextBody, Encoding: message.OpenWireData, Body: javadata.AppendLongText(nil, text)})
	}
	first, second, other := read(text), read(text), read(text[4:]+"🛰")
	if &first[0] != &second[0] || string(second) != text || !bytes.HasSuffix(other, []byte("🛰")) {
		t.Fatalf("got %p, %p and %p", first, second, other)
	}
	for kept, deadline := true, time.Now().Add(30*time.Second); kept; {
		if runtime.GC(); time.Now().After(deadline) {
			t.Fatal("a conversion outlasts its use")
		}
		kept = false
		for range conversions.Range {
			kept = true
		}
	}
}
