package record

import (
	"slices"
	"testing"

	"actormq/internal/base/pack"
)

// In a rolling upgrade, a leader of an earlier release reads all that follows the fixed fields as Starts, and searches those.
func TestAnEarlierReleaseFindsTheSameStarts(t *testing.T) {
	n := Counters{Starts: []int64{100, 200}, Alive: 250, Ends: []int64{90, 150}}
	var read []int64
	for r := pack.NewReader(n.Encode()[len(new(Counters).Encode()):]); r.More(); {
		read = append(read, r.Int())
	}
	firstAfter := func(starts []int64, lastSeen int64) []int64 {
		next, _ := slices.BinarySearch(starts, lastSeen+1)
		return starts[next:]
	}
	for lastSeen := range int64(300) {
		if got, want := firstAfter(read, lastSeen), firstAfter(n.Starts, lastSeen); !slices.Equal(got, want) {
			t.Fatalf("after %d it finds the starts %v, not %v", lastSeen, got, want)
		}
	}
}
