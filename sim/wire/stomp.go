package wire

import (
	"bytes"
	"strconv"
	"strings"
)

// A STOMP frame is written as AppendCommand, any headers, and then AppendBody or AppendEnd.

// AppendCommand begins a frame.
func AppendCommand(b []byte, command string) []byte { return append(append(b, command...), '\n') }

// AppendHeader appends a header, escaping its value.
func AppendHeader(b []byte, name, value string) []byte {
	const special, letters = "\\:\n\r", `\cnr`
	b = append(append(b, name...), ':')
	for i := strings.IndexAny(value, special); i >= 0; i = strings.IndexAny(value, special) {
		b = append(append(b, value[:i]...), '\\', letters[strings.IndexByte(special, value[i])])
		value = value[i+1:]
	}
	return append(append(b, value...), '\n')
}

// AppendRaw appends a header as it is: one of a CONNECT, or a value that Frame.Header returned.
func AppendRaw[Text string | []byte](b []byte, name string, value Text) []byte {
	return append(append(append(append(b, name...), ':'), value...), '\n')
}

// AppendNumber appends a header whose value is a number.
func AppendNumber(b []byte, name string, value uint64) []byte {
	return append(strconv.AppendUint(append(append(b, name...), ':'), value, 10), '\n')
}

// AppendBody ends a frame with a content-length and a body.
func AppendBody(b, body []byte) []byte {
	b = append(AppendNumber(b, "content-length", uint64(len(body))), '\n')
	return append(append(b, body...), 0)
}

// AppendEnd ends a frame that has no body.
func AppendEnd(b []byte) []byte { return append(b, '\n', 0) }

// Frame is a parsed STOMP frame. A run of heart-beats is a Frame with no Command.
type Frame struct {
	Command, Body []byte
	head          []byte // the header lines, each with the newline before and after it
}

// Parse reads the frame at the start of data, and returns its length, or 0 if it is not yet whole.
// Heart-beats before a frame count towards its length.
func (f *Frame) Parse(data []byte) (used int, err error) {
	rest := bytes.TrimLeft(data, "\r\n")
	if *f = (Frame{}); len(rest) == 0 {
		return len(data), nil
	}
	headStart := bytes.IndexByte(rest, '\n')
	headEnd, bodyStart := endOfHead(rest, headStart)
	if bodyStart == 0 {
		return 0, nil
	}
	f.Command, f.head = bytes.TrimSuffix(rest[:headStart], []byte("\r")), rest[headStart:headEnd]
	rest = rest[bodyStart:]
	size, counted := f.Number("content-length")
	if !counted {
		size = uint64(bytes.IndexByte(rest, 0))
	}
	if size >= uint64(len(rest)) {
		return 0, nil
	}
	if rest[size] != 0 {
		return 0, ErrMalformed
	}
	f.Body = rest[:size]
	return len(data) - len(rest) + int(size) + 1, nil
}

// endOfHead finds the empty line, searching from a newline. It returns zeros if there is none yet.
func endOfHead(data []byte, newline int) (start, end int) {
	for start = newline + 1; start > 0; {
		length := bytes.IndexByte(data[start:], '\n')
		if length < 0 {
			break
		}
		if length == 0 || length == 1 && data[start] == '\r' {
			return start, start + length + 1
		}
		start += length + 1
	}
	return 0, 0
}

// Header returns the first value of a header, still escaped, or nil if there is none.
func (f *Frame) Header(name string) []byte {
	for rest := f.head; len(rest) > 1; {
		end := 1 + bytes.IndexByte(rest[1:], '\n')
		if line := rest[1:end]; len(line) > len(name) && line[len(name)] == ':' && string(line[:len(name)]) == name {
			return bytes.TrimSuffix(line[len(name)+1:], []byte("\r"))
		}
		rest = rest[end:]
	}
	return nil
}

// Number returns the value of a header, if it is a whole number.
func (f *Frame) Number(name string) (value uint64, ok bool) {
	const maxDigits = 19
	text := f.Header(name)
	for _, digit := range text {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		value = value*10 + uint64(digit-'0')
	}
	return value, len(text) > 0 && len(text) <= maxDigits
}
