package badgerstore

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dgraph-io/badger/v4/table"
	"go.uber.org/zap"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/keys"
	"actormq/persistence/storetest"
)

func TestFailedFlushEndsTheState(t *testing.T) {
	t.Parallel()
	dir, failed := t.TempDir(), make(chan error, 1)
	s, err := Create(dir, Options{Logger: zap.NewNop(), LogBytes: 4 << 20, MemtableBytes: 2 << 20})
	if err != nil {
		t.Fatal(err)
	}
	s.OnFailure(func(err error) { failed <- err })
	s.Start(func() bool { return false })
	for id := range uint64(200) { // each retry takes a new name
		if err := os.Mkdir(table.NewFilename(id, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for box := uint64(0); err == nil; {
		var batch persistence.Batch
		for range 5000 {
			box++
			batch.Put(keys.Of(keys.Totals, box), storetest.Noise(box, 100))
		}
		err = s.Apply(sorted(batch), commit.Mark{})
	}
	for i, err := range []error{err, <-failed, s.Sweep(), s.Close()} {
		if err == nil || !strings.Contains(err.Error(), "flushing") {
			t.Errorf("outcome %d: %v", i, err)
		}
	}
}

// The lines are matched by their words, which a later Badger may change.
func TestBadgerStillLogsTheFailuresThatWeCatch(t *testing.T) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/dgraph-io/badger/v4").Output()
	if err != nil {
		t.Fatal(err)
	}
	var source []byte
	for _, name := range []string{"db.go", "levels.go", "memtable.go", "value.go"} {
		text, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), name))
		if err != nil {
			t.Fatal(err)
		}
		source = slices.Concat(source, text)
	}
	for _, start := range failedWrites {
		if !strings.Contains(string(source), `f("`+start) {
			t.Errorf("Badger no longer logs %q", start)
		}
	}
}
