package node

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// headroomBytes of garbage may gather between collections, however small the live heap.
	// The broker keeps little and allocates fast, so Go's default would collect all the time.
	headroomBytes = 48 << 20
	// Less allocation than this between two looks is a quiet spell.
	quietBytes = 256 << 10
	// leastRelease of garbage is worth a collection in a quiet spell.
	leastRelease = 2 << 20
	lookEvery    = 500 * time.Millisecond
)

// ThinHeapProfile has the heap profile take fewer samples, unless GODEBUG has set their rate. At Go's default they cost
// 2% of a busy broker's time. Call it before the node starts: the rate has no lock, and a profile scales all its samples by the last one.
func ThinHeapProfile() {
	const bytesPerSample, goDefault = 4 << 20, 512 << 10
	if runtime.MemProfileRate == goDefault {
		runtime.MemProfileRate = bytesPerSample
	}
}

// TuneMemory paces the garbage collector, and gives memory back to the system when a burst
// is over, until ctx ends. It leaves the collector alone if GOGC is set.
func TuneMemory(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	var lastLook, lastRelease uint64
	var percent int
	looks := time.NewTicker(lookEvery)
	defer looks.Stop()
	for {
		metrics.Read(samples)
		live, allocated := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		if wanted := gcPercent(live); wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
		if garbage := allocated - lastRelease; allocated-lastLook < quietBytes && garbage > max(leastRelease, live/16) {
			if garbage > headroomBytes/2 {
				runtime.GC() // the burst has filled the pools, which take two collections to empty
			}
			debug.FreeOSMemory()
			lastRelease = allocated
		}
		lastLook = allocated
		select {
		case <-looks.C:
		case <-ctx.Done():
			return
		}
	}
}

// gcPercent is capped, since the live heap may grow a lot before the next look.
func gcPercent(live uint64) int {
	const mostPercent = 500
	headroom := max(headroomBytes, live/3) // a large heap is mostly sessions and subscriptions, which stay
	return int(min(100*headroom/max(live, 1), mostPercent))
}
