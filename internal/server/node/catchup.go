package node

import (
	"slices"

	"actormq/internal/server/cluster"
	"actormq/persistence/replicated"
)

// catchUp tells when a node that has started has all that the cluster had committed by then.
// A lag of zero would be the wrong test: under load there may never be one.
type catchUp struct {
	goals map[int]uint64 // by shard, its commit index when it was first seen with a leader
}

func (c *catchUp) reached(status cluster.Status) bool {
	if c.goals == nil {
		c.goals = map[int]uint64{}
	}
	reached := status.Cluster != ""
	for _, shard := range status.Shards {
		i := slices.IndexFunc(shard.Replicas, func(r cluster.ReplicaStatus) bool { return r.Node == status.Node })
		if i < 0 {
			continue
		}
		own := shard.Replicas[i]
		// The commit index is the leader's own word only once that reports itself as the leader.
		led := slices.ContainsFunc(shard.Replicas, func(r cluster.ReplicaStatus) bool { return r.Role == replicated.Leader })
		goal, set := c.goals[shard.Shard]
		if !set && led {
			goal, set = shard.Commit, true
			c.goals[shard.Shard] = goal
		}
		reached = reached && set && own.Role.Whole() && (own.Applied >= goal || own.Role == replicated.Leaving)
	}
	return reached
}
