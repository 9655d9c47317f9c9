package admin

import (
	"strings"
	"testing"
	"time"

	"actormq/internal/server/cluster"
	"actormq/persistence/replicated"
)

func TestAlarmsAboutACluster(t *testing.T) {
	three := func(change func(*cluster.NodeStatus)) *cluster.Status {
		status := &cluster.Status{Cluster: "c"}
		for _, name := range []string{"a", "b", "c"} {
			status.Nodes = append(status.Nodes, cluster.NodeStatus{Name: name, Address: name + ":7000", Version: "1.0", State: cluster.Up, Lag: 5})
		}
		change(&status.Nodes[2])
		return status
	}
	nodes := func(change func(*cluster.NodeStatus)) func(*alarms) {
		return func(as *alarms) { as.checkNodes(three(change)) }
	}
	shard := func(lacking ...replicated.Shard) func(*alarms) {
		replicas := []cluster.ReplicaStatus{{Node: "a", Role: replicated.Down}, {Node: "b", Role: replicated.Follower}, {Node: "c", Role: replicated.Copying}}
		status := &cluster.Status{Shards: []cluster.ShardStatus{{Shard: 3, Replicas: replicas}}}
		return func(as *alarms) { as.checkShards(status, lacking) }
	}
	well := three(func(*cluster.NodeStatus) {})
	for _, c := range []struct {
		check      func(*alarms)
		kind, text string
	}{
		{shard(), "", ""},
		{shard(3), "shard-no-majority", "Without a there is no majority in 1 shard (3)"},
		{nodes(func(*cluster.NodeStatus) {}), "", ""},
		{nodes(func(n *cluster.NodeStatus) { n.Lag = notableLag }), "node-behind", "Node c is 10000 log entries behind"},
		{nodes(func(n *cluster.NodeStatus) { n.State = cluster.CatchingUp }), "node-behind", "Node c is catching up"},
		{nodes(func(n *cluster.NodeStatus) { n.State, n.Lag, n.Version = cluster.Down, notableLag, "0.9" }), "node-down", "Node c is down"},
		{nodes(func(n *cluster.NodeStatus) { n.Version = "1.1" }), "mixed-versions", "1.0 on a and b, 1.1 on c"},
		{func(as *alarms) { as.checkNodes(&cluster.Status{Nodes: well.Nodes[:2]}) }, "few-nodes", "has 2 nodes"},
		{func(as *alarms) { as.checkPeers(*well, map[string][]string{"a": {"a", "b", "c"}}) }, "", ""},
		{func(as *alarms) {
			as.checkPeers(*well, map[string][]string{"a": {"a", "b"}, "c": {"a", "b", "c", "d"}})
		},
			"stale-peers", "to a=a:7000,b=b:7000,c=c:7000 on a and c."},
		{func(as *alarms) { as.checkPeers(*well, map[string][]string{"a": {"a"}, "b": {"b"}, "c": {"c"}}) }, "stale-peers", "On a, b and c, "},
		{func(as *alarms) { as.checkElections(map[replicated.Shard]int{0: 2, 1: 2, 2: 2}) }, "", ""},
		{func(as *alarms) { as.checkElections(map[replicated.Shard]int{0: 2, 4: 3, 11: 9}) }, "elections", "2 shards (4, 11)"},
	} {
		found := newAlarms(time.Time{})
		c.check(found)
		var kinds, texts string
		for _, alarm := range found.gravest.sorted() {
			kinds, texts = kinds+alarm.Kind, texts+alarm.Text+" "+alarm.Cure
		}
		if kinds != c.kind || !strings.Contains(texts, c.text) {
			t.Errorf("got %q, %q; want %q, %q", kinds, texts, c.kind, c.text)
		}
	}
}
