package record

import (
	"fmt"
	"testing"
)

func TestTheRecentCacheReadsASmallRecordOnce(t *testing.T) {
	var cache recentCache
	for i, step := range []struct {
		id            uint64
		size          int
		forget, reads bool
	}{
		{id: 1, size: 10, reads: true}, {id: 1, size: 10},
		{id: 1 + recentSlots, size: 10, reads: true}, {id: 1, size: 10, reads: true}, // they share a slot
		{id: 1, size: 10, forget: true, reads: true},
		{id: 2, size: recentBytes + 1, reads: true}, {id: 2, size: recentBytes + 1, reads: true},
	} {
		if step.forget {
			cache.forget(step.id)
		}
		want, read := fmt.Sprintf("%*d", step.size, step.id), false
		got, err := cache.get(step.id, func() ([]byte, error) { read = true; return []byte(want), nil })
		if err != nil || string(got) != want || read != step.reads {
			t.Fatalf("step %d: got %.20q and %v, and it read: %v", i, got, err, read)
		}
	}
}
