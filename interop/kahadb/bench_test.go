//go:build interop && linux

package kahadb

import (
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"actormq/internal/testkit/brokertest"
)

var messages = flag.Int("messages", 1_000_000, "the length of the benchmark's backlog")

// BenchmarkImport has ActiveMQ store a backlog, imports it, and reads all of it back. Then ActiveMQ drains the same folder.
func BenchmarkImport(b *testing.B) {
	const mostBytes, leastRatio = 300e6, 5
	old, count := b.TempDir(), strconv.Itoa(*messages)
	backlog := func(verb, where string) string { return java(b, "-Xmx1g", "Backlog.java", verb, where, count) }
	binary, data, peakBytes := brokertest.Binary(b), "", 0.0
	backlog("fill", old)
	syscall.Sync()
	for b.Loop() {
		data = filepath.Join(b.TempDir(), "data")
		run := exec.CommandContext(b.Context(), binary, "migrate", "data", old, "--data", data)
		if output, err := run.CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, output)
		}
		peakBytes = max(peakBytes, float64(run.ProcessState.SysUsage().(*syscall.Rusage).Maxrss<<10))
	}
	imported := b.Elapsed() / time.Duration(b.N)
	fmt.Printf("imported in %.1f s, with a peak RSS of %.0f MB\n", imported.Seconds(), peakBytes/1e6)

	broker := brokertest.StartIn(b, data)
	backlog("check", broker.OpenWire)
	broker.Stop()
	fmt.Println("all were read back, whole and in order")
	syscall.Sync()
	drained, err := time.ParseDuration(strings.TrimSpace(backlog("drain", old)) + "ms")
	if err != nil {
		b.Fatal(err)
	}
	ratio := drained.Seconds() / imported.Seconds()
	fmt.Printf("ActiveMQ drained them in %.1f s, which is %.1f times as long\n", drained.Seconds(), ratio)
	if peakBytes > mostBytes || ratio < leastRatio {
		b.Errorf("the goal is %.0f MB, and %d times as fast", mostBytes/1e6, leastRatio)
	}
}
