//go:build interop

package bridges

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"actormq/internal/server/bridge"
	"actormq/internal/testkit/brokertest"
	"actormq/internal/testkit/peertest"
)

// leaderOf returns the node that leads a group, once these nodes have elected one.
func leaderOf(t *testing.T, nodes brokertest.Cluster, group string) (leader *brokertest.Broker) {
	brokertest.Eventually(t, "a node leads "+group, func() bool {
		for _, node := range nodes {
			view := node.View()
			for _, shard := range view.Shards {
				if slices.Contains(shard.Groups, group) && shard.Leader == view.Node {
					leader = node
				}
			}
		}
		return leader != nil
	})
	return leader
}

func TestInteropBridgesInACluster(t *testing.T) {
	t.Parallel()
	address, hubs := brokertest.ReserveAddress(t), []string{"a", "b", "c", "d", "e"}
	far := peertest.Mosquitto(t, address, "allow_anonymous true\nmax_queued_messages 0\nset_tcp_nodelay true\nlistener "+peertest.Port(address)+" 127.0.0.1")
	// Each hub reads a topic of its own, and the test takes one that another node leads.
	yaml := fmt.Sprintf("groups:\n  site:\n    users: {u: {password: p}}\n"+
		"    bridges: [{name: cloud, url: 'mqtt://%s', out: ['mqtt://up/#'], in: ['mqtt://down/#'], %s}]\n", address, quick)
	for _, hub := range hubs {
		yaml += fmt.Sprintf("  %s: {users: {u: {password: p}}, bridges: [{name: site, url: 'group://site', in: ['mqtt://%[1]s/#'], max_in_flight: 16, %s}]}\n", hub, quick)
	}
	nodes := brokertest.StartCluster(t, brokertest.Config(t, yaml))
	nodes.Settle()
	var hub string
	brokertest.Eventually(t, "two groups have different leaders", func() bool {
		i := slices.IndexFunc(hubs, func(hub string) bool { return leaderOf(t, nodes, hub) != leaderOf(t, nodes, "site") })
		hub = hubs[max(i, 0)]
		return i >= 0
	})
	source, target := leaderOf(t, nodes, "site"), leaderOf(t, nodes, hub)
	spare := nodes.Without(source).Without(target)[0]
	in := func(group string) peertest.Login {
		return peertest.Login{URL: "tcp://" + spare.MQTT, User: group + ":u", Password: "p"}
	}
	there, reversed := peertest.Login{URL: "tcp://" + address}, hub+"/site"
	awaitBridges(t, spare, "are up", areUp, "cloud", reversed)
	up, down := overMQTT(t, in("site"), "up/n", there, "up/n"), overMQTT(t, there, "down/n", in("site"), "down/n")
	between := overMQTT(t, in("site"), hub+"/n", in(hub), hub+"/n")

	for _, victim := range []*brokertest.Broker{source, target} {
		down.add(100)
		far.Freeze()
		up.add(100)
		between.add(1500) // which is faster than a window of 16 carries them
		awaitBridges(t, spare, "are at work", func(s bridge.Status) bool { return s.Sent > 0 }, reversed)
		victim.Kill()
		far.Signal(syscall.SIGCONT)
		down.add(100)
		nodes.Without(victim).Settle()
		awaitBridges(t, spare, "have sent all", haveSentAll, "cloud", reversed)
		victim.Restart()
		nodes.Settle()
	}
	up.audit(t)
	down.audit(t)
	if repeats := between.audit(t); repeats > 0 {
		t.Errorf("%d messages were repeated between groups", repeats)
	}
}
