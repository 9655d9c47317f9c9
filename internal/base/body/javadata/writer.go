package javadata

import (
	"encoding/binary"
	"math"
	"unicode/utf8"
)

// AppendBool appends one byte.
func AppendBool(b []byte, set bool) []byte {
	if set {
		return append(b, 1)
	}
	return append(b, 0)
}

// AppendInt32 appends four bytes.
func AppendInt32(b []byte, n int32) []byte { return binary.BigEndian.AppendUint32(b, uint32(n)) }

// AppendInt64 appends eight bytes.
func AppendInt64(b []byte, n int64) []byte { return binary.BigEndian.AppendUint64(b, uint64(n)) }

// OpenBlock leaves room for a 32-bit length, which CloseBlock fills in.
func OpenBlock(b []byte) (_ []byte, start int) { return append(b, 0, 0, 0, 0), len(b) + 4 }

// CloseBlock writes the length of b[start:] in front of it.
func CloseBlock(b []byte, start int) []byte {
	binary.BigEndian.PutUint32(b[start-4:], uint32(len(b)-start))
	return b
}

// AppendShortText appends modified UTF-8 behind a 16-bit length.
func AppendShortText(b []byte, text string) []byte {
	return closeShortText(AppendText(append(b, 0, 0), text), len(b)+2)
}

// AppendShortBinaryText is AppendShortText for any bytes.
func AppendShortBinaryText(b []byte, text string) []byte {
	return closeShortText(AppendBinaryText(append(b, 0, 0), text), len(b)+2)
}

// closeShortText cuts, between characters, what the length cannot count: the frame must stay readable.
func closeShortText(b []byte, start int) []byte {
	if end := start + math.MaxUint16; len(b) > end {
		for !utf8.RuneStart(b[end]) {
			end--
		}
		b = b[:end]
	}
	binary.BigEndian.PutUint16(b[start-2:], uint16(len(b)-start))
	return b
}

// AppendLongText appends modified UTF-8 behind a 32-bit length.
func AppendLongText[T string | []byte](b []byte, text T) []byte {
	b, start := OpenBlock(b)
	return CloseBlock(AppendText(b, text), start)
}
