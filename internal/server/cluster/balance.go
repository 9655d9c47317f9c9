package cluster

import (
	"slices"

	"actormq/persistence/replicated"
)

// settledTicks for which a node has been up make it worth moving groups to.
const settledTicks = 300

// balance hands over at most one shard that holds groups. That costs their clients a reconnection, so it
// is done only where this node leads two more of them than another. Any other shard goes to its preferred node.
func (m *Member) balance() {
	if !m.directory.loaded.Load() {
		return
	}
	leaders, groups := m.Store.Leaders(), m.groupsByShard()
	load := map[string]int{}
	for shard := range groups {
		load[leaders[shard]]++
	}
	idlest := m.Node()
	for _, node := range m.others() {
		if m.peers.byName[node].up >= settledTicks && load[node] < load[idlest] {
			idlest = node
		}
	}
	var movable []replicated.Shard
	for i, leader := range leaders {
		shard := replicated.Shard(i)
		switch preferred := replicated.Preferred(shard, m.nodes); {
		case leader != m.Node():
		case groups[shard] != nil:
			movable = append(movable, shard)
		case preferred != leader:
			m.Store.Transfer(shard, preferred)
		}
	}
	if load[m.Node()]-load[idlest] >= 2 && load[""] == 0 {
		i := slices.IndexFunc(movable, func(s replicated.Shard) bool { return replicated.Preferred(s, m.nodes) == idlest })
		m.Store.Transfer(movable[max(i, 0)], idlest)
	}
}

func (m *Member) groupsByShard() map[replicated.Shard][]string {
	groups := map[replicated.Shard][]string{}
	for _, g := range m.parts.Directory.Groups() {
		shard, _ := m.Store.ShardOf(g.ID)
		groups[shard] = append(groups[shard], g.Name)
	}
	return groups
}
