package actors

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"actormq/internal/message"
)

// memoryUse is something that a group holds memory for. Each has its own way of giving way at the quota.
type memoryUse uint8

const (
	// These are refused at the quota.
	staged memoryUse = iota // open and prepared transactions, and frames read in part
	named                   // long names, selectors and wills
	// These shrink as it is neared.
	inbound // sends and batches on their way to the disk; producers are read less far ahead
	queued  // messages at hand for consumers; more of them wait on disk
	cached  // topics' routes and the trace; they stop growing
	memoryUses
)

// memory is the one figure of what a group holds. It is safe for concurrent use.
type memory struct {
	pool  *memoryPool
	quota atomic.Int64
	uses  [memoryUses]atomic.Int64
	// catalog is what the queues, sessions and subscriptions themselves take. Their numbers have
	// quotas of their own, so it counts only against the broker's bound.
	catalog atomic.Int64

	mu       sync.Mutex
	reported atomic.Int64 // what the pool has counted
	closed   bool
}

// memoryPool is the bound on all groups together.
type memoryPool struct {
	bound        int64 // 0 for none
	used, groups atomic.Int64
}

// share is what a group may hold however much the others do.
func (p *memoryPool) share() int64 { return p.bound / (4 * max(p.groups.Load(), 1)) }

func (m *memory) open(pool *memoryPool) {
	m.pool = pool
	pool.groups.Add(1)
}

// close takes the group out of the pool, whatever it has yet to give back.
func (m *memory) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed {
		m.closed = true
		m.pool.used.Add(-m.reported.Load())
		m.pool.groups.Add(-1)
	}
}

func (m *memory) setQuota(quota int64) { m.quota.Store(cmp.Or(quota, DefaultMemoryBytes)) }

func (m *memory) used() (bytes int64) {
	for i := range m.uses {
		bytes += m.uses[i].Load()
	}
	return bytes
}

// add counts memory that is already taken; a negative number gives it back.
func (m *memory) add(use memoryUse, bytes int64) {
	if bytes != 0 {
		m.uses[use].Add(bytes)
		m.report()
	}
}

func (m *memory) setCatalog(bytes int64) {
	if m.catalog.Swap(bytes) != bytes {
		m.report()
	}
}

// report tells the pool in coarse steps, so that groups do not contend for it.
func (m *memory) report() {
	const step = 64 << 10
	total := m.used() + m.catalog.Load()
	if drift := total - m.reported.Load(); drift > -step && drift < step {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed {
		m.pool.used.Add(total - m.reported.Swap(total))
	}
}

// limit is the group's quota or, if that is less, what the other groups leave of the broker's bound.
func (m *memory) limit() int64 {
	quota, p := m.quota.Load(), m.pool
	if p.bound == 0 {
		return quota
	}
	left := p.bound - p.used.Load() + m.reported.Load() - m.catalog.Load()
	if left >= quota {
		return quota
	}
	return min(quota, max(left, p.share()))
}

// pressure is how near a group is to its limit.
type pressure uint8

const (
	ample pressure = iota
	tight          // past half
	atLimit
)

func (m *memory) pressure() pressure {
	switch used, limit := m.used(), m.limit(); {
	case used > limit:
		return atLimit
	case used > limit/2:
		return tight
	}
	return ample
}

// shrink is how many times the bounds on what is kept at hand for one consumer are halved.
func (p pressure) shrink() uint { return 4 * uint(p) }

// roomFor says why this much more may not be staged or named. What can shrink
// is counted for half the limit at most, so slow consumers never shut out transactions.
func (m *memory) roomFor(bytes int64) error {
	limit, firm := m.limit(), m.uses[staged].Load()+m.uses[named].Load()
	if bytes <= 0 || firm+bytes+min(m.used()-firm, limit/2) <= limit {
		return nil
	}
	if limit < m.quota.Load() {
		return fmt.Errorf("%w: the broker is short of memory, and has %d bytes for the group", ErrQuota, limit)
	}
	return fmt.Errorf("%w: the group may use %d bytes of memory", ErrQuota, limit)
}

// stage counts memory that a client makes the broker hold, if there is room. A negative number gives it back.
func (m *memory) stage(bytes int64) error {
	err := m.roomFor(bytes)
	if err == nil {
		m.add(staged, bytes)
	}
	return err
}

// roomToCache reports whether the caches are within their part of the limit.
func (m *memory) roomToCache() bool { return m.uses[cached].Load() < m.limit()/4 }

// roomInCatalog keeps the groups that have most from filling the broker with more.
func (m *memory) roomInCatalog() error {
	if p := m.pool; p.bound > 0 && p.used.Load() > p.bound && m.catalog.Load() > p.share() {
		return fmt.Errorf("%w: the broker has no memory for more destinations, sessions or subscriptions", ErrQuota)
	}
	return nil
}

// catalogBytes estimates the memory of the group's tables.
func (g *Group) catalogBytes() int64 {
	const perBox, perFilter, perRetained, perClient, perSighting = 1000, 250, 100, 10_000, 150
	sightings := len(g.seenIDs.byID) + len(g.seenSends.byID) + len(g.seenXids.byID)
	return int64(perBox*len(g.boxes) + perFilter*g.subscribed + perRetained*len(g.retained) + perClient*len(g.clients) + perSighting*sightings)
}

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

func costOfFilter(f *Filter) nameCost {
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
	g.memory.add(named, sign*cost.memory)
	g.diskBytes += sign * cost.disk
}

// roomForName says why the group may not hold a name of this cost.
func (g *Group) roomForName(cost nameCost) error {
	return cmp.Or(g.memory.roomFor(cost.memory), g.overDiskQuota(cost.disk))
}
