package record

import (
	"maps"
	"sync"
	"sync/atomic"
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

// The bounds of a recentCache, which come to half a megabyte.
const (
	recentSlots = 256
	recentBytes = 2 << 10
)

// recentCache keeps the small shared messages that were read last. Each subscriber of a broadcast reads the
// same ones, and a look-up in the store costs more than all else of a delivery. It is safe for concurrent use.
type recentCache struct {
	slots atomic.Pointer[[recentSlots]atomic.Pointer[recentRecord]] // made on first use
}

type recentRecord struct {
	id     uint64
	stored []byte
}

func (c *recentCache) get(id uint64, read func() ([]byte, error)) ([]byte, error) {
	if c.slots.Load() == nil {
		c.slots.CompareAndSwap(nil, new([recentSlots]atomic.Pointer[recentRecord]))
	}
	slot := &c.slots.Load()[id%recentSlots]
	if known := slot.Load(); known != nil && known.id == id {
		return known.stored, nil
	}
	stored, err := read()
	if err == nil && len(stored) > 0 && len(stored) <= recentBytes {
		slot.Store(&recentRecord{id, stored})
	}
	return stored, err
}

func (c *recentCache) forget(id uint64) {
	if slots := c.slots.Load(); slots != nil {
		slots[id%recentSlots].Store(nil)
	}
}
