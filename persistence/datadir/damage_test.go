package datadir_test

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/internal/base/host"
	"actormq/persistence"
	"actormq/persistence/datadir"
	"actormq/persistence/keys"
	"actormq/persistence/storetest"
)

// small makes a store use its small files.
var small = datadir.Options{Guard: datadir.Guard{MaxBytes: 512 << 20}}

func messages(box, from, to uint64, size int) (batch persistence.Batch) {
	for i := from; i < to; i++ {
		batch = append(batch, persistence.Entry{Key: keys.Of(keys.Message, box, i), Value: storetest.Noise(i, size)})
	}
	return batch
}

// timeless is a host whose timers never fire, so that a journal with room is never checkpointed.
type timeless struct{ host.Real }

func (timeless) AfterFunc(_ time.Duration, f func()) host.Timer {
	return time.AfterFunc(math.MaxInt64, f)
}

// crashedFolder returns a folder, as a kill leaves it, with records in each kind of file.
func crashedFolder(t *testing.T) (string, storetest.Model) {
	dir, model := t.TempDir(), storetest.Model{}
	write := func(store *datadir.Store, batch persistence.Batch) {
		model.Apply(batch)
		storetest.Commit(t, storetest.Open(t, store, 1), batch)
	}
	store := open(t, dir, small)
	for box := range uint64(600) {
		write(store, messages(box, 0, 2, 200))
	}
	write(store, messages(650, 0, 100, 100))
	write(store, messages(700, 0, 3, 300<<10))
	must(t, store.Close())

	store = open(t, dir, datadir.Options{Guard: small.Guard, Host: timeless{}})
	for box := range uint64(5) {
		write(store, messages(800+box, 0, 2, 200))
	}
	crashed := t.TempDir()
	must(t, os.CopyFS(filepath.Join(crashed, "store"), os.DirFS(filepath.Join(dir, "store"))))
	must(t, os.WriteFile(filepath.Join(crashed, "FORMAT"), formatLine(1), 0o600))
	return crashed, model
}

// spoil changes the first file that matches a pattern and holds the given bytes.
func spoil(t *testing.T, pattern string, holds []byte, change func(b []byte, at int) []byte) (path string, spoiled []byte) {
	paths, err := filepath.Glob(pattern)
	must(t, err)
	for _, path := range paths {
		b, err := os.ReadFile(path)
		must(t, err)
		if at := bytes.Index(b, holds); at >= 0 {
			if b = change(b, at); b == nil {
				must(t, os.Remove(path))
			} else {
				must(t, os.WriteFile(path, b, 0o600))
			}
			return path, b
		}
	}
	t.Fatalf("no file %s holds %q", pattern, holds)
	return "", nil
}

func leaveAsItIs(persistence.Store, []persistence.GroupID) error { return nil }

func flip(b []byte, at int) []byte { b[at+2] ^= 0x10; return b }
func zero(b []byte, _ int) []byte  { clear(b); return b }
func remove([]byte, int) []byte    { return nil }

func TestDamageIsReportedAndRepaired(t *testing.T) {
	original, model := crashedFolder(t)
	body, large := storetest.Noise(0, 200), storetest.Noise(1, 300<<10)[270<<10:]
	for name, c := range map[string]struct {
		pattern  string
		holds    []byte
		change   func([]byte, int) []byte
		mostLost int
		names    string
	}{
		"bit in a pack":        {"store/state/*.vlog", body, flip, 1, "just before message 1 of box"},
		"bit in a long pack":   {"store/state/*.vlog", storetest.Noise(40, 100), flip, 1, "message 40 of box 650"},
		"bit in a large value": {"store/state/*.vlog", large, flip, 1, "message 1 of box 700"},
		"zeroed value log":     {"store/state/*.vlog", body, zero, 1303, "message 1 of box 599"},
		"missing value log":    {"store/state/*.vlog", body, remove, 1303, "message 1 of box 599"},
		"bit in the index":     {"store/state/*.sst", []byte("ledger"), flip, 300, ""},
		"zeroed index":         {"store/state/*.sst", nil, zero, 1303, ""},
		"missing index":        {"store/state/*.sst", nil, remove, 1303, ""},
		"zeroed manifest":      {"store/state/MANIFEST", nil, zero, 0, ""},
		"missing manifest":     {"store/state/MANIFEST", nil, remove, 0, ""},
		"bit in the journal":   {"store/journal/*", slices.Concat(keys.Of(keys.Message, 801, 0), body), func(b []byte, at int) []byte { return flip(b, at+50) }, 2, "message 0 of box 801"},
		"zeroed journal":       {"store/journal/*", keys.Of(keys.Message, 801, 0), zero, 10, ""},
		"zeroed format":        {"FORMAT", nil, zero, 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(original)))
			path, spoiled := spoil(t, filepath.Join(dir, c.pattern), c.holds, c.change)
			report, err := datadir.Verify(dir, nil)
			if must(t, err); len(report.Findings) == 0 {
				t.Fatal("verify found nothing")
			}
			if lost := strings.Join(report.Findings[0].Lost, "\n"); !strings.Contains(lost, c.names) {
				t.Errorf("verify says %q was lost, want %q", lost, c.names)
			}
			neverServed(t, dir, model)

			report, err = datadir.Repair(dir, leaveAsItIs, nil)
			must(t, err)
			if kept, _ := os.ReadFile(report.KeptIn + strings.TrimPrefix(path, dir)); !bytes.Equal(kept, spoiled) && c.pattern != "FORMAT" {
				t.Error("the damaged file was not kept as it was")
			}
			again, err := datadir.Verify(dir, nil)
			if must(t, err); len(again.Findings) > 0 || again.Records != report.Records {
				t.Fatalf("after saving %d records, verify finds %d, and %v", report.Records, again.Records, again.Findings)
			}
			got := storetest.Read(t, storetest.Open(t, open(t, dir, small), 1))
			want := maps.Clone(model)
			maps.DeleteFunc(want, func(key string, _ []byte) bool { return got[key] == nil })
			if !got.Equal(want) || len(model)-len(got) > c.mostLost {
				t.Fatalf("saved %d of %d records; at most %d may be lost, and none changed", len(got), len(model), c.mostLost)
			}
		})
	}
}

// neverServed checks that a damaged folder is refused, or else reports its damage by itself and in reads.
func neverServed(t *testing.T, dir string, model storetest.Model) {
	store, err := datadir.Open(dir, small)
	if err == nil {
		storetest.Eventually(t, "the audit reports the damage", func() bool { return store.Stats().Damage != "" })
		err = persistence.Each(storetest.Open(t, store, 1), nil, func(entry persistence.Entry) error {
			if !bytes.Equal(entry.Value, model[string(entry.Key)]) {
				t.Errorf("%s was served changed", keys.Describe(entry.Key))
			}
			return nil
		})
		must(t, store.Close())
	}
	if !errors.Is(err, persistence.ErrDamaged) {
		t.Fatalf("the damage was not reported: %v", err)
	}
}

func TestACrashIsNoDamage(t *testing.T) {
	dir, model := crashedFolder(t)
	report, err := datadir.Repair(dir, leaveAsItIs, nil)
	if must(t, err); len(report.Findings) > 0 || report.KeptIn != "" || report.Records != int64(len(model)) {
		t.Fatalf("%+v, of %d records", report, len(model))
	}
	storetest.Expect(t, storetest.Open(t, open(t, dir, small), 1), model)
}
