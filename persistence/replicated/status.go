package replicated

// Status is the cluster as one node sees it, at most a tick ago.
type Status struct {
	Cluster uint64 // 0 until it has formed
	Nodes   []NodeStatus
	Shards  []ShardStatus
}

// NodeStatus describes one node.
type NodeStatus struct {
	Name string
	// Down says why it is not heard, or is empty.
	Down string
	// HasData says that it holds a single node's data, and is waiting to form a cluster.
	HasData       bool
	Full, Leaving bool
}

// ShardStatus describes one shard.
type ShardStatus struct {
	Leader   string // empty if none is known
	Term     uint64
	Commit   uint64
	Replicas []ReplicaStatus // in the order of the nodes
}

// ReplicaStatus is what a node last said of its replica.
type ReplicaStatus struct {
	Node    string
	Role    Role
	Applied uint64
}

// Role is what a replica is doing.
type Role string

// The roles.
const (
	Leader   Role = "leader"
	Follower Role = "follower"
	// Learner has a new id, and does not vote until it has caught up.
	Learner Role = "learner"
	// Copying lacks records, and pulls them from the leader.
	Copying Role = "copying"
	// Waiting may have lost its last write, and needs word from every other node.
	Waiting Role = "waiting"
	Loading Role = "loading"
	Down    Role = "down"
)

// Status never waits.
func (s *Store) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.published
	status := Status{Cluster: p.cluster, Shards: make([]ShardStatus, len(p.shards))}
	for _, name := range s.options.Nodes {
		node, last := NodeStatus{Name: name, Down: p.down[name]}, p.reports[name]
		if last == nil {
			last = new(report)
		} else if node.Down == "" {
			node.HasData, node.Full, node.Leaving = last.hasData, last.room < 0, last.leaving
		}
		status.Nodes = append(status.Nodes, node)
		for i := range status.Shards {
			var replica replicaReport
			if i < len(last.replicas) {
				replica = last.replicas[i]
			}
			shard := &status.Shards[i]
			shard.Leader, shard.Term, shard.Commit = p.shards[i].leader, max(shard.Term, replica.term), max(shard.Commit, replica.commit)
			shard.Replicas = append(shard.Replicas, ReplicaStatus{name, replica.role(node.Down != ""), replica.applied})
		}
	}
	return status
}

func (r *replicaReport) role(down bool) Role {
	switch {
	case down:
		return Down
	case r.id == 0:
		return Loading
	case r.leads:
		return Leader
	case r.unsound || r.pulling:
		return Copying
	case r.doubt:
		return Waiting
	case !r.voter:
		return Learner
	}
	return Follower
}

// Up reports whether another node is being heard.
func (s *Store) Up(node string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.published.down[node] == ""
}
