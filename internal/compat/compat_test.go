package compat

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"actormq/internal/testkit/brokertest"
	"actormq/persistence"
	"actormq/persistence/datadir"
)

// An exhibit is one thing that a fixture holds, under names of its own.
type exhibit struct {
	name string
	// early runs before a clean stop, so what it writes is in Badger.
	early func(*world)
	// offline then gives the writes to the default group that no client can bring about.
	offline func(*world, persistence.Handle) persistence.Batch
	// late runs in the broker that is killed, with its clients still connected.
	late func(*world)
	// check may run in any year, so whatever has a date is long overdue or a century away.
	check func(*world)
}

// formats says what each format's fixture holds. Once released, a list may gain no exhibit and lose no check.
var formats = map[int][]exhibit{
	1: format1,
	2: slices.Concat(format1, []exhibit{
		sharedMessages, bodiesLeftShared, unfoldedReferences, numberedCopies, finishedBranches, connectedWills, unfinishedReplay, refusedSend,
		importedBacklog, routedMessages, bridgeBacklog,
		unfinishedFanOut, // the last, so that the kill comes soon
	}),
}

var format1 = []exhibit{
	groupsAndUsers, backlog, largeBodies, deliveryCounts, deadLetters, operatorsWork, duplicates, schedules,
	stompHeaders, openWireMessages, amqpMessages, mqttMessages, handshakes, sharedSubscription, delayedWill,
	preparedBranch, presence, damagedRecord, unfinishedChores,
}

// released is the latest format that a release has written. The fixture of a later one may still be replaced.
const released = 1

// exhibits returns what a format's fixture holds, in the order of writing.
func exhibits(format int) []exhibit { return append(slices.Clip(formats[format]), journalTail) }

const folderFile, backupFile = "data.tar.gz", "backup.gz"

// ways turn each file of a fixture into a data folder.
var ways = map[string]func(w *world, fixture, data string){"folder": unpackFolder, "backup": restoreBackup}

func fixture(format int) string { return filepath.Join("testdata", fmt.Sprint("format-", format)) }

func TestEveryFormatStillOpens(t *testing.T) {
	for format := 1; format <= datadir.Format; format++ {
		if len(formats[format]) == 0 {
			t.Fatalf("format %d has no exhibits", format)
		}
		for way, unpack := range ways {
			t.Run(fmt.Sprint(format, "/", way), func(t *testing.T) {
				t.Parallel()
				w, data := &world{T: t}, t.TempDir()
				unpack(w, fixture(format), data)
				before := digest(data)
				w.contains(w.run(nil, "store", "verify", "--data", data), "no damage")
				w.equal("the files after verify", digest(data), before)
				w.broker = brokertest.StartIn(t, data, "--allow-anonymous")
				w.equal("the folder's format", string(must(os.ReadFile(filepath.Join(data, "FORMAT")))), fmt.Sprintln("ActorMQ data format", datadir.Format))
				for _, e := range exhibits(format) {
					t.Run(e.name, func(t *testing.T) { e.check(&world{t, w.broker}) })
				}
				w.equal("the exit status", w.broker.Stop(), 0)
				w.contains(w.run(nil, "store", "verify", "--data", data), "no damage")
			})
		}
	}
}

// digest returns the checksum of each file in a folder.
func digest(dir string) map[string]uint32 {
	sums, files := map[string]uint32{}, os.DirFS(dir)
	must(0, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			sums[path] = crc32.ChecksumIEEE(must(fs.ReadFile(files, path)))
		}
		return err
	}))
	return sums
}

func TestEveryFormatCanBeRepaired(t *testing.T) {
	for format := 1; format <= datadir.Format; format++ {
		t.Run(fmt.Sprint(format), func(t *testing.T) {
			t.Parallel()
			w, data := &world{T: t}, t.TempDir()
			unpackFolder(w, fixture(format), data)
			for _, path := range must(filepath.Glob(filepath.Join(data, "store", "state", "*.vlog"))) {
				w.ok(os.WriteFile(path, bytes.ReplaceAll(must(os.ReadFile(path)), []byte("order 400 "), []byte("order 4x0 ")), 0o600))
			}
			w.run(nil, "store", "repair", "--data", data)
			w.contains(w.run(nil, "store", "verify", "--data", data), "no damage")
			w.broker = brokertest.StartIn(t, data, "--allow-anonymous")
			w.stomp().holds("/queue/orders", slices.Concat(orders(51, 300), orders(301, 400), orders(401, 600), []string{tailBody})...)
		})
	}
}

func (w *world) gunzip(path string) io.Reader {
	file := must(os.Open(path))
	w.Cleanup(func() { _ = file.Close() })
	return must(gzip.NewReader(file))
}

func restoreBackup(w *world, fixture, data string) {
	w.run(w.gunzip(filepath.Join(fixture, backupFile)), "restore", "-", "--data", data)
}

func unpackFolder(w *world, fixture, data string) { w.untar(filepath.Join(fixture, folderFile), data) }

func (w *world) untar(path, data string) {
	archive, root := tar.NewReader(w.gunzip(path)), must(os.OpenRoot(data))
	defer root.Close()
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		if w.ok(err); header.Typeflag == tar.TypeDir {
			w.ok(root.MkdirAll(filepath.Clean(header.Name), 0o700))
			continue
		}
		file := must(root.Create(header.Name))
		must(io.Copy(file, archive))
		w.ok(file.Close())
	}
}
