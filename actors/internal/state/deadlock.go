package state

import "time"

// Transactions that are held at a limit keep their memory. If they have all of it, a consumer that sends as it consumes is
// refused, and never makes the room that they wait for. So one of them is refused in turn.

const (
	// A hold that is younger may well end by itself.
	deadlockAfter = 5 * time.Second
	// A refusal of a consumer that is older says nothing of the present.
	starvedFor = time.Second
)

// NoteStarvedConsumer is told that a client with unsettled deliveries was refused for want of memory. It needs no lock.
func (g *Group) NoteStarvedConsumer() { g.flow.starvedAt.Store(g.Now()) }

// mustGiveWay reports whether a producer's held transaction is to be refused. That is true once for each starved consumer.
func (f *flow) mustGiveWay(from *Producer, now int64) bool {
	h, starvedAt := f.holds.producers[from], f.starvedAt.Load()
	return h != nil && h.Transaction && now-h.Since >= deadlockAfter.Milliseconds() &&
		starvedAt != 0 && now-starvedAt <= starvedFor.Milliseconds() && f.starvedAt.CompareAndSwap(starvedAt, 0)
}
