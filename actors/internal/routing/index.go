package routing

import (
	"cmp"
	"slices"
	"strings"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// Index makes route sets from a Table. S is whatever stands for a plain subscriber. It is not safe for concurrent use.
type Index[S any] struct {
	table *Table
	plain map[uint64]S // by rank
	none  *Set[S]
	// wide are the sets that sends have used, and surveyed those made only for operators, which must not push the others out.
	wide, surveyed wideSets[S]
	// small are sets of topics that one pattern alone matches. They spare those that are used only once the making of their own.
	small map[smallKey]*Set[S]
}

type smallKey struct {
	name   FilterID
	hidden hiding
}

// The bounds on those.
const (
	maxSmallSets = 256
	smallMatches = 8
)

// NewIndex returns one that has to be told of each change to the table.
func NewIndex[S any](table *Table) Index[S] {
	return Index[S]{table: table, plain: make(map[uint64]S), none: new(Set[S])}
}

// AddPlain says who has a rank.
func (x *Index[S]) AddPlain(rank uint64, subscriber S) { x.plain[rank] = subscriber }

// RemovePlain undoes AddPlain, once the subscriber has no filter left.
func (x *Index[S]) RemovePlain(rank uint64) { delete(x.plain, rank) }

// Changed is told when a filter with this name has come, changed or gone.
func (x *Index[S]) Changed(to message.Destination) {
	x.small = nil
	x.wide.changed(to)
	x.surveyed.changed(to)
}

// Forget drops the sets that the index keeps.
func (x *Index[S]) Forget() { x.wide, x.surveyed, x.small = nil, nil, nil }

// CachedBytes is the memory of the wide ones.
func (x *Index[S]) CachedBytes() int64 { return x.wide.bytes() + x.surveyed.bytes() }

func covers(filter, topic message.Destination) bool {
	if topic.IsPattern() {
		return filter.Kind == topic.Kind && message.Overlaps(filter.Name, topic.Name) && (!message.IsSystemTopic(filter.Name) || message.IsSystemTopic(topic.Name))
	}
	return filter == topic || filter.Kind == topic.Kind && !topic.IsTemporary() && message.Matches(filter.Name, topic.Name)
}

// LookUp returns a topic's subscribers.
func (x *Index[S]) LookUp(to message.Destination) *Set[S] {
	if to.IsPattern() {
		return x.setOf(x.table.overlapping(to), to, &x.wide)
	}
	var few [8]FilterID
	return x.setOf(x.table.covering(x.table.names.match(few[:0], to), to), to, &x.wide)
}

// Survey is LookUp for an operator, or for an advisory. It takes a wildcard in the name for a level like any other.
func (x *Index[S]) Survey(to message.Destination) *Set[S] {
	var few [8]FilterID
	return x.setOf(x.table.covering(x.table.names.match(few[:0], to), to), to, &x.surveyed)
}

// SurveyPatterns is Survey for the filters with a wildcard alone. Many topics share such a set.
func (x *Index[S]) SurveyPatterns(to message.Destination) *Set[S] {
	var few [8]FilterID
	t := x.table
	names := slices.DeleteFunc(t.names.matchPatterns(few[:0], to), func(id FilterID) bool { return t.Peek(id) == to })
	return x.setOf(t.covering(names, to), to, &x.surveyed)
}

// overlapping returns the names that a send to a wildcard reaches. No hash leads to them, so it looks at all.
func (t *Table) overlapping(pattern message.Destination) (names []FilterID) {
	for id := FilterID(1); id < t.End(); id++ {
		if t.Has(id) && t.Leads(id) && covers(t.Peek(id), pattern) {
			names = append(names, id)
		}
	}
	return names
}

// covering drops the names that only a collision of hashes has found.
func (t *Table) covering(names []FilterID, to message.Destination) []FilterID {
	return slices.DeleteFunc(names, func(id FilterID) bool { return !covers(t.Peek(id), to) })
}

// setOf returns the set that these names give a topic. If it makes a wide one, that goes in keep.
func (x *Index[S]) setOf(names []FilterID, to message.Destination, keep *wideSets[S]) *Set[S] {
	if len(names) == 0 {
		return x.none
	}
	t, hidden := x.table, hiddenFrom(to.Name)
	if at := keep.find(names, hidden); at >= 0 {
		return keep.use(at)
	} else if at = x.wide.find(names, hidden); at >= 0 {
		return x.wide[at].Set
	}
	key := smallKey{names[0], hidden}
	if set := x.small[key]; set != nil && len(names) == 1 {
		return set
	}
	set := x.newSet(t.matches(names, hidden))
	if set.Wide() {
		topic := message.Destination{Kind: to.Kind, Name: strings.Clone(to.Name)} // the name may be lent
		keep.add(wideSet[S]{set, topic, hidden, slices.Clone(names)}, t.Len())
	} else if len(names) == 1 && len(set.matches) <= smallMatches && t.Peek(names[0]) != to {
		if x.small == nil || len(x.small) == maxSmallSets {
			x.small = make(map[smallKey]*Set[S])
		}
		x.small[key] = set
	}
	return set
}

// matches lists the filters of these names, by rank.
func (t *Table) matches(names []FilterID, hidden hiding) (found []Match) {
	for _, first := range names {
		for id, more := first, true; more; more = id != first {
			r := t.row(id)
			if !hidden.from(r.flags&mqtt != 0, r.flags&leadingWildcard != 0) {
				found = append(found, t.match(id, r))
			}
			id = r.rings[ofName].next
		}
	}
	slices.SortFunc(found, func(a, b Match) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.ID, b.ID)) })
	return found
}

