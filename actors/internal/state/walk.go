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
	// entries runs under the lock, and bears with changes between two entries.
	entries iter.Seq2[K, V]
}

// Queues are those of every kind, by id. Each is as from Peek.
func (g *Group) Queues() Table[uint64, *Queue] {
	return Table[uint64, *Queue]{g, func(yield func(uint64, *Queue) bool) {
		for row := catalog.Row(1); row < g.catalog.End(); row++ {
			if id := g.catalog.ID(row); id != 0 && !yield(id, g.peek(row)) {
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

// LoadedQueues are Queues without those of cold sessions.
func (g *Group) LoadedQueues() Table[uint64, *Queue] { return TableOf(g, g.queues) }

// Subscriptions are the queues of the durable and shared subscriptions, by name.
func (g *Group) Subscriptions() Table[string, *Queue] { return TableOf(g, g.subscriptions) }

// Topics are those that have been used lately, or were created.
func (g *Group) Topics() Table[message.Destination, *Topic] { return TableOf(g, g.topics.byName) }

// Retained are the topics that have a retained message, in the order of their keys, from one of those on.
func (g *Group) Retained(from string) Table[string, struct{}] {
	const atOnce = 256
	return Table[string, struct{}]{g, func(yield func(string, struct{}) bool) {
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

// Subscribed are the topics and patterns that filters name, each once.
func (g *Group) Subscribed() Table[message.Destination, struct{}] {
	return Table[message.Destination, struct{}]{g, func(yield func(message.Destination, struct{}) bool) {
		table := &g.catalog.Filters
		for id := routing.FilterID(1); id < table.End(); id++ {
			if table.Leads(id) && !yield(table.Get(id).To, struct{}{}) {
				return
			}
		}
	}}
}

// IsSubscribed reports whether Subscribed has a name.
func (v View) IsSubscribed(to message.Destination) bool { return v.g.catalog.Filters.Subscribed(to) }

// Endpoints are the connections, by id.
func (g *Group) Endpoints() Table[uint64, *Endpoint] { return TableOf(g, g.connections.endpoints) }

// TableOf is for looking things up in the group for each entry of a map.
func TableOf[K comparable, V any](g *Group, entries map[K]V) Table[K, V] {
	return Table[K, V]{g, maps.All(entries)}
}

// Walk yields, in no order, what look makes of each entry. It holds the lock for a moment
// at a time, and never while yielding. Entries that come or go meanwhile may be missed.
func Walk[K, V, T any](table Table[K, V], look func(View, K, V) (T, bool)) iter.Seq[T] {
	const stride, patience = 16, 200 * time.Microsecond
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
		looked, since := 0, g.Host.Now()
		for key, value := range table.entries {
			if item, ok := look(View{g}, key, value); ok {
				found = append(found, item)
			}
			if looked++; looked%stride == 0 && g.Host.Now().Sub(since) > patience {
				if !hand() {
					return
				}
				found, since = found[:0], g.Host.Now()
			}
		}
		hand()
	}
}

// Each is Walk for a look that keeps its own notes.
func (t Table[K, V]) Each(look func(View, K, V)) {
	Walk(t, func(v View, key K, value V) (struct{}, bool) {
		look(v, key, value)
		return struct{}{}, false
	})(nil)
}
