package main_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"actormq/internal/server/migrate/kahadb/kahadbtest"
	"actormq/internal/testkit/brokertest"
)

// stateOf changes with the name, time or content of anything in a folder.
func stateOf(t *testing.T, dir string) string {
	sum := sha256.New()
	succeed(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			content, _ := os.ReadFile(path) // a folder has none
			_, err = fmt.Fprint(sum, path, info.ModTime(), sha256.Sum256(content))
		}
		return err
	}))
	return string(sum.Sum(nil))
}

func TestActiveMQsFolderIsImportedOnceAndLeftAsItWas(t *testing.T) {
	t.Parallel()
	s, old, data := shell{T: t}, kahadbtest.Unpack(t, "6.3-collected"), filepath.Join(t.TempDir(), "data")
	before, command := stateOf(t, old), []string{"migrate", "data", old, "--data", data}
	s.expect("queue://orders 17 ", append(command, "--dry-run")...)
	if exists(data) {
		t.Error("a dry run made the data folder")
	}
	s.fails("is to stay as it is", "migrate", "data", old, "--data", filepath.Join(old, "new"))
	s.expect("Imported into the group default", command...)
	s.expect("nothing was changed", command...)
	s.fails("one that has finished cannot be undone", append(command, "--undo")...)

	b := brokertest.StartIn(t, data)
	s.fails("in use by another broker", command...)
	s = shellFor(t, b)
	s.run("retry")
	s.expect("failed-1", "receive", "queue://failing", "--count", "1")
	b.Stop()
	s.expect("The group is new", append(command, "--group", "acme")...)
	if stateOf(t, old) != before {
		t.Error("ActiveMQ's folder has changed")
	}
}

func TestAnImportNeedsActiveMQStoppedAndDamageAgreedTo(t *testing.T) {
	t.Parallel()
	s, old, data := shell{T: t}, kahadbtest.Unpack(t, "5.17-collected"), filepath.Join(t.TempDir(), "data")
	command := []string{"migrate", "data", old, "--data", data}
	lock, err := os.OpenFile(filepath.Join(old, "kahadb", "lock"), os.O_RDWR, 0)
	succeed(t, err)
	succeed(t, syscall.FcntlFlock(lock.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}))
	s.fails("is in use by ActiveMQ", command...)
	succeed(t, lock.Close())

	spoilt := kahadbtest.Spoil(t, filepath.Join(old, "kahadb"), "order-15")
	s.fails(filepath.Base(spoilt)+", offset", command...)
	if exists(data) {
		t.Error("the data folder was made")
	}
	s.expect("queue://orders 16 ", append(command, "--skip-damage")...)
}

func TestAnImportGoesOnAfterAFullDiskAndAKill(t *testing.T) {
	t.Parallel()
	const count, size = 2500, 32 << 10
	var j kahadbtest.Journal
	for n := range count {
		j.Add(kahadbtest.Numbered("orders", n, numberedBody(n, size)))
	}
	s, data := shell{T: t}, filepath.Join(t.TempDir(), "data")
	command := []string{"migrate", "data", j.Save(t), "--data", data}
	s.fails("run the same command again", append(command, brokertest.Config(t, "disk: {max: 64MB}"))...)

	const cause = "an import into it was interrupted"
	serve := []string{"serve", "--data", data, "--mqtt=127.0.0.1:0", "--stomp=off", "--openwire=off", "--amqp=off", "--ws=off", "--http=off"}
	s.fails(cause, serve...)
	node := shell{T: t, env: []string{"ACTORMQ_CLUSTER_SECRET=" + brokertest.Secret}}
	node.fails("cannot start a cluster: "+cause, append(serve, "--node=n0", "--peers", brokertest.Peers(t, 1))...)

	logs := func() int {
		found, _ := filepath.Glob(filepath.Join(data, "store", "state", "*.vlog")) // the pattern is sound
		return len(found)
	}
	killed, logsBefore := s.command(command...), logs()
	succeed(t, killed.Start())
	brokertest.Eventually(t, "it has stored more", func() bool { return logs() > logsBefore+1 })
	succeed(t, killed.Process.Kill())
	_ = killed.Wait() // it may just have finished, which must do no harm either

	s.run(command...)
	b := brokertest.StartIn(t, data)
	shellFor(t, b).expect(fmt.Sprint("orders ", count), "queues")
	dialQueues(t, b).take("orders", size, 0, count)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
