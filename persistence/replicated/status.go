package replicated

import (
	"cmp"

	"actormq/persistence/replicated/layout"
)

// Status is the cluster as one node sees it, at most a tick ago.
type Status struct {
	Cluster uint64         // 0 until it has formed
	Layout  *layout.Layout // nil until then
	Nodes   []NodeStatus
	Shards  []ShardStatus
}

// NodeStatus describes one node, by what it last said.
type NodeStatus struct {
	Name string
	About
	// Down says why it is not heard, or is empty.
	Down string
	// Joined says that it is part of the cluster. If not, HasData says that it holds a single node's data.
	Joined, HasData bool
	Full            bool
	Standing        Standing
}

// ShardStatus describes one shard.
type ShardStatus struct {
	Leader string // empty if none is known
	Term   uint64
	Commit uint64
	// Voters counts its replicas that are up, and have not lost the right to vote.
	Voters   int
	Replicas []ReplicaStatus // of the nodes that hold it, in their order
}

// ReplicaStatus is what a node last said of its replica.
type ReplicaStatus struct {
	Node    string
	Role    Role
	Applied uint64
	// Copied is how many bytes it has pulled so far, while it is Copying.
	Copied uint64
}

// Role is what a replica is doing.
type Role string

// The roles.
const (
	Leader   Role = "leader"
	Follower Role = "follower"
	// Reader is a node's copy of shard 0, where that does not vote.
	Reader Role = "reader"
	// Learner is new, and does not vote until it has caught up.
	Learner Role = "learner"
	// Lagging has yet to apply what was committed a second or two ago.
	Lagging Role = "lagging"
	// Copying lacks records, and pulls them from the leader.
	Copying Role = "copying"
	// Waiting may have lost its last write, and needs word from the shard's other nodes.
	Waiting Role = "waiting"
	// Leaving stays until the shard's new node has caught up.
	Leaving Role = "leaving"
	Loading Role = "loading"
	Down    Role = "down"
)

// Votes reports whether the replica counts towards a majority, and will go on doing so.
func (r Role) Votes() bool { return r == Leader || r == Follower }

// Whole reports whether the replica has nothing to catch up on.
func (r Role) Whole() bool { return r.Votes() || r == Reader || r == Leaving }

// Status never waits.
func (s *Store) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.published
	status := Status{Cluster: p.Cluster, Layout: p.Layout, Shards: make([]ShardStatus, len(p.shards))}
	for _, name := range p.names {
		last := cmp.Or(p.heard[name].report, new(report))
		node := NodeStatus{Name: name, About: last.About, Down: p.heard[name].down, Joined: last.layout != 0}
		if p.heard[name].report == nil && name != s.options.Node {
			node.Down = cmp.Or(node.Down, neverHeard)
		} else if node.Down == "" {
			node.HasData, node.Full, node.Standing = last.hasData, last.room < 0, last.standing
		}
		status.Nodes = append(status.Nodes, node)
		for i := range status.Shards {
			if !p.Layout.Holds(name, Shard(i)) {
				continue
			}
			var replica replicaReport
			if i < len(last.replicas) {
				replica = last.replicas[i]
			}
			shard := &status.Shards[i]
			shard.Leader, shard.Term, shard.Commit = p.shards[i].leader, max(shard.Term, replica.term), max(shard.Commit, replica.commit)
			if node.Down == "" && (replica.id == 0 || replica.voter && !replica.doubt) && p.Layout.Shards[i].HeldBy(name) {
				shard.Voters++
			}
			shard.Replicas = append(shard.Replicas, ReplicaStatus{name, replica.role(node, &p.Layout.Shards[i], p.commits[i].dueFrom(name == s.options.Node)), replica.applied, replica.copied})
		}
	}
	return status
}

func (r *replicaReport) role(on NodeStatus, p *layout.Placement, due uint64) Role {
	switch home := p.HasHome(on.Name); {
	case on.Down != "":
		return Down
	case r.id == 0:
		return Loading
	case r.leads && !r.unsound: // a damaged one has yet to hand over, and mend
		return Leader
	case !home && p.HeldBy(on.Name):
		return Leaving
	case r.unsound || r.pulling || r.last.index < p.Revival.Index:
		return Copying
	case r.doubt:
		return Waiting
	case !home:
		return Reader
	case !r.voter:
		return Learner
	case r.applied < due:
		return Lagging
	}
	return Follower
}

// commits are a shard's commit indexes at the last two looks, which are a second apart.
type commits struct {
	earlier, latest uint64
	age             int // of the latest, in ticks
}

// dueFrom returns what a replica has applied unless it lags. A node that has just started holds only itself to its first look.
func (c commits) dueFrom(self bool) uint64 {
	if c.earlier == 0 && self {
		return c.latest
	}
	return c.earlier
}

func (s *Store) noteCommits() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for shard := range Shard(len(s.replicas)) {
		leader, c := s.leaderOf(shard), &s.published.commits[shard]
		if c.age++; leader == nil || c.latest != 0 && c.age < silenceTicks {
			continue
		}
		commit := s.replicas[shard].record.commit
		if leader != s.self {
			commit = leader.of(shard).commit
		}
		*c = commits{earlier: c.latest, latest: commit}
	}
}
