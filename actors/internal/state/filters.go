package state

import (
	"cmp"
	"slices"
	"strings"

	"actormq/actors/internal/record"
)

// filterSet is one subscriber's filters, in a fixed order. Most subscribers have
// one or two, and for those a map would be a sixth of an offline session's memory.
type filterSet []*ownFilter

func (s filterSet) search(like *record.Filter) (int, bool) {
	return slices.BinarySearchFunc(s, like, func(f *ownFilter, like *record.Filter) int {
		return cmp.Or(strings.Compare(f.Share, like.Share), cmp.Compare(f.To.Kind, like.To.Kind), strings.Compare(f.To.Name, like.To.Name))
	})
}

// find returns the filter with the same To and Share, or nil.
func (s filterSet) find(like *record.Filter) *ownFilter {
	if i, found := s.search(like); found {
		return s[i]
	}
	return nil
}

// add takes a filter that find does not know.
func (s *filterSet) add(f *ownFilter) {
	i, _ := s.search(&f.Filter.Filter)
	*s = slices.Insert(*s, i, f)
}

func (s *filterSet) remove(f *ownFilter) {
	if i, found := s.search(&f.Filter.Filter); found {
		*s = slices.Delete(*s, i, i+1)
	}
}
