package mqtt

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"unicode/utf8"

	"github.com/mochi-mqtt/server/v2/packets"
)

// level is the protocol level that a CONNECT names.
type level byte

const (
	v31  level = 3
	v311 level = 4
	v5   level = 5
	// bridgeBit is how a Mosquitto bridge asks, before MQTT 5, for no-local and retain-as-published.
	bridgeBit level = 0x80
)

// Bits of a packet's first byte.
const (
	retainFlag = 1
	dupFlag    = 8
)

// frame is one packet. Its body points into the read buffer.
type frame struct {
	first byte
	body  []byte
}

func (f frame) kind() byte { return f.first >> 4 }

// violation is an error that carries an MQTT 5 reason code.
func violation(code packets.Code, format string, args ...any) error {
	return packets.Code{Code: code.Code, Reason: fmt.Sprintf(format, args...)}
}

func malformed(why string) error {
	return violation(packets.ErrMalformedPacket, "malformed packet: %s", why)
}

func protocolError(why string) error {
	return violation(packets.ErrProtocolViolation, "protocol error: %s", why)
}

// split takes the first packet off data; size is 0 while it is incomplete.
// A packet of more than limit bytes is refused as soon as its length is known.
func split(data []byte, limit int) (f frame, size int, err error) {
	headerBytes, size, err := measure(data, limit)
	if size == 0 || size > len(data) {
		return f, 0, err
	}
	return frame{data[0], data[headerBytes:size:size]}, size, nil
}

// measure reads the first packet's fixed header; size is 0 while that is incomplete.
func measure(data []byte, limit int) (headerBytes, size int, err error) {
	length := 0
	for i := 1; i < len(data); i++ {
		length |= int(data[i]&0x7f) << (7 * (i - 1))
		if data[i] >= 0x80 {
			if i == 4 {
				return 0, 0, malformed("its length takes more than four bytes")
			}
			continue
		}
		if size = i + 1 + length; size > limit {
			return 0, 0, violation(packets.ErrPacketTooLarge, "a packet of %d bytes is over the limit of %d", size, limit)
		}
		return i + 1, size, nil
	}
	return 0, 0, nil
}

// checkFlags checks the low bits of the first byte (MQTT-2.1.3-1).
func (f frame) checkFlags(l level) error {
	flags, want := f.first&0x0f, byte(0)
	switch f.kind() {
	case packets.Publish:
		return nil
	case packets.Pubrel, packets.Subscribe, packets.Unsubscribe:
		want = 2
	}
	// MQTT 3.1 reserves none of them, and sets DUP on any packet that it repeats.
	if flags != want && l != v31 {
		return malformed("reserved flags are wrong")
	}
	return nil
}

// fields reads a packet's body without copying. After a failure all else reads as zero.
type fields struct {
	rest []byte
	err  error
}

func (r *fields) fail(err error) {
	if r.rest = nil; r.err == nil {
		r.err = err
	}
}

var (
	errTruncated = malformed("a field runs past the end")
	errNotText   = malformed("a string is not UTF-8 without NUL")
)

func (r *fields) take(n int) []byte {
	if n > len(r.rest) {
		r.fail(errTruncated)
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// number reads a big-endian integer of this many bytes.
func (r *fields) number(width int) (n uint32) {
	for _, b := range r.take(width) {
		n = n<<8 | uint32(b)
	}
	return n
}

func (r *fields) byte() byte { return byte(r.number(1)) }

func (r *fields) varint() uint32 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 || size > 4 {
		r.fail(malformed("a variable-length integer is cut short or too long"))
		return 0
	}
	r.rest = r.rest[size:]
	return uint32(n)
}

func (r *fields) packetID() uint16 {
	id := uint16(r.number(2))
	if id == 0 {
		r.fail(protocolError("the packet id is 0"))
	}
	return id
}

func (r *fields) binary() []byte { return r.take(int(r.number(2))) }

func (r *fields) text() []byte {
	b := r.binary()
	if !isText(b) {
		r.fail(errNotText)
	}
	return b
}

// end reports the first failure, or bytes that no field accounts for.
func (r *fields) end() error {
	if len(r.rest) > 0 {
		r.fail(malformed("bytes follow the last field"))
	}
	return r.err
}

// isText reports whether b may stand in an MQTT string (MQTT-1.5.4-1, -2).
func isText(b []byte) bool { return utf8.Valid(b) && bytes.IndexByte(b, 0) < 0 }

func appendVarint(b []byte, n int) []byte { return binary.AppendUvarint(b, uint64(n)) }

func varintBytes(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }

func appendUint16(b []byte, n uint16) []byte { return append(b, byte(n>>8), byte(n)) }

func appendField(b []byte, s string) []byte { return append(appendUint16(b, uint16(len(s))), s...) }
