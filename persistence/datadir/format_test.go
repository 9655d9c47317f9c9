package datadir_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"actormq/persistence/datadir"
	"actormq/persistence/keys"
	"actormq/persistence/storetest"
)

func formatLine(format int) []byte { return fmt.Appendln(nil, "ActorMQ data format", format) }

func TestFormatIsRaisedOnlyByWhatWrites(t *testing.T) {
	t.Parallel()
	dir, model := crashedFolder(t)
	expect := func(dir, after string, format int) {
		t.Helper()
		if line, err := os.ReadFile(filepath.Join(dir, "FORMAT")); err != nil || !bytes.Equal(line, formatLine(format)) {
			t.Fatalf("after %s the folder says %q (%v), want format %d", after, line, err, format)
		}
	}
	damaged := t.TempDir()
	must(t, os.CopyFS(damaged, os.DirFS(dir)))
	spoil(t, filepath.Join(damaged, "store/journal/*"), keys.Of(keys.Message, 801, 0), flip)
	refused(t, damaged, "store verify")
	expect(damaged, "a refused start", 1)
	_, err := datadir.Repair(damaged, leaveAsItIs, nil)
	must(t, err)
	expect(damaged, "a repair", datadir.Format)

	_, err = datadir.Repair(dir, leaveAsItIs, nil)
	must(t, err)
	expect(dir, "a repair that found nothing", 1)
	store := open(t, dir, small)
	expect(dir, "a start", datadir.Format)
	storetest.Expect(t, storetest.Open(t, store, 1), model)
}

func TestBackupNamesItsFormat(t *testing.T) {
	t.Parallel()
	if backup := smallBackup(t); !bytes.HasPrefix(backup, fmt.Appendln(nil, "ActorMQ backup format", datadir.Format)) {
		t.Fatalf("a backup starts with %.30q", backup)
	}
}
