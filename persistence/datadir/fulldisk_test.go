//go:build interop && linux

package datadir_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"actormq/persistence"
	"actormq/persistence/datadir"
	"actormq/persistence/keys"
	"actormq/persistence/storetest"
)

// mount returns a small file system of its own, and a data folder's path in it.
func mount(t *testing.T, options string) (root, data string) {
	t.Parallel()
	root = t.TempDir()
	if err := syscall.Mount("tmpfs", root, "tmpfs", 0, options); err != nil {
		t.Fatalf("mount a tmpfs (which takes root): %v", err)
	}
	t.Cleanup(func() { must(t, syscall.Unmount(root, syscall.MNT_DETACH)) })
	return root, filepath.Join(root, "data")
}

func strict(t *testing.T) datadir.Options {
	return datadir.Options{Fatal: func(err error) { t.Errorf("the store failed: %v", err) }}
}

func awaitRoom(t *testing.T, store *datadir.Store, want bool) {
	t.Helper()
	storetest.Eventually(t, "the guard has noticed", func() bool { return (store.Room() == nil) == want })
}

// takeAll plays another program, which writes files of the given size until it is refused.
func takeAll(t *testing.T, root string, size int) (dir string) {
	dir = filepath.Join(root, "other")
	err := os.MkdirAll(dir, 0o700)
	for i := 0; err == nil; i++ {
		err = os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), make([]byte, size), 0o600)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	return dir
}

func expectIntact(t *testing.T, store *datadir.Store, data string, records uint64) {
	must(t, store.Close())
	report, err := datadir.Verify(data, nil)
	if must(t, err); len(report.Findings) > 0 || report.Records != int64(records) {
		t.Fatalf("verify finds %d records, want %d: %v", report.Records, records, report.Findings)
	}
}

func TestInteropOwnBacklogFillsTheDisk(t *testing.T) {
	_, data := mount(t, "size=128m")
	store := open(t, data, strict(t))
	for box := range uint64(3) {
		n := fillUp(t, store, box)
		if box == 0 && n*bodyBytes < 64<<20 {
			t.Fatalf("only %d bytes fit", n*bodyBytes)
		}
		expectIntact(t, store, data, n)
		store = open(t, data, strict(t))
		drain(t, store, box, n)
		storetest.Eventually(t, "the space is back", func() bool { return store.Stats().Alarm == datadir.AlarmNone })
	}
	expectIntact(t, store, data, 0)
}

func TestInteropAnotherProgramFillsTheDisk(t *testing.T) {
	for name, c := range map[string]struct {
		options   string
		fileBytes int
	}{
		"bytes":           {"size=128m", 1 << 20},
		"bytes of 1.1 GB": {"size=1100m", 8 << 20},
		"inodes":          {"size=128m,nr_inodes=200", 0},
	} {
		t.Run(name, func(t *testing.T) {
			const n = 10_000
			root, data := mount(t, c.options)
			store := open(t, data, strict(t))
			storetest.Commit(t, storetest.Open(t, store, 1), messages(2, 0, 100, bodyBytes))
			for i := uint64(0); i < n; i += 100 {
				storetest.Commit(t, storetest.Open(t, store, 1), messages(1, i, i+100, bodyBytes))
			}
			must(t, store.Close())
			store = open(t, data, strict(t))

			other := takeAll(t, root, c.fileBytes)
			awaitRoom(t, store, false)
			expectIntact(t, store, data, n+100)
			store = open(t, data, strict(t))
			before := store.Stats().AllocatedBytes
			drain(t, store, 1, n)
			storetest.Eventually(t, "the space is back", func() bool { return store.Stats().AllocatedBytes < before-n*bodyBytes/2 })

			must(t, os.RemoveAll(other))
			awaitRoom(t, store, true)
			expectIntact(t, store, data, 100)
		})
	}
}

func TestInteropWithoutItsReserveTheStoreWaitsForSpace(t *testing.T) {
	root, data := mount(t, "size=128m")
	store := open(t, data, strict(t))
	must(t, os.RemoveAll(filepath.Join(data, "reserve")))
	other := takeAll(t, root, 1<<20)
	h, done := storetest.Open(t, store, 1), make(chan error, 30)
	for i := range uint64(cap(done)) {
		h.Submit(messages(1, 100*i, 100*i+100, bodyBytes), func(_ persistence.Index, err error) { done <- err })
	}
	awaitRoom(t, store, false)
	if len(done) == cap(done) {
		t.Fatal("more was confirmed than the journal holds")
	}
	must(t, os.RemoveAll(other))
	for range cap(done) {
		must(t, <-done)
	}
	expectIntact(t, store, data, 3000)

	must(t, os.RemoveAll(filepath.Join(data, "reserve")))
	takeAll(t, root, 1<<20)
	refused(t, data, "free at least")
}

func TestInteropBatchThatCannotFitIsKeptOutAlone(t *testing.T) {
	root, data := mount(t, "size=128m")
	must(t, os.WriteFile(filepath.Join(root, "other"), make([]byte, 48<<20), 0o600))
	store := open(t, data, strict(t))
	h := storetest.Open(t, store, 1)
	h.OnFailure(func(err error) { t.Errorf("the handle failed: %v", err) })
	if err := store.RoomFor(40 << 20); !errors.Is(err, persistence.ErrFull) {
		t.Fatalf("room for a message of 40 MiB: %v", err)
	}
	for n, size := range []int{100, 16 << 20, 100} {
		storetest.Eventually(t, "there is room", func() bool { return store.RoomFor(int64(size)) == nil })
		storetest.Commit(t, h, messages(1, uint64(n), uint64(n+1), size))
	}

	unasked, failed := storetest.Open(t, store, 2), make(chan error, 1)
	unasked.OnFailure(func(err error) { failed <- err })
	unasked.Submit(messages(1, 0, 1, 40<<20), nil)
	if err := <-failed; !errors.Is(err, persistence.ErrFull) {
		t.Fatalf("a batch that did not ask: %v", err)
	}
	storetest.Commit(t, h, messages(1, 3, 4, 100))
	expectIntact(t, store, data, 4)
}

func TestInteropGroupsThatAskAtOnceAreNeverRefused(t *testing.T) {
	const groups, size = 8, 12 << 20
	_, data := mount(t, "size=128m")
	store, body := open(t, data, strict(t)), storetest.Noise(1, size)
	var stored uint64
	for round := uint64(0); ; round++ {
		var allowed []persistence.Handle
		for group := range persistence.GroupID(groups) {
			if store.RoomFor(size) == nil {
				allowed = append(allowed, storetest.Open(t, store, group))
			}
		}
		if len(allowed) == 0 {
			break
		}
		for _, h := range allowed {
			h.Submit(persistence.Batch{{Key: keys.Of(keys.Message, 1, round), Value: body}}, nil)
		}
		for _, h := range allowed {
			must(t, storetest.Barrier(h))
			stored++
		}
	}
	if stored < 2 {
		t.Fatalf("only %d messages got in", stored)
	}
	expectIntact(t, store, data, stored)
}

func TestInteropOverdraftEndsAtTheStoresMargin(t *testing.T) {
	root, data := mount(t, "size=128m")
	store := open(t, data, strict(t))
	fillUp(t, store, 1)
	storetest.Eventually(t, "a full disk grants an overdraft", func() bool { return store.RoomFor(-4<<20) == nil })
	takeAll(t, root, 1<<20)
	storetest.Eventually(t, "no overdraft is granted", func() bool { return errors.Is(store.RoomFor(-1<<40), persistence.ErrFull) })
}
