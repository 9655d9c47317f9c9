package javadata

import (
	"unicode/utf16"
	"unicode/utf8"
)

// Java's modified UTF-8 differs from UTF-8 in two ways: NUL takes two bytes,
// and a character above U+FFFF is written as two surrogates of three bytes each.

// strayByte + b is the lone surrogate that stands for a byte b which is not UTF-8.
const strayByte = 0xdc00

// AppendText appends UTF-8 text as modified UTF-8. A byte that is not UTF-8 becomes U+FFFD.
func AppendText[T string | []byte](b []byte, text T) []byte { return encode(b, text, false) }

// IsModified reports whether text is the same in UTF-8 and in modified UTF-8.
func IsModified(text []byte) bool {
	for _, c := range text {
		if c == 0 || c >= 0xf0 {
			return false
		}
	}
	return utf8.Valid(text)
}

// AppendBinaryText is AppendText for any bytes: BinaryText gets them back.
func AppendBinaryText(b []byte, text string) []byte { return encode(b, text, true) }

// Text converts modified UTF-8 to UTF-8, and returns b itself if they do not differ.
// It also takes plain UTF-8. What is neither becomes U+FFFD.
func Text(b []byte) []byte { return decode(b, false) }

// BinaryText is Text for what AppendBinaryText wrote.
func BinaryText(b []byte) []byte { return decode(b, true) }

func encode[T string | []byte](b []byte, text T, binary bool) []byte {
	copied := 0
	for i := 0; i < len(text); {
		if c := text[i]; 0 < c && c < utf8.RuneSelf {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(string(text[i:min(i+utf8.UTFMax, len(text))]))
		if size == 1 || size == utf8.UTFMax {
			b, copied = append(b, text[copied:i]...), i+size
			switch {
			case r == 0:
				b = append(b, 0xc0, 0x80)
			case size == utf8.UTFMax:
				high, low := utf16.EncodeRune(r)
				b = appendUnit(appendUnit(b, high), low)
			case binary:
				b = appendUnit(b, strayByte+rune(text[i]))
			default:
				b = appendUnit(b, utf8.RuneError)
			}
		}
		i += size
	}
	return append(b, text[copied:]...)
}

func appendUnit(b []byte, r rune) []byte {
	return append(b, 0xe0|byte(r>>12), 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
}

func decode(b []byte, binary bool) []byte {
	if utf8.Valid(b) {
		return b
	}
	text := make([]byte, 0, len(b))
	for len(b) > 0 {
		r, size := utf8.DecodeRune(b)
		if first := surrogate(b); first != 0 {
			r, size = utf16.DecodeRune(first, surrogate(b[3:])), 6
			if r == utf8.RuneError {
				size = 3
			}
			if binary && strayByte+utf8.RuneSelf <= first && first <= strayByte+0xff {
				text, b = append(text, byte(first)), b[size:]
				continue
			}
		} else if len(b) >= 2 && b[0] == 0xc0 && b[1] == 0x80 {
			r, size = 0, 2
		}
		text, b = utf8.AppendRune(text, r), b[size:]
	}
	return text
}

// surrogate returns the surrogate that b starts with, or 0.
func surrogate(b []byte) rune {
	if len(b) < 3 || b[0] != 0xed || b[1]&0xe0 != 0xa0 || b[2]&0xc0 != 0x80 {
		return 0
	}
	return 0xd000 | rune(b[1]&0x3f)<<6 | rune(b[2]&0x3f)
}
