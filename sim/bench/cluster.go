package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"actormq/internal/server/cluster"
)

// view is ActorMQ's cluster as one node sees it.
type view struct{ cluster.Status }

func (b *broker) viewOf(n *node) (v view, err error) {
	body, err := n.get(b.ctx, "/api/v1/cluster")
	if err != nil {
		return v, err
	}
	return v, json.Unmarshal(body, &v)
}

// terms grows by one with each election, in any shard.
func (v view) terms() (sum uint64) {
	for _, shard := range v.Shards {
		sum += shard.Term
	}
	return sum
}

// leader returns the place, among the nodes, of the one that leads the default group; or -1.
func (v view) leader() int {
	return slices.IndexFunc(v.Nodes, func(n cluster.NodeStatus) bool {
		return slices.ContainsFunc(v.Shards, func(s cluster.ShardStatus) bool { return s.Leader == n.Name && slices.Contains(s.Groups, "default") })
	})
}

// whole returns the first node's view if every node can serve, and takes all for full replicas.
func (b *broker) whole() (v view, err error) {
	for _, n := range slices.Backward(b.nodes) {
		if v, err = b.viewOf(n); err != nil {
			return v, err
		}
		if v.Unready != "" || v.leader() < 0 || slices.ContainsFunc(v.Nodes, func(n cluster.NodeStatus) bool { return n.State != cluster.Up }) {
			return v, fmt.Errorf("%s sees %+v %s", v.Node, v.Nodes, v.Unready)
		}
	}
	return v, nil
}

// awaitWhole waits until the cluster has been whole, and has had no election, for some time.
func (b *broker) awaitWhole(steady time.Duration) (view, error) {
	var last view
	for began, since := time.Now(), time.Now(); ; b.pause(100 * time.Millisecond) {
		v, err := b.whole()
		if err == nil && v.terms() != last.terms() {
			err = errors.New("its leaders keep changing")
		}
		switch last = v; {
		case err == nil && time.Since(since) >= steady:
			return v, nil
		case err == nil:
		case time.Since(began) > 2*time.Minute || b.ctx.Err() != nil:
			return v, fmt.Errorf("the cluster does not settle: %w", err)
		default:
			since = time.Now()
		}
	}
}

// settle also waits for the shards without groups, which return to their usual nodes within a second.
func (b *broker) settle() (view, error) { return b.awaitWhole(2 * time.Second) }
