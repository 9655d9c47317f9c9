package javadata

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"actormq/internal/base/message"
)

// MaxValues bounds the values in one map or stream, nested ones included.
// One byte can stand for a value that takes eighty in memory.
const MaxValues = 250_000

const (
	nullTag byte = iota
	boolTag
	byteTag
	charTag
	shortTag
	intTag
	longTag
	doubleTag
	floatTag
	stringTag
	bytesTag
	mapTag
	listTag
	longStringTag
)

// ReadMap reads a primitive map, and copies all that it keeps. No bytes are an empty map.
func ReadMap(b []byte) (message.Properties, error) {
	if len(b) == 0 {
		return nil, nil
	}
	r := valueReader{Reader: Reader{rest: b}}
	items := r.items(true, 0)
	return items, r.err
}

// ReadStream reads a run of values, and copies all that it keeps.
func ReadStream(b []byte) (items message.Properties, err error) {
	r := valueReader{Reader: Reader{rest: b}}
	for len(r.rest) > 0 && r.reserve(1) {
		items = append(items, message.Property{Value: r.value(0)})
	}
	return items, r.err
}

type valueReader struct {
	Reader
	count int
}

func (r *valueReader) reserve(count int) bool {
	if count > len(r.rest) {
		r.Fail(ErrShort)
	} else if r.count += count; r.count > MaxValues {
		r.Fail(fmt.Errorf("more than %d values", MaxValues))
	}
	return r.err == nil
}

func (r *valueReader) items(named bool, depth int) message.Properties {
	if depth > message.MaxNesting {
		r.Fail(fmt.Errorf("lists and maps are nested more than %d deep", message.MaxNesting))
	}
	count := int(r.Int32())
	if count <= 0 || !r.reserve(count) {
		return nil
	}
	items := make(message.Properties, count)
	for i := range items {
		if named {
			items[i].Name = string(Text(r.ShortBlock()))
		}
		items[i].Value = r.value(depth)
	}
	return items
}

func (r *valueReader) value(depth int) message.Value {
	switch tag := r.Byte(); tag {
	case nullTag:
	case boolTag:
		return message.BoolValue(r.Bool())
	case byteTag:
		return message.Value{Kind: message.Byte, Int: int64(int8(r.Byte()))}
	case charTag:
		return message.Value{Kind: message.Char, Int: int64(r.Uint16())}
	case shortTag:
		return message.Value{Kind: message.Short, Int: int64(int16(r.Uint16()))}
	case intTag:
		return message.Value{Kind: message.Int, Int: int64(r.Int32())}
	case longTag:
		return message.LongValue(r.Int64())
	case doubleTag:
		return message.Value{Kind: message.Double, Int: r.Int64()}
	case floatTag:
		return message.FloatValue(message.Float, float64(math.Float32frombits(uint32(r.Int32()))))
	case stringTag:
		return message.StringValue(string(Text(r.ShortBlock())))
	case longStringTag:
		return message.StringValue(string(Text(r.Block())))
	case bytesTag:
		return message.Value{Kind: message.Bytes, Text: string(r.Block())}
	case mapTag:
		return message.Value{Kind: message.Map, Items: r.items(true, depth+1)}
	case listTag:
		return message.Value{Kind: message.List, Items: r.items(false, depth+1)}
	default:
		r.Fail(fmt.Errorf("unknown value type %d", tag))
	}
	return message.Value{}
}

// Dialect is how a client reads the strings of a primitive map.
type Dialect uint8

// The strings that a dialect may have as plain UTF-8.
const (
	plainNames       Dialect = 1 << iota // at every depth
	plainShort                           // short values that stand directly in the map
	plainLong                            // long ones
	plainNestedShort                     // short values at every depth
)

// The Java client writes every string as modified UTF-8 but reads some as plain UTF-8: which, depends on its release.
// Writing what it reads is the only way to get an emoji to it.
const (
	ModifiedUTF8        Dialect = 0
	PlainValues                 = plainShort | plainLong
	PlainNamesAndValues         = PlainValues | plainNames
	PlainNestedValues           = PlainNamesAndValues | plainNestedShort
)

