// Package codec reads and writes OpenWire frames of versions 9 to 12, in the loose encoding
// and without the cache. A peer cannot have the tight encoding or the cache unless both ask.
//
// Each command lists its fields once, in a method that serves both reading and writing.
package codec

import (
	"encoding/binary"
	"errors"
	"fmt"

	"actormq/internal/base/body/javadata"
)

// The versions spoken.
const (
	OldestVersion = 9
	NewestVersion = 12
)

// sizeBytes is the length of the size that starts every frame.
const sizeBytes = 4

// Codec holds what one connection has agreed on. It is not safe for concurrent use.
type Codec struct {
	// Version is NewestVersion or lower. It does not affect WireFormatInfo.
	Version int
	// AppendContent, if not nil, stands in for append where a message's content is written.
	// It may leave the content out of the buffer, to send it some other way.
	AppendContent func(b, content []byte) []byte

	nested  bool // it is within a message's data
	reading bool
	in      javadata.Reader
	out     []byte
	leftOut int // of the frame being written, by AppendContent

	// The two commands that make up most traffic are decoded in place.
	message Message
	ack     MessageAck
	// Recent names spare an allocation for each id and destination in each frame.
	names    [8]string
	nextName int
}

// FrameSize returns the length of the frame that b starts with, or 0 if b is too short to tell.
// A frame may state at most limit bytes.
func FrameSize(b []byte, limit int) (int, error) {
	if len(b) < sizeBytes {
		return 0, nil
	}
	size := binary.BigEndian.Uint32(b)
	if size == 0 || uint64(size) > uint64(limit) {
		return 0, fmt.Errorf("a frame of %d bytes: the limits are 1 and %d", size, limit)
	}
	return sizeBytes + int(size), nil
}

// StartsMessage reports whether b may be the start of a message's frame.
func StartsMessage(b []byte) bool { return len(b) <= sizeBytes || Type(b[sizeBytes]).isMessage() }

// Decode reads one whole frame. The command is valid until the next call, and its byte slices point into the frame.
func (c *Codec) Decode(frame []byte) (Command, error) {
	c.reading, c.in = true, *javadata.NewReader(frame)
	c.in.Take(sizeBytes)
	kind := Type(c.in.Byte())
	var command Command
	switch {
	case kind.isMessage():
		c.message = Message{Kind: kind}
		command = &c.message
	case kind == TypeMessageAck:
		c.ack = MessageAck{}
		command = &c.ack
	default:
		if command = newCommand(kind); command == nil {
			return nil, fmt.Errorf("unknown command type %d", kind)
		}
	}
	command.fields(c)
	if len(c.in.Rest()) > 0 {
		c.in.Fail(errors.New("the frame goes on after the last field"))
	}
	if err := c.in.Err(); err != nil {
		return nil, fmt.Errorf("malformed command of type %d: %w", kind, err)
	}
	return command, nil
}

// DecodeStart reads a message from the start of its frame, as far as its transaction or, if that has come, its id. It reports false for any other frame.
func (c *Codec) DecodeStart(start []byte) (*Message, bool) {
	c.reading, c.in = true, *javadata.NewReader(start)
	c.in.Take(sizeBytes)
	m := &Message{Kind: Type(c.in.Byte())}
	m.Header.fields(c)
	m.route(c, &m.ID.Producer)
	routed, whole := m.Kind.isMessage() && c.in.Err() == nil, m.ID
	c.destination(&m.Original)
	if c.messageID(&whole); c.in.Err() == nil {
		m.ID = whole
	}
	return m, routed
}

// StartBytes is enough for DecodeStart: three names of the greatest length, and what stands between them.
const StartBytes = 3<<16 + 1<<10

// Release drops every reference to the frames decoded so far.
func (c *Codec) Release() { c.in, c.message = javadata.Reader{}, Message{} }

// Append appends a command's frame.
func (c *Codec) Append(b []byte, command Command) []byte {
	b, start := javadata.OpenBlock(b)
	c.reading, c.out, c.leftOut = false, append(b, byte(command.Type())), 0
	command.fields(c)
	b, c.out = c.out, nil
	binary.BigEndian.PutUint32(b[start-sizeBytes:], uint32(len(b)-start+c.leftOut))
	return b
}

func (c *Codec) bool(p *bool) {
	if c.reading {
		*p = c.in.Bool()
	} else {
		c.out = javadata.AppendBool(c.out, *p)
	}
}

