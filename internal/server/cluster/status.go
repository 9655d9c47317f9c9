package cluster

import (
	"fmt"
	"slices"
	"strings"

	"actormq/persistence/replicated"
)

// Status is the cluster as one node sees it.
type Status struct {
	Node string `json:"node"`
	// Cluster is empty until it has formed.
	Cluster string `json:"cluster"`
	// Unready says why this node cannot serve every group, or is empty.
	Unready string        `json:"unready"`
	Nodes   []NodeStatus  `json:"nodes"`
	Shards  []ShardStatus `json:"shards"`
}

// NodeStatus describes one node.
type NodeStatus struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	State   State  `json:"state"`
	// Problem says why it is down.
	Problem string `json:"problem"`
	Leads   int    `json:"leads"` // shards
	// Lag is how many committed entries it has yet to apply, in all shards.
	Lag uint64 `json:"lag"`
}

// State sums a node up.
type State string

// The states.
const (
	Up         State = "up"
	Down       State = "down"
	Forming    State = "forming"
	CatchingUp State = "catching up" // it does not count as a full replica of every shard
	Full       State = "full"
	Stopping   State = "stopping"
)

// ShardStatus describes one shard. Shard 0 holds the groups and users.
type ShardStatus struct {
	Shard    int             `json:"shard"`
	Leader   string          `json:"leader"`
	Term     uint64          `json:"term"`
	Commit   uint64          `json:"commit"`
	Groups   []string        `json:"groups"`
	Replicas []ReplicaStatus `json:"replicas"`
}

// ReplicaStatus is what a node last said of its part in a shard.
type ReplicaStatus struct {
	Node    string          `json:"node"`
	Role    replicated.Role `json:"role"`
	Applied uint64          `json:"applied"`
	Lag     uint64          `json:"lag"`
}

// Status never waits.
func (m *Member) Status() Status {
	stored, groups := m.Store.Status(), m.groupsByShard()
	status := Status{Node: m.Node(), Unready: m.Unready(), Shards: []ShardStatus{}}
	if stored.Cluster != 0 {
		status.Cluster = replicated.Name(stored.Cluster)
	}
	for _, n := range stored.Nodes {
		status.Nodes = append(status.Nodes, NodeStatus{Name: n.Name, Address: m.options.Peers[n.Name], State: stateOf(n, stored.Cluster != 0), Problem: n.Down})
	}
	for i, s := range stored.Shards {
		shard := ShardStatus{Shard: i, Leader: s.Leader, Term: s.Term, Commit: s.Commit, Groups: append([]string{}, groups[replicated.Shard(i)]...)}
		for j, r := range s.Replicas {
			node, lag := &status.Nodes[j], s.Commit-min(r.Applied, s.Commit)
			shard.Replicas, node.Lag = append(shard.Replicas, ReplicaStatus{r.Node, r.Role, r.Applied, lag}), node.Lag+lag
			if s.Leader == r.Node {
				node.Leads++
			}
			if node.State == Up && r.Role != replicated.Leader && r.Role != replicated.Follower {
				node.State = CatchingUp
			}
		}
		status.Shards = append(status.Shards, shard)
	}
	return status
}

func stateOf(n replicated.NodeStatus, formed bool) State {
	switch {
	case n.Down != "":
		return Down
	case !formed:
		return Forming
	case n.Leaving:
		return Stopping
	case n.Full:
		return Full
	}
	return Up
}

// Unready says why this node cannot serve the clients of every group, or returns "".
func (m *Member) Unready() string {
	if !m.running() {
		return errStopping.Error()
	}
	if !m.directory.loaded.Load() || !m.HasMajority() {
		return m.whyNoLeader()
	}
	for _, g := range m.parts.Directory.Groups() {
		if node := m.serverOf(g.ID, g.Name); node == "" || node != m.Node() && m.peers.tunnel(node) == nil {
			return m.whyNoLeader()
		}
	}
	return ""
}

// whyNoLeader is fit for a client: it names nodes, and no address.
func (m *Member) whyNoLeader() string {
	status := m.Store.Status()
	var down, holders, waiting []string
	for i, n := range status.Nodes {
		switch {
		case n.Down != "":
			down = append(down, n.Name)
		case n.HasData:
			holders = append(holders, n.Name)
		case slices.ContainsFunc(status.Shards, func(s replicated.ShardStatus) bool {
			role := s.Replicas[i].Role
			return s.Leader == "" && (role == replicated.Waiting || role == replicated.Learner)
		}):
			waiting = append(waiting, n.Name)
		}
	}
	list := func(names []string) string { return strings.Join(names, ", ") }
	switch majority := len(m.nodes)/2 + 1; {
	case status.Cluster == 0 && len(holders) > 1:
		return fmt.Sprintf("the cluster cannot form, since more than one node holds data (%s); all but one must start with an empty folder", list(holders))
	case status.Cluster == 0 && len(down) > 0:
		return "the cluster forms once all its nodes have met, and is waiting for " + list(down)
	case len(m.nodes)-len(down) < majority:
		return fmt.Sprintf("there is no majority, since %s cannot reach %s", m.Node(), list(down))
	case len(m.nodes)-len(down)-len(waiting) < majority:
		return fmt.Sprintf("there is no majority, since these nodes may have lost data, and cannot vote until the others are back: %s", list(waiting))
	}
	return "a leader is being elected, or is loading its groups"
}
