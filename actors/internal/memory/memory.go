// Package memory counts what each group holds in memory, against its quota and against one bound for the broker.
package memory

import (
	"errors"
	"fmt"
	"math/bits"
	"sync"
	"sync/atomic"

	"actormq/actors/internal/errs"
)

// Use is something that a group holds memory for. Each has its own way of giving way at the quota.
type Use uint8

// The uses.
const (
	// These are refused at the quota.
	Staged Use = iota // open and prepared transactions, and frames read in part
	Named             // long names, selectors and wills
	// These shrink as it is neared.
	Inbound // sends and batches on their way to the disk; producers are read less far ahead
	Queued  // messages at hand for consumers; more of them wait on disk
	Cached  // topics' routes and the trace; they stop growing
	useCount
)

// Account is the one figure of what a group holds. It is safe for concurrent use.
type Account struct {
	pool  *Pool
	quota atomic.Int64
	uses  [useCount]atomic.Int64
	// catalog is what the queues, sessions and subscriptions themselves take. Their numbers have
	// quotas of their own, so it counts only against the broker's bound.
	catalog atomic.Int64

	mu       sync.Mutex
	reported atomic.Int64 // what the pool has counted
	closed   bool
}

// Pool is the bound on all groups together.
type Pool struct {
	Bound        int64 // 0 for none
	used, groups atomic.Int64
}

// share is what a group may hold however much the others do.
func (p *Pool) share() int64 { return p.Bound / (4 * max(p.Groups(), 1)) }

// Groups is the number of open accounts.
func (p *Pool) Groups() int64 { return p.groups.Load() }

// Open joins a pool.
func (m *Account) Open(pool *Pool) {
	m.pool = pool
	pool.groups.Add(1)
}

// Close takes the group out of the pool, whatever it has yet to give back.
func (m *Account) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed {
		m.closed = true
		m.pool.used.Add(-m.reported.Load())
		m.pool.groups.Add(-1)
	}
}

// Quota is the group's own bound.
func (m *Account) Quota() int64 { return m.quota.Load() }

// SetQuota changes it.
func (m *Account) SetQuota(quota int64) { m.quota.Store(quota) }

// UsedFor is one part of Used.
func (m *Account) UsedFor(use Use) int64 { return m.uses[use].Load() }

// Used is the figure that counts against the quota.
func (m *Account) Used() (bytes int64) {
	for i := range m.uses {
		bytes += m.uses[i].Load()
	}
	return bytes
}

// Add counts memory that is already taken; a negative number gives it back.
func (m *Account) Add(use Use, bytes int64) {
	if bytes != 0 {
		m.uses[use].Add(bytes)
		m.report()
	}
}

// SetCatalog gives the size of the group's tables.
func (m *Account) SetCatalog(bytes int64) {
	if m.catalog.Swap(bytes) != bytes {
		m.report()
	}
}

// report tells the pool in coarse steps, so that groups do not contend for it.
func (m *Account) report() {
	const step = 64 << 10
	total := m.Used() + m.catalog.Load()
	if drift := total - m.reported.Load(); drift > -step && drift < step {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed {
		m.pool.used.Add(total - m.reported.Swap(total))
	}
}

// Limit is the group's quota or, if that is less, what the other groups leave of the broker's bound.
func (m *Account) Limit() int64 {
	quota, p := m.quota.Load(), m.pool
	if p.Bound == 0 {
		return quota
	}
	left := p.Bound - p.used.Load() + m.reported.Load() - m.catalog.Load()
	if left >= quota {
		return quota
	}
	return min(quota, max(left, p.share()))
}

// Pressure is how near a group is to its limit.
type Pressure uint8

// The levels.
const (
	Ample Pressure = iota
	Tight          // past half
	AtLimit
)

// Pressure returns the present level.
func (m *Account) Pressure() Pressure {
	switch used, limit := m.Used(), m.Limit(); {
	case used > limit:
		return AtLimit
	case used > limit/2:
		return Tight
	}
	return Ample
}

// Shrink is how many times the bounds on what is kept at hand for one consumer are halved, at this pressure or any higher that
// there is. Those bounds are of a few MiB, so under a smaller quota they are halved even when nothing is in use.
func (m *Account) Shrink(least Pressure) uint {
	const ampleBytes = 8 << 20
	return max(4*uint(max(least, m.Pressure())), uint(bits.Len64(uint64((ampleBytes-1)/max(m.quota.Load(), 1)))))
}

// RoomFor says why this much more may not be staged or named. What can shrink
// is counted for half the limit at most, so slow consumers never shut out transactions.
func (m *Account) RoomFor(bytes int64) error {
	limit, firm := m.Limit(), m.uses[Staged].Load()+m.uses[Named].Load()
	if bytes <= 0 || firm+bytes+min(m.Used()-firm, limit/2) <= limit {
		return nil
	}
	if limit < m.quota.Load() {
		return shortage{fmt.Errorf("%w: the broker is short of memory, and has %d bytes for the group", errs.ErrQuota, limit)}
	}
	return shortage{fmt.Errorf("%w: the group may use %d bytes of memory", errs.ErrQuota, limit)}
}

type shortage struct{ error }

func (s shortage) Unwrap() error { return s.error }

// IsShortage reports whether an error comes from RoomFor.
func IsShortage(err error) bool {
	_, is := errors.AsType[shortage](err)
	return is
}

// Stage counts memory that a client makes the broker hold, if there is room. A negative number gives it back.
func (m *Account) Stage(bytes int64) error {
	err := m.RoomFor(bytes)
	if err == nil {
		m.Add(Staged, bytes)
	}
	return err
}

// RoomToCache reports whether the caches are within their part of the limit.
func (m *Account) RoomToCache() bool { return m.uses[Cached].Load() < m.Limit()/4 }

// RoomInCatalog keeps the groups that have most from filling the broker with more.
func (m *Account) RoomInCatalog() error {
	if p := m.pool; p.Bound > 0 && p.used.Load() > p.Bound && m.catalog.Load() > p.share() {
		return fmt.Errorf("%w: the broker has no memory for more destinations, sessions or subscriptions", errs.ErrQuota)
	}
	return nil
}
