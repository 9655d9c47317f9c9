package cluster

import (
	"fmt"
	"slices"

	"actormq/internal/base/host"
	"actormq/internal/server/directory"
	"actormq/persistence"
	"actormq/persistence/replicated"
	"actormq/persistence/replicated/layout"
)

// An operator's changes of the layout. Each is for the node that Planner names, and waits only until the change is stored.
// The cluster then carries it out by itself. Each can be repeated, and returns the version of the layout that has it.

// Planner returns the node that leads the directory or, while none does, the first that is up.
func (m *Member) Planner() string {
	if leader, _ := m.Store.Leader(persistence.System); m.Store.Up(leader) {
		return leader
	}
	nodes := m.Nodes()
	return nodes[slices.IndexFunc(nodes, m.Store.Up)] // this one is
}

func (m *Member) edit(submit func(replicated.Edit, func(*layout.Layout, error)), edit replicated.Edit) (next *layout.Layout, _ error) {
	outcome := make(chan error, 1)
	submit(edit, func(l *layout.Layout, err error) {
		next = l
		outcome <- err
	})
	host.Await(m.host, func() bool { return len(outcome) > 0 })
	err := <-outcome
	return next, err
}

func (m *Member) change(edit replicated.Edit) (version uint64, _ error) {
	next, err := m.edit(m.Store.Change, edit)
	if err != nil {
		return 0, err
	}
	return next.Version, nil
}

// AddNode makes a node a member, or gives a member another address.
func (m *Member) AddNode(name, address string) (version uint64, _ error) {
	return m.change(func(l *layout.Layout, f *layout.Facts) error { return l.Add(name, address, f) })
}

// RemoveNode has a node leave once the others hold its shards.
func (m *Member) RemoveNode(name string) (version uint64, _ error) {
	return m.change(func(l *layout.Layout, f *layout.Facts) error { return l.Remove(name, f) })
}

// MoveGroup puts a group on a shard, and has a node lead that. For shard 0 it takes the one that the group shares with
// the fewest others. Given neither, it also lets the cluster choose that shard's leader again.
func (m *Member) MoveGroup(g *directory.Group, shard replicated.Shard, node string) (version uint64, _ error) {
	others := slices.DeleteFunc(m.parts.Directory.Groups(), func(other *directory.Group) bool { return other == g })
	return m.change(func(l *layout.Layout, f *layout.Facts) error {
		if facts, up := f.Nodes[node]; l.Node(node) != nil && (!up || facts.Drained) {
			return fmt.Errorf("%w: %s is down or drained", layout.ErrRefused, node)
		}
		l.ForgetDeleted(func(id persistence.GroupID) bool {
			return id == g.ID || slices.ContainsFunc(others, func(other *directory.Group) bool { return other.ID == id })
		})
		to := shard
		if to == 0 {
			to = emptiestShard(l, g.ID, others, node)
		}
		if err := l.MoveGroup(g.ID, to); err != nil || node == "" && shard != 0 {
			return err
		}
		return l.Pin(to, node)
	})
}

// emptiestShard prefers one that a node holds and may lead, and among equals the one that the group is in or on its way to.
func emptiestShard(l *layout.Layout, group persistence.GroupID, others []*directory.Group, node string) (best replicated.Shard) {
	own, sharing := l.ShardOf(group), map[replicated.Shard]int{}
	if l.Move.Group == group && l.Move.Number != 0 {
		own = l.ShardStoring(l.Move.To)
	}
	for _, g := range others {
		sharing[l.ShardOf(g.ID)]++
	}
	cost := func(shard replicated.Shard) []int {
		p := &l.Shards[shard]
		taken := p.Pinned && p.Homes[0] != node && sharing[shard] > 0
		return []int{oneIf(node != "" && !p.HasHome(node)), oneIf(taken), sharing[shard], oneIf(shard != own), oneIf(p.Homes[0] != node)}
	}
	for shard := replicated.Shard(1); int(shard) < len(l.Shards); shard++ {
		if best == 0 || slices.Compare(cost(shard), cost(best)) < 0 {
			best = shard
		}
	}
	return best
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// Recovery says what it costs to go on without some nodes.
type Recovery struct {
	Layout uint64         `json:"layout"`
	Shards []RevivedShard `json:"shards"`
}

// RevivedShard lacks what only the lost nodes had confirmed.
type RevivedShard struct {
	Shard int `json:"shard"`
	// From is the survivor whose copy it goes on with. It is empty if none has one, and then its groups have lost all their messages.
	From string `json:"from"`
	// Groups is empty if this node could not read the groups since it started.
	Groups []string `json:"groups"`
}

// Recover drops nodes that are lost for good, and revives the shards that have no majority without them. A dry run changes nothing.
func (m *Member) Recover(lost []string, dryRun bool) (Recovery, error) {
	submit := m.Store.Force
	if dryRun {
		submit = m.Store.Try
	}
	var revived []replicated.Shard
	next, err := m.edit(submit, func(l *layout.Layout, f *layout.Facts) (err error) {
		revived, err = l.Recover(lost, f)
		return err
	})
	if err != nil {
		return Recovery{}, err
	}
	recovery, groups := Recovery{Layout: next.Version, Shards: []RevivedShard{}}, m.groupsByShard(next)
	for _, shard := range revived {
		revival := next.Shards[shard].Revival
		if revival.Empty {
			revival.Node = ""
		}
		recovery.Shards = append(recovery.Shards, RevivedShard{int(shard), revival.Node, append([]string{}, groups[shard]...)})
	}
	return recovery, nil
}

func (m *Member) groupsByShard(l *layout.Layout) map[replicated.Shard][]string {
	groups := map[replicated.Shard][]string{}
	for _, g := range m.parts.Directory.Groups() {
		if l != nil {
			groups[l.ShardOf(g.ID)] = append(groups[l.ShardOf(g.ID)], g.Name)
		}
	}
	return groups
}
