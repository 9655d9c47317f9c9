package bridge

import (
	"slices"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/server/config"
)

// access is a bridge's rights in its own group: all, except that a pattern does not lead it to the dead letters, which may be its own.
type access struct {
	out      []config.Mapping
	settings actors.Settings
}

func accessOf(p *plan, g *actors.Group) actors.Access {
	if !slices.ContainsFunc(p.out, func(m config.Mapping) bool { return m.Local.IsQueue() && m.Local.IsPattern() }) {
		return nil
	}
	return &access{p.out, g.Settings()}
}

// Allows implements actors.Access.
func (a *access) Allows(action actors.Action, to message.Destination) bool {
	if action != actors.Read || !to.IsQueue() || !a.settings.TakesDeadLetters(to.Name) {
		return true
	}
	return slices.ContainsFunc(a.out, func(m config.Mapping) bool { return m.Local == to })
}

// AllowsAll implements actors.Access.
func (*access) AllowsAll(actors.Action, message.Destination) bool { return true }
