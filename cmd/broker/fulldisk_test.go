//go:build interop && linux

package main_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"actormq/internal/testkit/brokertest"
)

func TestInteropFullDiskHoldsSendsWhileConsumersDrain(t *testing.T) {
	const count, size = 14_000, 10_000 // more than the disk holds
	root := t.TempDir()
	if err := syscall.Mount("tmpfs", root, "tmpfs", 0, "size=128m"); err != nil {
		t.Fatalf("mount a tmpfs (which takes root): %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(root, syscall.MNT_DETACH) })
	b := brokertest.StartIn(t, filepath.Join(root, "data"))

	producer := dialQueues(t, b)
	var sent atomic.Int64
	go func() {
		for n := range count {
			if _, err := fmt.Fprintf(producer.socket, sendNumbered, "big", numberedBody(n, size)); err != nil {
				return // the consumer will miss them
			}
			sent.Add(1)
		}
	}()
	brokertest.Eventually(t, "the disk is full", func() bool { return strings.Contains(b.Log(), "new messages are kept out") })
	if sent.Load() == count {
		t.Fatal("the producer was not held")
	}
	dialQueues(t, b).take("big", size, 0, count)
	for range count {
		producer.expect("RECEIPT")
	}

	// Now another program takes all that is left.
	dialQueues(t, b).send("small", 0, 1000)
	b.Stop()
	b.Restart()
	b.Kill() // or it may give up its reserve while the other program can still take that too
	if err := os.WriteFile(filepath.Join(root, "other"), make([]byte, 128<<20), 0o600); err == nil {
		t.Fatal("the disk took more than its size")
	}
	b.Restart()
	dialQueues(t, b).take("small", 200, 0, 1000)
	if status := b.Stop(); status != 0 {
		t.Fatalf("exit status %d", status)
	}
	storeTool(t, []string{"store", "verify", "--data", b.Data}, 0, "no damage")
}
