package javadata

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"actormq/internal/base/message"
)

func TestModifiedUTF8(t *testing.T) {
	const text, modified = "a\x00é센🚀\ufffd", "a\xc0\x80é센\xed\xa0\xbd\xed\xba\x80\ufffd"
	if got := AppendText(nil, text); string(got) != modified {
		t.Errorf("wrote %q", got)
	}
	for from, want := range map[string]string{modified: text, text: text, "\xed\xa0\xbdx": "\ufffdx", "\xed\xb3\xbf\xff": "\ufffd\ufffd"} {
		if got := Text([]byte(from)); string(got) != want {
			t.Errorf("read %q as %q", from, got)
		}
	}
}

func TestShortTextIsCutBetweenCharacters(t *testing.T) {
	r := NewReader(AppendShortText(nil, "a"+strings.Repeat("센", 30000)))
	if got := r.ShortBlock(); len(got) != 65533 || !utf8.Valid(got) || len(r.Rest()) != 0 {
		t.Fatalf("%d bytes, %d more", len(got), len(r.Rest()))
	}
}

var everyKind = message.Properties{
	{}, {Value: message.BoolValue(true)}, {Value: message.Value{Kind: message.Byte, Int: -3}},
	{Value: message.Value{Kind: message.Short, Int: -300}}, {Value: message.Value{Kind: message.Int, Int: -1 << 31}},
	{Value: message.LongValue(1 << 60)}, {Value: message.Value{Kind: message.Char, Int: '센'}},
	{Value: message.FloatValue(message.Float, 1.5)}, {Value: message.FloatValue(message.Double, -1e300)},
	{Value: message.StringValue("🚀")}, {Value: message.StringValue(strings.Repeat("🚀", 20000))},
	{Value: message.Value{Kind: message.Bytes, Text: "\xff"}},
	{Value: message.Value{Kind: message.Map, Items: message.Properties{{Name: "🚀", Value: message.LongValue(1)}}}},
	{Value: message.Value{Kind: message.List, Items: message.Properties{{}}}},
}

func TestEveryKindOfValueReadsBack(t *testing.T) {
	if got, err := ReadStream(AppendStream(nil, everyKind)); err != nil || !reflect.DeepEqual(got, everyKind) {
		t.Fatalf("read %d values, %v", len(got), err)
	}
}

func TestWhichStringsArePlain(t *testing.T) {
	inner := message.Properties{{Name: "🚀", Value: message.StringValue("🚀")}, {Name: "long", Value: message.StringValue("🚀" + strings.Repeat("-", 9000))}}
	outer := message.Properties{inner[0], inner[1], {Name: "m", Value: message.Value{Kind: message.Map, Items: inner}}}
	for dialect, want := range map[Dialect]int{ModifiedUTF8: 0, PlainValues: 2, PlainNamesAndValues: 4, PlainNestedValues: 5} {
		if got := bytes.Count(AppendMap(nil, outer, dialect), []byte("🚀")); got != want {
			t.Errorf("dialect %v: %d plain strings", dialect, got)
		}
	}
}

func TestLimits(t *testing.T) {
	for want, stream := range map[string][]byte{
		"nested":       bytes.Repeat([]byte{listTag, 0, 0, 0, 1}, 100),
		"values":       make([]byte, MaxValues+1),
		"past the end": {listTag, 0x7f, 0xff, 0xff, 0xff},
	} {
		if _, err := ReadStream(stream); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzData(f *testing.F) {
	f.Add(AppendStream(nil, everyKind[:10]))
	f.Add([]byte("\xed\xa0\xbd\xed\xba\x80\xed\xb2\x80\xff\x00🚀"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got := BinaryText(AppendBinaryText(nil, string(data))); !bytes.Equal(got, data) {
			t.Fatalf("%q came back as %q", data, got)
		}
		if !utf8.Valid(Text(data)) {
			t.Fatalf("%q is not read as UTF-8", data)
		}
		if items, err := ReadStream(data); err == nil {
			if again, err := ReadStream(AppendStream(nil, items)); err != nil || len(again) != len(items) {
				t.Fatalf("%d values came back as %d, %v", len(items), len(again), err)
			}
		}
	})
}
