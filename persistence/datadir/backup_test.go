package datadir_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/datadir"
	"actormq/persistence/storetest"
)

// meddler runs a function before each write.
type meddler struct {
	bytes.Buffer
	before func()
}

func (m *meddler) Write(b []byte) (int, error) {
	m.before()
	return m.Buffer.Write(b)
}

func backUp(store *datadir.Store, to io.Writer, groups ...persistence.GroupID) (datadir.Summary, error) {
	snapshot := store.Snapshot()
	defer snapshot.Release()
	w, err := datadir.NewBackupWriter(to, datadir.Format)
	for i := 0; i < len(groups) && err == nil; i++ {
		err = snapshot.Each(groups[i], func(page persistence.Batch) error { return w.Add(commit.Write{Group: groups[i], Batch: page}) })
	}
	if err != nil {
		return datadir.Summary{}, err
	}
	return w.Finish(snapshot.Applied)
}

func TestBackupIsOneCommitWhileWritersCarryOn(t *testing.T) {
	t.Parallel()
	store, model := open(t, t.TempDir(), small), storetest.Model{}
	h := storetest.Open(t, store, 5)
	storetest.Commit(t, storetest.Open(t, store, persistence.System), storetest.Batch("user=1"))
	var applied persistence.Index
	for _, batch := range []persistence.Batch{messages(1, 0, 9000, 1000), messages(1, 0, 3000, 0), messages(2, 0, 3, 2<<20), messages(1, 4000, 4100, 10)} {
		model.Apply(batch)
		applied = storetest.Commit(t, h, batch)
	}
	backup := &meddler{before: func() {
		storetest.Commit(t, h, slices.Concat(messages(1, 0, 9000, 0), messages(2, 0, 3, 1<<20)))
	}}
	summary, err := backUp(store, backup, persistence.System, 5)
	if must(t, err); summary.Records != int64(len(model))+1 || summary.Applied != applied {
		t.Fatalf("backed up %+v, want %d records at %d", summary, len(model)+1, applied)
	}

	dir := filepath.Join(t.TempDir(), "new")
	restored, err := datadir.Restore(backup, dir)
	if must(t, err); restored != summary {
		t.Fatalf("restored %+v of %+v", restored, summary)
	}
	store = open(t, dir, small)
	storetest.Expect(t, storetest.Open(t, store, persistence.System), storetest.Model{"user": []byte("1")})
	h = storetest.Open(t, store, 5)
	storetest.Expect(t, h, model)
	if next := storetest.Commit(t, h, storetest.Batch("k=v")); next != applied+1 {
		t.Fatalf("index %d follows %d", next, applied)
	}
}

func smallBackup(t testing.TB) []byte {
	store := open(t, t.TempDir(), small)
	storetest.Commit(t, storetest.Open(t, store, 1), storetest.Batch("a=1", "b=2"))
	storetest.Commit(t, storetest.Open(t, store, 2), storetest.Batch("c=3"))
	var backup bytes.Buffer
	_, err := backUp(store, &backup, 1, 2)
	must(t, err)
	return backup.Bytes()
}

func TestEveryCutAndFlippedBitOfABackupIsRefused(t *testing.T) {
	t.Parallel()
	backup := smallBackup(t)
	bad := [][]byte{append(bytes.Clone(backup), 0)}
	for i := range len(backup) * 8 {
		flipped := bytes.Clone(backup)
		flipped[i/8] ^= 1 << (i % 8)
		bad = append(bad, flipped, backup[:i/8])
	}
	for _, b := range bad {
		if _, err := datadir.CheckBackup(bytes.NewReader(b)); !errors.Is(err, datadir.ErrBadBackup) {
			t.Fatalf("checking %q: %v", b, err)
		}
	}
}

func TestRestoreNeedsAnEmptyFolderAndLeavesItSoIfItFails(t *testing.T) {
	t.Parallel()
	backup, dir := smallBackup(t), t.TempDir()
	if _, err := datadir.Restore(bytes.NewReader(backup[:len(backup)-1]), dir); !errors.Is(err, datadir.ErrBadBackup) {
		t.Fatalf("restoring a backup that is cut short: %v", err)
	}
	if left, _ := os.ReadDir(dir); len(left) != 1 || left[0].Name() != "LOCK" {
		t.Fatalf("a failed restore left %v", left)
	}
	_, err := datadir.Restore(bytes.NewReader(backup), dir)
	must(t, err)
	if _, err := datadir.Restore(bytes.NewReader(backup), dir); err == nil || !strings.Contains(err.Error(), "already holds data") {
		t.Fatalf("restoring over a store: %v", err)
	}
}

func FuzzCheckBackup(f *testing.F) {
	f.Add(smallBackup(f))
	f.Fuzz(func(t *testing.T, b []byte) {
		if _, err := datadir.CheckBackup(bytes.NewReader(b)); err != nil && !errors.Is(err, datadir.ErrBadBackup) {
			t.Fatal(err)
		}
	})
}
