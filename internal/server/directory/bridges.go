package directory

import (
	"maps"
	"reflect"
	"slices"

	"actormq/internal/server/config"
)

// What one group's bridge brings in from another has to wait in that other, and be sent by whichever node leads it.
// So it is run as a bridge out of that group.

// reversals holds those bridges, by the group that they lead out of and the group that declares them.
type reversals map[string]map[string][]config.Bridge

// note replaces what a group declares, and returns the groups for which that changes anything.
func (r reversals) note(owner string, before, after []config.Bridge) (sources []string) {
	wanted := map[string][]config.Bridge{}
	for _, b := range before {
		wanted[b.URL.Group()] = nil
	}
	for _, b := range after {
		if source := b.URL.Group(); len(b.In) > 0 {
			wanted[source] = append(wanted[source], b.Reversed(owner))
		}
	}
	delete(wanted, "")
	for _, source := range slices.Sorted(maps.Keys(wanted)) {
		if reflect.DeepEqual(r[source][owner], wanted[source]) {
			continue
		}
		if sources = append(sources, source); r[source] == nil {
			r[source] = map[string][]config.Bridge{}
		}
		if r[source][owner] = wanted[source]; wanted[source] == nil {
			delete(r[source], owner)
		}
	}
	return sources
}

func (r reversals) outOf(source string) (all []config.Bridge) {
	for _, owner := range slices.Sorted(maps.Keys(r[source])) {
		all = append(all, r[source][owner]...)
	}
	return all
}

// withSources notes the groups' bridges, and adds the groups that those change.
func (d *Directory) withSources(groups []*Group) []*Group {
	var sources []string
	for _, g := range groups {
		var before []config.Bridge
		if old := d.groups[g.Name]; old != nil && old.State() != nil { // one that was only loaded has none
			before = old.State().Bridges
		}
		sources = append(sources, d.reversals.note(g.Name, before, g.merged().Bridges)...)
	}
	return d.adding(slices.Clip(groups), sources)
}

// adding adds the named groups that exist and are not listed yet.
func (d *Directory) adding(groups []*Group, names []string) []*Group {
	for _, name := range names {
		if g := d.groups[name]; g != nil && !slices.ContainsFunc(groups, func(listed *Group) bool { return listed.Name == name }) {
			groups = append(groups, g)
		}
	}
	return groups
}

// InForce returns the group's settings with the bridges that other groups have it run.
func (s *State) InForce() config.Group {
	settings := s.Group
	settings.Bridges = slices.Concat(s.Bridges, s.reversed)
	return settings
}
