package fleet

import (
	"slices"
	"strings"
	"time"

	"actormq/sim/history"
	"actormq/sim/scenario"
)

// group knows who has subscribed to what, and so who is owed a message.
type group struct {
	*scenario.Group
	account  Account
	exact    map[scenario.Destination][]*subscription
	patterns []*subscription
	owed     map[scenario.Destination][]*history.Subscription // worked out so far
}

// subscription is an entry of the scenario as one client has it, or as a queue's consumers share it.
type subscription struct {
	*history.Subscription
	spec *scenario.Subscribe
}

func newGroup(spec *scenario.Group, account Account) *group {
	return &group{
		Group: spec, account: account,
		exact: make(map[scenario.Destination][]*subscription), owed: make(map[scenario.Destination][]*history.Subscription),
	}
}

// scoped returns a name or a client id as the broker knows it.
func (g *group) scoped(name, separator string) string {
	if g.account.Prefix == "" {
		return name
	}
	return g.account.Prefix + separator + name
}

func (g *group) subscribe(c *client, spec *scenario.Subscribe) *subscription {
	to, h := fill(spec.Destination, scenario.Self, c.Name), &c.fleet.history
	if shared := g.exact[to]; to.Queue != "" && shared != nil {
		shared[0].Clients = append(shared[0].Clients, c.Client)
		return shared[0]
	}
	s := &subscription{spec: spec, Subscription: &history.Subscription{
		Number: len(h.Subscriptions), Group: g.Name, To: to, Clients: []*history.Client{c.Client},
		QoS: c.qos(*spec.QoS), Ordered: to.Topic != "" || spec.Order != "", MaxLatency: time.Duration(spec.MaxLatency),
	}}
	s.Durable = to.Queue != "" || !c.class.CleanSession && s.QoS > 0
	h.Subscriptions = append(h.Subscriptions, s.Subscription)
	if strings.ContainsAny(to.Topic, "+#") {
		g.patterns = append(g.patterns, s)
	} else {
		g.exact[to] = append(g.exact[to], s)
	}
	return s
}

// owedFor lists the subscriptions that a persistent message must reach, through any forwarding.
func (g *group) owedFor(to scenario.Destination) []*history.Subscription {
	owed, known := g.owed[to]
	if known {
		return owed
	}
	for _, s := range slices.Concat(g.exact[to], g.patterns) {
		if s.Durable && s.To.Covers(to) {
			if owed = append(owed, s.Subscription); s.spec.Forward != "" {
				owed = append(owed, g.owedFor(scenario.Destination{Queue: s.spec.Forward})...)
			}
		}
	}
	g.owed[to] = owed
	return owed
}

// grouped reports whether a queue's consumers rely on message groups.
func (g *group) grouped(to scenario.Destination) bool {
	return to.Queue != "" && g.exact[to] != nil && g.exact[to][0].spec.Order == scenario.Grouped
}

// destinations lists all that a flow of this client may send to.
func (g *group) destinations(p *scenario.Publish, self string) (all []scenario.Destination) {
	to, peer := fill(p.Destination, scenario.Self, self), p.Peer()
	for _, class := range g.Classes() {
		for i := 0; class.Name == peer && i < int(class.Count); i++ {
			all = append(all, fill(to, "{"+peer+"}", class.Member(i)))
		}
	}
	if all == nil {
		return append(all, to)
	}
	return all
}

func fill(d scenario.Destination, placeholder, name string) scenario.Destination {
	return scenario.Destination{Topic: strings.ReplaceAll(d.Topic, placeholder, name), Queue: strings.ReplaceAll(d.Queue, placeholder, name)}
}
