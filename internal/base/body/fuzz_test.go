package body

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/json"
	"testing"
	"unicode/utf8"

	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
)

// FuzzConversion holds that a map or a stream shows as JSON and Java's text as UTF-8, that compression
// changes nothing, that a body which cannot be read is shown as it came, and that the stored body is never touched.
func FuzzConversion(f *testing.F) {
	items := message.Properties{
		{Name: "\"\n", Value: message.StringValue("é\x00🚀")}, {Name: "f", Value: message.FloatValue(message.Float, 1e30)},
		{Name: "c", Value: message.Value{Kind: message.Char, Int: 0xd800}}, {Name: "b", Value: message.Value{Kind: message.Bytes, Text: "\xff"}},
		{Name: "m", Value: message.Value{Kind: message.Map, Items: message.Properties{{Name: "on", Value: message.BoolValue(true)}}}},
	}
	for _, seed := range []message.Message{
		{Kind: message.MapBody, Encoding: message.OpenWireData, Body: javadata.AppendMap(nil, items, javadata.ModifiedUTF8)},
		{Kind: message.StreamBody, Encoding: message.OpenWireData, Body: javadata.AppendStream(nil, items[:4])},
		{Kind: message.TextBody, Encoding: message.OpenWireData, Body: javadata.AppendLongText(nil, "é\x00🚀")},
		{Kind: message.BytesBody, Encoding: message.OpenWireZlib, Body: compressed(message.BytesBody, []byte("bytes"))},
		{Kind: message.BytesBody, Encoding: message.AMQPSections, Body: []byte("\x00\x53\x75\xa0\x01a\x00\x53\x75\xa0\x01b")},
		{Kind: message.MapBody, Encoding: message.AMQPSections, Body: []byte("\x00\x53\x77\xc1\x0b\x04\xa1\x01a\x45\x54\x01\x72\x7f\xc0\x00\x00")},
		{Kind: message.StreamBody, Encoding: message.AMQPSections, Body: []byte("\x00\x53\x76\xc0\x08\x02\x41\xe0\x04\x02\x50\x01\x02")},
	} {
		f.Add(uint8(seed.Kind), uint8(seed.Encoding), seed.Body)
	}
	f.Fuzz(func(t *testing.T, kind, encoding uint8, stored []byte) {
		m := &message.Message{Kind: message.BodyKind(kind) % (message.NoBody + 1), Encoding: message.Encoding(encoding) % (message.AMQPSections + 1), Body: bytes.Clone(stored)}
		content, err := Bytes(m)
		switch {
		case !bytes.Equal(m.Body, stored):
			t.Fatalf("the body changed to %q", m.Body)
		case err != nil && !bytes.Equal(Shown(m), stored):
			t.Fatalf("after %v it is shown as %q", err, Shown(m))
		case err != nil || m.Encoding == message.Plain:
		case hasItems(m) && (!json.Valid(content) || !utf8.Valid(content)):
			t.Fatalf("%q is not JSON", content)
		case m.Kind == message.TextBody && m.Encoding != message.AMQPSections && !utf8.Valid(content):
			t.Fatalf("%q is not UTF-8", content)
		}
		if m.Encoding == message.OpenWireData {
			again, againErr := Bytes(&message.Message{Kind: m.Kind, Encoding: message.OpenWireZlib, Body: compressed(m.Kind, stored)})
			if (err == nil) != (againErr == nil) || !bytes.Equal(again, content) {
				t.Fatalf("%q, %v; but when compressed %q, %v", content, err, again, againErr)
			}
		}
	})
}

func compressed(kind message.BodyKind, content []byte) []byte {
	var b bytes.Buffer
	if kind == message.BytesBody {
		b.Write(binary.BigEndian.AppendUint32(nil, uint32(len(content))))
	}
	w := zlib.NewWriter(&b)
	_, _ = w.Write(content) // a Buffer takes all
	_ = w.Close()
	return b.Bytes()
}
