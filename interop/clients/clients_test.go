//go:build interop

// Package clients checks the broker with today's Java clients and frameworks, which Maven fetches.
package clients

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"actormq/internal/testkit/brokertest"
)

func TestInteropClients(t *testing.T) {
	classPaths := t.TempDir()
	if output, err := exec.CommandContext(t.Context(), "./resolve", classPaths).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	// ../jms runs all of its checks with an older client. To keep CI short, the newest repeats all but the slowest
	// of them, and 5.19 a part. Each suite has its own ports, above those of ../jms and below those of ../wire.
	for i, suite := range []struct{ name, filter string }{
		{"activemq6", "^(?!scheduled-cron|scale-|wire-keep-alive|temporary-queue-for-each)"},
		{"qpid", ""},
		{"spring", ""},
		{"activemq5", "^(context|message|ack|transaction|redelivery|xa)-"},
	} {
		t.Run(suite.name, func(t *testing.T) {
			t.Parallel()
			run := exec.CommandContext(t.Context(), "./run", suite.name, "actormq", suite.filter)
			run.Env = append(os.Environ(), "BROKER="+brokertest.Binary(t), "CLASS_PATHS="+classPaths, fmt.Sprint("BASE_PORT=", 22400+10*i))
			output, err := run.CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s", err, regexp.MustCompile(`(?m)^ok .*\n`).ReplaceAll(output, nil))
			}
			t.Logf("%s", output)
		})
	}
}
