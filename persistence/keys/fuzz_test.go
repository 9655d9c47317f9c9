package keys

import (
	"bytes"
	"cmp"
	"strings"
	"testing"
	"unicode"

	"actormq/persistence"
)

// FuzzKeys holds that keys sort as their numbers do, and that names of any length get keys of their own, within the store's bound.
func FuzzKeys(f *testing.F) {
	f.Add(uint64(255), uint64(256), "a", "b", uint16(0))
	f.Add(uint64(1<<63), uint64(1), "a", "", uint16(PlainNameBytes))
	f.Fuzz(func(t *testing.T, m, n uint64, a, b string, padding uint16) {
		first, second := Of(Message, m, n), Of(Message, n, m)
		if Number(first, 0) != m || Number(first, 1) != n || bytes.Compare(first, second) != cmp.Compare(m, n) {
			t.Fatalf("%d and %d have the keys %x and %x", m, n, first, second)
		}
		start, prefix := strings.Repeat("x", int(padding)), Of(Filter, m)
		first, second = Named(prefix, start+a), Named(prefix, start+b)
		if bytes.Equal(first, second) != (a == b) || len(first) > persistence.MaxKeyBytes || !bytes.HasPrefix(first, NamePrefix(prefix, start+a[:len(a)/2])) {
			t.Fatalf("%q and %q have the keys %q and %q", a, b, first, second)
		}
	})
}

// FuzzDescribe holds that a damaged key is described in printable words.
func FuzzDescribe(f *testing.F) {
	for _, key := range [][]byte{nil, Of(Message, 1, 2), Of(Shared, 1), Of(Totals), Named(Of(Retained), "\x1b")} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key []byte) {
		if text := Describe(key); text == "" || strings.ContainsFunc(text, unicode.IsControl) {
			t.Fatalf("%x is %q", key, text)
		}
	})
}
