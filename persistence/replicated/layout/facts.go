package layout

// Facts are what the nodes have lately said of themselves.
type Facts struct {
	// Nodes has those that are up.
	Nodes  map[string]NodeFacts
	Shards []ShardFacts
}

// NodeFacts describe a node that is up.
type NodeFacts struct {
	Zone string
	// Format is the latest stored format that it can read.
	Format int
	Full   bool
	// Drained says that it may be stopped at any moment.
	Drained bool
	// Address is where it says that it is.
	Address string
}

// ShardFacts describe a shard. Most come from its leader, and are zero while it has none.
type ShardFacts struct {
	Leader string
	// Placed is the version of a layout whose homes are exactly its voters.
	Placed uint64
	// Handover is the last move in which it has released or received a group, and Cleared one whose remains it has deleted.
	Handover, Cleared uint64

	// Stalled says that it has had no leader for far longer than an election takes.
	Stalled bool
	// Logs has the replica of each node that is up, and has loaded it.
	Logs map[string]Log
}

// Log says how far a replica has come.
type Log struct {
	Replica         uint64 // its Raft id
	Term            uint64
	Index, LastTerm uint64 // of its last entry
	Handover        uint64 // the last that it has applied
	// Whole says that it has all the records that come before its entries.
	Whole bool
}

func (f *Facts) up(node string) bool {
	_, up := f.Nodes[node]
	return up
}

func (f *Facts) serves(node string) bool { return f.up(node) && !f.Nodes[node].Drained }

func (f *Facts) countUp(nodes []string) (up int) {
	for _, node := range nodes {
		if f.up(node) {
			up++
		}
	}
	return up
}