func (c *Codec) byte(p *byte) {
	if c.reading {
		*p = c.in.Byte()
	} else {
		c.out = append(c.out, *p)
	}
}

func (c *Codec) int32(p *int32) {
	if c.reading {
		*p = c.in.Int32()
	} else {
		c.out = javadata.AppendInt32(c.out, *p)
	}
}

func (c *Codec) int64(p *int64) {
	if c.reading {
		*p = c.in.Int64()
	} else {
		c.out = javadata.AppendInt64(c.out, *p)
	}
}

// unused stands for n bytes of numbers and flags that mean nothing to this broker. They are written as zero.
func (c *Codec) unused(n int) {
	if c.reading {
		c.in.Take(n)
	} else {
		c.out = append(c.out, make([]byte, n)...)
	}
}

// present is the flag before anything that may be null.
func (c *Codec) present(is bool) bool {
	c.bool(&is)
	return is
}

// text is a string. Null and empty are not told apart.
func (c *Codec) text(p *string) {
	switch {
	case !c.present(*p != ""):
	case c.reading:
		*p = string(javadata.Text(c.in.ShortBlock()))
	default:
		c.out = javadata.AppendShortText(c.out, *p)
	}
}

// binaryText is text that other protocols fill with any bytes.
func (c *Codec) binaryText(p *string) {
	switch {
	case !c.present(*p != ""):
	case c.reading:
		*p = string(javadata.BinaryText(c.in.ShortBlock()))
	default:
		c.out = javadata.AppendShortBinaryText(c.out, *p)
	}
}

// name is text that is likely to come again.
func (c *Codec) name(p *string) {
	if !c.reading {
		c.text(p)
		return
	}
	if !c.in.Bool() {
		return
	}
	raw := c.in.ShortBlock()
	for _, name := range &c.names {
		if name == string(raw) {
			*p = name
			return
		}
	}
	*p = string(javadata.Text(raw))
	c.names[c.nextName], c.nextName = *p, (c.nextName+1)%len(c.names)
}

// block is a run of bytes, or null.
func (c *Codec) block(p *[]byte) {
	switch {
	case !c.present(*p != nil):
	case c.reading:
		*p = c.in.Block()
	default:
		c.out = append(javadata.AppendInt32(c.out, int32(len(*p))), *p...)
	}
}

// content is block for a message's body. Bare text gets the length that a text message's content starts with.
func (c *Codec) content(p *[]byte, bareText bool) {
	switch {
	case !c.present(*p != nil || bareText):
		return
	case c.reading:
		*p = c.in.Block()
		return
	case bareText:
		c.out = javadata.AppendInt32(c.out, int32(4+len(*p)))
	}
	if c.out = javadata.AppendInt32(c.out, int32(len(*p))); c.AppendContent == nil {
		c.out = append(c.out, *p...)
		return
	}
	end := len(c.out) + len(*p)
	c.out = c.AppendContent(c.out, *p)
	c.leftOut += end - len(c.out)
}

// object starts a nested object of a type from first to last, and reports whether it is not null.
func (c *Codec) object(kind *Type, first, last Type) bool {
	if !c.present(*kind != 0) {
		return false
	}
	c.byte((*byte)(kind))
	if c.reading && (*kind < first || *kind > last) {
		c.in.Fail(fmt.Errorf("an object of type %d where type %d belongs", *kind, first))
		*kind = 0
	}
	return *kind != 0
}

// objectOf is object for a field that has only one type.
func (c *Codec) objectOf(only Type, isSet bool) bool {
	var kind Type
	if isSet {
		kind = only
	}
	return c.object(&kind, only, only)
}

// count is the length of an array that is not null.
func (c *Codec) count(n int) int {
	if c.reading {
		return int(c.in.Uint16())
	}
	c.out = binary.BigEndian.AppendUint16(c.out, uint16(n))
	return n
}

// unusedIDs is an array of the brokers or consumers that a command has passed. It is written as null.
func (c *Codec) unusedIDs() {
	if c.present(false) {
		for n := c.count(0); n > 0 && c.in.Err() == nil; n-- {
			c.id(new(ID))
		}
	}
}

// networkOnly is an object or array that only brokers send each other. It is written as null.
func (c *Codec) networkOnly() {
	if c.present(false) {
		c.in.Fail(ErrNetwork)
	}
}

// ErrNetwork says that the peer is a broker.
var ErrNetwork = errors.New("networks of brokers are not supported")
