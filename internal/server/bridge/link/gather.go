package link

import (
	"net"
	"sync"
	"time"
)

// Some brokers write each confirmation by itself. To be woken for each costs both sides more than the messages do.
// So while many are due, the socket reports input only once several have come, or gatherTime has passed.
const (
	manyDue     = 128
	gatherBytes = 256 // 64 PUBACKs
	gatherTime  = 2 * time.Millisecond
)

// gatheringConn is a TCP connection that does so.
type gatheringConn struct {
	*net.TCPConn
	due func() int // confirmations

	mu        sync.Mutex
	gathering bool
	timer     *time.Timer
}

func (c *gatheringConn) Read(p []byte) (int, error) {
	c.gather(c.due() >= manyDue)
	return c.TCPConn.Read(p)
}

func (c *gatheringConn) gather(on bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case on == c.gathering:
		return
	case !on:
		setLowWater(c.TCPConn, 1)
	case c.timer == nil:
		c.timer = time.AfterFunc(gatherTime, func() { c.gather(false) })
		setLowWater(c.TCPConn, gatherBytes)
	default:
		c.timer.Reset(gatherTime)
		setLowWater(c.TCPConn, gatherBytes)
	}
	c.gathering = on
}
