package amqpdata

import (
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"actormq/internal/base/message"
)

// Converter turns AMQP's values into JMS's. It bounds how many it makes,
// since one byte can stand for a value that takes eighty in memory.
type Converter struct {
	// Limit is how many items of lists, maps and arrays it converts, nested ones included.
	Limit int
	used  int
}

// Err reports whether the limit was passed, and so the results are incomplete.
func (c *Converter) Err() error {
	if c.used > c.Limit {
		return fmt.Errorf("more than %d values", c.Limit)
	}
	return nil
}

// jmsKinds gives an unsigned integer the next wider type.
var jmsKinds = [...]message.ValueKind{
	Ubyte: message.Short, Ushort: message.Int, Uint: message.Long, Ulong: message.Long,
	Byte: message.Byte, Short: message.Short, Int: message.Int, Long: message.Long, Timestamp: message.Long,
}

// Value converts a value, and copies all that it keeps.
func (c *Converter) Value(v Value) message.Value {
	if n, ok := v.Integer(); ok {
		if v.kind == Ulong && n < 0 {
			return message.StringValue(strconv.FormatUint(uint64(n), 10))
		}
		return message.Value{Kind: jmsKinds[v.kind], Int: n}
	}
	switch v.kind {
	case Bool:
		return message.BoolValue(v.isTrue())
	case Float:
		return message.FloatValue(message.Float, float64(math.Float32frombits(uint32(unsigned(v.data)))))
	case Double:
		return message.Value{Kind: message.Double, Int: int64(unsigned(v.data))}
	case Char:
		return message.Value{Kind: message.Char, Int: int64(validRune(unsigned(v.data)))}
	case UUID:
		id := v.data
		return message.StringValue(fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]))
	case String, Symbol:
		return message.StringValue(string(v.Bytes()))
	case Binary, Decimal:
		return message.Value{Kind: message.Bytes, Text: string(v.Bytes())}
	case List, Array:
		return message.Value{Kind: message.List, Items: c.Append(nil, v)}
	case Map:
		return message.Value{Kind: message.Map, Items: c.Append(nil, v)}
	case Described:
		_, inner := v.Describe()
		return c.Value(inner)
	}
	return message.Value{}
}

// Append converts what a list, map or array holds. A map's keys become text.
func (c *Converter) Append(to message.Properties, v Value) message.Properties {
	for items := v.Items(); items.More(); {
		if c.used++; c.used > c.Limit {
			break
		}
		var name string
		if v.kind == Map {
			name = c.Value(items.Next()).String()
		}
		to = append(to, message.Property{Name: name, Value: c.Value(items.Next())})
	}
	return to
}

func validRune(n uint64) rune {
	if n > utf8.MaxRune || !utf8.ValidRune(rune(n)) {
		return utf8.RuneError
	}
	return rune(n)
}

var jmsCodes = [...]byte{
	message.Null: codeNull, message.Byte: codeByte, message.Short: codeShort, message.Int: codeInt,
	message.Long: codeLong, message.Double: codeDouble,
}

// Value writes one of JMS's values.
func (w *Writer) Value(v message.Value) {
	switch v.Kind {
	case message.Bool:
		w.Bool(v.Int != 0)
	case message.Char:
		w.fixed(codeChar, uint64(validRune(uint64(v.Int))))
	case message.Float:
		w.fixed(codeFloat, uint64(math.Float32bits(float32(v.Float()))))
	case message.String:
		w.String(v.Text)
	case message.Bytes:
		w.Binary([]byte(v.Text))
	case message.List:
		list := w.List()
		for i := range v.Items {
			w.Value(v.Items[i].Value)
		}
		w.Close(list)
	case message.Map:
		entries := w.Map()
		w.Entries(v.Items)
		w.Close(entries)
	default:
		w.fixed(jmsCodes[v.Kind], uint64(v.Int))
	}
}

// Entries writes into an open map. Of a repeated name only the first value counts, since keys must differ.
func (w *Writer) Entries(entries message.Properties) {
	seen := make(map[string]struct{})
	for i := range entries {
		if _, repeated := seen[entries[i].Name]; !repeated {
			seen[entries[i].Name] = struct{}{}
			w.String(entries[i].Name)
			w.Value(entries[i].Value)
		}
	}
}
