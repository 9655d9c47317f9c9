package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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
			from := p.Via
			if p.Bridged {
				from = from.behind(returnLevel)
			}
			route := config.Route{Pattern: config.Pattern{Queue: message.SwapMQTT(from.Queue), MQTT: from.Topic}, ForwardOnly: true}
			for _, part := range p.Parts() {
				route.To = append(route.To, config.Target(part.Address()))
			}
			routes = append(routes, route)
		}
	}
	return routes
}

// Bridged messages have the first of these levels before their name in the relay group, and the second once they are back.
const relayLevel, returnLevel = "relayed", "returned"

func (d Destination) behind(level string) Destination {
	if d.Queue != "" {
		return Destination{Queue: level + "/" + d.Queue}
	}
	return Destination{Topic: level + "/" + d.Topic}
}

// Bridges returns the one that takes its bridged messages to a group without clients and back, if it has any.
func (g *Group) Bridges() []config.Bridge {
	const longestWait = config.Duration(2 * time.Second)
	b := config.Bridge{Name: "relay", URL: config.BridgeURL("group://" + g.Name + ".relay"), RetryMaxDelay: longestWait}
	for _, c := range g.Classes() {
		for _, p := range c.Publish {
			if pattern := config.FlowPattern(p.Via.Address()); p.Bridged {
				b.Out = append(b.Out, config.Flow{Pattern: pattern, RemotePrefix: relayLevel + "."})
				b.In = append(b.In, config.Flow{Pattern: pattern, RemotePrefix: relayLevel + ".", LocalPrefix: returnLevel + "."})
			}
		}
	}
	if b.Out == nil {
		return nil
	}
	return []config.Bridge{b}
}

// HasRoutes reports whether any of its groups has.
func (s *Scenario) HasRoutes() bool {
	return slices.ContainsFunc(s.Groups, func(g Group) bool { return g.Routes() != nil })
}

func (p *Publish) checkVia() error {
	switch {
	case p.Bridged && (!p.isRouted() || p.Queue == "" || p.Expiry > 0):
		return errors.New(`"bridged" needs it, and is for messages that go to a queue and do not expire`)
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
