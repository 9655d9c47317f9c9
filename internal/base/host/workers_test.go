package host

import (
	"sync"
	"testing"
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
