package conn

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"actormq/actors"
	"actormq/actors/mail"
)

const (
	// congestedBytes of output stop deliveries until the socket has taken them.
	congestedBytes = 128 << 10
	// A client that does not read is not read either, once this much of replies has piled up.
	deafBytes = 1 << 20
	// It is closed once this much has, since not all that it is sent is a reply.
	maxPiledBytes = 64 << 20
)

var errDeaf = fmt.Errorf("%w: the client has left %d bytes unread", actors.ErrQuota, maxPiledBytes)

// The connection's own letters.
type (
	received struct {
		mail.Stamp
		data []byte
	}
	drained struct{ mail.Stamp }
	hungUp  struct {
		mail.Stamp
		err error
	}
	call struct {
		mail.Stamp
		work func()
	}
)

// events turns what the socket reports into letters.
type events Conn

func (e *events) Received(p []byte) { e.ref.Send(&received{data: p}) }
func (e *events) Drained()          { e.ref.Send(&drained{}) }
func (e *events) Closed(err error)  { e.ref.Send(&hungUp{err: err}) }

// wire is the connection as its Client sees it.
type wire Conn

func (w *wire) Close(cause error) { (*Conn)(w).Close(cause) }

func (w *wire) Congested() bool {
	if len(w.Out) >= congestedBytes {
		w.overflowed = true
		return true
	}
	return w.unsent > 0 || w.closed
}

// behavior is the connection as an actor. Every incarnation shares the one Conn:
// the successor of a failed one has only to close it.
type behavior Conn

// outBuffers are lent to connections for one run of letters, so an idle one holds none.
// Few are out at once, so each can be large enough for the busiest connection.
var outBuffers = sync.Pool{New: func() any {
	buffer := make([]byte, 0, congestedBytes+congestedBytes/4)
	return &buffer
}}

func (b *behavior) Start() {
	c := (*Conn)(b)
	switch {
	case c.failed:
		c.Out = c.Out[:0] // it may end in half a frame
		c.Close(errCrashed)
	case !c.started:
		c.started = true
		c.timers.beginLogin(c)
		c.socket.Start((*events)(c))
		c.protocol, c.speak = c.speak(c), nil
	}
}

func (b *behavior) Failed(mail.Letter) { b.failed = true }

func (b *behavior) Receive(letter mail.Letter) {
	c := (*Conn)(b)
	c.borrowOut()
	switch m := letter.(type) {
	case *received:
		c.timers.heard = true
		c.input.add(c, m.data)
	case *drained:
		c.unsent, c.piled = 0, 0
	case *hungUp:
		c.input.end = m.err
		if c.ended = true; !errors.Is(m.err, io.EOF) {
			c.input.end = fmt.Errorf("%w: %w", io.EOF, m.err)
		}
	case *call:
		if !c.closed {
			m.work()
		}
	default:
		if c.client != nil {
			c.client.Receive(letter)
		}
	}
}

func (c *Conn) borrowOut() {
	if c.Out == nil {
		c.outBuffer = outBuffers.Get().(*[]byte)
		c.Out = (*c.outBuffer)[:0]
	}
}

func (b *behavior) Flush() {
	c := (*Conn)(b)
	c.borrowOut()
	for again := true; again; {
		c.overflowed = false
		c.input.read(c)
		wasLeaving := c.leaving
		if c.client != nil {
			c.client.Flush()
			if c.leaving && c.client.Gone() {
				c.leaving, c.admitting = false, false
			}
		}
		if flusher, ok := c.protocol.(Flusher); ok && !c.closed {
			flusher.Flush()
		}
		c.write()
		again = !c.closed && (c.overflowed && c.unsent == 0 || wasLeaving != c.leaving || c.input.unblocked(c))
	}
	c.returnOut()
	if !c.closed {
		return
	}
	if !c.hungUp {
		c.hungUp = true
		c.socket.Close()
	}
	if c.client != nil {
		c.client.Flush()
	}
	if c.ended && (c.client == nil || c.client.Gone()) {
		c.ref.Rest()
	}
}

func (c *Conn) write() {
	if len(c.Out) > 0 && !c.hungUp {
		if c.unsent > 0 {
			c.piled += len(c.Out)
		}
		c.unsent, c.timers.spoke = c.socket.Write(c.Out), true
		if c.client != nil {
			c.client.Group().Traffic.BytesOut.Add(int64(len(c.Out)))
		}
	}
	if c.piled > maxPiledBytes {
		c.Close(errDeaf)
	}
	c.Out = c.Out[:0]
}

func (c *Conn) returnOut() {
	if c.outBuffer != nil && cap(c.Out) <= 2*congestedBytes {
		*c.outBuffer = c.Out
		outBuffers.Put(c.outBuffer)
	}
	c.Out, c.outBuffer = nil, nil
}
