package datadir_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"actormq/persistence/datadir"
	"actormq/persistence/storetest"
)

func TestFlushThatFailsInTheBackgroundEndsTheStore(t *testing.T) {
	t.Parallel()
	dir, fatal := t.TempDir(), make(chan error, 1)
	store, err := datadir.Open(dir, datadir.Options{Guard: small.Guard, Fatal: func(err error) { fatal <- err }})
	must(t, err)
	for id := 3; id < 200; id++ { // folders take the names of Badger's next index files
		must(t, os.Mkdir(filepath.Join(dir, "store", "state", fmt.Sprintf("%06d.sst", id)), 0o700))
	}
	// Badger goes on retrying by path, and would write into a folder that is being removed.
	t.Cleanup(func() { must(t, os.Rename(filepath.Join(dir, "store"), filepath.Join(dir, "abandoned"))) })
	h := storetest.Open(t, store, 1)
	storetest.Commit(t, h, messages(1, 0, 1, 40<<20))
	storetest.Eventually(t, "Badger has the message", func() bool { return store.Stats().LiveBytes > 40<<20 })
	storetest.Commit(t, h, messages(1, 0, 1, 0)) // a sweep follows, which flushes

	cause := <-fatal
	_, later := storetest.Try(h, storetest.Batch("k=v"))
	if closing := store.Close(); !strings.Contains(cause.Error(), "flushing") || !errors.Is(later, cause) || !errors.Is(closing, cause) {
		t.Fatalf("the store failed with %v; a later write with %v, and closing with %v", cause, later, closing)
	}
}
