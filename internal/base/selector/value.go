package selector

import (
	"math"
	"strconv"
	"strings"

	"actormq/internal/base/message"
)

type kind uint8

const (
	null kind = iota
	boolean
	number
	text
	opaque   // bytes, a list or a map: not NULL, and equal to nothing
	anything // of an expression, until it is evaluated
)

func (k kind) String() string {
	return [...]string{"NULL", "a condition", "a number", "a string", "bytes", "a value"}[k]
}

// value is what an expression gives. It fits in registers.
type value struct {
	kind    kind
	isFloat bool
	bits    int64 // a boolean, an integer, or the bits of a float
	text    string
}

// The three values of logic.
var (
	yes     = value{kind: boolean, bits: 1}
	no      = value{kind: boolean}
	unknown = value{}
)

func booleanValue(b bool) value {
	if b {
		return yes
	}
	return no
}

func integerValue(n int64) value { return value{kind: number, bits: n} }
func textValue(s string) value   { return value{kind: text, text: s} }

func floatValue(f float64) value {
	return value{kind: number, isFloat: true, bits: int64(math.Float64bits(f))}
}

func (v value) float() float64 {
	if v.isFloat {
		return math.Float64frombits(uint64(v.bits))
	}
	return float64(v.bits)
}

func propertyValue(v message.Value) value {
	switch v.Kind {
	case message.Null:
		return unknown
	case message.Bool:
		return booleanValue(v.Int != 0)
	case message.Byte, message.Short, message.Int, message.Long:
		return integerValue(v.Int)
	case message.Float, message.Double:
		return floatValue(v.Float())
	case message.String, message.Char:
		return textValue(v.String())
	default:
		return value{kind: opaque}
	}
}

// convertedTo reads text as the wanted kind. Anything else, and text that is no such thing, stays as it is.
func (v value) convertedTo(want kind) value {
	switch {
	case v.kind != text:
	case want == boolean && strings.EqualFold(v.text, "true"):
		return yes
	case want == boolean && strings.EqualFold(v.text, "false"):
		return no
	case want == number && strings.ContainsAny(v.text, ".eE"):
		if f, err := strconv.ParseFloat(v.text, 64); err == nil {
			return floatValue(f)
		}
	case want == number:
		if n, err := strconv.ParseInt(v.text, 10, 64); err == nil {
			return integerValue(n)
		}
	}
	return v
}
