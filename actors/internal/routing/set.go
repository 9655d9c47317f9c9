package routing

import (
	"cmp"
	"slices"
	"sort"

	"actormq/actors/backlog"
	"actormq/internal/base/message"
)

// WideRoutes subscribers make a topic wide. Its set is too large to keep for each
// topic or each send, and is looked up when the message is written.
const WideRoutes = 512

// Route is one subscriber of a topic, which gets one copy however many of its filters match.
type Route[S comparable] struct {
	Subscriber S
	Grant      *backlog.Grant
	Filters    []*Filter[S] // at least one
}

// GrantIf merges the grants of the filters that pass a test. It is nil if none does.
func (r *Route[S]) GrantIf(passes func(*Filter[S]) bool) (grant *backlog.Grant) {
	for _, f := range r.Filters {
		if passes(f) {
			grant = MergeGrants(grant, f.Grant)
		}
	}
	return grant
}

// MergeGrants returns the grant of a copy that two filters matched. Either may be nil.
func MergeGrants(a, b *backlog.Grant) *backlog.Grant {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return &backlog.Grant{
		QoS: max(a.QoS, b.QoS), RetainAsPublished: a.RetainAsPublished || b.RetainAsPublished,
		IDs: slices.Concat(a.IDs, b.IDs),
	}
}

// Set is the subscribers of one topic, by rank. It does not change.
type Set[S comparable] struct {
	Routes []Route[S]
	Stored int // the routes that end in a queue, which come first

	filters []*Filter[S]
	choosy  []*Filter[S] // those that look at each message
}

func newSet[S comparable](byRank []*Filter[S]) *Set[S] {
	s := &Set[S]{Routes: make([]Route[S], 0, len(byRank)), filters: byRank}
	for i, f := range byRank {
		if f.Selector != nil || f.NoLocal {
			s.choosy = append(s.choosy, f)
		}
		if i == 0 || byRank[i-1].Rank != f.Rank {
			s.add(Route[S]{f.Subscriber, f.Grant, byRank[i : i+1]})
		} else {
			last := &s.Routes[len(s.Routes)-1]
			last.Grant, last.Filters = MergeGrants(last.Grant, f.Grant), last.Filters[:len(last.Filters)+1]
		}
	}
	return s
}

func (s *Set[S]) add(r Route[S]) {
	if s.Routes = append(s.Routes, r); r.Filters[0].Rank&PlainRank == 0 {
		s.Stored++
	}
}

// Wide reports whether it has more than WideRoutes.
func (s *Set[S]) Wide() bool { return len(s.Routes) > WideRoutes }

// Bytes is roughly the memory that it takes.
func (s *Set[S]) Bytes() int64 { return 96 + 56*int64(cap(s.Routes)) }

// After returns the routes of the subscribers that rank higher than this.
func (s *Set[S]) After(rank uint64) []Route[S] {
	return s.Routes[sort.Search(len(s.Routes), func(i int) bool { return s.Routes[i].Filters[0].Rank > rank }):]
}

// Narrow returns the part of the set that wants this message from this client.
func (s *Set[S]) Narrow(m *message.Message, client string, selectors *Selectors) *Set[S] {
	if s.choosy == nil {
		return s
	}
	chosen, cost, bytes := new(Set[S]), 0, m.HeaderSize()
	for _, f := range s.choosy {
		cost += f.Selector.Cost(bytes)
	}
	wants := func(f *Filter[S]) bool { return f.Hears(client) && f.Selector.Matches(m, 1) }
	selectors.inTurn(cost, func() {
		for _, r := range s.Routes {
			if r.Grant = r.GrantIf(wants); r.Grant != nil {
				chosen.add(r)
			}
		}
	})
	return chosen
}
