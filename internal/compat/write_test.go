package compat

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"actormq/internal/brokertest"
	"actormq/internal/directory"
	"actormq/persistence/datadir"
	"actormq/persistence/keys"
	"actormq/persistence/storetest"
)

var write = flag.Bool("write", false, "write the fixture of the current format, which must not be released yet")

// TestCurrentFixtureHoldsEveryKind fails when a kind of record is added without a new fixture.
func TestCurrentFixtureHoldsEveryKind(t *testing.T) {
	w, current := &world{T: t}, fixture(datadir.Format)
	if *write {
		writeFixture(w, current)
	}
	source := string(must(os.ReadFile("../../persistence/keys/keys.go")))
	kinds := regexp.MustCompile(`(\w+) +Kind = '(.)'`).FindAllStringSubmatch(source, -1)
	w.equal("the number of kinds", len(kinds), strings.Count(source, " Kind = "))

	folder, restored := t.TempDir(), t.TempDir()
	unpackFolder(w, current, folder)
	restoreBackup(w, current, restored)
	for way, data := range map[string]string{"folder": folder, "backup": restored} {
		store, held := must(datadir.Open(data, datadir.Options{})), make(map[keys.Kind]bool)
		for key := range storetest.Read(t, storetest.Open(t, store, directory.DefaultID)) {
			held[keys.Kind(key[0])] = true
		}
		w.ok(store.Close())
		for _, kind := range kinds {
			if !held[keys.Kind(kind[2][0])] {
				t.Errorf("the %s in %s has no record of the kind %s", way, current, kind[1])
			}
		}
	}
}

func writeFixture(w *world, fixture string) {
	if datadir.Format <= released {
		w.Fatalf("%s is released, and is never written again", fixture)
	}
	w.broker = brokertest.Start(w, "--allow-anonymous", "--debug-faults", brokertest.Config(w, "disk: {max: 64MB}"))
	data, exhibits := w.broker.Data, exhibits(datadir.Format)
	for _, e := range exhibits {
		if e.early != nil {
			w.Log("early:", e.name)
			e.early(w)
		}
	}
	w.equal("the exit status", w.broker.Stop(), 0)

	store := must(datadir.Open(data, datadir.Options{Guard: datadir.Guard{MaxBytes: 64 << 20}}))
	group := storetest.Open(w, store, directory.DefaultID)
	for _, e := range exhibits {
		if e.offline != nil {
			storetest.Commit(w, group, e.offline(w, group))
		}
	}
	w.ok(store.Close())

	w.broker.Restart()
	for _, e := range exhibits {
		if e.late != nil {
			w.Log("late:", e.name)
			e.late(w)
		}
	}
	backup := w.call("GET /api/v1/backup", "")
	w.broker.Kill()
	if !holds(data, "journal", tailBody) || holds(data, "state", tailBody) {
		w.Fatal("a checkpoint came before the kill, and left the journal no tail: run this again")
	}

	w.ok(os.RemoveAll(filepath.Join(data, "reserve")))
	w.ok(os.MkdirAll(fixture, 0o755))
	w.gzip(filepath.Join(fixture, backupFile), func(to io.Writer) { must(io.WriteString(to, backup)) })
	w.gzip(filepath.Join(fixture, folderFile), func(to io.Writer) {
		archive := tar.NewWriter(to)
		w.ok(errors.Join(archive.AddFS(os.DirFS(data)), archive.Close()))
	})
}

// holds reports whether a file in one part of the store has the text.
func holds(data, part, text string) bool {
	for _, path := range must(filepath.Glob(filepath.Join(data, "store", part, "*"))) {
		if bytes.Contains(must(os.ReadFile(path)), []byte(text)) {
			return true
		}
	}
	return false
}

func (w *world) gzip(path string, fill func(io.Writer)) {
	var packed bytes.Buffer
	stream := must(gzip.NewWriterLevel(&packed, gzip.BestCompression))
	fill(stream)
	w.ok(errors.Join(stream.Close(), os.WriteFile(path, packed.Bytes(), 0o644)))
}
