package state

import (
	"iter"
	"runtime"
	"slices"
	"time"

	"actormq/internal/base/message"
)

// Table is one of a group's tables, for going through all of it.
type Table[K comparable, V any] struct {
	g       *Group
	entries map[K]V
}

// Queues are those of every kind, by id.
func (g *Group) Queues() Table[uint64, *Queue] { return Table[uint64, *Queue]{g, g.queues} }

// Subscriptions are the queues of the durable and shared subscriptions, by name.
func (g *Group) Subscriptions() Table[string, *Queue] {
	return Table[string, *Queue]{g, g.subscriptions}
}

// Sessions are by client id.
func (g *Group) Sessions() Table[string, *Session] { return Table[string, *Session]{g, g.sessions} }

// Topics are those that have been used lately, or were created.
func (g *Group) Topics() Table[message.Destination, *Topic] {
	return Table[message.Destination, *Topic]{g, g.topics}
}

// Retained are the sizes of the retained messages, by topic.
func (g *Group) Retained() Table[string, int32] { return Table[string, int32]{g, g.retained.sizes} }

// Endpoints are the connections, by id.
func (g *Group) Endpoints() Table[uint64, *Endpoint] {
	return Table[uint64, *Endpoint]{g, g.connections.endpoints}
}

// TableOf is for looking things up in the group for each entry of the caller's own map.
func TableOf[K comparable, V any](g *Group, entries map[K]V) Table[K, V] {
	return Table[K, V]{g, entries}
}

// Walk yields, in no order, what look makes of each entry. It holds the lock for a moment
// at a time, and never while yielding. Entries that come or go meanwhile may be missed.
func Walk[K comparable, V, T any](table Table[K, V], look func(View, K, V) (T, bool)) iter.Seq[T] {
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
