package actors

import "sync/atomic"

const (
	// creditWindowBytes is how far a consumer's boxes may run ahead of what it has put on the wire.
	creditWindowBytes = 1 << 20
	// maxWoken is how many starved links are offered the same credit at once.
	maxWoken = 16
)

// credit is what a consumer can still take. It is one figure however many boxes it reads: their actors
// draw on it directly, and one that finds none says so and then waits to be woken. So a box
// without messages costs the consumer nothing.
type credit struct {
	count, bytes atomic.Int64

	// The rest belongs to the connection's actor.
	granted     amount // all that was ever added
	received    int64  // messages that have come from boxes
	passedBytes int64  // of those that are no longer waiting
	starved     fifo[*link]
	woken       int64 // links that have yet to answer
}

func (c *credit) available() bool { return c.count.Load() > 0 && c.bytes.Load() > 0 }

func (c *credit) add(more amount) {
	c.bytes.Add(more.bytes)
	c.count.Add(more.count)
}

// refill brings the credit up to date with what the consumer has room for, and wakes links to use it.
func (c *Consumer) refill() {
	cr := &c.credit
	room := max(c.room()-c.waiting.len(), 0)
	if c.direct.len() > 0 || len(c.released) > 0 { // those go first
		room = 0
	}
	window := int64(creditWindowBytes >> c.client.group.memory.pressure().shrink())
	limit := amount{cr.received + int64(room), cr.passedBytes + window}
	cr.add(limit.plus(-cr.granted.count, -cr.granted.bytes))
	cr.granted = limit
	for cr.starved.len() > 0 && cr.available() && cr.woken < min(cr.count.Load(), maxWoken) {
		l := *cr.starved.first()
		if cr.starved.pop(); l.starved {
			l.starved, l.woken, l.news.wake = false, true, true
			cr.woken++
			l.touch()
		}
	}
}

// answered notes that the link is no longer waiting for its box to use the credit.
func (l *link) answered() {
	if l.woken {
		l.woken = false
		l.consumer.credit.woken--
	}
}

// linkCredit is a consumer's credit as one box's actor draws on it. It implements backlog.Credit.
type linkCredit struct {
	link *link
	// heard counts the returned messages that the actor knows of. While a report of
	// others is on its way, it takes nothing, or a later message would overtake them.
	heard  int64
	unsent amount // taken, and not yet handed over
}

func (c *linkCredit) Available() bool { return c.link.consumer.credit.available() }

func (c *linkCredit) Take(bytes int32) bool {
	shared := &c.link.consumer.credit
	for left := shared.count.Load(); ; left = shared.count.Load() {
		if left <= 0 || c.link.returns.Load() != c.heard {
			return false
		}
		if shared.count.CompareAndSwap(left, left-1) {
			break
		}
	}
	shared.bytes.Add(-int64(bytes))
	c.unsent = c.unsent.plus(1, int64(bytes))
	return true
}
