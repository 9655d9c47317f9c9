package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"actormq/persistence"
	"actormq/persistence/replicated"
)

// Unready says why this node cannot serve the clients of every group, or returns "".
// A group that has lost its majority on other nodes does not count, or no node would be left to serve the rest.
func (m *Member) Unready() string {
	if !m.running() {
		return errStopping.Error()
	} else if err := m.closedToClients(); err != nil {
		return err.Error()
	} else if !m.directory.loaded.Load() || !m.HasMajority() {
		return m.whyNoLeader()
	}
	l, lacking := m.Store.Layout(), m.ShardsWithoutMajority()
	for _, g := range m.parts.Directory.Groups() {
		node, majority := m.serverOf(g.ID, g.Name), !slices.Contains(lacking, l.ShardOf(g.ID))
		served := majority && (node == m.Node() || m.peers.tunnel(node) != nil)
		if !served && (majority || !m.hearsMostOf(m.Nodes()) || len(l.Nodes) <= l.Replicas) {
			return m.whyNoLeader()
		}
	}
	return ""
}

func (m *Member) hearsMostOf(nodes []string) bool {
	up := 0
	for _, node := range nodes {
		up += oneIf(m.Store.Up(node))
	}
	return 2*up > len(nodes)
}

// HasMajority reports whether any shard has one, as far as this node hears. Until it has a cluster, most of its peers will do.
func (m *Member) HasMajority() bool {
	if l := m.Store.Layout(); l != nil {
		return len(m.ShardsWithoutMajority()) < len(l.Shards)
	}
	return m.hearsMostOf(m.Nodes())
}

// HasMajorityFor reports whether it hears most of those that hold a group, or the directory for persistence.System.
func (m *Member) HasMajorityFor(group persistence.GroupID) bool {
	l := m.Store.Layout()
	return l != nil && m.hearsMostOf(l.Shards[l.ShardOf(group)].Homes)
}

// ShardsWithoutMajority lists those that need a node which this one does not hear.
func (m *Member) ShardsWithoutMajority() (shards []replicated.Shard) {
	status := m.Store.Status()
	for i, shard := range status.Shards {
		homes := status.Layout.Shards[i].Homes
		stuck := shard.Leader == "" && 2*shard.Voters <= len(homes) && slices.ContainsFunc(homes, func(home string) bool { return !m.Store.Up(home) })
		if stuck || !m.hearsMostOf(homes) {
			shards = append(shards, replicated.Shard(i))
		}
	}
	return shards
}

// NoLeader says why a group may have no Server.
func (m *Member) NoLeader() error { return errors.New(m.whyNoLeader()) }

// whyNoLeader is fit for a client: it names nodes, and no address.
func (m *Member) whyNoLeader() string {
	status := m.Store.Status()
	nodes := func(pick func(replicated.NodeStatus) bool) (names []string) {
		for _, n := range status.Nodes {
			if pick(n) {
				names = append(names, n.Name)
			}
		}
		return names
	}
	down := nodes(func(n replicated.NodeStatus) bool { return n.Down != "" })
	seeds := nodes(func(n replicated.NodeStatus) bool { return n.HasData })
	list := func(names []string) string { return strings.Join(names, ", ") }
	switch {
	case status.Layout == nil && len(seeds) > 1:
		return fmt.Sprintf("the cluster cannot form, since more than one node holds data (%s); all but one must start with an empty folder", list(seeds))
	case status.Layout == nil && len(down) > 0:
		return "the cluster forms once all its nodes have met, and is waiting for " + list(down) + "; if they have a cluster already, this node has to be added to it"
	case status.Layout == nil:
		return "the cluster is forming"
	}
	for i, shard := range status.Shards {
		homes := status.Layout.Shards[i].Homes
		if !m.hearsMostOf(homes) {
			return fmt.Sprintf("there is no majority, since %s cannot reach %s", m.Node(), list(down))
		}
		unable := nodes(func(n replicated.NodeStatus) bool {
			return slices.ContainsFunc(shard.Replicas, func(r replicated.ReplicaStatus) bool { return r.Node == n.Name && n.Down == "" && !r.Role.Whole() })
		})
		if shard.Leader == "" && 2*shard.Voters <= len(homes) && down != nil && unable != nil {
			return fmt.Sprintf("there is no majority, since these nodes may have lost data, and cannot vote until %s is back: %s", list(down), list(unable))
		}
	}
	return "a leader is being elected, or is loading its groups"
}
