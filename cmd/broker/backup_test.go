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
	holder, others := nodes.Settle()
	lost := others[0]
	lost.Kill()

	file, one, first := filepath.Join(t.TempDir(), "backup"), t.TempDir(), t.TempDir()
	shellFor(t, others[3]).run("backup", file)
	holder.Stop() // which moves its messages out of the journal
	for _, node := range others[1:] {
		node.Kill()
	}
	aNodesShareIsDescribed(t, holder.Data)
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

// aNodesShareIsDescribed takes the folder of one of five nodes, which holds the default group under an alias.
func aNodesShareIsDescribed(t *testing.T, data string) {
	s := shell{T: t}
	s.expect("holds only some shards, and these groups are on other nodes: ", "store", "verify", "--data", data)
	s.fails("holds only some of the cluster's shards", "cluster", "detach", "--data", data)
	spoilValue(t, data, "<body 41>")
	s.fails(`message 42 of box 1 in group "default"`, "store", "verify", "--data", data)
	output := s.run("cluster", "detach", "--salvage", "--data", data)
	for _, want := range []string{`group "default": queue://orders (box 1) lost 1 of its 50 messages`, "did not hold these groups"} {
		if !strings.Contains(output, want) || strings.Contains(output, "incomplete") {
			t.Errorf("want %q, and no shard incomplete:\n%s", want, output)
		}
	}
}

func TestOneGroupIsBackedUpAndRestored(t *testing.T) {
	t.Parallel()
	b, file := brokertest.Start(t), filepath.Join(t.TempDir(), "backup")
	s := shellFor(t, b)
	dialQueues(t, b).send("orders", 0, 100)
	s.run("backup", file, "--group", "default")
	s.run("purge", "orders")
	s.fails("already exists", "restore", file, "--group", "default")
	s.fails("name it with --group", "restore", file, "--replace")
	s.fails("takes no data folder", "restore", file, "--group", "default", "--data", t.TempDir())
	s.expect("into the group default, which has 0 users", "restore", file, "--group", "default", "--replace")
	b.Kill()
	b.Restart()
	dialQueues(t, b).take("orders", 200, 0, 100)
	s = shellFor(t, b)
	s.input = "no backup"
	s.fails("it is not an ActorMQ backup", "restore", "-", "--group", "default", "--as", "copy")
	s.expect("into the group copy", "restore", file, "--group", "default", "--as", "copy")
	s.expect("copy orders 100 ", "queues")
}
