package host

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// Each task waits for all the others to begin, which only an unbounded pool allows.
func TestABlockedTaskDelaysNoOther(t *testing.T) {
	const tasks = 10 * maxParked
	var w workers
	for range 3 {
		var begun, ended sync.WaitGroup
		begun.Add(tasks)
		ended.Add(tasks)
		for range tasks {
			w.run(func() {
				begun.Done()
				begun.Wait()
				ended.Done()
			})
		}
		ended.Wait()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.parked) > maxParked || len(w.tasks) > 0 {
		t.Errorf("%d goroutines are parked, and %d tasks are left", len(w.parked), len(w.tasks))
	}
}

func TestABriefStallMakesFewGoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const tasks = 1000
		var w workers
		var begun atomic.Int32
		stall := make(chan struct{})
		for range tasks {
			w.run(func() {
				begun.Add(1)
				<-stall
				runtime.Goexit() // a parked worker would outlive the bubble
			})
		}
		if synctest.Wait(); begun.Load() > firstBurst {
			t.Errorf("%d tasks began at once", begun.Load())
		}
		time.Sleep(8 * burstPause)
		if synctest.Wait(); begun.Load() != tasks {
			t.Errorf("only %d tasks began while the stall went on", begun.Load())
		}
		close(stall)
	})
}
