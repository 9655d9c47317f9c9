// Package javadata reads and writes what OpenWire takes from Java's DataOutput: big-endian
// numbers, modified UTF-8, and the tagged values of properties, map bodies and stream bodies.
// It knows nothing of Java's object serialization.
package javadata

import (
	"encoding/binary"
	"errors"
)

// ErrShort says that the data ended before the field did.
var ErrShort = errors.New("a field runs past the end of the data")

// Reader takes fields off a buffer. After a failure every field reads as zero and Err says why.
type Reader struct {
	rest []byte
	err  error
}

// NewReader reads from b, which it never changes.
func NewReader(b []byte) *Reader { return &Reader{rest: b} }

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// Fail ends the reading.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

// Rest returns what has not been read.
func (r *Reader) Rest() []byte { return r.rest }

// Take reads n bytes, without copying.
func (r *Reader) Take(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.Fail(ErrShort)
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

var zeros [8]byte

func (r *Reader) fixed(n int) []byte {
	if b := r.Take(n); b != nil {
		return b
	}
	return zeros[:n]
}

// Byte reads one byte.
func (r *Reader) Byte() byte { return r.fixed(1)[0] }

// Bool reads one byte.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Uint16 reads two bytes.
func (r *Reader) Uint16() uint16 { return binary.BigEndian.Uint16(r.fixed(2)) }

// Int32 reads four bytes.
func (r *Reader) Int32() int32 { return int32(binary.BigEndian.Uint32(r.fixed(4))) }

// Int64 reads eight bytes.
func (r *Reader) Int64() int64 { return int64(binary.BigEndian.Uint64(r.fixed(8))) }

// ShortBlock reads bytes behind a 16-bit length, without copying.
func (r *Reader) ShortBlock() []byte { return r.Take(int(r.Uint16())) }

// Block reads bytes behind a 32-bit length, without copying.
func (r *Reader) Block() []byte { return r.Take(int(r.Int32())) }
