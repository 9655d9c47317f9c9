package node

import (
	"testing"

	"actormq/internal/server/cluster"
	"actormq/persistence/replicated"
)

func TestANodeHasCaughtUpOnceItHasWhatWasCommittedWhenItCame(t *testing.T) {
	var progress catchUp
	if progress.reached(cluster.Status{Node: "b"}) {
		t.Error("it has caught up with a cluster that has not formed")
	}
	for _, step := range []struct {
		when            string
		other, own      replicated.Role
		commit, applied uint64
		want            bool
	}{
		{"it knows only its own log", replicated.Down, replicated.Follower, 10, 10, false},
		{"it hears the leader", replicated.Leader, replicated.Follower, 500, 10, false},
		{"it is copying", replicated.Leader, replicated.Copying, 600, 550, false},
		{"it may not vote", replicated.Leader, replicated.Learner, 700, 700, false},
		{"it keeps up under load", replicated.Leader, replicated.Follower, 900, 800, true},
	} {
		status := cluster.Status{Node: "b", Cluster: "c", Shards: []cluster.ShardStatus{
			{Commit: step.commit, Replicas: []cluster.ReplicaStatus{{Node: "a", Role: step.other}, {Node: "b", Role: step.own, Applied: step.applied}}},
			{Shard: 1, Replicas: []cluster.ReplicaStatus{{Node: "a", Role: replicated.Down}}}, // not its own
		}}
		if got := progress.reached(status); got != step.want {
			t.Errorf("when %s: got %v", step.when, got)
		}
	}
}
