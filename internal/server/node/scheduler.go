package node

import (
	"context"
	"os"
	"runtime"
	"time"
)

const (
	// fanOutThreads covers a checkpoint, two compactions, the collector, the fan-out, and one for everybody else.
	fanOutThreads = 6
	// fanOutAftermath is about how long the store goes on working after a fan-out.
	fanOutAftermath = 10 * time.Second
	fanOutLookEvery = 250 * time.Millisecond
)

// TuneScheduler has a small machine run more threads than it has processors while there are wide fan-outs, until ctx ends.
// Go lets a busy goroutine keep a processor for 10 ms, so another group's round trip would queue behind the store's work at every
// hop, whereas the kernel runs first a thread that has just woken. At other times the extra threads would only cost throughput.
// It does nothing if GOMAXPROCS is set, or under a CPU quota, which more threads would use up sooner.
func (n *Node) TuneScheduler(ctx context.Context) {
	if threads := runtime.GOMAXPROCS(0); os.Getenv("GOMAXPROCS") != "" || threads < runtime.NumCPU() || threads >= fanOutThreads {
		return
	}
	looks := time.NewTicker(fanOutLookEvery)
	defer looks.Stop()
	var seen uint64
	var until time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-looks.C:
			if begun := n.Broker.WideFanOuts(); begun != seen {
				seen, until = begun, now.Add(fanOutAftermath)
				runtime.GOMAXPROCS(fanOutThreads)
			} else if !until.IsZero() && now.After(until) {
				until = time.Time{}
				runtime.SetDefaultGOMAXPROCS()
			}
		}
	}
}
