package replicated

import (
	"testing"
	"time"
)

func TestALostLeaderIsAnElectionAndAHandoverIsNone(t *testing.T) {
	won := func(nodes []*node) (count uint64) {
		for _, n := range nodes {
			count += n.store.Elections()[1].Count
		}
		return count
	}
	for name, c := range map[string]struct {
		end  func(c *cluster, leader *node)
		want uint64
	}{
		"lost":    {func(c *cluster, leader *node) { c.stop(leader) }, 1},
		"drained": {func(_ *cluster, leader *node) { leader.store.Stand(Drained) }, 0},
		"stopped": {func(_ *cluster, leader *node) { leader.store.Stand(Stopping) }, 0},
		"drained while the votes are slow": {func(c *cluster, leader *node) {
			for _, n := range c.others(leader) {
				n.local.HoldSyncs()
			}
			leader.store.Stand(Drained)
			c.host.Run(700 * time.Millisecond)
			for _, n := range c.others(leader) {
				n.local.ReleaseSyncs()
			}
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			nodes := newCluster(t, 1)
			leader := nodes.leader()
			others := nodes.others(leader)
			before := won(others)
			c.end(nodes, leader)
			nodes.leader(others...)
			if got := won(others) - before; got != c.want {
				t.Errorf("%d elections, want %d", got, c.want)
			}
		})
	}
}
