package amqpdata

import (
	"bytes"
	"strings"
	"testing"

	"actormq/internal/base/message"
)

// samples are written out from the specification's table of encodings.
var samples = map[string]string{
	"\x40": "", "\x41": "true", "\x56\x00": "false", "\x43": "0", "\x50\xff": "255", "\x51\xff": "-1",
	"\x60\xff\xfe": "65534", "\x61\xff\xfe": "-2", "\x54\x80": "-128", "\x70\xff\xff\xff\xff": "4294967295",
	"\x81\xff\xff\xff\xff\xff\xff\xff\xfd": "-3", "\x80\xff\xff\xff\xff\xff\xff\xff\xff": "18446744073709551615",
	"\x72\x3f\xc0\x00\x00": "1.5", "\x82\x40\x04\x00\x00\x00\x00\x00\x00": "2.5", "\x73\x00\x01\xf6\x00": "😀",
	"\x74\x01\x02\x03\x04": "01020304", "\xa0\x01\xff": "ff", "\xb1\x00\x00\x00\x02hi": "hi", "\xa3\x01s": "s",
	"\x45": "[]", "\xc0\x03\x02\x41\x44": "[true, 0]", "\xc1\x05\x02\x52\x01\xa1\x00": "{1=}",
	"\xe0\x04\x02\x50\x01\x02": "[1, 2]", "\xe0\x02\x02\x41": "[true, true]", "\xe0\x01\x00": "[]",
	"\xe0\x06\x01\x00\x53\x01\x50\x09": "[9]", "\x00\xa3\x01d\xa1\x01x": "x",
}

func TestEveryEncodingIsRead(t *testing.T) {
	for encoded, want := range samples {
		v, rest, err := Parse([]byte(encoded))
		if got := (&Converter{Limit: 10}).Value(v).String(); err != nil || len(rest) > 0 || got != want {
			t.Errorf("%q gave %q, %v; want %q", encoded, got, err, want)
		}
		for length := range len(encoded) {
			if _, _, err := Parse([]byte(encoded[:length])); err == nil {
				t.Errorf("%q was read although cut short", encoded[:length])
			}
		}
	}
}

func nested(depth int) []byte {
	var v message.Value
	for range depth {
		v = message.Value{Kind: message.List, Items: message.Properties{{Value: v}}}
	}
	var w Writer
	w.Describe(AMQPValue)
	w.Value(v)
	return w.B
}

func TestMalformedValuesAreRefused(t *testing.T) {
	for _, encoded := range []string{
		"\x01", "\x57\x00", "\xa1\x01\xff", "\xb0\xff\xff\xff\xff", "\xc0\x00", "\xc0\x01\x01", "\xc0\x03\x01\x40\x40",
		"\xc1\x02\x01\x40", "\xe0\x01\x01", "\xe0\x02\x01\x01", "\xd0\x00\x00\x00\x05\xff\xff\xff\xff\x40",
		"\x00\x45\x40", strings.Repeat("\x00", 1000), strings.Repeat("\x00\x40", 1000) + "\x40", string(nested(message.MaxNesting + 2)),
	} {
		if _, _, err := Parse([]byte(encoded)); err == nil {
			t.Errorf("%.40q was read", encoded)
		}
	}
	if _, _, err := Parse(nested(message.MaxNesting + 1)); err != nil {
		t.Errorf("a body that holds the deepest nesting allowed: %v", err)
	}
}

func TestBillionsOfNullsCostNothing(t *testing.T) {
	v, _, err := Parse([]byte("\xf0\x00\x00\x00\x05\xff\xff\xff\xff\x40"))
	converter := Converter{Limit: 10}
	if items := converter.Append(nil, v); err != nil || len(items) != 10 || converter.Err() == nil || v.Has("a") || !v.Get("a").IsNull() {
		t.Errorf("got %d items, %v and %v", len(items), err, converter.Err())
	}
}

// FuzzParse holds that what is read can be copied byte for byte, and converted to a value that reads back the same.
func FuzzParse(f *testing.F) {
	for encoded := range samples {
		f.Add([]byte(encoded))
		f.Add([]byte("\x00\x53\x70\x45\x00\x53\x77" + encoded))
	}
	rewrite := func(v Value) []byte {
		var w Writer
		w.Value((&Converter{Limit: 1000}).Value(v))
		return w.B
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if sections, err := ReadSections(data); err == nil {
			if bare, err := ReadSections(sections.Bare); err != nil || !bytes.Equal(bare.Bare, sections.Bare) || !bytes.Equal(bare.Body, sections.Body) {
				t.Fatalf("the bare message %q reads differently: %v", sections.Bare, err)
			}
		}
		v, rest, err := Parse(data)
		if err != nil {
			return
		}
		var copied Writer
		if copied.Copy(v); !bytes.Equal(append(copied.B, rest...), data) {
			t.Fatalf("copied as %q", copied.B)
		}
		once := rewrite(v)
		if again, _, err := Parse(once); err != nil || !bytes.Equal(rewrite(again), once) {
			t.Fatalf("%q does not read back: %v", once, err)
		}
	})
}
