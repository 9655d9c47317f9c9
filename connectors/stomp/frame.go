package stomp

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"actormq/internal/base/message"
)

// version is a version of STOMP. Later ones compare as greater.
type version uint8

const (
	v10 version = iota
	v11
	v12
)

var versionNames = [...]string{v10: "1.0", v11: "1.1", v12: "1.2"}

const (
	// maxHeadBytes bounds a frame's command and headers together.
	maxHeadBytes  = 10 << 20
	maxFrameBytes = maxHeadBytes + message.MaxBytes + 1
	// maxIDBytes bounds a name that the client gives to a subscription, a transaction or a temporary destination.
	maxIDBytes = 1024
	// maxCommandBytes lets a client that speaks something else be refused at its first bytes.
	maxCommandBytes = len("UNSUBSCRIBE\r")
)

type header struct{ name, value string }

// frame is a client's frame. Its strings are cut from one copy of its head; its body points into the read buffer.
type frame struct {
	command string
	headers []header
	body    []byte
}

// lookup returns a header's value. The first of a repeated one wins.
func (f *frame) lookup(name string) (string, bool) {
	for i := range f.headers {
		if f.headers[i].name == name {
			return f.headers[i].value, true
		}
	}
	return "", false
}

func (f *frame) get(name string) string {
	value, _ := f.lookup(name)
	return value
}

// require returns a header that must be there and not be empty.
func (f *frame) require(name string) (string, error) {
	if value := f.get(name); value != "" {
		return value, nil
	}
	return "", fmt.Errorf("%s needs the header %s", f.command, name)
}

// id returns a header that names something for as long as the connection lasts.
func (f *frame) id(name string) (string, error) {
	value, err := f.require(name)
	if len(value) > maxIDBytes {
		return "", fmt.Errorf("the header %s is longer than %d bytes", name, maxIDBytes)
	}
	return strings.Clone(value), err
}

func isTrue(value string) bool { return strings.EqualFold(value, "true") }

// parser cuts frames from a stream. It remembers how far it has looked, so a frame
// that arrives in many pieces is scanned once.
type parser struct {
	frame     frame
	scanned   int // bytes of the current frame already searched
	lineStart int
	lines     int
	headBytes int // 0 until the blank line has come
	bodyBytes int // from content-length; -1 if the body ends at the first NUL
}

// next parses the frame that data starts with, into p.frame. While that is incomplete it uses
// only heart-beats, and must be called again with the same bytes and more. No frame may exceed limit.
// After an error p.frame holds the headers that could be read.
func (p *parser) next(data []byte, v version, limit int) (used int, complete bool, err error) {
	if p.scanned == 0 {
		p.release()
		for used < len(data) && (data[used] == '\n' || data[used] == '\r') {
			used++
		}
		data = data[used:]
	}
	if p.headBytes == 0 {
		if err := p.scanHead(data, min(limit, maxHeadBytes)); err != nil || p.headBytes == 0 {
			return used, false, err
		}
		if err := p.parseHead(data[:p.headBytes], v); err != nil {
			return used, false, err
		}
	}
	end, err := p.findEnd(data, min(message.MaxBytes, limit-p.headBytes-1))
	if end == 0 {
		return used, false, err
	}
	p.frame.body = data[p.headBytes:end:end]
	*p = parser{frame: p.frame}
	return used + end + 1, true, nil
}

// release lets go of the last frame, which may hold a password and points into the read buffer.
func (p *parser) release() {
	const keptHeaders = 16
	headers := p.frame.headers
	clear(headers)
	if cap(headers) > keptHeaders {
		headers = nil
	}
	p.frame = frame{headers: headers[:0]}
}

