package cluster

import (
	"errors"
	"fmt"
	"slices"

	"actormq/actors"
	"actormq/persistence/replicated"
	"actormq/persistence/replicated/layout"
)

var (
	errDrained  = errors.New("this node is drained; connect to another")
	errRemoving = errors.New("this node is being removed from the cluster; connect to another")
)

// Drain has this node hand over all that it leads, and send its clients to the others, until Resume or a restart.
// It goes on voting. It is refused if the node could not be stopped now without costing a shard its majority.
func (m *Member) Drain() error {
	status := m.Store.Status()
	if status.Layout == nil {
		return fmt.Errorf("%w: %s", layout.ErrRefused, m.whyNoLeader())
	}
	err := status.Layout.CheckStop(m.Node(), func(node string, shard replicated.Shard) bool {
		return slices.ContainsFunc(status.Nodes, func(n replicated.NodeStatus) bool { return n.Name == node && n.Standing == replicated.Serving }) &&
			slices.ContainsFunc(status.Shards[shard].Replicas, func(r replicated.ReplicaStatus) bool { return r.Node == node && r.Role.Votes() })
	})
	if err == nil {
		m.drained.Store(true)
		m.Store.Stand(replicated.Drained)
	}
	return err
}

// Resume ends a Drain.
func (m *Member) Resume() {
	m.drained.Store(false)
	m.Store.Stand(replicated.Serving)
}

// closedToClients says why the node accepts none of its own, or returns nil.
func (m *Member) closedToClients() error {
	if m.drained.Load() {
		return errDrained
	} else if l := m.Store.Layout(); l != nil && l.Node(m.Node()).Removing {
		return errRemoving
	}
	return nil
}

// dismissClients ends the connections that this node has passed on. Those of the groups that it leads end as it hands them over.
func (m *Member) dismissClients() {
	for _, node := range m.others() {
		for shard := range m.Store.Leaders() {
			if t := m.peers.tunnel(node); t != nil {
				t.CloseTagged(shard, actors.ErrGroupMoved)
			}
		}
	}
}
