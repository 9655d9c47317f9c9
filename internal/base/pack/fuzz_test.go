package pack

import (
	"bytes"
	"math"
	"testing"
)

// FuzzFields holds that fields read back as they were written, and that a record which is cut short says so.
func FuzzFields(f *testing.F) {
	f.Add(uint64(math.MaxUint64), int64(math.MinInt64), []byte("text"), true, uint8(3))
	f.Add(uint64(0), int64(-1), []byte{}, false, uint8(0))
	f.Fuzz(func(t *testing.T, u uint64, i int64, text []byte, flag bool, cut uint8) {
		record := append(Text(Int(Uint(nil, u), i), text), Flags(false, flag))
		read := func(r *Reader) bool {
			var first, second bool
			gotU, gotI, gotText := r.Uint(), r.Int(), r.Bytes()
			r.Flags(&first, &second)
			return r.Err() == nil && !r.More() && gotU == u && gotI == i && bytes.Equal(gotText, text) && !first && second == flag
		}
		if !read(NewReader(record)) {
			t.Fatalf("% x does not read back", record)
		}
		skipping := NewReader(record)
		if skipping.SkipNumber(); skipping.Int() != i {
			t.Fatalf("% x is misread past its first number", record)
		}
		short := NewReader(record[:int(cut)%len(record)])
		if read(short); short.Err() == nil {
			t.Fatalf("% x passed when cut short", record)
		}
	})
}

// FuzzReader holds that no count or length exceeds its record, and that all reads as zero after a failure.
func FuzzReader(f *testing.F) {
	f.Add(Text(Uint(nil, 2), "ab"))
	f.Add(Uint(nil, math.MaxUint64))
	f.Fuzz(func(t *testing.T, record []byte) {
		r := NewReader(record)
		for r.Err() == nil {
			if count, text := r.Count(), r.Bytes(); count < 0 || count > len(record) || cap(text) > len(record) {
				t.Fatalf("a count of %d and %d bytes in a record of %d", count, cap(text), len(record))
			}
		}
		if r.More() || r.Byte() != 0 || r.Int() != 0 || r.Text() != "" || r.Err() == nil {
			t.Fatal("it read on after a failure")
		}
	})
}
