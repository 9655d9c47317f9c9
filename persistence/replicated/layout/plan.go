package layout

import (
	"cmp"
	"math"
	"slices"
)

// maxMoving shards are copied at once, so that a change of members leaves most of the disks' time to clients.
const maxMoving = 4

// Plan takes the next steps by itself: it notes what has been done, and begins what is due.
func (l *Layout) Plan(f *Facts) {
	l.noteNodes(f)
	for shard := range l.Shards {
		if p := &l.Shards[shard]; f.Shards[shard].Placed >= p.Since {
			p.Since, p.Former = 0, nil
		}
	}
	l.dropNodes(func(n Node) bool {
		return n.Removing && !slices.ContainsFunc(l.Shards, func(p Placement) bool { return p.HeldBy(n.Name) })
	})
	for shard := range l.Shards {
		if p := &l.Shards[shard]; p.Since != 0 || l.mayBegin(f) {
			l.repair(p, f)
		}
	}
	for l.mayBegin(f) && l.improve(f) {
	}
	l.spreadLeaders()
	l.advanceMove(f)
}

func (l *Layout) noteNodes(f *Facts) {
	format := math.MaxInt
	for i := range l.Nodes {
		n := &l.Nodes[i]
		facts, up := f.Nodes[n.Name]
		if format = min(format, facts.Format); up {
			n.Zone = facts.Zone
		}
	}
	l.Format = max(l.Format, format)
}

// mayBegin does not count a shard that waits for a node that is down.
func (l *Layout) mayBegin(f *Facts) bool {
	moving := 0
	for _, p := range l.Shards {
		if p.Since != 0 && f.countUp(p.Homes) == len(p.Homes) {
			moving++
		}
	}
	return moving < maxMoving
}

// repair gives a shard as many homes as it should have, none of which is being removed, as far as there are nodes to take it.
func (l *Layout) repair(p *Placement, f *Facts) {
	for len(slices.DeleteFunc(slices.Clone(p.Homes), l.removing)) < l.wanted() {
		node := l.bestAddition(p, l.takers(f))
		if node == "" {
			break
		}
		l.addHome(p, node)
	}
	for len(p.Homes) > l.wanted() {
		l.dropHome(p, slices.MaxFunc(p.Homes, func(a, b string) int {
			return cmp.Or(compareBools(l.removing(a), l.removing(b)), compareBools(!f.up(a), !f.up(b)), compareBools(p.pinnedTo(b), p.pinnedTo(a)),
				l.zonemates(a, p.Homes)-l.zonemates(b, p.Homes), l.load(a)-l.load(b))
		}))
	}
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// takers are the nodes that can be given a shard now.
func (l *Layout) takers(f *Facts) []string {
	return slices.DeleteFunc(l.staying(), func(node string) bool { return !f.serves(node) || f.Nodes[node].Full })
}

// bestAddition picks a further home, first by zone and then by load, or returns "".
func (l *Layout) bestAddition(p *Placement, candidates []string) string {
	if candidates = slices.DeleteFunc(slices.Clone(candidates), p.HasHome); len(candidates) == 0 {
		return ""
	}
	homes := slices.DeleteFunc(slices.Clone(p.Homes), l.removing)
	return slices.MinFunc(candidates, func(a, b string) int {
		return cmp.Or(l.zonemates(a, homes)-l.zonemates(b, homes), l.load(a)-l.load(b))
	})
}

// swap is a shard's move from one node to another.
type swap struct {
	shard    *Placement
	from, to string
	// zones and load are what it gains. leads says that it costs the shard's clients a reconnection.
	zones, load int
	leads       bool
}

// improve begins the swap that best spreads a shard over zones, or else the shards over nodes, and reports whether there was one.
func (l *Layout) improve(f *Facts) bool {
	var swaps []swap
	takers, load := l.takers(f), map[string]int{}
	for _, n := range l.Nodes {
		load[n.Name] = l.load(n.Name)
	}
	for shard := range l.Shards {
		p := &l.Shards[shard]
		if p.Since != 0 || f.countUp(p.Homes) < len(p.Homes) {
			continue
		}
		for _, to := range slices.DeleteFunc(slices.Clone(takers), p.HasHome) {
			for i, from := range p.Homes {
				others := slices.Concat(p.Homes[:i], p.Homes[i+1:])
				s := swap{p, from, to, l.zonemates(from, others) - l.zonemates(to, others), load[from] - load[to] - 1, f.Shards[shard].Leader == from}
				if !p.pinnedTo(from) && cmp.Or(s.zones, s.load) > 0 {
					swaps = append(swaps, s)
				}
			}
		}
	}
	if swaps == nil {
		return false
	}
	best := slices.MaxFunc(swaps, func(a, b swap) int { return cmp.Or(a.zones-b.zones, compareBools(b.leads, a.leads), a.load-b.load) })
	l.addHome(best.shard, best.to)
	l.dropHome(best.shard, best.from)
	return true
}

// spreadLeaders makes each node the first home of about as many shards as any other.
func (l *Layout) spreadLeaders() {
	firsts := map[string]int{}
	for _, p := range l.Shards[1:] {
		firsts[p.Homes[0]]++
	}
	for _, p := range l.Shards[1:] {
		for i, home := range p.Homes {
			if first := p.Homes[0]; !p.Pinned && firsts[first]-firsts[home] >= 2 {
				firsts[first], firsts[home] = firsts[first]-1, firsts[home]+1
				p.Homes[0], p.Homes[i] = home, first
			}
		}
	}
}

func (l *Layout) addHome(p *Placement, node string) {
	p.Homes, p.Former, p.Since = append(p.Homes, node), without(p.Former, node), l.Version
}

func (l *Layout) dropHome(p *Placement, node string) {
	p.Pinned = p.Pinned && !p.pinnedTo(node)
	p.Homes, p.Former, p.Since = without(p.Homes, node), append(p.Former, node), l.Version
}

func without(names []string, unwanted ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(unwanted, name) })
}

func (p *Placement) pinnedTo(node string) bool { return p.Pinned && p.Homes[0] == node }

// load counts the shards that a node is a home of.
func (l *Layout) load(node string) (shards int) {
	for i := range l.Shards {
		if l.Shards[i].HasHome(node) {
			shards++
		}
	}
	return shards
}

// zonemates counts the others that share a node's zone. A node without one shares it with none.
func (l *Layout) zonemates(node string, among []string) (mates int) {
	zone := l.Node(node).Zone
	for _, other := range among {
		if other != node && zone != "" && l.Node(other).Zone == zone {
			mates++
		}
	}
	return mates
}
