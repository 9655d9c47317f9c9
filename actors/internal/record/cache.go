package record

import (
	"maps"
	"sync"
	"unsafe"
	"weak"
)

// cachedBytes is the size from which all who read a shared message get the same bytes.
const cachedBytes = 16 << 10

// recordCache finds records that something still holds a part of, such as a body in a stalled
// socket. It keeps none alive itself. It is safe for concurrent use.
type recordCache struct {
	mu      sync.Mutex
	records map[uint64]weakBytes
	pruneAt int
}

type weakBytes struct {
	first  weak.Pointer[byte]
	length int
}

func (c *recordCache) get(id uint64, read func() ([]byte, error)) ([]byte, error) {
	c.mu.Lock() // through the read, so that two readers never make two copies
	defer c.mu.Unlock()
	known := c.records[id]
	if first := known.first.Value(); first != nil {
		return unsafe.Slice(first, known.length), nil
	}
	record, err := read()
	if len(record) == 0 {
		return nil, err
	}
	if len(c.records) >= c.pruneAt {
		maps.DeleteFunc(c.records, func(_ uint64, b weakBytes) bool { return b.first.Value() == nil })
		c.pruneAt = 2*len(c.records) + 64
	}
	if c.records == nil {
		c.records = make(map[uint64]weakBytes)
	}
	c.records[id] = weakBytes{weak.Make(&record[0]), len(record)}
	return record, nil
}
