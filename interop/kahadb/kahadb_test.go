//go:build interop

// Package kahadb checks `broker migrate data` against what ActiveMQ itself delivers from the same folders.
package kahadb

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"actormq/internal/server/migrate/kahadb/kahadbtest"
	"actormq/internal/testkit/brokertest"
)

func output(t testing.TB, command string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	run := exec.CommandContext(t.Context(), command, args...)
	run.Stderr = &stderr
	stdout, err := run.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, stdout, &stderr)
	}
	return string(stdout)
}

func java(t testing.TB, args ...string) string {
	t.Helper()
	path := strings.TrimSpace(output(t, "../brokers/classpath"))
	return output(t, "java", append([]string{"-Dfile.encoding=UTF-8", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", path}, args...)...)
}

// likeActiveMQ has the routes and virtual topics of Folders.java, which must not copy anything a second time.
const likeActiveMQ = `
routes: [{queue: xa.out, to: ["queue://audit"]}]
virtual_topics: [{topic: "VirtualTopic.>"}, {topic: alerts, prefix: "Team.*."}]
policies: [{queue: ranked, prioritize: true}]
`

var rolledBack = regexp.MustCompile(`\t1(\t(in|own)-3\t)`)

func TestInteropImportedFoldersDeliverWhatActiveMQDid(t *testing.T) {
	const inCluster = "6.3-collected"
	lists, args := t.TempDir(), []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "Folders.java", "drain"}
	for _, fixture := range kahadbtest.Fixtures {
		data, config := filepath.Join(t.TempDir(), "data"), brokertest.Config(t, likeActiveMQ+"disk: {max: 500MB}")
		output(t, brokertest.Binary(t), "migrate", "data", kahadbtest.Unpack(t, fixture), "--data", data, config)
		var b *brokertest.Broker
		if fixture == inCluster {
			b = startCluster(t, data, config)
		} else {
			b = brokertest.StartIn(t, data, config)
		}
		args = append(args, filepath.Join(lists, fixture), b.OpenWire, b.MQTT)
	}
	java(t, args...)
	for _, fixture := range kahadbtest.Fixtures {
		text, err := os.ReadFile(filepath.Join(lists, fixture))
		if err != nil {
			t.Fatal(err)
		}
		got, want := strings.Split(strings.TrimSpace(string(text)), "\n"), kahadbtest.Delivered(t, fixture)
		for i := range want { // ActiveMQ does not flag what a recovered branch's rollback returns
			want[i] = rolledBack.ReplaceAllString(want[i], "\t2$1")
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s differs, if only in its order. It has:\n%s\nand lacks:\n%s", fixture, without(got, want), without(want, got))
		}
	}
}

func without(lines, others []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) }), "\n")
}

// startCluster begins one with a folder, kills the node that had it, and returns another.
func startCluster(t *testing.T, data, config string) *brokertest.Broker {
	peers := brokertest.Peers(t, 3)
	nodes := brokertest.Cluster{
		brokertest.StartNode(t, data, "n0", peers, config),
		brokertest.StartNode(t, t.TempDir(), "n1", peers, config), brokertest.StartNode(t, t.TempDir(), "n2", peers, config),
	}
	nodes.Settle()
	nodes[0].Kill()
	_, followers := nodes[1:].Settle()
	return followers[0]
}