// nested is the dialect within a list or a map that is itself a value.
func (d Dialect) nested() Dialect {
	if d&plainNestedShort != 0 {
		return d &^ plainLong
	}
	return d & plainNames
}

// DependsOnDialect reports whether a name or a string, at any depth, is not the same in plain and in modified UTF-8.
func DependsOnDialect(items message.Properties) bool {
	differs := func(text string) bool {
		return strings.ContainsFunc(text, func(r rune) bool { return r == 0 || r > 0xffff })
	}
	return slices.ContainsFunc(items, func(item message.Property) bool {
		return differs(item.Name) || item.Value.Kind == message.String && differs(item.Value.Text) || DependsOnDialect(item.Value.Items)
	})
}

// AppendMap appends a primitive map.
func AppendMap(b []byte, items message.Properties, dialect Dialect) []byte {
	b = AppendInt32(b, int32(len(items)))
	// Of a repeated name the first value counts here, and the last in a client's map.
	for i := len(items) - 1; i >= 0; i-- {
		b = appendValue(appendName(b, items[i].Name, dialect), &items[i].Value, dialect)
	}
	return b
}

func appendName(b []byte, name string, dialect Dialect) []byte {
	if dialect&plainNames == 0 {
		return AppendShortText(b, name)
	}
	return closeShortText(append(append(b, 0, 0), strings.ToValidUTF8(name, "\uFFFD")...), len(b)+2)
}

// AppendStream appends a run of values.
func AppendStream(b []byte, items message.Properties) []byte {
	return appendValues(b, items, ModifiedUTF8)
}

func appendValues(b []byte, items message.Properties, dialect Dialect) []byte {
	for i := range items {
		b = appendValue(b, &items[i].Value, dialect)
	}
	return b
}

func appendValue(b []byte, v *message.Value, dialect Dialect) []byte {
	switch v.Kind {
	case message.Bool:
		return append(b, boolTag, byte(v.Int))
	case message.Byte:
		return append(b, byteTag, byte(v.Int))
	case message.Char:
		if v.Int > math.MaxUint16 {
			return appendString(b, v.String(), dialect)
		}
		return binary.BigEndian.AppendUint16(append(b, charTag), uint16(v.Int))
	case message.Short:
		return binary.BigEndian.AppendUint16(append(b, shortTag), uint16(v.Int))
	case message.Int:
		return AppendInt32(append(b, intTag), int32(v.Int))
	case message.Long:
		return AppendInt64(append(b, longTag), v.Int)
	case message.Float:
		return AppendInt32(append(b, floatTag), int32(math.Float32bits(float32(v.Float()))))
	case message.Double:
		return AppendInt64(append(b, doubleTag), v.Int)
	case message.String:
		return appendString(b, v.Text, dialect)
	case message.Bytes:
		return append(AppendInt32(append(b, bytesTag), int32(len(v.Text))), v.Text...)
	case message.List:
		return appendValues(AppendInt32(append(b, listTag), int32(len(v.Items))), v.Items, dialect.nested())
	case message.Map:
		return AppendMap(append(b, mapTag), v.Items, dialect.nested())
	default:
		return append(b, nullTag)
	}
}

func appendString(b []byte, text string, dialect Dialect) []byte {
	const shortBytes = math.MaxInt16 / 4 // where the Java client changes to the long form
	switch short := len(text) < shortBytes; {
	case short && dialect&plainShort != 0:
		return append(binary.BigEndian.AppendUint16(append(b, stringTag), uint16(len(text))), text...)
	case short:
		return AppendShortText(append(b, stringTag), text)
	case dialect&plainLong != 0:
		return append(AppendInt32(append(b, longStringTag), int32(len(text))), text...)
	default:
		return AppendLongText(append(b, longStringTag), text)
	}
}
