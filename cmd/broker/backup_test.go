package main_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"actormq/internal/testkit/brokertest"
)

func startFive(t *testing.T, firstData string) brokertest.Cluster {
	nodes, peers := brokertest.Cluster{}, brokertest.Peers(t, 5)
	for i, data := range []string{firstData, t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()} {
		nodes = append(nodes, brokertest.StartNode(t, data, fmt.Sprint("n", i), peers))
	}
	nodes.Settle()
	return nodes
}

func TestFiveNodesAreBackedUpAndRestoredToOneOrFive(t *testing.T) {
	t.Parallel()
	nodes, groups := startFive(t, t.TempDir()), strings.Fields("a b c d")
	s := shellFor(t, nodes[0])
	dialQueues(t, nodes[0]).send("orders", 0, 50)
	for _, group := range groups {
		s.run("group", "create", group)
		s.run("send", "orders", "for "+group, "--group", group)
	}
	s.run("cluster", "move", "default", "--shard", "9")
	s.run("send", "moved", "after the move")
	nodes[1].Kill()

	file, one, first := filepath.Join(t.TempDir(), "backup"), t.TempDir(), t.TempDir()
	shellFor(t, nodes[4]).run("backup", file)
	for _, node := range nodes.Without(nodes[1]) {
		node.Kill()
	}
	s.run("restore", file, "--data", one)
	s.run("restore", file, "--data", first)
	for _, restored := range []*brokertest.Broker{brokertest.StartIn(t, one), startFive(t, first)[3]} {
		s := shellFor(t, restored)
		s.expect("default orders 50 ", "queues")
		s.expect("after the move\n", "receive", "moved")
		for _, group := range groups {
			s.expect("for "+group+"\n", "receive", "orders", "--group", group)
		}
	}
}
