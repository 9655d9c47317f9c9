package listen

import (
	"bytes"
	"sync"

	"actormq/connectors/conn"
)

// backlog holds what could not be written at once: copied bytes, and between them bodies that stay where they are.
type backlog struct {
	copied  bytes.Buffer
	splices []conn.Splice // At counts from the first byte that was ever copied
	taken   int           // copied bytes that have left
	size    int
}

var backlogs = sync.Pool{New: func() any { return new(backlog) }}

func newBacklog() *backlog { return backlogs.Get().(*backlog) }

func (b *backlog) free() {
	if b.copied.Cap() <= 1<<20 {
		b.copied.Reset()
		b.splices, b.taken, b.size = nil, 0, 0
		backlogs.Put(b)
	}
}

// add returns the number of bytes that it was given.
func (b *backlog) add(p []byte, splices []conn.Splice) int {
	start, size := b.taken+b.copied.Len(), len(p)
	for _, s := range splices {
		b.splices, size = append(b.splices, conn.Splice{At: start + s.At, Body: s.Body}), size+len(s.Body)
	}
	b.copied.Write(p)
	b.size += size
	return size
}

// first returns the next bytes that lie together, and whether they are of a body.
func (b *backlog) first() (piece []byte, isBody bool) {
	switch {
	case len(b.splices) == 0:
		return b.copied.Bytes(), false
	case b.splices[0].At == b.taken:
		return b.splices[0].Body, true
	}
	return b.copied.Bytes()[:b.splices[0].At-b.taken], false
}

// discard drops the start of what first returns. Its bytes stay valid until the next add.
func (b *backlog) discard(n int) {
	b.size -= n
	if _, isBody := b.first(); !isBody {
		b.copied.Next(n)
		b.taken += n
	} else if s := &b.splices[0]; n < len(s.Body) {
		s.Body = s.Body[n:]
	} else {
		s.Body, b.splices = nil, b.splices[1:]
	}
}

// take is first and discard.
func (b *backlog) take() []byte {
	piece, _ := b.first()
	b.discard(len(piece))
	return piece
}

// writeTo empties the backlog, with one call for each piece.
func (b *backlog) writeTo(write func([]byte) (int, error)) (err error) {
	for b.size > 0 && err == nil {
		_, err = write(b.take())
	}
	return err
}
