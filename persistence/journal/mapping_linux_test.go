package journal

import (
	"bytes"
	"testing"

	"actormq/internal/base/host/seeded"
	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/memstore"
)

func TestAQuietJournalGivesItsMemoryBack(t *testing.T) {
	h, disk := seeded.New(1), Folder{Path: t.TempDir()}
	if err := Create(disk, mappedBytes, 1); err != nil {
		t.Fatal(err)
	}
	store, err := Open(disk, memstore.NewState(), commit.Options{Host: h})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	handle, err := store.Open(1)
	if err != nil {
		t.Fatal(err)
	}
	value := bytes.Repeat([]byte("v"), mappedBytes/8)
	held := func() (n int) { // on Linux a released page reads as zeros
		for i := range store.journal.segments {
			n += bytes.Count(store.journal.segments[i].image, value)
		}
		return n
	}
	for spell := range byte(3) {
		for i := range byte(20) {
			handle.Submit(persistence.Batch{{Key: []byte{spell, i}, Value: value}}, func(persistence.Index, error) {})
			h.Run(0)
		}
		busy := held()
		if h.Run(3 * sealAge); busy == 0 || held() > 0 {
			t.Fatalf("the images held %d values while busy, and %d when quiet", busy, held())
		}
	}
	entries, err := handle.Scan(persistence.Range{})
	if err != nil || len(entries) != 60 {
		t.Fatalf("got %d entries, %v", len(entries), err)
	}
	for _, entry := range entries {
		if !bytes.Equal(entry.Value, value) {
			t.Errorf("the value of %v has changed", entry.Key)
		}
	}
}
