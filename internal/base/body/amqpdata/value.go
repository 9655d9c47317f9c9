// Package amqpdata reads and writes AMQP 1.0's type system (part 1 of the specification), and
// finds the sections of a message. Reading copies nothing: a Value points into its input.
package amqpdata

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf8"

	"actormq/internal/base/message"
)

// The format codes. The upper four bits say how long the rest of the value is.
const (
	codeDescribed  = 0x00
	codeNull       = 0x40
	codeTrue       = 0x41
	codeFalse      = 0x42
	codeUint0      = 0x43
	codeUlong0     = 0x44
	codeList0      = 0x45
	codeUbyte      = 0x50
	codeByte       = 0x51
	codeSmallUint  = 0x52
	codeSmallUlong = 0x53
	codeSmallInt   = 0x54
	codeSmallLong  = 0x55
	codeBool       = 0x56
	codeUshort     = 0x60
	codeShort      = 0x61
	codeUint       = 0x70
	codeInt        = 0x71
	codeFloat      = 0x72
	codeChar       = 0x73
	codeDecimal32  = 0x74
	codeUlong      = 0x80
	codeLong       = 0x81
	codeDouble     = 0x82
	codeTimestamp  = 0x83
	codeDecimal64  = 0x84
	codeDecimal128 = 0x94
	codeUUID       = 0x98
	codeBinary8    = 0xa0
	codeString8    = 0xa1
	codeSymbol8    = 0xa3
	codeList8      = 0xc0
	codeMap8       = 0xc1
	codeArray8     = 0xe0
	// wide turns the codes from codeBinary8 on into those whose size and count take four bytes.
	wide = 0x10
)

// Type is a value's type, whichever of its encodings was used.
type Type uint8

// The types.
const (
	Null Type = iota
	Bool
	Ubyte
	Ushort
	Uint
	Ulong
	Byte
	Short
	Int
	Long
	Timestamp
	Float
	Double
	Decimal
	Char
	UUID
	Binary
	String
	Symbol
	List
	Map
	Array
	Described
)

// types is Null for a code that does not exist.
var types = [256]Type{
	codeDescribed: Described, codeTrue: Bool, codeFalse: Bool, codeBool: Bool,
	codeUbyte: Ubyte, codeUshort: Ushort, codeUint0: Uint, codeSmallUint: Uint, codeUint: Uint,
	codeUlong0: Ulong, codeSmallUlong: Ulong, codeUlong: Ulong,
	codeByte: Byte, codeShort: Short, codeSmallInt: Int, codeInt: Int, codeSmallLong: Long, codeLong: Long,
	codeTimestamp: Timestamp, codeFloat: Float, codeDouble: Double, codeChar: Char, codeUUID: UUID,
	codeDecimal32: Decimal, codeDecimal64: Decimal, codeDecimal128: Decimal,
	codeBinary8: Binary, codeBinary8 | wide: Binary, codeString8: String, codeString8 | wide: String,
	codeSymbol8: Symbol, codeSymbol8 | wide: Symbol, codeList0: List, codeList8: List, codeList8 | wide: List,
	codeMap8: Map, codeMap8 | wide: Map, codeArray8: Array, codeArray8 | wide: Array,
}

// widths gives, by the upper bits of a code, the bytes of a fixed-width value or else of its size.
var widths = [16]int{0x5: 1, 0x6: 2, 0x7: 4, 0x8: 8, 0x9: 16, 0xa: 1, 0xb: 4, 0xc: 1, 0xd: 4, 0xe: 1, 0xf: 4}

var (
	errShort   = errors.New("a value is cut short")
	errCount   = errors.New("a list, map or array does not hold what it says")
	errText    = errors.New("a string or symbol is not UTF-8")
	errNesting = fmt.Errorf("values are nested more than %d deep", message.MaxNesting)
)

// Value is one well-formed encoded value. The zero Value is null.
type Value struct {
	kind Type
	code byte
	data []byte // all that follows the code
}

// Parse checks the value at the start of b, and all that it holds.
func Parse(b []byte) (v Value, rest []byte, err error) {
	if v, rest, err = cut(b, 0); err == nil {
		err = v.check(0)
	}
	if err != nil {
		return Value{}, nil, err
	}
	return v, rest, nil
}

// cut finds where a value ends, without looking inside it.
func cut(b []byte, depth int) (Value, []byte, error) {
	if len(b) == 0 {
		return Value{}, nil, errShort
	}
	return cutData(b[0], b[1:], depth)
}

