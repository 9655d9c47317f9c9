package state

import (
	"maps"
	"slices"

	"actormq/actors/internal/memory"
	"actormq/actors/internal/policy"
	"actormq/internal/base/message"
)

// JMS and AMQP clients announce their producers. Sends need no such thing, so those past a bound are simply not listed.

const (
	maxAnnouncedProducers = 10_000 // on one connection
	announcedBytes        = 100    // beside the names
)

func costOfProducer(id string, parts []message.Destination) (bytes int64) {
	for _, to := range parts {
		bytes += int64(announcedBytes + len(to.Name))
	}
	return bytes + int64(len(id))
}

// AddProducer lists a producer, and makes its destinations if its first send would.
func (e *Endpoint) AddProducer(tx *Txn, id string, parts []message.Destination) {
	g, cost := tx.g, costOfProducer(id, parts)
	if e.producers[id] != nil || len(e.producers) >= maxAnnouncedProducers || e.Closing() || !g.Memory.RoomToCache() {
		return
	}
	if e.producers == nil {
		e.producers = make(map[string][]message.Destination)
	}
	if g.producers == nil {
		g.producers = make(map[message.Destination]int)
	}
	e.producers[id] = parts
	g.Memory.Add(memory.Cached, cost)
	for _, to := range parts {
		g.producers[to]++
		tx.expectProducer(e, to)
		g.adviseProducer(e, id, to, true)
	}
}

func (tx *Txn) expectProducer(e *Endpoint, to message.Destination) {
	switch g := tx.g; {
	case to.IsPattern() || g.Settings().Statistics && policy.IsStatistics(to):
	case to.Kind == message.Topic:
		g.noteTopic(to)
	case to.Kind == message.Queue && g.named[to.Name] == nil && policy.Allows(e.Login.Access, policy.Create, to):
		_, _ = tx.EnsureQueue(to.Name) // if there is no room, its sends will say so
	}
}

// RemoveProducer undoes AddProducer.
func (e *Endpoint) RemoveProducer(tx *Txn, id string) {
	g, parts := tx.g, e.producers[id]
	if parts == nil {
		return
	}
	delete(e.producers, id)
	g.Memory.Add(memory.Cached, -costOfProducer(id, parts))
	for _, to := range parts {
		if g.producers[to]--; g.producers[to] == 0 {
			delete(g.producers, to)
		}
		if q := tx.Destination(to); q != nil {
			q.noteUse(tx)
		}
		g.adviseProducer(e, id, to, false)
	}
}

func (e *Endpoint) removeProducers(tx *Txn) {
	if len(e.producers) > 0 {
		for _, id := range slices.Sorted(maps.Keys(e.producers)) {
			e.RemoveProducer(tx, id)
		}
	}
}

// Producers is the number that clients have announced for a destination.
func (v View) Producers(to message.Destination) int { return v.g.producers[to] }

// AllProducers is the sum of Producers over the destinations.
func (v View) AllProducers() (sum int) {
	for _, count := range v.g.producers {
		sum += count
	}
	return sum
}
