package body

import (
	"hash/maphash"
	"runtime"
	"sync"
	"unsafe"
	"weak"

	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
)

// Form names what a conversion makes of a body.
type Form uint8

// The forms.
const (
	plainForm Form = iota
	AMQPForm
	firstOpenWireForm
)

// OpenWireForm is the form for OpenWire's clients of one dialect.
func OpenWireForm(dialect javadata.Dialect) Form { return firstOpenWireForm + Form(dialect) }

// SharedBytes is the size from which the result of a conversion is shared.
const SharedBytes = 64 << 10

// source identifies a conversion by what goes into it, since a message may be read from disk more than once.
type source struct {
	id       message.ID
	hash     uint64
	kind     message.BodyKind
	encoding message.Encoding
	form     Form
}

// conversion refers to its result without keeping it: the sockets that have yet to send it do that.
type conversion struct {
	mu     sync.Mutex // held while converting
	start  weak.Pointer[byte]
	length int
}

var (
	conversions sync.Map // source to *conversion
	seed        = maphash.MakeSeed()
)

// Shared returns what convert makes of the body. While a large result is in use anywhere,
// all who ask for the same form of the same message get those same bytes, so they must never change.
func Shared(m *message.Message, form Form, convert func() ([]byte, error)) ([]byte, error) {
	if len(m.Body) < SharedBytes && m.Encoding != message.OpenWireZlib {
		return convert()
	}
	key := source{m.ID, maphash.Bytes(seed, m.Body), m.Kind, m.Encoding, form}
	for {
		fresh := new(conversion)
		fresh.mu.Lock()
		found, known := conversions.LoadOrStore(key, fresh)
		if !known {
			return fresh.run(key, convert)
		}
		if content := found.(*conversion).await(); content != nil {
			return content, nil
		}
		conversions.CompareAndDelete(key, found)
	}
}

func (c *conversion) run(key source, convert func() ([]byte, error)) ([]byte, error) {
	defer c.mu.Unlock()
	content, err := convert()
	if err != nil || len(content) < SharedBytes {
		conversions.CompareAndDelete(key, c)
		return content, err
	}
	c.start, c.length = weak.Make(&content[0]), len(content)
	runtime.AddCleanup(&content[0], func(key source) { conversions.CompareAndDelete(key, c) }, key)
	return content, nil
}

// await returns the result, or nil if it is no longer in use.
func (c *conversion) await() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	if start := c.start.Value(); start != nil {
		return unsafe.Slice(start, c.length)
	}
	return nil
}
