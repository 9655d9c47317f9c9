package conn

import (
	"fmt"
	"sync"
	"time"

	"actormq/actors"
)

const (
	// congestedBytes of output stop deliveries until the socket has taken them.
	congestedBytes = 128 << 10
	// A client that does not read is not read either, once this much of replies has piled up.
	deafBytes = 1 << 20
	// It is closed once this much has, since not all that it is sent is a reply.
	maxPiledBytes = 64 << 20
	// A body of this size is sent from where it lies. A smaller one is cheaper to copy than to give a write of its own.
	splicedBytes = 64 << 10
	// overQuotaTime is how long a client may leave unread what its group has no memory for.
	overQuotaTime = 10 * time.Second
)

var errDeaf = fmt.Errorf("%w: the client has left %d bytes unread", actors.ErrQuota, maxPiledBytes)

// output is the state of what is sent, beside Conn.Out.
type output struct {
	buffer     *[]byte  // Out's, from the pool
	splices    []Splice // the bodies that belong in Out
	spliced    int      // their bytes
	unsent     int      // bytes waiting in the socket
	piled      int      // bytes written since it was last empty
	charged    int      // those that count against the group's memory quota
	drains     uint32   // how often it has become empty
	overflowed bool     // writing stopped because Out was full
	waiters    []func() // for the end of a congestion
}

// outBuffers are lent to connections for one run of letters, so an idle one holds none.
// Few are out at once, so each keeps the size that the busiest connection has given it.
var outBuffers = sync.Pool{New: func() any {
	buffer := make([]byte, 0, 4<<10)
	return &buffer
}}

// AppendBody is append for a message's body, where out is Out with the start of a frame.
// A large body is left out of the result and sent from where it lies, so it must never change.
func (c *Conn) AppendBody(out, body []byte) []byte {
	if len(body) < splicedBytes {
		return append(out, body...)
	}
	c.splices, c.spliced = append(c.splices, Splice{len(out), body}), c.spliced+len(body)
	return out
}

// Retract takes back what has been appended since Out had this length.
func (c *Conn) Retract(length int) {
	c.Out = c.Out[:length]
	for last := len(c.splices) - 1; last >= 0 && c.splices[last].At > length; last-- {
		c.spliced -= len(c.splices[last].Body)
		c.splices = c.splices[:last]
	}
}

// Congested reports whether all that can wait has to, until the socket has taken what there is.
func (c *Conn) Congested() bool {
	if len(c.Out)+c.spliced >= congestedBytes {
		c.overflowed = true
		return true
	}
	return c.unsent > 0 || c.closed
}

// AfterCongestion runs work once, when Congested has become false.
func (c *Conn) AfterCongestion(work func()) { c.waiters = append(c.waiters, work) }

func (c *Conn) wakeWaiters() {
	for len(c.waiters) > 0 && !c.Congested() {
		work := c.waiters[0]
		if c.waiters = c.waiters[1:]; len(c.waiters) == 0 {
			c.waiters = nil
		}
		work()
	}
}

func (c *Conn) borrowOut() {
	if c.Out == nil {
		c.buffer = outBuffers.Get().(*[]byte)
		c.Out = (*c.buffer)[:0]
	}
}

func (c *Conn) returnOut() {
	if c.buffer != nil && cap(c.Out) <= 2*congestedBytes {
		*c.buffer = c.Out
		outBuffers.Put(c.buffer)
	}
	c.Out, c.buffer = nil, nil
}

func (c *Conn) write() {
	if size := len(c.Out) + c.spliced; size > 0 && !c.hungUp && !c.muted {
		if c.unsent > 0 {
			c.piled += size
		}
		c.unsent, c.spoke = c.socket.Write(c.Out, c.splices...), true
		if c.client != nil {
			c.client.Group().Traffic.BytesOut.Add(int64(size))
		}
		if copied := min(len(c.Out), c.unsent); copied >= chargedBytes {
			c.chargeUnsent(copied)
		}
	}
	c.Out, c.splices, c.spliced = c.Out[:0], nil, 0
	if c.piled > maxPiledBytes {
		c.Close(errDeaf)
	}
}

// chargeUnsent accounts for a large frame that is this connection's alone, such as one with megabytes of headers.
// A client that reads is served even when the group has no room.
func (c *Conn) chargeUnsent(bytes int) {
	err := c.Reserve(bytes)
	if err == nil {
		c.charged += bytes
		return
	}
	drains := c.drains
	c.AfterFunc(overQuotaTime, func() {
		if c.drains == drains {
			c.Close(fmt.Errorf("the client has left a large message unread: %w", err))
		}
	})
}

func (c *Conn) drained() {
	_ = c.Reserve(-c.charged) // giving back cannot fail
	c.unsent, c.piled, c.charged = 0, 0, 0
	c.drains++
}
