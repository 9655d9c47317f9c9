package main_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"actormq/internal/server/admin"
	"actormq/internal/server/cluster"
	"actormq/internal/testkit/brokertest"
)

// rewrite replaces the file that a --config flag names.
func rewrite(t *testing.T, flag, yaml string) {
	t.Helper()
	succeed(t, os.WriteFile(strings.TrimPrefix(flag, "--config="), []byte(yaml), 0o600))
}

// awaitAlarms waits until the alarms are of just these kinds, in any order, and returns their texts.
// It passes over those that a busy machine can cause.
func awaitAlarms(t *testing.T, b *brokertest.Broker, want ...string) (texts string) {
	t.Helper()
	slices.Sort(want)
	defer func() { t.Log(texts) }()
	brokertest.Eventually(t, fmt.Sprint("the alarms are ", want), func() bool {
		var kinds []string
		texts = ""
		for _, alarm := range fetch[admin.Overview](t, b, "/api/v1/overview").Alarms {
			if alarm.Kind != "elections" && alarm.Kind != "node-behind" {
				kinds, texts = append(kinds, alarm.Kind), texts+alarm.Text+"\n"
			}
		}
		slices.Sort(kinds)
		return slices.Equal(slices.Compact(kinds), want)
	})
	return texts
}

func wantIn(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("%q is not in:\n%s", part, text)
	}
}

func TestASingleNodeReloadsOnCommand(t *testing.T) {
	t.Parallel()
	file := brokertest.Config(t, "")
	s := shellFor(t, brokertest.Start(t, file))
	rewrite(t, file, "groups: {acme: {}}\nlog_format: json")
	s.expect("broker reloaded; these take effect only at a restart: log_format", "reload")
	rewrite(t, file, "grups: {}")
	s.fails("actormq.yaml:1: grups: unknown key", "reload")
	s.expect("acme", "group", "list")
}

func TestAReloadReachesEveryNode(t *testing.T) {
	t.Parallel()
	peers, nodes, files := brokertest.Peers(t, 3), make(brokertest.Cluster, 3), make([]string, 3)
	for i := range nodes {
		files[i] = brokertest.Config(t, "")
		nodes[i] = brokertest.StartNode(t, t.TempDir(), fmt.Sprint("n", i), peers, files[i])
	}
	nodes.Settle()
	const acme = "groups: {acme: {}}"
	rewrite(t, files[0], acme)
	rewrite(t, files[1], acme)
	rewrite(t, files[2], "grups: {}")
	nodes[0].Signal(syscall.SIGHUP)
	brokertest.Eventually(t, "the log names the bad file", func() bool {
		return regexp.MustCompile(`another node has not reloaded.*"n2".*grups: unknown key`).MatchString(nodes[0].Log())
	})
	wantIn(t, awaitAlarms(t, nodes[1], "nodes-differ"), "the group acme: set one way on n0 and n1, not at all on n2")

	rewrite(t, files[2], acme)
	s := shellFor(t, nodes[1])
	s.expect("n1 reloaded\nn0 reloaded\nn2 reloaded\n", "reload")
	awaitAlarms(t, nodes[1])

	nodes[2].Stop()
	nodes[:2].Settle()
	s.await("n2 down", "cluster", "status")
	s.fails("n2  not reloaded: it is down", "reload")
	nodes[0].Stop()
	if got := strings.Count(nodes[0].Log(), "the configuration was reloaded"); got != 3 {
		t.Errorf("three reloads made n0 reload %d times", got)
	}
}

func TestFiveNodesSayWhatTheyLack(t *testing.T) {
	t.Parallel()
	peers, nodes := brokertest.Peers(t, 5), make(brokertest.Cluster, 5)
	for i := range nodes {
		nodes[i] = brokertest.StartNode(t, t.TempDir(), fmt.Sprint("n", i), peers)
	}
	leader, others := nodes.Settle()
	for _, node := range nodes {
		brokertest.Eventually(t, "it has caught up", func() bool {
			status, _ := request(t, node, http.MethodGet, "/syncz")
			return status == http.StatusOK
		})
	}
	s, name := shellFor(t, others[0]), leader.View().Node
	s.expect("node="+name, "actors", "/groups/default", "--depth", "1")
	s.expect("node="+name, "actors", "/groups", "--depth", "1")

	// Two of the default group's three nodes are lost, which leaves most of the five.
	shards := fetch[cluster.Status](t, leader, "/api/v1/cluster").Shards
	shard := shards[slices.IndexFunc(shards, func(s cluster.ShardStatus) bool { return len(s.Groups) > 0 })]
	left := nodes
	for _, replica := range shard.Replicas[:2] {
		lost := nodes[replica.Node[1]-'0']
		lost.Kill()
		left = left.Without(lost)
	}
	want := fmt.Sprintf("Without %s and %s there is no majority in", shard.Replicas[0].Node, shard.Replicas[1].Node)
	wantIn(t, awaitAlarms(t, left[0], "group-down", "node-down", "shard-no-majority"), want)
	_, metrics := request(t, left[0], http.MethodGet, "/metrics")
	wantIn(t, string(metrics), "actormq_cluster_majority 1")
	wantIn(t, string(metrics), fmt.Sprintf(`actormq_cluster_shard_majority{shard="%d"} 0`, shard.Shard))
}
