// Package routing matches topics to subscribers: the index of filters, and the immutable route sets that it gives.
// It knows nothing of what a subscriber is.
package routing

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"

	"actormq/actors/backlog"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// Filter is an entry of the index. S is whatever stands for a subscriber. Nothing in it changes once it is there.
type Filter[S comparable] struct {
	record.Filter
	Subscriber S
	// Rank is the subscriber's place in every Set. All its filters have the same, and no other's has.
	Rank   uint64
	Client string // whose sends NoLocal leaves out
	Grant  *backlog.Grant
}

// PlainRank is set in the rank of a subscriber that has no queue, so those come last.
const PlainRank = 1 << 63

// GrantOf returns how a filter has messages delivered.
func GrantOf(f record.Filter) *backlog.Grant {
	grant := &backlog.Grant{QoS: f.QoS, RetainAsPublished: f.RetainAsPublished}
	if f.ID != 0 {
		grant.IDs = []uint32{f.ID}
	}
	return grant
}

// Hides reports whether a topic that the pattern matches is kept from the filter all the same.
func (f *Filter[S]) Hides(topic string) bool {
	if f.MQTT && strings.ContainsAny(topic, "*>") {
		return true
	}
	return message.LiteralPrefix(f.To.Name) == "" && (f.MQTT && topic[0] == '$' || policy.IsSystemTopic(topic))
}

// Hears reports whether the filter takes what this client sends.
func (f *Filter[S]) Hears(client string) bool { return !f.NoLocal || f.Client != client }

// Index finds the subscribers of a topic. Only Version is safe for concurrent use.
type Index[S comparable] struct {
	topics, temporary message.Tree[*Filter[S]]
	changes           atomic.Uint64
	// The wide set that was looked up last. Topics that are wide under one wildcard match the same filters, and share it.
	wide        *Set[S]
	wideTopic   message.Destination
	wideVersion uint64
}

// Version rises whenever a filter comes or goes. It is never 0.
func (x *Index[S]) Version() uint64 { return x.changes.Load() + 1 }

func (x *Index[S]) tree(to message.Destination) *message.Tree[*Filter[S]] {
	if to.IsTemporary() {
		return &x.temporary
	}
	return &x.topics
}

// Add enters a filter.
func (x *Index[S]) Add(f *Filter[S]) {
	x.tree(f.To).Add(f.To.Name, f)
	x.changes.Add(1)
}

// Remove undoes Add.
func (x *Index[S]) Remove(f *Filter[S]) {
	x.tree(f.To).Remove(f.To.Name, f)
	x.changes.Add(1)
}

// LookUp returns a topic's subscribers.
func (x *Index[S]) LookUp(to message.Destination) *Set[S] {
	if x.wideVersion == x.Version() && x.wideTopic == to {
		return x.wide
	}
	found := slices.DeleteFunc(x.tree(to).Match(nil, to.Name), func(f *Filter[S]) bool { return f.Hides(to.Name) })
	slices.SortStableFunc(found, func(a, b *Filter[S]) int { return cmp.Compare(a.Rank, b.Rank) })
	if len(found) <= WideRoutes {
		return newSet(found)
	}
	if x.wide == nil || !slices.Equal(found, x.wide.filters) {
		x.wide = newSet(found)
	}
	x.wideTopic, x.wideVersion = to, x.Version()
	return x.wide
}

// CachedBytes is the memory of the set that the index keeps.
func (x *Index[S]) CachedBytes() int64 {
	if x.wide == nil {
		return 0
	}
	return x.wide.Bytes()
}
