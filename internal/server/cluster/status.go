package cluster

import (
	"fmt"
	"slices"
	"strings"

	"actormq/internal/server/directory"
	"actormq/persistence/replicated"
	"actormq/persistence/replicated/layout"
)

// Status is the cluster as one node sees it.
type Status struct {
	Node string `json:"node"`
	// Cluster is empty until it has formed.
	Cluster string `json:"cluster"`
	// Unready says why this node cannot serve every group, or is empty.
	Unready string `json:"unready"`
	// Layout rises with each change of the nodes, or of what is where.
	Layout uint64 `json:"layout"`
	// Format is the stored format that every node can read, and Replicas how many nodes hold each shard.
	Format   int `json:"format"`
	Replicas int `json:"replicas"`
	// Changes says what is still being carried out.
	Changes []string `json:"changes"`
	// Moving is the group that is being copied to another shard, if any.
	Moving string        `json:"moving,omitempty"`
	Nodes  []NodeStatus  `json:"nodes"`
	Shards []ShardStatus `json:"shards"`
}

// NodeStatus describes one node.
type NodeStatus struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Zone    string `json:"zone"`
	// Version is that of its release, if it has been heard from.
	Version string `json:"version"`
	State   State  `json:"state"`
	// Problem says why it is down.
	Problem string `json:"problem"`
	// Refuses says that something answers at its address, and cannot be linked to.
	Refuses bool `json:"refuses,omitempty"`
	Holds   int  `json:"holds"` // shards in which it votes, or is about to
	Leads   int  `json:"leads"` // shards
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
	CatchingUp State = "catching up" // it does not count as a full replica of every shard that it holds
	Full       State = "full"
	Draining   State = "draining"
	Drained    State = "drained" // it leads nothing, and can be stopped
	Removing   State = "removing"
	Stopping   State = "stopping"
)

// ShardStatus describes one shard. Shard 0 holds the groups and users.
type ShardStatus struct {
	Shard  int    `json:"shard"`
	Leader string `json:"leader"`
	// Pinned is the node that an operator chose to lead it, if any.
	Pinned   string          `json:"pinned"`
	Term     uint64          `json:"term"`
	Commit   uint64          `json:"commit"`
	Groups   []string        `json:"groups"`
	Replicas []ReplicaStatus `json:"replicas"`
}

// ReplicaStatus is what a node that holds a shard last said of its part in it.
type ReplicaStatus struct {
	Node    string          `json:"node"`
	Role    replicated.Role `json:"role"`
	Applied uint64          `json:"applied"`
	Lag     uint64          `json:"lag"`
	// CopiedBytes is how far its copy has come, while it makes one.
	CopiedBytes uint64 `json:"copied_bytes"`
}

// NodeNamed returns nil if there is none.
func (s *Status) NodeNamed(name string) *NodeStatus {
	if i := slices.IndexFunc(s.Nodes, func(n NodeStatus) bool { return n.Name == name }); i >= 0 {
		return &s.Nodes[i]
	}
	return nil
}

// AllLed reports whether every shard has a leader.
func (s *Status) AllLed() bool {
	return !slices.ContainsFunc(s.Shards, func(shard ShardStatus) bool { return shard.Leader == "" })
}

// Status never waits.
func (m *Member) Status() Status {
	stored := m.Store.Status()
	l := stored.Layout
	status := Status{Node: m.Node(), Unready: m.Unready(), Changes: []string{}, Shards: []ShardStatus{}}
	for _, n := range stored.Nodes {
		node := NodeStatus{Name: n.Name, Address: m.options.Peers[n.Name], Zone: n.Zone, Version: n.Version, State: stateOf(n, l), Problem: n.Down}
		if node.Refuses = n.Down != "" && m.peers.refuses(n.Name); l != nil {
			node.Address, node.Zone = l.Node(n.Name).Address, l.Node(n.Name).Zone
		}
		status.Nodes = append(status.Nodes, node)
	}
	if l == nil {
		return status
	}
	status.Cluster, status.Layout, status.Format, status.Replicas = replicated.Name(stored.Cluster), l.Version, l.Format, l.Replicas
	status.addChanges(l, m.parts.Directory.Groups())
	groups := m.groupsByShard(l)
	for i, s := range stored.Shards {
		status.addShard(s, &l.Shards[i], groups[replicated.Shard(i)])
	}
	return status
}

func (s *Status) addShard(stored replicated.ShardStatus, p *layout.Placement, groups []string) {
	shard := ShardStatus{Shard: len(s.Shards), Leader: stored.Leader, Term: stored.Term, Commit: stored.Commit, Groups: append([]string{}, groups...)}
	if p.Pinned {
		shard.Pinned = p.Homes[0]
	}
	for _, r := range stored.Replicas {
		node, lag := s.NodeNamed(r.Node), stored.Commit-min(r.Applied, stored.Commit)
		if r.Role == replicated.Leaving {
			lag = 0
		} else if r.Applied < p.Revival.Index { // the revival skipped most of the numbers
			lag = 1 + stored.Commit - min(p.Revival.Index, stored.Commit)
		}
		shard.Replicas = append(shard.Replicas, ReplicaStatus{r.Node, r.Role, r.Applied, lag, r.Copied})
		node.Lag, node.Holds, node.Leads = node.Lag+lag, node.Holds+oneIf(p.HasHome(r.Node)), node.Leads+oneIf(stored.Leader == r.Node)
		if node.State == Up && !r.Role.Whole() {
			node.State = CatchingUp
		} else if node.State == Drained && node.Leads > 0 {
			node.State = Draining
		}
	}
	s.Shards = append(s.Shards, shard)
}

func stateOf(n replicated.NodeStatus, l *layout.Layout) State {
	switch {
	case n.Down != "":
		return Down
	case l == nil || !n.Joined:
		return Forming
	case n.Standing == replicated.Stopping:
		return Stopping
	case l.Node(n.Name).Removing:
		return Removing
	case n.Standing != replicated.Serving:
		return Drained
	case n.Full:
		return Full
	}
	return Up
}

func (s *Status) addChanges(l *layout.Layout, groups []*directory.Group) {
	add := func(format string, args ...any) { s.Changes = append(s.Changes, fmt.Sprintf(format, args...)) }
	for _, n := range l.Nodes {
		if n.Removing {
			add("%s is being removed", n.Name)
		}
	}
	for shard, p := range l.Shards {
		if p.Since != 0 {
			add("shard %d is moving to %s", shard, strings.Join(slices.Sorted(slices.Values(p.Homes)), ", "))
		}
	}
	move, name := l.Move, "(deleted)"
	if i := slices.IndexFunc(groups, func(g *directory.Group) bool { return g.ID == move.Group }); i >= 0 {
		name = groups[i].Name
	}
	switch from, to := l.ShardStoring(move.From), l.ShardStoring(move.To); {
	case move.Number == 0:
	case move.Switched:
		add("the group %s runs in shard %d, and its copy in shard %d is deleted once all nodes of shard %[2]d have it", name, to, from)
	default:
		s.Moving = name
		add("the group %s is moving from shard %d to shard %d", name, from, to)
	}
}
