package state

import (
	"iter"

	"actormq/actors/internal/policy"
	"actormq/internal/base/message"
)

// A subscriber's policy depends on its name and on all of its filters, so a topic's name does not say which of its
// subscribers can block or refuse a send. That is worked out once for a route set, from the rows, and kept with the set.

// limitedAmong yields the queues of a topic's routes whose policy can keep a message out. Each is as from Peek, but has its policy.
func (g *Group) limitedAmong(routes *Routes, topic message.Destination) iter.Seq[*Queue] {
	return func(yield func(*Queue) bool) {
		whole := routes.Whole()
		for _, id := range g.limitedIn(whole, topic) {
			if routes != whole && !routes.Has(id) {
				continue
			}
			if q := g.peekWithPolicy(id); q != nil && !yield(q) {
				return
			}
		}
	}
}

// limitedIn returns the ids of those queues, for a set that has not been narrowed.
func (g *Group) limitedIn(routes *Routes, topic message.Destination) []uint64 {
	if routes.Stored == 0 || !g.Settings().IsVirtualTopic(topic) && !g.limitsSubscribers() {
		return nil
	}
	known := &routes.Limited
	if version := g.limitedVersion + 1; known.Version != version {
		known.Version, known.Ranks = version, nil
		for _, route := range routes.Routes[:routes.Stored] {
			if p := g.policyOf(route.Rank); p.LimitsEntry() {
				known.Ranks = append(known.Ranks, route.Rank)
			}
		}
	}
	return known.Ranks
}

// limitsSubscribers reports whether some policy could keep messages from a subscriber.
func (g *Group) limitsSubscribers() bool {
	policies := g.Settings().Policies
	for i := range policies {
		if p := &policies[i]; p.LimitsEntry() && p.Queue == "" {
			return true
		}
	}
	return false
}

// policyOf returns that of the queue with this id, without loading it or reading its totals.
func (g *Group) policyOf(id uint64) *policy.Policy {
	if q := g.queues[id]; q != nil {
		return q.policy
	}
	if row := g.catalog.Find(id); row != 0 {
		return g.sessionPolicy(g.Settings(), row)
	}
	return policy.Default
}

func (g *Group) peekWithPolicy(id uint64) *Queue {
	q := View{g}.Peek(id)
	if q != nil {
		q.policy = g.policyOf(id)
	}
	return q
}
