package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// temporary is a destination that ends with its connection. Anyone in
// the group may send to it; only its owner may consume from it.
type temporary struct {
	owner *Endpoint
	queue *Queue // nil for a topic
}

// maxTemporaries bounds one connection's temporary destinations.
const maxTemporaries = 10_000

// CreateTemporary makes a temporary queue or topic. Making one's own again is harmless.
func (e *Endpoint) CreateTemporary(tx *Txn, to message.Destination) error {
	g := tx.g
	if t := g.temporaries[to]; t != nil && t.owner == e {
		return nil
	} else if t != nil {
		return fmt.Errorf("%s is %w", to, errs.ErrInUse)
	}
	if err := g.limits.mayCreate(to, e.Login.Access); err != nil {
		return err
	}
	if e.temporaries.Len() >= maxTemporaries {
		return fmt.Errorf("%w: a connection may have %d temporary destinations", errs.ErrQuota, maxTemporaries)
	}
	t := &temporary{owner: e}
	if to.IsQueue() {
		t.queue = tx.createQueue(record.TempQueue, to.Name, "")
	} else {
		g.charge(costOfName(to.Name).onlyInMemory(), +1)
	}
	g.temporaries[to] = t
	e.temporaries.Push(to)
	g.connections.tellWatchers(to, true)
	g.adviseDestination(to, true)
	return nil
}

// DeleteTemporary removes one of the connection's own.
func (e *Endpoint) DeleteTemporary(tx *Txn, to message.Destination) error {
	if !slices.Contains(e.temporaries.All(), to) {
		return fmt.Errorf("%w: this connection has no %s", errs.ErrNotFound, to)
	}
	e.temporaries.Replace(without(e.temporaries.All(), to))
	deleteTemporary(tx, to)
	return nil
}

func deleteTemporary(tx *Txn, to message.Destination) {
	g := tx.g
	if q := g.temporaries[to].queue; q != nil {
		q.Delete(tx, "the temporary queue ended")
	} else {
		g.charge(costOfName(to.Name).onlyInMemory(), -1)
	}
	delete(g.temporaries, to)
	g.connections.tellWatchers(to, false)
	g.adviseDestination(to, false)
}

// WatchTemporaries has the connection told of those that come and go, or no longer. It returns those that exist.
func (e *Endpoint) WatchTemporaries(tx *Txn, watch bool) []message.Destination {
	c := &tx.g.connections
	if c.watchers = without(c.watchers, e); !watch {
		return nil
	}
	c.watchers = append(c.watchers, e)
	return sortedDestinations(tx.g.temporaries)
}

func sortedDestinations[T any](table map[message.Destination]T) []message.Destination {
	return slices.SortedFunc(maps.Keys(table), func(a, b message.Destination) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name))
	})
}

func (c *connections) tellWatchers(to message.Destination, exists bool) {
	for _, e := range c.watchers {
		e.Mailbox.Send(&TemporaryChanged{Endpoint: e, To: to, Exists: exists})
	}
}
