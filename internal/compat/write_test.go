package compat

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"actormq/internal/server/directory"
	"actormq/internal/testkit/brokertest"
	"actormq/persistence/datadir"
	"actormq/persistence/keys"
	"actormq/persistence/storetest"
)

var write = flag.Bool("write", false, "write the fixture of the current format, which must not be released yet")

// retired gives the last format of each kind of record that is no longer written.
var retired = map[keys.Kind]int{keys.Body: 1, keys.BodyUse: 1, keys.BodyFreed: 1}

// TestCurrentFixtureHoldsEveryKind fails when a kind of record is added without a new fixture.
// A retired kind must be in the fixture of its last format instead, and a cluster's log is in that of a node.
func TestCurrentFixtureHoldsEveryKind(t *testing.T) {
	w := &world{T: t}
	if *write {
		writeFixture(w, fixture(datadir.Format))
	}
	source := string(must(os.ReadFile("../../persistence/keys/keys.go")))
	kinds := regexp.MustCompile(`(\w+) +Kind = '(.)'`).FindAllStringSubmatch(source, -1)
	w.equal("the number of kinds", len(kinds), strings.Count(source, " Kind = "))

	for format := 1; format <= datadir.Format; format++ {
		for way, unpack := range ways {
			data := t.TempDir()
			unpack(w, fixture(format), data)
			held := w.kindsIn(data)
			for _, match := range kinds {
				name, kind := match[1], keys.Kind(match[2][0])
				if cmp.Or(retired[kind], datadir.Format) == format && kind != keys.LogEntry && !held[kind] {
					t.Errorf("the %s in %s has no record of the kind %s", way, fixture(format), name)
				}
			}
		}
	}
}

// lastGroupID is beyond any that a fixture gives out.
const lastGroupID = 16

// kindsIn returns the kinds of record that any group has in the folder of a stopped broker.
func (w *world) kindsIn(data string) map[keys.Kind]bool {
	store, held := must(datadir.Open(data, datadir.Options{})), make(map[keys.Kind]bool)
	for id := directory.DefaultID; id <= lastGroupID; id++ {
		for key := range storetest.Read(w, storetest.Open(w, store, id)) {
			held[keys.Kind(key[0])] = true
		}
	}
	w.ok(store.Close())
	return held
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

	w.ok(os.MkdirAll(fixture, 0o755))
	w.gzip(filepath.Join(fixture, backupFile), func(to io.Writer) { must(io.WriteString(to, backup)) })
	w.tar(filepath.Join(fixture, folderFile), data)
}

func (w *world) tar(path, data string) {
	w.ok(os.RemoveAll(filepath.Join(data, "reserve")))
	w.gzip(path, func(to io.Writer) {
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
