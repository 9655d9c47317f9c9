package amqpdata

import (
	"encoding/binary"
	"math"
	"strings"
	"unicode/utf8"
)

// Writer appends values to B, and counts them for the list or map that is open.
type Writer struct {
	B     []byte
	count uint32
}

// Mark is an open list or map.
type Mark struct {
	size  int // where its size goes
	outer uint32
}

func (w *Writer) code(code byte) {
	w.B = append(w.B, code)
	w.count++
}

// Describe makes the next value a described one.
func (w *Writer) Describe(d Descriptor) {
	w.B = append(w.B, codeDescribed)
	w.Ulong(uint64(d))
	w.count--
}

// Fields opens a described list.
func (w *Writer) Fields(d Descriptor) Mark {
	w.Describe(d)
	return w.List()
}

// List opens a list.
func (w *Writer) List() Mark { return w.open(codeList8 | wide) }

// Map opens a map. Write each key, and then its value.
func (w *Writer) Map() Mark { return w.open(codeMap8 | wide) }

func (w *Writer) open(code byte) Mark {
	w.code(code)
	mark := Mark{len(w.B), w.count}
	w.B, w.count = append(w.B, 0, 0, 0, 0, 0, 0, 0, 0), 0
	return mark
}

// Close ends the list or map that was opened last.
func (w *Writer) Close(mark Mark) {
	if w.count == 0 && types[w.B[mark.size-1]] == List {
		w.B = append(w.B[:mark.size-1], codeList0)
	} else {
		binary.BigEndian.PutUint32(w.B[mark.size:], uint32(len(w.B)-mark.size-4))
		binary.BigEndian.PutUint32(w.B[mark.size+4:], w.count)
	}
	w.count = mark.outer
}

// Copy writes a value as it was read.
func (w *Writer) Copy(v Value) {
	if v.IsNull() {
		w.Null()
		return
	}
	w.code(v.code)
	w.B = append(w.B, v.data...)
}

// Null writes null.
func (w *Writer) Null() { w.code(codeNull) }

// Skip leaves some fields null.
func (w *Writer) Skip(count int) {
	for range count {
		w.Null()
	}
}

// Bool writes a boolean.
func (w *Writer) Bool(b bool) {
	if b {
		w.code(codeTrue)
	} else {
		w.code(codeFalse)
	}
}

// fixed writes as many of the low bytes of n as the code calls for.
func (w *Writer) fixed(code byte, n uint64) {
	w.code(code)
	switch widths[code>>4] {
	case 1:
		w.B = append(w.B, byte(n))
	case 2:
		w.B = binary.BigEndian.AppendUint16(w.B, uint16(n))
	case 4:
		w.B = binary.BigEndian.AppendUint32(w.B, uint32(n))
	case 8:
		w.B = binary.BigEndian.AppendUint64(w.B, n)
	}
}

// Ubyte writes a ubyte.
func (w *Writer) Ubyte(n uint8) { w.fixed(codeUbyte, uint64(n)) }

// Byte writes a signed byte.
func (w *Writer) Byte(n int8) { w.fixed(codeByte, uint64(n)) }

// Ushort writes a ushort.
func (w *Writer) Ushort(n uint16) { w.fixed(codeUshort, uint64(n)) }

// Uint writes a uint.
func (w *Writer) Uint(n uint32) { w.shortest(codeSmallUint, codeUint, uint64(n)) }

// Ulong writes a ulong.
func (w *Writer) Ulong(n uint64) { w.shortest(codeSmallUlong, codeUlong, n) }

func (w *Writer) shortest(small, full byte, n uint64) {
	if n <= math.MaxUint8 {
		w.B = append(w.B, small, byte(n))
		w.count++
	} else {
		w.fixed(full, n)
	}
}

// Timestamp writes a time in epoch ms, or null for 0.
func (w *Writer) Timestamp(ms int64) {
	if ms == 0 {
		w.Null()
	} else {
		w.fixed(codeTimestamp, uint64(ms))
	}
}

// UUID writes a UUID.
func (w *Writer) UUID(id [16]byte) {
	w.code(codeUUID)
	w.B = append(w.B, id[:]...)
}

func (w *Writer) sized(code byte, size int) {
	if size > math.MaxUint8 {
		code |= wide
	}
	w.fixed(code, uint64(size))
}

// BeginBinary writes all of a binary but its content, which the caller supplies.
func (w *Writer) BeginBinary(size int) { w.sized(codeBinary8, size) }

// BeginString is BeginBinary for a string.
func (w *Writer) BeginString(size int) { w.sized(codeString8, size) }

// Binary writes a binary.
func (w *Writer) Binary(b []byte) {
	w.BeginBinary(len(b))
	w.B = append(w.B, b...)
}

// String writes a string. Bytes that are not UTF-8 become U+FFFD.
func (w *Writer) String(text string) { w.text(codeString8, text) }

// Symbol writes a symbol.
func (w *Writer) Symbol(text string) { w.text(codeSymbol8, text) }

// OptionalString writes a string, or null for an empty one.
func (w *Writer) OptionalString(text string) {
	if text == "" {
		w.Null()
	} else {
		w.String(text)
	}
}

func (w *Writer) text(code byte, text string) {
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, string(utf8.RuneError))
	}
	w.sized(code, len(text))
	w.B = append(w.B, text...)
}

// Symbols writes an array of symbols, each of at most 255 bytes, or null for none.
func (w *Writer) Symbols(symbols ...string) {
	if len(symbols) == 0 {
		w.Null()
		return
	}
	array := w.open(codeArray8 | wide)
	w.B, w.count = append(w.B, codeSymbol8), uint32(len(symbols))
	for _, symbol := range symbols {
		w.B = append(append(w.B, byte(len(symbol))), symbol...)
	}
	w.Close(array)
}
