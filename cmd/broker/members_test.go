package main_test

import (
	"fmt"
	"strings"
	"testing"

	"actormq/internal/testkit/brokertest"
)

func TestOneNodeGrowsIsDrainedShrinksAndOutlivesItsMajority(t *testing.T) {
	t.Parallel()
	peers := strings.Split(brokertest.Peers(t, 4), ",")
	alone := brokertest.Start(t)
	dialQueues(t, alone).send("orders", 0, 50)
	shellFor(t, alone).fails("this broker is a single node", "cluster", "add", peers[1])
	alone.Stop()

	nodes := brokertest.Cluster{brokertest.StartNode(t, alone.Data, "n0", peers[0])}
	nodes.Settle()
	s := shellFor(t, nodes[0])
	for i := 1; i < 4; i++ {
		nodes = append(nodes, brokertest.StartNode(t, t.TempDir(), fmt.Sprint("n", i), peers[0]+","+peers[i]))
		s.expect(fmt.Sprintf("n%d is a member, and holds 1", i), "cluster", "add", peers[i])
	}
	s.expect("set its peers to: "+strings.Join(peers, ","), "cluster", "add", peers[3])
	s.fails("n1 has the address", "cluster", "add", "n9"+peers[1][2:])
	s.fails("is not HOST:PORT", "cluster", "add", "n9", "nowhere")

	s.expect("default is in shard 7, with 0 other groups", "cluster", "move", "default", "--shard", "7")
	dialQueues(t, nodes[1]).send("orders", 50, 100)
	s.expect("and n3 leads it", "cluster", "move", "default", "n3")
	s.fails("is not part of the cluster", "cluster", "move", "default", "n9")
	s.fails("does not exist", "cluster", "move", "nobody")

	s.expect("n3 is drained, and can be stopped", "cluster", "drain", "n3")
	shellFor(t, nodes[3]).expect("not ready: this node is drained", "cluster", "status")
	s.fails("down, drained or catching up: n3", "cluster", "drain", "n1")
	s.fails("n3 is down or drained", "cluster", "move", "default", "n3")
	s.expect("n3 is up", "cluster", "drain", "n3", "--undo")

	s.expect("n3 has been removed", "cluster", "remove", "n3")
	s.expect("n3 has been removed", "cluster", "remove", "n3")
	s.fails("is not part of the cluster", "cluster", "remove", "N3")
	brokertest.Eventually(t, "it ends", func() bool { return !nodes[3].Running() })
	if log := nodes[3].Log(); !strings.Contains(log, "this node has been removed from its cluster") {
		t.Errorf("it said:\n%s", log)
	}
	dialQueues(t, nodes[2]).send("orders", 100, 150)

	nodes[0].Kill()
	s = shellFor(t, nodes[2])
	s.await("n0 down", "cluster", "status")
	nodes[1:3].Settle()
	s.fails("would have no majority, while these are down or drained: n0", "cluster", "remove", "n1")
	dialQueues(t, nodes[2]).send("orders", 150, 200) // which n2 must have, since there is no majority without it
	nodes[1].Kill()
	nodes[2].Restart()
	s = shellFor(t, nodes[2])
	s.expect("Nothing was changed", "cluster", "recover", "n0", "n1")
	s.expect("n2 the latest writes default", "cluster", "recover", "n0,n1", "--force")
	s.expect("nothing to recover from", "cluster", "recover", "n0,n1", "--force")
	dialQueues(t, nodes[2]).take("orders", 200, 0, 200)
}