func (t *Table) match(id FilterID, r *row) Match {
	if r.flags&(unusual|selective|noLocal) == 0 {
		return Match{ID: id, rank: r.rank, grant: GrantOf(record.Filter{QoS: r.qos, RetainAsPublished: r.flags&retainAsPublished != 0})}
	}
	f := t.Get(id)
	m := Match{ID: id, rank: r.rank, grant: GrantOf(f.Filter)}
	if f.Selector != nil || f.NoLocal {
		m.condition = &condition{f.Selector, f.NoLocal, f.Client}
	}
	return m
}

// usualGrants are those without an id, by QoS and RetainAsPublished.
var usualGrants = [3][2]backlog.Grant{
	{{QoS: 0}, {QoS: 0, RetainAsPublished: true}},
	{{QoS: 1}, {QoS: 1, RetainAsPublished: true}},
	{{QoS: 2}, {QoS: 2, RetainAsPublished: true}},
}

// GrantOf returns how a filter has messages delivered.
func GrantOf(f record.Filter) *backlog.Grant {
	switch qos := min(f.QoS, 2); {
	case f.ID != 0:
		return &backlog.Grant{QoS: qos, RetainAsPublished: f.RetainAsPublished, IDs: []uint32{f.ID}}
	case f.RetainAsPublished:
		return &usualGrants[qos][1]
	default:
		return &usualGrants[qos][0]
	}
}

// hiding says which filters a topic is kept from, although their pattern matches it.
type hiding struct{ mqtt, mqttWildcards, wildcards bool }

func hiddenFrom(topic string) hiding {
	return hiding{strings.IndexByte(topic, '*') >= 0 || strings.IndexByte(topic, '>') >= 0, strings.HasPrefix(topic, "$"), message.IsSystemTopic(topic)}
}

func (h hiding) from(isMQTT, leadsWithWildcard bool) bool {
	return isMQTT && h.mqtt || leadsWithWildcard && (h.wildcards || isMQTT && h.mqttWildcards)
}

// Hides reports whether a topic that a filter's pattern matches is kept from it all the same.
func Hides(f *record.Filter, topic string) bool {
	return hiddenFrom(topic).from(f.MQTT, message.LiteralPrefix(f.To.Name) == "")
}
