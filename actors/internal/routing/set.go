package routing

import (
	"cmp"
	"slices"
	"sort"

	"actormq/actors/backlog"
	"actormq/internal/base/message"
	"actormq/internal/base/selector"
)

// WideRoutes subscribers make a topic wide. Its set is too large to keep for each
// topic or each send, and is looked up when the message is written.
const WideRoutes = 512

// Match is a filter that matches a set's topic.
type Match struct {
	ID        FilterID
	rank      uint64
	grant     *backlog.Grant
	condition *condition // nil unless it looks at each message
}

type condition struct {
	selector *selector.Selector
	noLocal  bool
	client   string // whose sends that leaves out
}

// Hears reports whether the filter takes what this client sends.
func (m *Match) Hears(client string) bool {
	return m.condition == nil || !m.condition.noLocal || m.condition.client != client
}

// Selector is the filter's, or nil.
func (m *Match) Selector() *selector.Selector {
	if m.condition == nil {
		return nil
	}
	return m.condition.selector
}

// Route is one subscriber of a topic, which gets one copy however many of its filters match.
type Route[S any] struct {
	Rank  uint64
	Plain S // zero for a subscriber with a queue
	Grant *backlog.Grant

	first, end uint32 // of its matches in the set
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

// Set is the subscribers of one topic, by rank. It does not change, but for Limited.
type Set[S any] struct {
	Routes []Route[S]
	Stored int // the routes that end in a queue, which come first
	// Limited is where admission notes, under the group's lock, which of those have limits.
	Limited struct {
		Ranks   []uint64
		Version uint64 // 0 until it has
	}

	matches   []Match
	selectors []*selector.Selector
	choosy    bool    // some filter looks at each message
	whole     *Set[S] // that which it was narrowed from
}

func (x *Index[S]) newSet(byRank []Match) *Set[S] {
	s := &Set[S]{Routes: make([]Route[S], 0, len(byRank)), matches: byRank}
	for i := range byRank {
		m := &byRank[i]
		if s.choosy = s.choosy || m.condition != nil; m.Selector() != nil {
			s.selectors = append(s.selectors, m.Selector())
		}
		if i == 0 || byRank[i-1].rank != m.rank {
			s.add(Route[S]{Rank: m.rank, first: uint32(i)})
		}
		last := &s.Routes[len(s.Routes)-1]
		if last.Grant, last.end = MergeGrants(last.Grant, m.grant), uint32(i+1); m.rank&PlainRank != 0 {
			last.Plain = x.plain[m.rank]
		}
	}
	return s
}

func (s *Set[S]) add(r Route[S]) {
	if s.Routes = append(s.Routes, r); r.Rank&PlainRank == 0 {
		s.Stored++
	}
}

// Wide reports whether it has more than WideRoutes.
func (s *Set[S]) Wide() bool { return len(s.Routes) > WideRoutes }

// HasSelectors reports whether Narrow may be costly.
func (s *Set[S]) HasSelectors() bool { return s.selectors != nil }

// Whole returns the set that this one was narrowed from, or itself.
func (s *Set[S]) Whole() *Set[S] { return cmp.Or(s.whole, s) }

// Bytes is roughly the memory that it takes.
func (s *Set[S]) Bytes() int64 { return 96 + 32*int64(cap(s.Routes)+cap(s.matches)) }

// After returns the routes of the subscribers that rank higher than this.
func (s *Set[S]) After(rank uint64) []Route[S] {
	return s.Routes[sort.Search(len(s.Routes), func(i int) bool { return s.Routes[i].Rank > rank }):]
}

// Has reports whether a subscriber has a route.
func (s *Set[S]) Has(rank uint64) bool {
	rest := s.After(rank - 1)
	return len(rest) > 0 && rest[0].Rank == rank
}

// GrantIf merges the grants of a route's filters that pass a test. It is nil if none does.
func (s *Set[S]) GrantIf(r *Route[S], passes func(*Match) bool) (grant *backlog.Grant) {
	for i := r.first; i < r.end; i++ {
		if m := &s.matches[i]; passes(m) {
			grant = MergeGrants(grant, m.grant)
		}
	}
	return grant
}

// Narrow returns the part of the set that wants this message from this client.
func (s *Set[S]) Narrow(m *message.Message, client string, selectors *Selectors) *Set[S] {
	if !s.choosy {
		return s
	}
	chosen, cost, bytes := &Set[S]{matches: s.matches, whole: s}, 0, m.HeaderSize()
	for _, condition := range s.selectors {
		cost += condition.Cost(bytes)
	}
	wants := func(f *Match) bool { return f.Hears(client) && f.Selector().Matches(m, 1) }
	selectors.inTurn(cost, func() {
		for _, r := range s.Routes {
			if r.Grant = s.GrantIf(&r, wants); r.Grant != nil {
				chosen.add(r)
			}
		}
	})
	return chosen
}
