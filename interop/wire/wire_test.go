//go:build interop

// Package wire checks the broker with Paho, stomp.py and hand-made frames.
package wire

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	"actormq/internal/testkit/brokertest"
)

func TestInteropWire(t *testing.T) {
	// The default PATH finds the system's Python, which has Debian's client packages.
	run := exec.CommandContext(t.Context(), "sh", "-c", `PATH=$(getconf PATH) exec python3 wire.py actormq`)
	run.Env = append(os.Environ(), "BROKER="+brokertest.Binary(t))
	output, err := run.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, regexp.MustCompile(`(?m)^ok .*\n`).ReplaceAll(output, nil))
	}
	t.Logf("%s", output)
}
