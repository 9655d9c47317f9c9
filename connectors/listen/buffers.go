package listen

import "sync"

// A chunk holds one read. There are several sizes so that a crowd of
// clients that each sent a few bytes does not hold 64 KiB apiece.
type chunk struct {
	bytes []byte
	pool  *sync.Pool
}

const (
	smallChunk  = 1 << 10
	mediumChunk = 16 << 10 // a TLS record
	largeChunk  = 64 << 10
	// maxLent is how many chunks a socket lends out before it stops reading.
	maxLent = 4
)

var smallChunks, mediumChunks, largeChunks sync.Pool

// newChunk returns a chunk of at least size bytes, up to largeChunk.
func newChunk(size int) *chunk {
	var pool *sync.Pool
	switch {
	case size <= smallChunk:
		pool, size = &smallChunks, smallChunk
	case size <= mediumChunk:
		pool, size = &mediumChunks, mediumChunk
	default:
		pool, size = &largeChunks, largeChunk
	}
	if c, ok := pool.Get().(*chunk); ok {
		return c
	}
	return &chunk{make([]byte, size), pool}
}

func (c *chunk) free() { c.pool.Put(c) }

// shrink returns the chunk's first n bytes in the smallest chunk that holds them.
func (c *chunk) shrink(n int) *chunk {
	if n > mediumChunk {
		return c
	}
	defer c.free()
	small := newChunk(n)
	copy(small.bytes, c.bytes[:n])
	return small
}

// loans are the chunks given to Events.Received and not yet consumed, oldest first.
type loans struct {
	chunks       [maxLent]*chunk
	first, count uint8
}

func (l *loans) full() bool { return l.count == maxLent }

func (l *loans) add(c *chunk) {
	l.chunks[(l.first+l.count)%maxLent] = c
	l.count++
}

func (l *loans) freeOldest() {
	if l.count == 0 {
		panic("listen: Consumed without Received")
	}
	l.chunks[l.first].free()
	l.chunks[l.first] = nil
	l.first = (l.first + 1) % maxLent
	l.count--
}
