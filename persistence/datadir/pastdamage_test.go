package datadir_test

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"actormq/persistence"
	"actormq/persistence/datadir"
	"actormq/persistence/keys"
	"actormq/persistence/storetest"
)

// Box 1 has packs of small messages, box 2 has blobs, and each has a record that is alone in its pack.
func boxes() persistence.Batch {
	return slices.Concat(messages(1, 0, 600, 500), messages(2, 0, 20, 300<<10), persistence.Batch{
		{Key: keys.Of(keys.Box, 1), Value: storetest.Noise(1001, 200)},
		{Key: keys.Of(keys.Box, 2), Value: storetest.Noise(1002, 200)},
	})
}

// damagedStore returns an open store with the records of boxes, of whose value logs one was changed.
func damagedStore(t *testing.T, holds []byte, change func([]byte, int) []byte) (store *datadir.Store, dir, file string) {
	dir = t.TempDir()
	store = open(t, dir, small)
	storetest.Commit(t, storetest.Open(t, store, 1), boxes())
	must(t, store.Close())
	file, _ = spoil(t, filepath.Join(dir, "store/state/*.vlog"), holds, change)
	return open(t, dir, datadir.Options{Guard: small.Guard, Fatal: func(err error) { t.Errorf("the store failed: %v", err) }}), dir, file
}

func TestDamagedDataCanBeDeleted(t *testing.T) {
	for name, c := range map[string]struct {
		holds  []byte
		change func([]byte, int) []byte
		names  string
	}{
		"bit in a message":      {storetest.Noise(300, 500), flip, "message 300 of box 1 in group 1"},
		"bit in a lone record":  {storetest.Noise(1001, 200), flip, "kind B of box 1 in group 1"},
		"bit in a large value":  {storetest.Noise(3, 300<<10)[270<<10:], flip, "message 3 of box 2 in group 1"},
		"bit in a blob's place": {keys.Of(keys.Message, 2, 19), func(b []byte, at int) []byte { return flip(b, at+60) }, "of box 2 in group 1"},
		"zeroed log":            {keys.Of(keys.Message, 2, 19), zero, "in group 1"},
		"missing log":           {storetest.Noise(300, 500), remove, "in group 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store, dir, file := damagedStore(t, c.holds, c.change)
			h, model := storetest.Open(t, store, 1), storetest.Model{}
			if _, err := h.Scan(persistence.Range{}); !errors.Is(err, persistence.ErrDamaged) || !strings.Contains(err.Error(), file) || !strings.Contains(err.Error(), c.names) {
				t.Fatalf("a scan: %v; want it to name %s and %q", err, file, c.names)
			}
			model.Apply(boxes())
			for r := (persistence.Range{Limit: 70, PastDamage: true}); ; {
				page, err := h.Scan(r)
				if must(t, err); len(page) == 0 {
					break
				}
				var deletes persistence.Batch
				for _, entry := range page {
					if entry.Value != nil && !bytes.Equal(entry.Value, model[string(entry.Key)]) {
						t.Fatalf("%s was served changed", keys.Describe(entry.Key))
					}
					deletes.Delete(entry.Key)
				}
				model.Apply(deletes)
				storetest.Commit(t, h, deletes)
			}
			if len(model) > 0 {
				t.Fatalf("the scan left out %d records", len(model))
			}
			storetest.Expect(t, h, model)
			storetest.Eventually(t, "the space is back", func() bool {
				_, err := os.Stat(file)
				return store.Stats().LiveBytes == 0 && err != nil
			})
			must(t, store.Close())
			if report, err := datadir.Verify(dir, nil); err != nil || len(report.Findings) > 0 || report.Records != 0 {
				t.Fatalf("verify: %+v, %v", report, err)
			}
		})
	}
}

func TestWritesBesideDamageKeepItsNeighbours(t *testing.T) {
	t.Parallel()
	store, dir, _ := damagedStore(t, storetest.Noise(300, 500), flip)
	model, lost := storetest.Model{}, keys.Of(keys.Message, 1, 300)
	beside := append(messages(1, 290, 295, 0), persistence.Entry{Key: append(keys.Of(keys.Message, 1, 301), 0), Value: []byte{2}})
	model.Apply(slices.Concat(boxes(), beside))
	storetest.Commit(t, storetest.Open(t, store, 1), beside)
	must(t, store.Close())

	store = open(t, dir, small)
	h, got := storetest.Open(t, store, 1), storetest.Model{}
	page, err := h.Scan(persistence.Range{PastDamage: true})
	must(t, err)
	for _, entry := range page {
		got[string(entry.Key)] = entry.Value
	}
	if model[string(lost)] = nil; !maps.EqualFunc(got, model, bytes.Equal) {
		t.Fatalf("%d records are listed, want %d with only one unreadable", len(got), len(model))
	}
	if _, err := h.Get(lost); !errors.Is(err, persistence.ErrDamaged) {
		t.Fatalf("the lost message reads as: %v", err)
	}
	must(t, store.Close())
	report, err := datadir.Verify(dir, nil)
	if must(t, err); len(report.Findings) == 0 || !slices.Equal(report.Findings[0].Lost, []string{"message 300 of box 1 in group 1"}) {
		t.Fatalf("verify finds %v", report.Findings)
	}

	h = storetest.Open(t, open(t, dir, small), 1)
	model.Apply(messages(1, 300, 301, 7))
	storetest.Commit(t, h, messages(1, 300, 301, 7))
	storetest.Expect(t, h, model)
}
