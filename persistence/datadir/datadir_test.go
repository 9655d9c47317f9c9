package datadir_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"actormq/persistence"
	"actormq/persistence/datadir"
	"actormq/persistence/storetest"
)

func open(t testing.TB, dir string, options datadir.Options) *datadir.Store {
	t.Helper()
	store, err := datadir.Open(dir, options)
	if err != nil {
		t.Fatalf("open: %v", err)
	}
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() persistence.Store {
		dir := t.TempDir()
		return func() persistence.Store { return open(t, dir, datadir.Options{}) }
	})
}

func refused(t *testing.T, dir, words string) {
	t.Helper()
	_, err := datadir.Open(dir, datadir.Options{})
	if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("open: %v; want one line with %q", err, words)
	}
}

func TestFolderIsRefused(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir, datadir.Options{})
	refused(t, dir, "is in use by another broker")
	if _, err := datadir.Verify(dir, nil); !errors.Is(err, datadir.ErrLocked) {
		t.Fatalf("verify beside a broker: %v", err)
	}
	must(t, store.Close())

	format := filepath.Join(dir, "FORMAT")
	refused(t, filepath.Join(format, "data"), "cannot write to the data folder")
	must(t, os.WriteFile(format, formatLine(datadir.Format+1), 0o600))
	refused(t, dir, fmt.Sprintf("format %d, which is newer", datadir.Format+1))
	if _, err := datadir.Repair(dir, leaveAsItIs, nil); err == nil {
		t.Fatal("a newer format was repaired")
	}
	must(t, os.WriteFile(format, formatLine(datadir.Format), 0o600))
	must(t, os.Rename(filepath.Join(dir, "store"), filepath.Join(dir, "store.restoring")))
	refused(t, dir, "restore into")
	must(t, os.RemoveAll(filepath.Join(dir, "store.restoring")))
	refused(t, dir, "has lost its store folder")

	must(t, os.Mkdir(filepath.Join(dir, "store.creating"), 0o700))
	open(t, dir, datadir.Options{})
}

func TestNoConfirmationBeforeASlowSync(t *testing.T) {
	store := open(t, t.TempDir(), datadir.Options{SyncDelay: func() time.Duration { return time.Hour }})
	h, done := storetest.Open(t, store, 1), make(chan error, 1)
	h.Submit(storetest.Batch("k=v"), func(_ persistence.Index, err error) { done <- err })
	if storetest.Expect(t, h, storetest.Model{}); len(done) > 0 || store.Stats().Syncs > 0 {
		t.Fatal("confirmed before the sync")
	}
	must(t, store.Close())
	if must(t, <-done); store.Stats().Syncs != 1 {
		t.Fatalf("%d syncs", store.Stats().Syncs)
	}
}
