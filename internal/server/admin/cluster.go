package admin

import (
	"fmt"
	"net/http"
	"slices"

	"actormq/internal/server/cluster"
	"actormq/persistence/replicated"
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

func (m *scrape) collectCluster(status cluster.Status) {
	c, copied := m.server.Cluster, map[string]uint64{}
	m.series().add("cluster_ready", "1 while this node can serve the clients of every group.", oneIf(status.Unready == ""))
	m.series().add("cluster_majority", "1 while this node hears a majority of the nodes.", oneIf(c.HasMajority()))
	lacking, elections := c.ShardsWithoutMajority(), c.Store.Elections()
	for _, shard := range status.Shards {
		s, number := m.series("shard", fmt.Sprint(shard.Shard)), replicated.Shard(shard.Shard)
		s.add("cluster_shard_term", "The shard's Raft term, which each election and each handover raises.", float64(shard.Term))
		s.add("cluster_shard_majority", "1 while this node hears a majority of the shard's nodes, and they may vote.", oneIf(!slices.Contains(lacking, number)))
		s.add("cluster_shard_elections_total", "Elections that this node has won for want of a leader. A handover is none.", float64(elections[number].Count))
		for _, r := range shard.Replicas {
			copied[r.Node] += r.CopiedBytes
		}
	}
	for _, n := range status.Nodes {
		s := m.series("node", n.Name)
		s.add("cluster_node_up", "1 while this node hears that one.", oneIf(n.State != cluster.Down))
		s.add("cluster_node_catching_up", "1 while the node is not a full replica of every shard that it holds.", oneIf(n.State == cluster.CatchingUp))
		s.add("cluster_node_shards_held", "Shards in which the node votes, or is about to.", float64(n.Holds))
		s.add("cluster_node_shards_led", "Shards that the node leads.", float64(n.Leads))
		s.add("cluster_node_lag_entries", "Committed entries that the node has yet to apply, in all shards.", float64(n.Lag))
		s.add("cluster_node_copied_bytes", "How far the copies have come that the node is making.", float64(copied[n.Name]))
		if n.Name == status.Node {
			drained := n.State == cluster.Draining || n.State == cluster.Drained || n.State == cluster.Removing
			m.series().add("cluster_drained", "1 while this node takes no clients, since it is drained or being removed.", oneIf(drained))
		}
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
