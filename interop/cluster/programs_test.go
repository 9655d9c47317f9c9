//go:build interop && linux

package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	printed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, printed)
	}
	return strings.TrimSpace(string(printed))
}

// python is the system's own, which has the distribution's client libraries.
func python(t *testing.T, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), "sh", append([]string{"-c", `PATH=$(getconf PATH) exec python3 -B "$@"`, "sh"}, args...)...)
}

// classpath compiles this folder's programs.
var classpath = sync.OnceValues(func() (string, error) {
	printed, err := exec.Command("../brokers/classpath").CombinedOutput()
	path := filepath.Join(os.TempDir(), "classes") + ":" + strings.TrimSpace(string(printed))
	if err == nil {
		printed, err = exec.Command("javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", path, "-d", filepath.Join(os.TempDir(), "classes"), "Load.java", "Prepared.java").CombinedOutput()
	}
	if err != nil {
		return "", fmt.Errorf("%w\n%s", err, printed)
	}
	return path, nil
})

func java(t *testing.T, class string, args ...string) *exec.Cmd {
	path, err := classpath()
	if err != nil {
		t.Fatal(err)
	}
	flags := []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", path, class}
	return exec.CommandContext(t.Context(), "java", append(flags, args...)...)
}

func (s *site) failoverURL() string {
	var nodes []string
	for _, n := range s.Cluster {
		nodes = append(nodes, "tcp://"+n.OpenWire+"?wireFormat.maxInactivityDuration=2000") // so that it leaves a frozen node
	}
	return "failover:(" + strings.Join(nodes, ",") + ")?maxReconnectDelay=200"
}
