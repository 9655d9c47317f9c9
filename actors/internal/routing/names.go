package routing

import (
	"hash/maphash"
	"math/bits"
	"slices"
	"strings"

	"actormq/actors/internal/slab"
	"actormq/internal/base/message"
)

// names finds the filters' names and patterns that may match a topic. It is a trie with no nodes: a pattern is hashed level by
// level, so a walk down a topic's levels can work out the hash of each pattern that would match, and look that up.
// Hashes may collide, so the caller checks what is found.
type names struct {
	index slab.Index
	// stars counts the patterns that begin with each run of levels that ends in "*". A walk turns off only into those.
	stars map[prefix]int32
	// levels counts the patterns that have each wildcard at each depth, which spares most look-ups.
	levels []struct{ stars, tails int32 }
}

// prefix is the hash of a pattern's first levels.
type prefix uint64

func (p prefix) then(level string) prefix {
	const odd = 0x9e3779b97f4a7c15
	return prefix(bits.RotateLeft64(uint64(p)*odd, 32) ^ maphash.String(seed, level))
}

func hashOf(to message.Destination) uint32 {
	if !to.IsPattern() {
		return uint32(maphash.String(seed, to.Name))
	}
	var p prefix
	for level := range strings.SplitSeq(to.Name, ".") {
		p = p.then(level)
	}
	return uint32(p)
}

func (n *names) add(to message.Destination, hash uint32, id FilterID) {
	n.index.Add(hash, uint32(id))
	n.count(to, +1)
}

func (n *names) remove(to message.Destination, id FilterID) {
	n.index.Remove(uint32(id))
	n.count(to, -1)
}

// hand has another filter stand for a name.
func (n *names) hand(from, to FilterID) { n.index.Add(n.index.Remove(uint32(from)), uint32(to)) }

func (n *names) count(to message.Destination, sign int32) {
	if !to.IsPattern() {
		return
	}
	if n.stars == nil {
		n.stars = make(map[prefix]int32)
	}
	var p prefix
	depth := 0
	for level := range strings.SplitSeq(to.Name, ".") {
		if depth == len(n.levels) {
			n.levels = append(n.levels, struct{ stars, tails int32 }{})
		}
		switch p = p.then(level); level {
		case ">":
			n.levels[depth].tails += sign
		case "*":
			n.levels[depth].stars += sign
			if n.stars[p] += sign; n.stars[p] == 0 {
				delete(n.stars, p)
			}
		}
		depth++
	}
}

// match appends the first filter of each name that may match a topic, in the order of their ids.
func (n *names) match(found []FilterID, to message.Destination) []FilterID {
	return n.matchPatterns(n.find(found, uint32(maphash.String(seed, to.Name))), to)
}

// matchPatterns is match without the topic's own name.
func (n *names) matchPatterns(found []FilterID, to message.Destination) []FilterID {
	if !to.IsTemporary() {
		found = n.walk(found, 0, 0, to.Name, true)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// walk goes on from the levels that p stands for. If there are more, rest has them.
func (n *names) walk(found []FilterID, p prefix, depth int, rest string, more bool) []FilterID {
	for starred := depth > 0; ; depth++ {
		if !more && starred {
			found = n.find(found, uint32(p))
		}
		if depth == len(n.levels) {
			return found
		}
		if n.levels[depth].tails > 0 {
			found = n.find(found, uint32(p.then(">")))
		}
		if !more {
			return found
		}
		var level string
		level, rest, more = strings.Cut(rest, ".")
		if n.levels[depth].stars > 0 {
			if star := p.then("*"); n.stars[star] > 0 {
				found = n.walk(found, star, depth+1, rest, more)
			}
		}
		if level == "*" { // that walk has been made
			return found
		}
		p = p.then(level)
	}
}

func (n *names) find(found []FilterID, hash uint32) []FilterID {
	for id := range n.index.Find(hash) {
		found = append(found, FilterID(id))
	}
	return found
}
