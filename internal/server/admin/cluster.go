package admin

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"actormq/internal/server/cluster"
)

// This file tells of the cluster itself, from what this node knows. It asks no other, so it answers in a minority.

func (s *Server) showCluster(r *request) error {
	if s.Cluster == nil {
		return reply(r, http.StatusOK, cluster.Status{Changes: []string{}, Nodes: []cluster.NodeStatus{}, Shards: []cluster.ShardStatus{}})
	}
	status := s.Cluster.Status()
	if r.operator.Group != "" {
		narrow(&status, r.operator.Group)
	}
	return reply(r, http.StatusOK, status)
}

// narrow leaves out the nodes' addresses, and whatever tells of other groups and their traffic.
func narrow(status *cluster.Status, group string) {
	for i, n := range status.Nodes {
		status.Nodes[i] = cluster.NodeStatus{Name: n.Name, State: n.State}
	}
	status.Changes, status.Moving = []string{}, ""
	status.Shards = slices.DeleteFunc(status.Shards, func(s cluster.ShardStatus) bool { return !slices.Contains(s.Groups, group) })
	for i := range status.Shards {
		shard := &status.Shards[i]
		shard.Groups, shard.Commit = []string{group}, 0
		for j := range shard.Replicas {
			replica, node := &shard.Replicas[j], status.NodeNamed(shard.Replicas[j].Node)
			if replica.Applied, replica.CopiedBytes, node.Lag = 0, 0, replica.Lag; node.Name == shard.Leader {
				node.Leads = 1
			}
		}
	}
}

// ClusterInfo sums a cluster up.
type ClusterInfo struct {
	Node  string `json:"node"` // that answers
	Nodes int    `json:"nodes"`
	Up    int    `json:"up"`
}

// checkCluster tells an operator that is bound to a group only of what stops that group.
func (as *alarms) checkCluster(c *Cluster, bound bool) *ClusterInfo {
	info := &ClusterInfo{Node: c.Node()}
	for _, n := range c.Status().Nodes {
		if info.Nodes++; n.State != cluster.Down {
			info.Up++
		} else if !bound {
			as.offer(Alarm{Level: warning, Kind: "node-down", Node: n.Name, weight: clusterWeight,
				Text: fmt.Sprintf("Node %s is down: %s.", n.Name, n.Problem)})
		}
	}
	if !c.HasMajority() {
		as.offer(Alarm{Level: critical, Kind: "no-majority", Node: c.Node(), weight: clusterWeight,
			Text: fmt.Sprintf("Node %s confirms nothing: %v.", c.Node(), c.NoLeader())})
	}
	return info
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
			sides = append(sides, way+" on "+strings.Join(camps[digest], " and "))
		}
		as.offer(Alarm{Level: warning, Kind: "nodes-differ", weight: brokerWeight,
			Text: fmt.Sprintf("The nodes disagree on %s: set %s.", thing, strings.Join(sides, ", "))})
	}
}

func (m *scrape) collectCluster(status cluster.Status) {
	m.series().add("cluster_ready", "1 while this node can serve the clients of every group.", oneIf(status.Unready == ""))
	m.series().add("cluster_majority", "1 while this node hears a majority of the nodes.", oneIf(m.server.Cluster.HasMajority()))
	for _, n := range status.Nodes {
		s := m.series("node", n.Name)
		s.add("cluster_node_up", "1 while this node hears that one.", oneIf(n.State != cluster.Down))
		s.add("cluster_node_shards_led", "Shards that the node leads.", float64(n.Leads))
		s.add("cluster_node_lag_entries", "Committed entries that the node has yet to apply, in all shards.", float64(n.Lag))
	}
	for _, shard := range status.Shards {
		m.series("shard", fmt.Sprint(shard.Shard)).add("cluster_shard_term", "The shard's Raft term, which each election raises.", float64(shard.Term))
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
