package admin

import (
	"time"

	"actormq/actors"
)

// Watch samples a group on a test's own clock. What it returns takes a sample, and surveys the group then.
func Watch(g *actors.Group) func(at time.Time) Overview {
	s, groups := new(Server), []*actors.Group{g}
	return func(at time.Time) Overview {
		s.history.sample(groups, at)
		return s.survey(groups, nil, at)
	}
}
