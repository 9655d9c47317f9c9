package stomp

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// encoder appends one frame to a buffer.
type encoder struct {
	out     []byte
	version version
}

func startFrame(out []byte, v version, command string) encoder {
	return encoder{append(append(out, command...), '\n'), v}
}

func (e *encoder) header(name, value string) {
	e.escape(name, true)
	e.prefixed("", "", value)
}

// prefixed writes a header whose name, and the start of whose value, need no escapes.
func (e *encoder) prefixed(name, prefix, value string) {
	e.out = append(append(append(e.out, name...), ':'), prefix...)
	e.escape(value, false)
	e.out = append(e.out, '\n')
}

// optional writes a header of the broker's own unless its value is empty.
func (e *encoder) optional(name, value string) {
	if value != "" {
		e.prefixed(name, "", value)
	}
}

// flag writes a header that is either true or absent.
func (e *encoder) flag(name string, set bool) {
	if set {
		e.out = append(append(e.out, name...), ":true\n"...)
	}
}

func (e *encoder) number(name string, n int64) {
	e.out = append(strconv.AppendInt(append(append(e.out, name...), ':'), n, 10), '\n')
}

// frameEnd has a newline after the NUL, as from ActiveMQ.
const frameEnd = "\x00\n"

// end appends the body and returns the buffer.
func (e *encoder) end(body []byte) []byte {
	return append(append(append(e.out, '\n'), body...), frameEnd...)
}

// needsCare marks the bytes that cannot always be written as they are.
var needsCare = func() (table [256]bool) {
	for c := range table {
		table[c] = c >= utf8.RuneSelf || strings.ContainsRune("\x00\n\r:\\", rune(c))
	}
	return table
}()

// escape writes text so that it stays within its header, whichever protocol it came from.
// STOMP 1.0 has no escapes; where one cannot be avoided its clients see that of 1.2.
func (e *encoder) escape(text string, isName bool) {
	out := e.out
	for i := 0; i < len(text); {
		if c := text[i]; !needsCare[c] {
			out, i = append(out, c), i+1
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		switch i += size; {
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\r' && e.version != v11: // to 1.1 it is a character like any other
			out = append(out, `\r`...)
		case r == ':' && (e.version > v10 || isName):
			out = append(out, `\c`...)
		case r == '\\' && e.version > v10:
			out = append(out, `\\`...)
		case r == 0:
			out = utf8.AppendRune(out, utf8.RuneError)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	e.out = out
}