func cutData(code byte, b []byte, depth int) (Value, []byte, error) {
	size := uint64(widths[code>>4])
	switch {
	case code == codeDescribed:
		rest, err := skipDescriptor(b)
		if err == nil && depth > message.MaxNesting {
			err = errNesting
		}
		if err == nil {
			_, rest, err = cut(rest, depth+1)
		}
		if err != nil {
			return Value{}, nil, err
		}
		size = uint64(len(b) - len(rest))
	case types[code] == Null && code != codeNull:
		return Value{}, nil, fmt.Errorf("there is no type with the code %#02x", code)
	case code >= codeBinary8 && size <= uint64(len(b)):
		size += unsigned(b[:size])
	}
	if size > uint64(len(b)) {
		return Value{}, nil, errShort
	}
	return Value{types[code], code, b[:size]}, b[size:], nil
}

func skipDescriptor(b []byte) ([]byte, error) {
	if len(b) > 0 && types[b[0]] >= List {
		return nil, errors.New("a descriptor is not a simple value")
	}
	_, rest, err := cut(b, 0)
	return rest, err
}

func unsigned(b []byte) uint64 {
	switch len(b) {
	case 1:
		return uint64(b[0])
	case 2:
		return uint64(binary.BigEndian.Uint16(b))
	case 4:
		return uint64(binary.BigEndian.Uint32(b))
	case 8:
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

func (v Value) check(depth int) error {
	if v.kind >= List && depth > message.MaxNesting {
		return errNesting
	}
	switch v.kind {
	case String, Symbol:
		if !utf8.Valid(v.Bytes()) {
			return errText
		}
	case Described:
		_, inner := v.Describe()
		if inner.kind == Described {
			depth++
		}
		return inner.check(depth)
	case List, Map, Array:
		return v.checkItems(depth)
	}
	return nil
}

func (v Value) checkItems(depth int) error {
	items := v.Items()
	if items.element != 0 && items.element < codeUbyte { // any number of these take no room
		items.left = min(items.left, 1)
	}
	if v.kind == Map && items.left%2 != 0 {
		return errCount
	}
	for items.More() {
		if err := items.Next().check(depth + 1); err != nil {
			return err
		}
	}
	if items.err == nil && len(items.rest) > 0 {
		return errCount
	}
	return items.err
}

// Type returns the value's type.
func (v Value) Type() Type { return v.kind }

// IsNull reports whether the value is null, or absent.
func (v Value) IsNull() bool { return v.kind == Null }

// Bytes returns the content of a binary, string, symbol, UUID or decimal, and nil for any other value.
func (v Value) Bytes() []byte {
	switch v.kind {
	case Binary, String, Symbol:
		return v.data[widths[v.code>>4]:]
	case UUID, Decimal:
		return v.data
	}
	return nil
}

// Is reports whether the value is a string or symbol with this text.
func (v Value) Is(text string) bool {
	return (v.kind == String || v.kind == Symbol) && string(v.Bytes()) == text
}

// Integer returns an integer of any width or a timestamp. A ulong wraps around.
func (v Value) Integer() (n int64, ok bool) {
	switch {
	case v.kind < Ubyte || v.kind > Timestamp:
		return 0, false
	case v.kind <= Ulong:
		return int64(unsigned(v.data)), true
	}
	unused := 64 - 8*len(v.data)
	return int64(unsigned(v.data)) << unused >> unused, true
}

func (v Value) isTrue() bool { return v.code == codeTrue || v.code == codeBool && v.data[0] != 0 }

// Describe takes a described value apart. For any other it returns Unknown and the value itself.
func (v Value) Describe() (Descriptor, Value) {
	if v.kind != Described {
		return Unknown, v
	}
	name, rest, _ := cut(v.data, 0)
	inner := Value{types[rest[0]], rest[0], rest[1:]}
	switch name.kind {
	case Ulong:
		return Descriptor(unsigned(name.data)), inner
	case Symbol:
		if descriptor, ok := descriptorNames[string(name.Bytes())]; ok {
			return descriptor, inner
		}
	}
	return Unknown, inner
}

// Has reports whether the value is this symbol, or an array or list that holds it.
func (v Value) Has(symbol string) bool {
	// An array of values without width may claim billions of them.
	for items := v.Items(); items.More() && len(items.rest) > 0; {
		if items.Next().Is(symbol) {
			return true
		}
	}
	return v.Is(symbol)
}

// Get returns what a map holds under a string or symbol, or else null.
func (v Value) Get(key string) Value {
	for items := v.Items(); v.kind == Map && items.More(); {
		if name, value := items.Next(), items.Next(); name.Is(key) {
			return value
		}
	}
	return Value{}
}
