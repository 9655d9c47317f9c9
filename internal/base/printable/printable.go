// Package printable makes users' text safe to show: nothing in it can move a terminal's
// cursor, reorder a line, or break an XML document.
package printable

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// unsafe covers controls, the marks that change the direction of text, and what XML forbids.
func unsafe(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) || r == 0xFFFE || r == 0xFFFF
}

// Line writes unsafe characters, line ends among them, and bytes that are not UTF-8 as Go would escape them.
func Line(text string) string { return escape(text, "") }

// Lines is Line, but leaves newlines and tabs as they are.
func Lines(text string) string { return escape(text, "\n\t") }

func escape(text, spared string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 || unsafe(r) && !strings.ContainsRune(spared, r) {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// JSON escapes the unsafe characters that a JSON encoder lets through. The document means the same.
func JSON(document []byte) string {
	var out strings.Builder
	for _, r := range string(document) {
		if r >= 0x7F && unsafe(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
