package layout

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Why a change is refused.
var (
	ErrUnknown = errors.New("is not part of the cluster")
	ErrRefused = errors.New("the change is refused")
	// ErrTooSoon passes by itself.
	ErrTooSoon = errors.New("try again in a few seconds")
)

func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))
}

func (l *Layout) unknownNode(name string) error {
	return fmt.Errorf("the node %.80q %w, whose nodes are %.400s", name, ErrUnknown, strings.Join(l.Names(), ", "))
}

// checkKnown tells a repeated removal from a mistyped name.
func (l *Layout) checkKnown(name string) error {
	if l.Node(name) == nil && !slices.Contains(l.Removed, name) {
		return l.unknownNode(name)
	}
	return nil
}

// dropNodes ends the membership of those that are picked.
func (l *Layout) dropNodes(pick func(Node) bool) {
	const remembered = 16
	for _, n := range l.Nodes {
		if pick(n) {
			l.Removed = append(l.Removed[max(len(l.Removed)+1-remembered, 0):], n.Name)
		}
	}
	l.Nodes = slices.DeleteFunc(l.Nodes, pick)
}

// Add makes a node a member. It is given shards once it is up. For one that is a member, it sets the address and ends a removal.
func (l *Layout) Add(name, address string, f *Facts) error {
	for _, n := range l.Nodes {
		if n.Address == address && n.Name != name {
			return refuse("%s has the address %s", n.Name, address)
		}
	}
	i, found := l.search(name)
	if own := f.Nodes[name].Address; found && f.up(name) && address != own && address != l.Nodes[i].Address {
		return refuse("%s is a member already, and is up at %s; to give it another address, start it there first", name, own)
	} else if found {
		l.Nodes[i].Address, l.Nodes[i].Removing = address, false
		return nil
	}
	if len(l.Nodes) == MaxNodes {
		return refuse("a cluster has at most %d nodes", MaxNodes)
	}
	for l.LastNumber = l.LastNumber%MaxNodes + 1; l.Named(l.LastNumber) != ""; {
		l.LastNumber = l.LastNumber%MaxNodes + 1
	}
	l.Removed = without(l.Removed, name)
	l.Nodes = slices.Insert(l.Nodes, i, Node{Name: name, Number: l.LastNumber, Address: address})
	return nil
}

// Remove has a node leave once the others hold its shards. It refuses unless every shard keeps a majority all the way.
func (l *Layout) Remove(name string, f *Facts) error {
	node := l.Node(name)
	if node == nil {
		return l.checkKnown(name)
	} else if node.Removing {
		return nil
	}
	// One that is down may be what the other's removal is waiting for.
	if i := slices.IndexFunc(l.Nodes, func(n Node) bool { return n.Removing }); i >= 0 && f.up(name) {
		return refuse("%s is still being removed, and nodes leave one at a time", l.Nodes[i].Name)
	}
	if node.Removing = true; l.wanted() == 0 {
		return refuse("%s is the last node", name)
	}
	for shard := range l.Shards {
		if err := l.checkWithout(name, Shard(shard), f); err != nil {
			return err
		}
	}
	return nil
}

func (l *Layout) checkWithout(name string, shard Shard, f *Facts) error {
	after := Placement{Homes: slices.Clone(l.Shards[shard].Homes)}
	if !after.HasHome(name) {
		return nil
	}
	l.repair(&after, f)
	down := slices.DeleteFunc(l.staying(), f.serves)
	switch {
	case f.Shards[shard].Leader == "":
		return refuse("shard %d has no leader; try again once it has one, or recover the cluster if its majority is lost for good", shard)
	case after.HasHome(name) && len(down) > 0:
		return refuse("no node can take shard %d from %s, while these are down or drained: %s", shard, name, strings.Join(down, ", "))
	case after.HasHome(name):
		return refuse("no other node has room for shard %d", shard)
	case 2*len(without(slices.Clone(after.Homes), down...)) <= len(after.Homes):
		return refuse("without %s, shard %d would have no majority, while these are down or drained: %s", name, shard, strings.Join(down, ", "))
	}
	return nil
}

// CheckStop says why a node cannot stop now without costing a shard its majority, or returns nil.
func (l *Layout) CheckStop(name string, isVoter func(node string, shard Shard) bool) error {
	for shard, p := range l.Shards {
		lacking := slices.DeleteFunc(slices.Clone(p.Homes), func(home string) bool { return home == name || isVoter(home, Shard(shard)) })
		switch {
		case !p.HeldBy(name):
		case p.Since != 0:
			return refuse("shard %d is moving between nodes; wait until it has", shard)
		case len(p.Homes) < 3:
			return refuse("a cluster of fewer than three nodes has no majority without %s", name)
		case 2*(1+len(lacking)) >= len(p.Homes):
			return refuse("without %s, shard %d would have no majority, while these are down, drained or catching up: %s", name, shard, strings.Join(lacking, ", "))
		}
	}
	return nil
}

// staying lists the members that are not being removed.
func (l *Layout) staying() []string { return slices.DeleteFunc(l.Names(), l.removing) }

func (l *Layout) removing(name string) bool { return l.Node(name).Removing }

// wanted is the number of homes that a shard should have.
func (l *Layout) wanted() int { return min(l.Replicas, len(l.staying())) }
