// Package layout says which nodes a cluster has, which of them hold each shard, and which shard holds each group.
// It decides how that changes, and does no I/O: the replicated store commits each layout, and makes it true.
package layout

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"

	"actormq/persistence"
)

const (
	// MaxNodes is what a Raft id has room for.
	MaxNodes = 255
	// MaxShards may hold groups, beside shard 0.
	MaxShards = 1024
)

// Shard numbers a Raft group. Shard 0 holds the groups' settings and users, and the layout. Every node has a copy of it.
type Shard int

// Layout never changes once it is shared. Next makes its successor.
type Layout struct {
	Version uint64 `json:"version"`
	// Format is the latest stored format that every node can read. No node may write a later one.
	Format int `json:"format"`
	// Replicas is how many nodes hold each shard, if there are that many.
	Replicas int    `json:"replicas"`
	Nodes    []Node `json:"nodes"` // by name
	// Removed names the last few that were.
	Removed    []string    `json:"removed,omitempty"`
	LastNumber int         `json:"last_number"`
	Shards     []Placement `json:"shards"`

	// Aliases has the id under which each group that has been moved is stored. That id decides its shard.
	Aliases   map[persistence.GroupID]persistence.GroupID `json:"aliases,omitempty"`
	LastAlias persistence.GroupID                         `json:"last_alias,omitempty"`
	Move      Move                                        `json:"move,omitzero"`
}

// Node is a member of the cluster.
type Node struct {
	Name string `json:"name"`
	// Number is part of its Raft ids. A node that is removed and added again gets another.
	Number  int    `json:"number"`
	Address string `json:"address"`
	Zone    string `json:"zone,omitempty"`
	// Removing says that it leaves as soon as other nodes hold its shards.
	Removing bool `json:"removing,omitempty"`
}

// Placement says where a shard is.
type Placement struct {
	// Homes are to be its voters. The first leads, when nothing speaks against it.
	Homes []string `json:"homes"`
	// Former homes may still be among its members.
	Former []string `json:"former,omitempty"`
	// Since is the version in which the homes changed, or 0 once the members have followed.
	Since uint64 `json:"since,omitempty"`
	// Pinned says that an operator chose the first home.
	Pinned bool `json:"pinned,omitempty"`
	// Received is the last move that brought it a group.
	Received uint64  `json:"received,omitempty"`
	Revival  Revival `json:"revival,omitzero"`
}

// Holders are the nodes that may vote in the shard.
func (p *Placement) Holders() []string { return slices.Concat(p.Homes, p.Former) }

// HeldBy reports whether a node is among the Holders.
func (p *Placement) HeldBy(node string) bool {
	return p.HasHome(node) || slices.Contains(p.Former, node)
}

// HasHome reports whether a node is among the Homes.
func (p *Placement) HasHome(node string) bool { return slices.Contains(p.Homes, node) }

// New returns the first layout of nodes that are in order. A seed, which holds a single node's data, is a home of every shard.
func New(nodes []Node, shards, replicas, format int, seed string) *Layout {
	l := &Layout{Version: 1, Format: format, Replicas: replicas, Nodes: nodes, LastNumber: len(nodes), Shards: make([]Placement, 1+shards)}
	for i := range nodes {
		nodes[i].Number = i + 1
	}
	for shard := range l.Shards {
		turn := max(shard-1, 0) % len(nodes)
		inTurn, p := l.Names(), &l.Shards[shard]
		inTurn = slices.Concat(inTurn[turn:], inTurn[:turn])
		if p.Homes = inTurn[:1:1]; seed != "" && !p.HasHome(seed) {
			p.Homes = append(p.Homes, seed)
		}
		for len(p.Homes) < l.wanted() {
			p.Homes = append(p.Homes, l.bestAddition(p, inTurn))
		}
	}
	return l
}

// Next returns what edit makes of a copy, or the layout itself if that is no different.
func (l *Layout) Next(edit func(*Layout) error) (*Layout, error) {
	next := *l
	next.Nodes, next.Shards, next.Aliases = slices.Clone(l.Nodes), slices.Clone(l.Shards), maps.Clone(l.Aliases)
	next.Removed = slices.Clone(l.Removed)
	for i := range next.Shards {
		p := &next.Shards[i]
		p.Homes, p.Former = slices.Clone(p.Homes), slices.Clone(p.Former)
	}
	next.Version++
	if err := edit(&next); err != nil {
		return l, err
	}
	unchanged := *l
	if unchanged.Version++; reflect.DeepEqual(&unchanged, &next) {
		return l, nil
	}
	return &next, nil
}

// Later returns whichever has the higher version. One may be nil.
func Later(a, b *Layout) *Layout {
	if a == nil || b != nil && b.Version > a.Version {
		return b
	}
	return a
}

// Node finds a member by name, or returns nil.
func (l *Layout) Node(name string) *Node {
	if i, found := l.search(name); found {
		return &l.Nodes[i]
	}
	return nil
}

func (l *Layout) search(name string) (int, bool) {
	return slices.BinarySearchFunc(l.Nodes, name, func(n Node, name string) int { return cmp.Compare(n.Name, name) })
}

// Named returns the name of the member with a number, or "".
func (l *Layout) Named(number int) string {
	for i := range l.Nodes {
		if l.Nodes[i].Number == number {
			return l.Nodes[i].Name
		}
	}
	return ""
}

// Names lists the members in order.
func (l *Layout) Names() (names []string) {
	for _, n := range l.Nodes {
		names = append(names, n.Name)
	}
	return names
}

// Holds reports whether a node keeps a replica of a shard, be it one that votes or not.
func (l *Layout) Holds(node string, shard Shard) bool {
	return shard == 0 || l.Shards[shard].HeldBy(node)
}

// AtRest reports whether no node is being removed, and no shard or group is on its way.
func (l *Layout) AtRest() bool {
	return l.Move.Number == 0 && !slices.ContainsFunc(l.Nodes, func(n Node) bool { return n.Removing }) &&
		!slices.ContainsFunc(l.Shards, func(p Placement) bool { return p.Since != 0 })
}

var errMalformed = errors.New("the cluster's layout is malformed")

// Check is for a layout that was read from a disk or from another node.
func (l *Layout) Check() error {
	sound := l.Version > 0 && l.Replicas > 0 && len(l.Shards) > 1 && len(l.Shards) <= 1+MaxShards && l.LastNumber > 0
	for i, n := range l.Nodes {
		sound = sound && n.Number > 0 && n.Number <= MaxNodes && l.Named(n.Number) == n.Name && n.Name != "" && (i == 0 || l.Nodes[i-1].Name < n.Name)
	}
	for _, p := range l.Shards {
		holders := slices.Sorted(slices.Values(p.Holders()))
		sound = sound && len(p.Homes) > 0 && len(slices.Compact(holders)) == len(holders) &&
			!slices.ContainsFunc(holders, func(name string) bool { return l.Node(name) == nil })
	}
	if !sound {
		return errMalformed
	}
	return nil
}