// scanHead looks for the blank line that ends the head.
func (p *parser) scanHead(data []byte, limit int) error {
	for p.headBytes == 0 && p.scanned < len(data) {
		piece, _, whole := bytes.Cut(data[p.scanned:], []byte{'\n'})
		p.scanned += len(piece)
		line := data[p.lineStart:p.scanned]
		switch {
		case p.lines == 0 && (len(line) > maxCommandBytes || whole && !isCommand(bytes.TrimSuffix(line, []byte{'\r'}))):
			return errors.New("the frame does not start with a STOMP command")
		case p.scanned >= limit:
			return fmt.Errorf("the frame's headers are over the limit of %d bytes", limit)
		case bytes.IndexByte(piece, 0) >= 0:
			return errors.New("the frame ends before the blank line that follows its headers")
		case !whole:
			return nil
		case len(line) == 0 || len(line) == 1 && line[0] == '\r':
			p.headBytes = p.scanned + 1
		case p.lines > message.MaxProperties:
			return fmt.Errorf("the frame has more than %d headers", message.MaxProperties)
		}
		p.scanned++
		p.lineStart, p.lines = p.scanned, p.lines+1
	}
	return nil
}

func isCommand(word []byte) bool {
	switch string(word) {
	case "SEND", "ACK", "NACK", "SUBSCRIBE", "UNSUBSCRIBE", "BEGIN", "COMMIT", "ABORT", "CONNECT", "STOMP", "DISCONNECT":
		return true
	}
	return false
}

func cutLine(text string) (line, rest string) {
	line, rest, _ = strings.Cut(text, "\n")
	return strings.TrimSuffix(line, "\r"), rest
}

// parseHead reads on past a bad header, so that the ERROR can still name the frame's receipt.
// Its errors quote nothing of a header, which could be a password.
func (p *parser) parseHead(head []byte, v version) (err error) {
	f := &p.frame
	var rest string
	f.command, rest = cutLine(string(head))
	// Clients disagree on whether a STOMP frame is escaped, so there a stray backslash stands for itself.
	lenient := f.command == "STOMP"
	escaped := (lenient || v > v10 && f.command != "CONNECT") && strings.Contains(rest, `\`)
	for line, rest := cutLine(rest); line != ""; line, rest = cutLine(rest) {
		name, value, ok := strings.Cut(line, ":")
		if !ok || name == "" {
			err = errors.New("a header is not of the form name:value")
			continue
		}
		if escaped {
			var nameOK, valueOK bool
			name, nameOK = unescape(name)
			value, valueOK = unescape(value)
			if !lenient && (!nameOK || !valueOK) {
				err = errors.New(`a header holds an escape other than \n, \r, \c and \\`)
			}
		}
		f.headers = append(f.headers, header{name, value})
	}
	if _, versioned := f.lookup("accept-version"); v == v10 && !versioned {
		for i := range f.headers { // STOMP 1.0 writes "name: value" in its own examples
			f.headers[i].value = strings.TrimSpace(f.headers[i].value)
		}
	}
	if !utf8.Valid(head) {
		return errors.New("the headers are not UTF-8")
	}
	p.bodyBytes = -1
	if text, sized := f.lookup("content-length"); sized {
		length, parseErr := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
		if parseErr != nil && !errors.Is(parseErr, strconv.ErrRange) {
			return errors.New("content-length is not a number of bytes")
		}
		p.bodyBytes = int(length)
	}
	return err
}

// unescape undoes STOMP's escapes. It keeps any that is not defined, and reports false.
func unescape(s string) (plain string, ok bool) {
	if !strings.Contains(s, `\`) {
		return s, true
	}
	b, ok := make([]byte, 0, len(s)), true
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == '\\' {
			if which := strings.IndexByte(`nrc\`, s[min(i+1, len(s)-1)]); which >= 0 && i+1 < len(s) {
				c = "\n\r:\\"[which]
				i++
			} else {
				ok = false
			}
		}
		b = append(b, c)
	}
	return string(b), ok
}

// findEnd returns where the frame's NUL is, or 0 if it has not come.
func (p *parser) findEnd(data []byte, maxBodyBytes int) (int, error) {
	end := p.headBytes + p.bodyBytes
	if p.bodyBytes < 0 {
		before, _, _ := bytes.Cut(data[p.scanned:], []byte{0})
		p.scanned += len(before)
		end = p.scanned
	}
	switch {
	case end-p.headBytes > maxBodyBytes:
		return 0, fmt.Errorf("the body is over the limit of %d bytes", maxBodyBytes)
	case end >= len(data):
		return 0, nil
	case data[end] != 0:
		return 0, errors.New("no NUL follows the body's content-length bytes")
	}
	return end, nil
}
