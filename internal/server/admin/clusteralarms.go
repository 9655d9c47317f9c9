package admin

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"actormq/internal/server/cluster"
	"actormq/persistence/replicated"
)

const (
	// leastMembers can lose one, and still have a majority.
	leastMembers = 3
	// notableLag is far more entries than are on their way to a replica that keeps up.
	notableLag = 10_000
	// So many elections in one shard within the window are more than a lost node explains.
	manyElections, electionWindow = 3, 10 * time.Minute
)

// checkCluster tells an operator that is bound to a group only that this node has no majority.
func (as *alarms) checkCluster(c *Cluster, bound bool) *ClusterInfo {
	status := c.Status()
	info := &ClusterInfo{Node: c.Node(), Nodes: len(status.Nodes)}
	for _, n := range status.Nodes {
		if n.State != cluster.Down {
			info.Up++
		}
	}
	lacking := c.ShardsWithoutMajority()
	if !c.HasMajority() {
		effect := "confirms nothing"
		if len(lacking) < len(status.Shards) {
			effect = "hears too few of the others to be ready"
		}
		as.raise(noMajorityAlarm, Alarm{Level: critical, Node: c.Node(), weight: clusterWeight + 1,
			Text: fmt.Sprintf("Node %s %s: %v.", c.Node(), effect, c.NoLeader())})
	} else if !bound {
		as.checkShards(&status, lacking)
	}
	if !bound {
		as.checkNodes(&status)
	}
	return info
}

// checkShards raises one alarm for all the shards that lack the same nodes.
func (as *alarms) checkShards(status *cluster.Status, lacking []replicated.Shard) {
	byDown := map[string][]string{}
	for _, shard := range status.Shards {
		if !slices.Contains(lacking, replicated.Shard(shard.Shard)) {
			continue
		}
		var down []string
		for _, r := range shard.Replicas {
			if r.Role == replicated.Down {
				down = append(down, r.Node)
			}
		}
		nodes := english.WordSeries(down, "and")
		byDown[nodes] = append(byDown[nodes], fmt.Sprint(shard.Shard))
	}
	for nodes, shards := range byDown {
		as.raise(shardNoMajorityAlarm, Alarm{Level: critical, weight: clusterWeight, Text: fmt.Sprintf(
			"Without %s there is no majority in %s (%s).",
			nodes, Count(int64(len(shards)), "shard"), strings.Join(shards, ", "))})
	}
}

func (as *alarms) checkNodes(status *cluster.Status) {
	byVersion := map[string][]string{}
	for _, n := range status.Nodes {
		alarm := Alarm{Level: warning, Node: n.Name, weight: clusterWeight}
		switch {
		case n.State == cluster.Down:
			alarm.Text = fmt.Sprintf("Node %s is down: %s.", n.Name, n.Problem)
			as.raise(nodeDownAlarm, alarm)
		case n.State == cluster.CatchingUp:
			alarm.Level, alarm.Text, alarm.Cure = info, fmt.Sprintf("Node %s is catching up.", n.Name), "Wait, and stop no other node until it is up."
			as.raise(nodeBehindAlarm, alarm)
		case n.Lag >= notableLag:
			alarm.Text = fmt.Sprintf("Node %s is %d log entries behind.", n.Name, n.Lag)
			as.raise(nodeBehindAlarm, alarm)
		}
		if n.State != cluster.Down && n.Version != "" {
			byVersion[n.Version] = append(byVersion[n.Version], n.Name)
		}
	}
	if len(status.Nodes) < leastMembers {
		as.raise(fewNodesAlarm, Alarm{Level: warning, weight: clusterWeight, Text: fmt.Sprintf(
			"The cluster has %s, and stops if one is lost.", Count(int64(len(status.Nodes)), "node"))})
	}
	if len(byVersion) > 1 {
		var sides []string
		for _, version := range slices.Sorted(maps.Keys(byVersion)) {
			sides = append(sides, version+" on "+english.WordSeries(byVersion[version], "and"))
		}
		as.raise(mixedVersionsAlarm, Alarm{Level: warning, weight: clusterWeight,
			Text: "The nodes run different versions: " + strings.Join(sides, ", ") + "."})
	}
}

// checkPeers compares only names, since one node may rightly reach another at an address of its own.
func (as *alarms) checkPeers(status cluster.Status, peersByNode map[string][]string) {
	var names, members, stale []string
	for _, n := range status.Nodes {
		names, members = append(names, n.Name), append(members, n.Name+"="+n.Address)
	}
	slices.Sort(names)
	for _, node := range names {
		if peers := peersByNode[node]; peers != nil && !slices.Equal(peers, names) {
			stale = append(stale, node)
		}
	}
	if stale != nil && status.Cluster != "" {
		nodes := english.WordSeries(stale, "and")
		as.raise(stalePeersAlarm, Alarm{Level: warning, weight: brokerWeight,
			Text: "On " + nodes + ", cluster.peers does not match the members, and a node that loses its folder finds them only by it.",
			Cure: "Set cluster.peers to " + strings.Join(members, ",") + " on " + nodes + "."})
	}
}

// recentElections counts, by shard, those that this node has won within the window.
func recentElections(c *Cluster, now time.Time) map[replicated.Shard]int {
	counts := map[replicated.Shard]int{}
	for shard, won := range c.Store.Elections() {
		for _, at := range won.Latest {
			if now.Sub(at) < electionWindow {
				counts[shard]++
			}
		}
	}
	return counts
}

func (as *alarms) checkElections(counts map[replicated.Shard]int) {
	var shards []string
	for _, shard := range slices.Sorted(maps.Keys(counts)) {
		if counts[shard] >= manyElections {
			shards = append(shards, fmt.Sprint(shard))
		}
	}
	if shards != nil {
		as.raise(electionsAlarm, Alarm{Level: warning, weight: clusterWeight, Text: fmt.Sprintf(
			"Leaders keep being lost: %s (%s) had %d elections or more in %.0f minutes.",
			Count(int64(len(shards)), "shard"), strings.Join(shards, ", "), manyElections, electionWindow.Minutes())})
	}
}

// checkDeclared names each thing that the nodes do not all declare alike, and which of them agree.
func (as *alarms) checkDeclared(byNode map[string]map[string]string) {
	things := map[string]string{}
	for _, declared := range byNode {
		maps.Copy(things, declared)
	}
	for thing := range things {
		camps := map[string][]string{}
		for _, node := range slices.Sorted(maps.Keys(byNode)) {
			camps[byNode[node][thing]] = append(camps[byNode[node][thing]], node)
		}
		if len(camps) == 1 {
			continue
		}
		var sides []string
		for _, digest := range slices.SortedFunc(maps.Keys(camps), func(a, b string) int { return slices.Compare(camps[a], camps[b]) }) {
			way := "another way"
			if digest == "" {
				way = "not at all"
			} else if !slices.ContainsFunc(sides, func(side string) bool { return strings.HasPrefix(side, "one way") }) {
				way = "one way"
			}
			sides = append(sides, way+" on "+english.WordSeries(camps[digest], "and"))
		}
		as.raise(nodesDifferAlarm, Alarm{Level: warning, weight: brokerWeight,
			Text: fmt.Sprintf("The nodes disagree on %s: set %s.", thing, strings.Join(sides, ", "))})
	}
}
