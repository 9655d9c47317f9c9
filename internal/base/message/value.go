package message

import (
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"strings"
)

// ValueKind is the type of a Value: JMS's types. The values are stored.
type ValueKind uint8

// The kinds of value.
const (
	Null ValueKind = iota
	Bool
	Byte
	Short
	Int
	Long
	Char
	Float
	Double
	String
	Bytes
	List
	Map
)

// Value is a typed property, or an element of a map or stream body. The zero Value is null.
type Value struct {
	Kind  ValueKind
	Int   int64      // Bool (0 or 1), Byte, Short, Int, Long, Char; the float64 bits of Float and Double
	Text  string     // String (UTF-8), Bytes
	Items Properties // Map; List, with empty names
}

// StringValue makes a String.
func StringValue(s string) Value { return Value{Kind: String, Text: s} }

// IntValue returns a 32-bit integer.
func IntValue(n int32) Value { return Value{Kind: Int, Int: int64(n)} }

// LongValue makes a Long.
func LongValue(n int64) Value { return Value{Kind: Long, Int: n} }

// BoolValue makes a Bool.
func BoolValue(b bool) Value {
	if b {
		return Value{Kind: Bool, Int: 1}
	}
	return Value{Kind: Bool}
}

// FloatValue makes a Float or a Double.
func FloatValue(kind ValueKind, f float64) Value {
	return Value{Kind: kind, Int: int64(math.Float64bits(f))}
}

// Float returns the number in a Float or a Double.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.Int)) }

// String gives the value as a protocol without types shows it.
func (v Value) String() string {
	switch v.Kind {
	case Null:
		return ""
	case Bool:
		return strconv.FormatBool(v.Int != 0)
	case Byte, Short, Int, Long:
		return strconv.FormatInt(v.Int, 10)
	case Char:
		return string(rune(v.Int))
	case Float:
		return strconv.FormatFloat(v.Float(), 'g', -1, 32)
	case Double:
		return strconv.FormatFloat(v.Float(), 'g', -1, 64)
	case Bytes:
		return hex.EncodeToString([]byte(v.Text))
	case List:
		return "[" + v.joinItems() + "]"
	case Map:
		return "{" + v.joinItems() + "}"
	default:
		return v.Text
	}
}

func (v Value) joinItems() string {
	parts := make([]string, len(v.Items))
	for i, item := range v.Items {
		parts[i] = item.Value.String()
		if v.Kind == Map {
			parts[i] = item.Name + "=" + parts[i]
		}
	}
	return strings.Join(parts, ", ")
}

// Property is a named value.
type Property struct {
	Name  string
	Value Value
}

// Properties keep their order, and a name may repeat, as MQTT 5 requires.
type Properties []Property

// Get returns the first value with this name.
func (p Properties) Get(name string) (Value, bool) {
	for i := range p {
		if p[i].Name == name {
			return p[i].Value, true
		}
	}
	return Value{}, false
}

// Set gives the name this one value.
func (p *Properties) Set(name string, value Value) {
	p.Delete(name)
	*p = append(*p, Property{name, value})
}

// Delete removes every value with one of these names.
func (p *Properties) Delete(names ...string) {
	*p = slices.DeleteFunc(*p, func(property Property) bool { return slices.Contains(names, property.Name) })
}

func (p Properties) size() (size int) {
	const fixed = 16
	for i := range p {
		size += fixed + len(p[i].Name) + len(p[i].Value.Text) + p[i].Value.Items.size()
	}
	return size
}

// overhead goes by the capacity, since a decoder that appends may leave half of it unused.
func (p Properties) overhead() int {
	const propertyBytes = 72
	bytes := cap(p) * propertyBytes
	for i := range p {
		if items := p[i].Value.Items; items != nil {
			bytes += items.overhead()
		}
	}
	return bytes
}
