// Package kahadbtest has data folders that real ActiveMQs wrote, and writes journals of any size. interop/kahadb/make-fixtures makes the folders.
package kahadbtest

import (
	"archive/zip"
	"bytes"
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

//go:embed testdata/*.zip
var archives embed.FS

// Fixtures are named for ActiveMQ's version and a scenario of interop/kahadb/Folders.java.
var Fixtures = []string{"5.17-plain", "5.17-collected", "5.17-multi", "5.17-legacy", "6.3-plain", "6.3-collected", "6.3-multi"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Files are a fixture's: its data folder, and delivered.txt.
func Files(t testing.TB, fixture string) fs.FS {
	t.Helper()
	packed, err := archives.ReadFile("testdata/" + fixture + ".zip")
	must(t, err)
	files, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	must(t, err)
	return files
}

// Unpack returns a copy of a fixture's data folder, which holds kahadb and localhost/scheduler.
func Unpack(t testing.TB, fixture string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, Files(t, fixture)))
	return filepath.Join(dir, "data")
}

// Delivered returns the lines in which Folders.java listed what ActiveMQ itself delivered of a fixture.
func Delivered(t testing.TB, fixture string) []string {
	t.Helper()
	text, err := fs.ReadFile(Files(t, fixture), "delivered.txt")
	must(t, err)
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

// Spoil flips a bit in the one place where a folder's journals hold a text, and returns that file.
func Spoil(t testing.TB, dir, text string) (spoilt string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "db-*.log"))
	must(t, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		must(t, err)
		if at := bytes.Index(content, []byte(text)); at >= 0 {
			if spoilt != "" || bytes.Count(content, []byte(text)) > 1 {
				t.Fatalf("%s holds %q more than once", dir, text)
			}
			spoilt, content[at] = path, content[at]^1
			must(t, os.WriteFile(path, content, 0o600))
		}
	}
	if spoilt == "" {
		t.Fatalf("%s does not hold %q", dir, text)
	}
	return spoilt
}
