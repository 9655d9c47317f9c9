package admin

import (
	"time"

	"actormq/actors"
	"actormq/internal/server/bridge"
)

// Watch samples the default group on a test's own clock. What it returns takes a sample, and surveys the group then.
func Watch(current func(name string) *actors.Group) func(at time.Time) Overview {
	s := &Server{Options: Options{Bridges: new(bridge.Runner)}}
	return func(at time.Time) Overview {
		groups := []*actors.Group{current("default")}
		s.history.sample(groups, nil, at)
		return s.survey(groups, nil, nil, at)
	}
}
