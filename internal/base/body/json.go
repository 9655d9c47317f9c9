package body

import (
	"encoding/base64"
	"fmt"
	"math"
	"unicode/utf8"

	"actormq/internal/base/message"
)

// appendJSON writes an object or an array. Bytes become base64, and NaN and the infinities strings.
func appendJSON(b []byte, items message.Properties, named bool) []byte {
	brackets := "[]"
	if named {
		brackets = "{}"
	}
	b = append(b, brackets[0])
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		if named {
			b = append(appendJSONString(b, item.Name), ':')
		}
		b = appendJSONValue(b, item.Value)
	}
	return append(b, brackets[1])
}

func appendJSONValue(b []byte, v message.Value) []byte {
	switch v.Kind {
	case message.Null:
		return append(b, "null"...)
	case message.String, message.Char:
		return appendJSONString(b, v.String())
	case message.Bytes:
		return append(base64.StdEncoding.AppendEncode(append(b, '"'), []byte(v.Text)), '"')
	case message.List, message.Map:
		return appendJSON(b, v.Items, v.Kind == message.Map)
	case message.Float, message.Double:
		if f := v.Float(); math.IsNaN(f) || math.IsInf(f, 0) {
			return appendJSONString(b, v.String())
		}
	}
	return append(b, v.String()...)
}

func appendJSONString(b []byte, text string) []byte {
	b = append(b, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case r < ' ':
			b = fmt.Appendf(b, `\u%04x`, r)
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return append(b, '"')
}
