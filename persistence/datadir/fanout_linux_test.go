package datadir_test

import (
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"actormq/persistence"
	"actormq/persistence/datadir"
	"actormq/persistence/keys"
	"actormq/persistence/storetest"
)

const copiesPerBatch = 2500

// stream commits batches of copies, two at a time. Copy n is for session n mod sessions.
func stream(b *testing.B, h persistence.Handle, sessions, copies int, value []byte) {
	window, totals := make(chan struct{}, 2), make([]byte, 25)
	for n := 0; n < copies; {
		batch, slab := make(persistence.Batch, 0, 2*copiesPerBatch), make([]byte, 0, 26*copiesPerBatch)
		for end := min(n+copiesPerBatch, copies); n < end; n++ {
			box, at := uint64(n%sessions), len(slab)
			slab = keys.Append(keys.Append(slab, keys.Message, box, uint64(n/sessions)), keys.Totals, box)
			batch = append(batch,
				persistence.Entry{Key: slab[at : at+keys.MessageKeyBytes], Value: value},
				persistence.Entry{Key: slab[at+keys.MessageKeyBytes:], Value: totals})
		}
		window <- struct{}{}
		h.Submit(batch, func(persistence.Index, error) { <-window })
	}
	must(b, storetest.Barrier(h))
}

// BenchmarkFanOut times a copy of a publish to many offline sessions. Run it with -benchtime 2000000x.
func BenchmarkFanOut(b *testing.B) {
	wide(b, nil, fanOut)
}

// BenchmarkFanOutDrain times the read and the delete of a copy, as the sessions return one by one.
func BenchmarkFanOutDrain(b *testing.B) {
	wide(b, fanOut, func(b *testing.B, h persistence.Handle, sessions int) {
		window := make(chan struct{}, 256)
		for box := range uint64(min(sessions, b.N)) {
			page, err := h.Scan(persistence.Range{Prefix: keys.Of(keys.Message, box), Limit: 4096})
			must(b, err)
			window <- struct{}{}
			h.Submit(run(box, 0, len(page), nil), func(persistence.Index, error) { <-window })
		}
		must(b, storetest.Barrier(h))
	})
}

// BenchmarkFanOutExpiry times the delete of a copy, in the order in which they were written.
func BenchmarkFanOutExpiry(b *testing.B) {
	wide(b, fanOut, func(b *testing.B, h persistence.Handle, sessions int) { stream(b, h, sessions, b.N, nil) })
}

func fanOut(b *testing.B, h persistence.Handle, sessions int) {
	stream(b, h, sessions, b.N, make([]byte, 25))
}

// wide runs one group's work beside a quiet group, and reports that group's round trips and the peak growth of memory.
func wide(b *testing.B, prepare, work func(b *testing.B, h persistence.Handle, sessions int)) {
	for _, sessions := range []int{20_000, 100_000} {
		b.Run(fmt.Sprint(sessions), func(b *testing.B) {
			debug.FreeOSMemory()
			base := anonymousBytes(b)
			store := open(b, b.TempDir(), datadir.Options{})
			h, quiet := storetest.Open(b, store, 1), storetest.Open(b, store, 2)
			if prepare != nil {
				prepare(b, h, sessions)
				debug.FreeOSMemory()
			}
			var trips []time.Duration
			var peak, live int64
			heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
			var watcher sync.WaitGroup
			done := make(chan struct{})
			watcher.Go(func() {
				for i := uint64(0); ; i++ {
					started := time.Now()
					if _, err := storetest.Try(quiet, run(1, i, 1, make([]byte, 100))); err != nil {
						b.Error(err)
					}
					trips, peak = append(trips, time.Since(started)), max(peak, anonymousBytes(b))
					metrics.Read(heap)
					live = max(live, int64(heap[0].Value.Uint64()))
					quiet.Submit(run(1, i, 1, nil), nil)
					select {
					case <-done:
						return
					case <-time.After(2 * time.Millisecond):
					}
				}
			})
			b.ResetTimer()
			work(b, h, sessions)
			b.StopTimer()
			close(done)
			watcher.Wait()
			slices.Sort(trips)
			b.ReportMetric(trips[len(trips)*99/100].Seconds()*1000, "quiet-p99-ms")
			b.ReportMetric(trips[len(trips)-1].Seconds()*1000, "quiet-worst-ms")
			b.ReportMetric(float64(peak-base)/1e6, "memory-MB")
			b.ReportMetric(float64(live)/1e6, "live-heap-MB")
			b.ReportMetric(float64(store.Stats().AllocatedBytes)/1e6, "disk-MB")
		})
	}
}

var rssAnon = regexp.MustCompile(`RssAnon:\s*(\d+) kB`)

func anonymousBytes(b *testing.B) int64 {
	status, err := os.ReadFile("/proc/self/status")
	match := rssAnon.FindSubmatch(status)
	if match == nil {
		b.Errorf("cannot read the process's memory: %v", err)
		return 0
	}
	kilobytes, _ := strconv.ParseInt(string(match[1]), 10, 64) // it is all digits
	return kilobytes << 10
}
