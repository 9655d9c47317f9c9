package state

import (
	"iter"
	"maps"
	"runtime"
	"slices"
	"time"

	"actormq/actors/internal/catalog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
	"actormq/internal/base/message"
)

// Table is one of a group's tables, for going through all of it.
type Table[K, V any] struct {
	g *Group
	// entries runs under the lock, and calls yield for each entry or pass for one that it leaves out. The table may change during either.
	entries func(yield func(K, V) bool, pass func() bool)
}

// Queues are those of every kind, by id. Each is as from Peek.
func (g *Group) Queues() Table[uint64, *Queue] { return g.QueuesWhere(nil) }

// QueuesWhere is Queues without the cold sessions that wanted, unless it is nil, turns down.
func (g *Group) QueuesWhere(wanted func(*Outline) bool) Table[uint64, *Queue] {
	if wanted == nil {
		return g.queuesWhere(func(catalog.Row) bool { return true })
	}
	outline := &Outline{g: g}
	return g.queuesWhere(func(row catalog.Row) bool {
		outline.read(row)
		return wanted(outline)
	})
}

// NotableQueues are Queues without the cold sessions that have fewer messages than this, unless they have some and are paused.
func (g *Group) NotableQueues(pending int64) Table[uint64, *Queue] {
	return g.queuesWhere(func(row catalog.Row) bool {
		has := g.catalog.Pending(row)
		return has >= pending || has > 0 && g.catalog.Paused(row)
	})
}

func (g *Group) queuesWhere(wanted func(cold catalog.Row) bool) Table[uint64, *Queue] {
	return Table[uint64, *Queue]{g, func(yield func(uint64, *Queue) bool, pass func() bool) {
		for n := range sampleFirst(uint32(g.catalog.End())) {
			row := catalog.Row(n)
			id := g.catalog.ID(row)
			listed := id != 0 && (n < g.loaded.Len() && *g.loaded.At(n) || wanted(row))
			if listed && !yield(id, g.peek(row)) || !listed && !pass() {
				return
			}
		}
		for id, q := range g.queues {
			if !q.Kind.Lasts() && !yield(id, q) {
				return
			}
		}
	}}
}

// sampleFirst yields the numbers from 1 and below end, an even sample before the rest.
// So whoever looks for the first few in some order soon knows what is too late in it.
func sampleFirst(end uint32) iter.Seq[uint32] {
	const stride = 128
	return func(yield func(uint32) bool) {
		for n := uint32(stride); n < end; n += stride {
			if !yield(n) {
				return
			}
		}
		for n := uint32(1); n < end; n++ {
			if n%stride != 0 && !yield(n) {
				return
			}
		}
	}
}

// LoadedQueues are Queues without those of cold sessions.
func (g *Group) LoadedQueues() Table[uint64, *Queue] { return TableOf(g, g.queues) }

// Subscriptions are the queues of the durable and shared subscriptions, by name.
func (g *Group) Subscriptions() Table[string, *Queue] { return TableOf(g, g.subscriptions) }

// Topics are those that have been used lately, or were created.
func (g *Group) Topics() Table[message.Destination, *Topic] { return TableOf(g, g.topics.byName) }

// Retained are the topics that have a retained message, in the order of their keys, from one of those on.
func (g *Group) Retained(from string) Table[string, struct{}] {
	const atOnce = 256
	return Table[string, struct{}]{g, func(yield func(string, struct{}) bool, _ func() bool) {
		for part := make([]string, 0, atOnce); ; from = record.RetainedOrder(part[atOnce-1]) + "\x00" {
			part = part[:0]
			for topic := range g.retained.names.From(from) {
				if part = append(part, topic); len(part) == atOnce {
					break
				}
			}
			if slices.ContainsFunc(part, func(topic string) bool { return !yield(topic, struct{}{}) }) || len(part) < atOnce {
				return
			}
		}
	}}
}

// Subscribed are the topics and patterns that filters name, each once, with the filter that leads those of its name. Each name is only lent.
func (g *Group) Subscribed() Table[message.Destination, routing.FilterID] {
	return Table[message.Destination, routing.FilterID]{g, func(yield func(message.Destination, routing.FilterID) bool, pass func() bool) {
		table := &g.catalog.Filters
		for n := range sampleFirst(uint32(table.End())) {
			if id := routing.FilterID(n); table.Leads(id) && !yield(table.Peek(id), id) || !pass() {
				return
			}
		}
	}}
}

// Leader returns what Subscribed has for a name, or 0.
func (v View) Leader(to message.Destination) routing.FilterID { return v.g.catalog.Filters.Leader(to) }

// Endpoints are the connections, by id.
func (g *Group) Endpoints() Table[uint64, *Endpoint] { return TableOf(g, g.connections.endpoints) }

// TableOf is for looking things up in the group for each entry of a map.
func TableOf[K comparable, V any](g *Group, entries map[K]V) Table[K, V] {
	return Table[K, V]{g, func(yield func(K, V) bool, _ func() bool) { maps.All(entries)(yield) }}
}

// Walk yields, in no order, what look makes of each entry. It holds the lock for a moment
// at a time, and never while yielding. Entries that come or go meanwhile may be missed.
func Walk[K, V, T any](table Table[K, V], look func(View, K, V) (T, bool)) iter.Seq[T] {
	const stride, patience = 32, 200 * time.Microsecond
	return func(yield func(T) bool) {
		g, found := table.g, []T(nil)
		g.mu.Lock()
		defer g.mu.Unlock() // a look changes nothing, so its panic does the group no harm
		hand := func() bool {
			g.mu.Unlock()
			defer g.mu.Lock()
			defer runtime.Gosched()
			return !slices.ContainsFunc(found, func(item T) bool { return !yield(item) })
		}
		looked, since, wanted := 0, g.Host.Now(), true
		pass := func() bool {
			if looked++; looked%stride == 0 && g.Host.Now().Sub(since) > patience {
				wanted = hand()
				found, since = found[:0], g.Host.Now()
			}
			return wanted
		}
		table.entries(func(key K, value V) bool {
			if item, ok := look(View{g}, key, value); ok {
				found = append(found, item)
			}
			return pass()
		}, pass)
		if wanted {
			hand()
		}
	}
}

// Each is Walk for a look that keeps its own notes.
func (t Table[K, V]) Each(look func(View, K, V)) {
	Walk(t, func(v View, key K, value V) (struct{}, bool) {
		look(v, key, value)
		return struct{}{}, false
	})(nil)
}
