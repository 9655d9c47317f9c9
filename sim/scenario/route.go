package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"actormq/internal/base/message"
	"actormq/internal/server/config"
)

// SentTo is the destination that the client names.
func (p *Publish) SentTo() Destination { return cmp.Or(p.Via, p.Destination) }

func (p *Publish) isRouted() bool { return p.Via != Destination{} }

// Address returns one name as the broker spells it.
func (d Destination) Address() string {
	if d.Queue != "" {
		return message.QueueNamed(message.SwapMQTT(d.Queue)).String()
	}
	return message.TopicNamed(message.SwapMQTT(d.Topic)).String()
}

// Routes returns those that the group's broker needs, one for each "via".
func (g *Group) Routes() (routes []config.Route) {
	for _, c := range g.Classes() {
		for _, p := range c.Publish {
			if !p.isRouted() {
				continue
			}
			route := config.Route{Pattern: config.Pattern{Queue: message.SwapMQTT(p.Via.Queue), MQTT: p.Via.Topic}, ForwardOnly: true}
			for _, part := range p.Parts() {
				route.To = append(route.To, config.Target(part.Address()))
			}
			routes = append(routes, route)
		}
	}
	return routes
}

// HasRoutes reports whether any of its groups has.
func (s *Scenario) HasRoutes() bool {
	return slices.ContainsFunc(s.Groups, func(g Group) bool { return g.Routes() != nil })
}

func (p *Publish) checkVia() error {
	switch {
	case !p.isRouted():
		return nil
	case !p.Via.IsOne() || strings.ContainsAny(p.Via.Name()+p.Name(), "{}") || p.Spread > 0:
		return errors.New(`a route leads from one name to fixed names, so there can be no pattern, placeholder or "spread"`)
	case p.Retain && p.Via.Queue != "":
		return errors.New("a message for a queue cannot be retained")
	}
	return p.Via.check()
}

// checkRoute refuses a route that would take other messages than those of its own entry.
func (g *Group) checkRoute(p *Publish) error {
	if !p.isRouted() {
		return nil
	}
	for _, c := range g.Classes() {
		taken := c.Will != nil && p.Via.Overlaps(Destination{Topic: c.Will.Topic}) ||
			slices.ContainsFunc(c.Subscribe, func(s Subscribe) bool { return s.Forward != "" && s.Forward == p.Via.Queue })
		for i := range c.Publish {
			other := &c.Publish[i]
			taken = taken || other.Overlaps(p.Via) || other != p && other.Via == p.Via
		}
		if taken {
			return fmt.Errorf("something else is sent to %q too", p.Via.Name())
		}
	}
	return nil
}
