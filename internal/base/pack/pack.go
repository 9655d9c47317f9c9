// Package pack writes and reads the fields of stored records: varints and
// length-prefixed bytes.
package pack

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed says that a record ended early or held an impossible value.
var ErrMalformed = errors.New("malformed record")

// Uint appends an unsigned number.
func Uint(b []byte, n uint64) []byte { return binary.AppendUvarint(b, n) }

// Int appends a signed number.
func Int(b []byte, n int64) []byte { return binary.AppendVarint(b, n) }

// Text appends text or bytes behind their length.
func Text[T string | []byte](b []byte, s T) []byte { return append(Uint(b, uint64(len(s))), s...) }

// Flags packs up to eight truth values, the first into the lowest bit.
func Flags(flags ...bool) (bits byte) {
	for i, set := range flags {
		if set {
			bits |= 1 << i
		}
	}
	return bits
}

// Reader takes fields off a record. After a failure every field reads as zero and Err says so.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader reads from b, which it never changes.
func NewReader(b []byte) *Reader { return &Reader{rest: b} }

// Err reports whether any field could not be read.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// Fail marks the record as malformed.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// More reports whether anything is left, for fields that a later format added at the end.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if len(r.rest) == 0 {
		r.Fail()
		return 0
	}
	b := r.rest[0]
	r.rest = r.rest[1:]
	return b
}

// Flags reads what Flags packed.
func (r *Reader) Flags(flags ...*bool) {
	bits := r.Byte()
	for i, flag := range flags {
		*flag = bits&(1<<i) != 0
	}
}

// Uint reads an unsigned number.
func (r *Reader) Uint() uint64 {
	if b := r.rest; len(b) > 0 && b[0] < 0x80 {
		r.rest = b[1:]
		return uint64(b[0])
	}
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// SkipNumber passes over a number, at less cost than reading it.
func (r *Reader) SkipNumber() {
	for i, b := range r.rest {
		if b < 0x80 {
			r.rest = r.rest[i+1:]
			return
		}
	}
	r.Fail()
}

// Int reads a signed number.
func (r *Reader) Int() int64 {
	n := r.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Count reads how many items follow. Each takes a byte at least, which bounds it.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Bytes reads what Text wrote, without copying. Nothing reads as nil.
func (r *Reader) Bytes() []byte {
	if b := r.rest; len(b) > 0 && b[0] > 0 && b[0] < 0x80 && int(b[0]) < len(b) { // most texts are short
		end := 1 + int(b[0])
		r.rest = b[end:]
		return b[1:end:end]
	}
	n := r.Count()
	if n == 0 {
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Text reads what Text wrote.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Rest reads all that is left, without copying.
func (r *Reader) Rest() []byte {
	rest := r.rest
	r.rest = nil
	return rest
}
