package queue

import (
	"sync/atomic"

	"actormq/actors/backlog"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
)

// Credit is what a consumer can still take. It is one figure however many queues it reads: their dispatchers
// draw on it directly, and one that finds none says so and then waits to be woken. So a queue
// without messages costs the consumer nothing. It is safe for concurrent use.
type Credit struct{ count, bytes atomic.Int64 }

// Add gives more, or with negative numbers takes some back.
func (c *Credit) Add(more state.Amount) {
	c.bytes.Add(more.Bytes)
	c.count.Add(more.Count)
}

// Left is the number of messages that it is good for now.
func (c *Credit) Left() int64 {
	if c.bytes.Load() <= 0 {
		return 0
	}
	return c.count.Load()
}

// WindowBytes is how far a consumer's queues may run ahead of what it has put on the wire.
func WindowBytes(g *state.Group) int { return 1 << 20 >> g.Memory.Shrink(memory.Ample) }

// consumer is a link as its dispatcher sees it. It implements backlog.Credit and backlog.Filter.
type consumer struct {
	backlog.Consumer
	group  *state.Group
	link   *state.Link
	credit *Credit
	// heard counts the returned messages that the dispatcher knows of. While a report of
	// others is on its way, it takes nothing, or a later message would overtake them.
	heard  int64
	unsent state.Amount // taken, and not yet handed over
	drain  uint64       // the last that was asked for
}

func (c *consumer) Available() bool { return c.credit.Left() > 0 }

func (c *consumer) Take(bytes int32) bool {
	for {
		left := c.credit.count.Load()
		if left <= 0 || c.link.Returns.Load() != c.heard {
			return false
		}
		if c.credit.count.CompareAndSwap(left, left-1) {
			break
		}
	}
	c.credit.bytes.Add(-int64(bytes))
	c.unsent = c.unsent.Plus(1, int64(bytes))
	return true
}

func (c *consumer) String() string { return c.link.Selector.String() }

func (c *consumer) Matches(m *message.Message, deliveryCount int) bool {
	c.group.CrashIfAsked(m)
	return c.group.Selectors.Matches(c.link.Selector, m, deliveryCount)
}
