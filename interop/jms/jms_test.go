//go:build interop

// Package jms checks the broker with the stock ActiveMQ JMS client.
package jms

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"actormq/internal/testkit/brokertest"
)

func TestInteropJMS(t *testing.T) {
	run := exec.CommandContext(t.Context(), "./run", "actormq")
	run.Env = append(os.Environ(), "BROKER="+brokertest.Binary(t))
	output, err := run.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, regexp.MustCompile(`(?m)^ok .*\n`).ReplaceAll(output, nil))
	}
	t.Logf("%s", output)
	// Looking at the folder tells the go command that a cached result is stale once a check has changed.
	if _, err := filepath.Glob("*"); err != nil {
		t.Fatal(err)
	}
}
