package layout

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"actormq/persistence"
)

// A group is stored under its own id until it is moved. A node may hold both the shard that it leaves and the one that it
// goes to, so the copy needs an id of its own: an alias, which is above every group's.
const (
	firstAlias persistence.GroupID = 1 << 31
	// Record is the group that holds the layout itself, in shard 0. Every alias is below it.
	Record persistence.GroupID = 1<<32 - 3 - MaxShards

	maxAliases = 4096
)

// Move takes a group to another shard. A cluster makes one at a time.
type Move struct {
	// Number is the version in which it began, or 0 if there is none.
	Number uint64              `json:"number"`
	Group  persistence.GroupID `json:"group"`
	// From and To are the ids under which the group is stored, before and after.
	From persistence.GroupID `json:"from"`
	To   persistence.GroupID `json:"to"`
	// Switched says that the group runs on the copy.
	Switched bool `json:"switched,omitempty"`
	// Clearing says that the original is being deleted. That waits until every replica has the copy, since any may be the only survivor.
	Clearing bool `json:"clearing,omitempty"`
}

// StoredAs returns the id under which a group's records are.
func (l *Layout) StoredAs(group persistence.GroupID) persistence.GroupID {
	if alias, moved := l.Aliases[group]; moved {
		return alias
	}
	return group
}

// GroupStoredAs is the reverse of StoredAs. It reports false for an id under which no group is, such as that of an unfinished copy.
func (l *Layout) GroupStoredAs(stored persistence.GroupID) (persistence.GroupID, bool) {
	if stored < firstAlias {
		return stored, l.StoredAs(stored) == stored
	}
	for group, alias := range l.Aliases {
		if alias == stored {
			return group, true
		}
	}
	return 0, false
}

// ShardOf returns the shard that holds a group.
func (l *Layout) ShardOf(group persistence.GroupID) Shard { return l.ShardStoring(l.StoredAs(group)) }

// ShardStoring returns the shard that holds the records under an id.
func (l *Layout) ShardStoring(stored persistence.GroupID) Shard {
	if stored == persistence.System || stored == Record {
		return 0
	}
	return 1 + Shard(int(stored-1)%(len(l.Shards)-1))
}

// ForgetDeleted makes room among the aliases. It waits until there is none, since a deleted group is cleared through its alias.
func (l *Layout) ForgetDeleted(exists func(persistence.GroupID) bool) {
	if len(l.Aliases) >= maxAliases {
		maps.DeleteFunc(l.Aliases, func(group, _ persistence.GroupID) bool { return group != l.Move.Group && !exists(group) })
	}
}

// MoveGroup begins to move a group to a shard, unless it is there or on its way.
func (l *Layout) MoveGroup(group persistence.GroupID, to Shard) error {
	move := Move{Number: l.Version, Group: group, From: l.StoredAs(group), To: group}
	switch under := l.Move; {
	case to < 1 || int(to) >= len(l.Shards):
		return fmt.Errorf("shard %d %w, whose groups are in shards 1 to %d", to, ErrUnknown, len(l.Shards)-1)
	case under.Number != 0 && under.Group == group && l.ShardStoring(under.To) == to:
		return nil
	case under.Number != 0:
		return refuse("groups move one at a time, and the last move, to shard %d, ends only once each of %s has the copy",
			l.ShardStoring(under.To), strings.Join(l.Shards[l.ShardStoring(under.To)].Holders(), ", "))
	case l.ShardOf(group) == to:
		return nil
	case move.From == group && len(l.Aliases) >= maxAliases, l.LastAlias >= Record-2*MaxShards:
		return refuse("%d groups are away from their first shards, which is the most", len(l.Aliases))
	}
	for l.ShardStoring(move.To) != to {
		l.LastAlias = max(l.LastAlias+1, firstAlias)
		move.To = l.LastAlias
	}
	l.Move = move
	return nil
}

func (l *Layout) advanceMove(f *Facts) {
	m := &l.Move
	switch to := l.ShardStoring(m.To); {
	case m.Number == 0:
	case m.Clearing:
		if f.Shards[l.ShardStoring(m.From)].Cleared == m.Number {
			*m = Move{}
		}
	case m.Switched:
		m.Clearing = !slices.ContainsFunc(l.Shards[to].Holders(), func(node string) bool { return f.Shards[to].Logs[node].Handover < m.Number })
	case f.Shards[to].Handover == m.Number:
		l.switchMove()
	}
}

func (l *Layout) switchMove() {
	m := &l.Move
	m.Switched, l.Shards[l.ShardStoring(m.To)].Received = true, m.Number
	l.storeAs(m.Group, m.To)
}

func (l *Layout) storeAs(group, stored persistence.GroupID) {
	switch {
	case stored == group:
		delete(l.Aliases, group)
	case l.Aliases == nil:
		l.Aliases = map[persistence.GroupID]persistence.GroupID{group: stored}
	default:
		l.Aliases[group] = stored
	}
}

// MovedSince reports whether a shard has been given a group since an earlier layout.
func (l *Layout) MovedSince(earlier *Layout, shard Shard) bool {
	for _, aliases := range [...]map[persistence.GroupID]persistence.GroupID{earlier.Aliases, l.Aliases} {
		for group := range aliases {
			if l.StoredAs(group) != earlier.StoredAs(group) && l.ShardOf(group) == shard {
				return true
			}
		}
	}
	return earlier.Shards[shard].Received != l.Shards[shard].Received
}

// Pin has one of a shard's homes lead it whenever it can. With no node, the cluster chooses again.
func (l *Layout) Pin(shard Shard, node string) error {
	p := &l.Shards[shard]
	if p.Pinned = node != ""; !p.Pinned {
		return nil
	}
	i := slices.Index(p.Homes, node)
	switch {
	case l.Node(node) == nil:
		return l.unknownNode(node)
	case l.removing(node):
		return refuse("%s is being removed", node)
	case i < 0:
		return refuse("%s does not hold shard %d", node, shard)
	}
	p.Homes[0], p.Homes[i] = node, p.Homes[0]
	return nil
}
