package cluster

import "actormq/persistence/replicated"

// A node has to have been up for this long to be worth moving clients to, or for the shorter time if an operator chose it.
const (
	settledTicks = 300
	pinnedTicks  = 20
)

// balance hands over at most one shard that holds groups and is not pinned. That costs their clients a reconnection,
// so it is done only where this node leads two more of them than another. Any other shard goes to its first home.
func (m *Member) balance() {
	if !m.directory.loaded.Load() {
		return
	}
	l, leaders := m.Store.Layout(), m.Store.Leaders()
	groups, load := m.groupsByShard(l), map[string]int{}
	for shard := range groups {
		load[leaders[shard]]++
	}
	var movable replicated.Shard
	idlest := m.Node()
	for i, p := range l.Shards {
		switch shard, first := replicated.Shard(i), p.Homes[0]; {
		case leaders[shard] != m.Node():
		case groups[shard] == nil || p.Pinned:
			if first != m.Node() && (groups[shard] == nil || m.peers.servingTicks(first) >= pinnedTicks) {
				m.Store.Transfer(shard, first)
			}
		default:
			for _, home := range p.Homes {
				if m.peers.servingTicks(home) >= settledTicks && (load[home] < load[idlest] || home == idlest && home == first) {
					movable, idlest = shard, home
				}
			}
		}
	}
	if load[m.Node()]-load[idlest] >= 2 && load[""] == 0 {
		m.Store.Transfer(movable, idlest)
	}
}
