package amqpdata

import (
	"errors"
	"fmt"
	"math"
)

// Items reads in turn the fields of a list, the elements of an array, or the keys and values of a map.
// Past the end all are null, as absent fields are. The first mistake is kept for Err.
type Items struct {
	rest    []byte
	left    uint32
	read    uint32
	element byte // the code that an array's elements share
	err     error
}

// Items returns what a list, map or array holds. Any other value holds nothing.
func (v Value) Items() Items {
	if v.code < codeList8 {
		return Items{}
	}
	width := widths[v.code>>4]
	if len(v.data) < 2*width {
		return Items{err: errShort}
	}
	items := Items{left: uint32(unsigned(v.data[width : 2*width])), rest: v.data[2*width:]}
	if v.kind == Array && (items.left > 0 || len(items.rest) > 0) { // some encoders give an empty one no code
		items.readElementCode()
	}
	return items
}

// Fields is Items for a value that has to be a list.
func (v Value) Fields() Items {
	if v.kind != List {
		return Items{err: errors.New("a list of fields was expected")}
	}
	return v.Items()
}

func (it *Items) readElementCode() {
	for len(it.rest) > 0 && it.rest[0] == codeDescribed {
		var err error
		if it.rest, err = skipDescriptor(it.rest[1:]); err != nil {
			it.fail(err)
		}
	}
	if len(it.rest) == 0 {
		it.fail(errShort)
		return
	}
	it.element, it.rest = it.rest[0], it.rest[1:]
}

func (it *Items) fail(err error) {
	if it.left = 0; it.err == nil {
		it.err = err
	}
}

// Err returns the first mistake.
func (it *Items) Err() error { return it.err }

// More reports whether any item is left.
func (it *Items) More() bool { return it.left > 0 }

// Next returns the next item.
func (it *Items) Next() (v Value) {
	if it.read++; it.left == 0 {
		return Value{}
	}
	it.left--
	var err error
	if it.element != 0 {
		v, it.rest, err = cutData(it.element, it.rest, 0)
	} else {
		v, it.rest, err = cut(it.rest, 0)
	}
	if err != nil {
		it.fail(err)
	}
	return v
}

// Skip passes over some items.
func (it *Items) Skip(count int) {
	for range count {
		it.Next()
	}
}

// Of returns the next item, which has to be null or of a type from first to last.
func (it *Items) Of(first, last Type) Value {
	v := it.Next()
	if !v.IsNull() && (v.kind < first || v.kind > last) {
		it.fail(fmt.Errorf("field %d has the wrong type", it.read))
		return Value{}
	}
	return v
}

// Bool reads a boolean. Null is false.
func (it *Items) Bool() bool { return it.Of(Bool, Bool).isTrue() }

// OptionalUint reads an unsigned number of up to 32 bits, and reports whether there was one.
func (it *Items) OptionalUint() (uint32, bool) {
	v := it.Of(Ubyte, Uint)
	return uint32(unsigned(v.data)), !v.IsNull()
}

// Uint is OptionalUint with a default.
func (it *Items) Uint(absent uint32) uint32 {
	if n, ok := it.OptionalUint(); ok {
		return n
	}
	return absent
}

// MandatoryUint is OptionalUint for a field that may not be null.
func (it *Items) MandatoryUint() uint32 {
	n, ok := it.OptionalUint()
	if !ok {
		it.fail(fmt.Errorf("field %d is mandatory", it.read))
	}
	return n
}

// Size reads an unsigned number, up to the most that an int holds everywhere. Null is 0.
func (it *Items) Size() int { return int(min(unsigned(it.Of(Ubyte, Ulong).data), math.MaxInt32)) }

// Timestamp reads a time in epoch ms. Null is 0.
func (it *Items) Timestamp() int64 {
	ms, _ := it.Of(Long, Timestamp).Integer()
	return ms
}

// Bytes reads a binary, string or symbol. Only null is nil.
func (it *Items) Bytes() []byte { return it.Of(Binary, Symbol).Bytes() }

// Text reads a string or a symbol.
func (it *Items) Text() string { return string(it.Of(String, Symbol).Bytes()) }
