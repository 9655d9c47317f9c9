package routing

import (
	"slices"

	"actormq/internal/base/message"
)

// The bounds on wideSets. No set has more matches than the table has filters, so any two fit.
const (
	maxWideSets      = 8
	matchesPerFilter = 2
)

// wideSets are a few wide sets, the last used first.
type wideSets[S any] []wideSet[S]

// wideSet is shared by the topics that match the same names, as those under one wildcard do.
type wideSet[S any] struct {
	*Set[S]
	topic  message.Destination // the first of them
	hidden hiding
	names  []FilterID
}

// find returns a set's place, or -1.
func (sets wideSets[S]) find(names []FilterID, hidden hiding) int {
	return slices.IndexFunc(sets, func(w wideSet[S]) bool { return w.hidden == hidden && slices.Equal(w.names, names) })
}

// use returns the set at a place, and moves it to the front.
func (sets wideSets[S]) use(at int) *Set[S] {
	w := sets[at]
	copy(sets[1:], sets[:at])
	sets[0] = w
	return w.Set
}

// add puts a set first, and drops the last ones if they pass the bounds for a table of this many filters.
func (sets *wideSets[S]) add(w wideSet[S], filters int) {
	all, matches := slices.Insert(*sets, 0, w), 0
	for i := range all {
		if matches += len(all[i].matches); i == maxWideSets || matches > matchesPerFilter*filters {
			all = slices.Delete(all, i, len(all))
			break
		}
	}
	*sets = all
}

// changed drops the sets that a filter with this name is, or would be, a part of.
func (sets *wideSets[S]) changed(filter message.Destination) {
	*sets = slices.DeleteFunc(*sets, func(w wideSet[S]) bool { return covers(filter, w.topic) })
}

func (sets wideSets[S]) bytes() (sum int64) {
	for i := range sets {
		sum += sets[i].Bytes()
	}
	return sum
}
