package state

import (
	"cmp"
	"strings"

	"actormq/actors/internal/memory"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// nameCost is what a name, a selector or a will takes beyond the allowance that comes with the thing it belongs to.
type nameCost struct{ memory, disk int64 }

// freeNameBytes of a name are part of its queue, session or subscription, whose numbers have quotas of their own.
const freeNameBytes = 256

func (n nameCost) plus(other nameCost) nameCost {
	return nameCost{n.memory + other.memory, n.disk + other.disk}
}

// onlyInMemory is the cost of a name that is not stored.
func (n nameCost) onlyInMemory() nameCost { return nameCost{memory: n.memory} }

func costOfName(name string) nameCost {
	extra := int64(max(len(name)-freeNameBytes, 0))
	return nameCost{extra, extra}
}

// costOfPattern also counts a deep pattern's nodes in the index.
func costOfPattern(pattern string) nameCost {
	const freeLevels, nodeBytes = 16, 64
	return costOfName(pattern).plus(nameCost{memory: nodeBytes * int64(max(strings.Count(pattern, ".")-freeLevels, 0))})
}

func costOfFilter(f *record.Filter) nameCost {
	cost := costOfPattern(f.To.Name).plus(costOfName(f.Share))
	cost.disk += costOfName(f.Selector.String()).disk
	cost.memory += int64(max(f.Selector.Footprint()-16*freeNameBytes, 0))
	return cost
}

func costOfWill(m *message.Message) nameCost {
	if m == nil {
		return nameCost{}
	}
	const freeBytes = 4 * freeNameBytes
	return nameCost{int64(max(m.Size()+m.Overhead()-2*freeBytes, 0)), int64(max(m.Size()-freeBytes, 0))}
}

// charge counts a name that the group now holds or, with a sign of -1, no longer does.
func (g *Group) charge(cost nameCost, sign int64) {
	g.Memory.Add(memory.Named, sign*cost.memory)
	g.disk.bytes += sign * cost.disk
	g.disk.names += sign * cost.disk
}

// roomForName says why the group may not hold a name of this cost.
func (l limits) roomForName(cost nameCost) error {
	return cmp.Or(l.g.Memory.RoomFor(cost.memory), l.overDiskQuota(cost.disk))
}
