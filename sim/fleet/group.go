package fleet

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/server/config"
	"actormq/internal/server/node"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

// group knows who has subscribed to what, and so who is owed a message.
type group struct {
	*scenario.Group
	fleet    *Fleet
	settings actors.Settings
	prefix   string
	clients  []*client

	exact    map[scenario.Destination][]*history.Subscription // by the name that is sent to
	patterns []*history.Subscription
	shares   map[string]*history.Subscription
	queues   []*history.Subscription
	readers  []*consumer // of queues
	forwards map[*history.Subscription]string
	covering map[scenario.Destination][]*history.Subscription // worked out so far

	held map[string]bool // what its operator has paused or suspended
	// Since the faults stopped, a message was made, and one was confirmed.
	tried, worked bool
	confirmed     struct{ messages, bytes float64 }
}

func (f *Fleet) addGroup(spec *scenario.Group) *group {
	g := &group{
		Group: spec, fleet: f, settings: node.SettingsOf(spec.Settings()), prefix: f.broker.Account(spec, spec.Classes()[0]).Prefix,
		exact: make(map[scenario.Destination][]*history.Subscription), covering: make(map[scenario.Destination][]*history.Subscription),
		shares: make(map[string]*history.Subscription), forwards: make(map[*history.Subscription]string), held: make(map[string]bool),
	}
	f.groups = append(f.groups, g)
	return g
}

func (g *group) unproven() bool { return g.tried && !g.worked }

// meter holds what has been confirmed to the group's rates. Each time that the group is
// loaded it has a second's worth to begin with, and may go into debt by one transaction.
func (g *group) meter(m *history.Message) {
	f, quota, sum := g.fleet, g.Quota, &g.confirmed
	if quota.MessageRate == 0 && quota.ByteRate == 0 || f.simulated == nil {
		return
	}
	sum.messages, sum.bytes = sum.messages+1, sum.bytes+float64(m.Size)
	loads := f.loads + len(f.simulated.Takeovers())
	seconds, debt := f.loop.Now().Seconds()+float64(loads), float64(loads*g.LargestTransaction())
	if quota.MessageRate > 0 && sum.messages > seconds*float64(quota.MessageRate)+debt ||
		quota.ByteRate > 0 && sum.bytes > seconds*float64(quota.ByteRate)+debt*float64(g.LargestMessage()) {
		f.find(history.Exceeded, "the group %s had %.0f messages and %.0f bytes confirmed, which is over its rate", g.Name, sum.messages, sum.bytes)
	}
}

// clientID returns a client's name as the broker knows it.
func (g *group) clientID(name string) string {
	if g.prefix == "" {
		return name
	}
	return g.prefix + "-" + name
}

// scoped returns a destination's name as the broker knows it.
func (g *group) scoped(to scenario.Destination) string {
	if g.prefix == "" {
		return to.Name()
	}
	var names []string
	for _, part := range to.Parts() {
		if strings.HasPrefix(part.Topic, scenario.VirtualTopics) || part.VirtualTopic().Topic != "" {
			names = append(names, strings.Replace(part.Name(), scenario.VirtualTopics, scenario.VirtualTopics+g.prefix+"/", 1))
		} else {
			names = append(names, g.prefix+"/"+part.Name())
		}
	}
	return strings.Join(names, ",")
}

// unscoped undoes scoped.
func (g *group) unscoped(name string) string {
	if g.prefix == "" {
		return name
	}
	return strings.Replace(name, g.prefix+"/", "", 1)
}

// dotted is scoped in the spelling of all protocols but MQTT.
func (g *group) dotted(to scenario.Destination) string { return message.SwapMQTT(g.scoped(to)) }

// add enters a subscription in the history, and in the index under the name that feeds it.
func (g *group) add(s *history.Subscription) *history.Subscription {
	h := &g.fleet.history
	s.Number, s.Group, h.Subscriptions = len(h.Subscriptions), g.Name, append(h.Subscriptions, s)
	s.Limited = g.Quota != config.Quota{} || g.Limits != config.Limits{} || len(g.Policies) > 0 || g.fleet.hasFault(scenario.FullDisk)
	if strings.ContainsAny(s.To.Topic, "+#") {
		g.patterns = append(g.patterns, s)
	} else {
		g.exact[s.To] = append(g.exact[s.To], s)
	}
	return s
}

// queue returns the one with this name, with every consumer that reads it.
func (g *group) queue(name string) *history.Subscription {
	to := scenario.Destination{Queue: name}
	if known := g.exact[to]; known != nil {
		return known[0]
	}
	q := g.add(&history.Subscription{
		To: to, Address: message.QueueNamed(g.dotted(to)).String(), Policy: *g.settings.ForQueue(message.SwapMQTT(name)),
		QoS: 1, Shared: true, Durable: true,
	})
	var entries []*scenario.Subscribe
	for _, r := range g.readers {
		if !r.from.Matches(to) {
			continue
		}
		if q.Clients = append(q.Clients, r.client.Client); !slices.Contains(entries, r.spec) {
			entries, q.Selectors = append(entries, r.spec), append(q.Selectors, r.selector)
			q.Grouped = r.spec.Order == scenario.Grouped
			q.Ordered, q.MaxLatency = r.keepsOrder(q) && r.spec.Order != "", cmp.Or(q.MaxLatency, time.Duration(r.spec.MaxLatency))
		}
	}
	if q.Ordered = q.Ordered && len(entries) == 1; len(entries) == 1 && entries[0].Forward != "" {
		g.forwards[q] = entries[0].Forward
	}
	// Only a queue that a consumer has made gets a virtual topic's messages.
	if topic := to.VirtualTopic(); topic.Topic != "" && len(entries) > 0 {
		g.exact[topic] = append(g.exact[topic], q)
	}
	g.queues = append(g.queues, q)
	return q
}

// storedFor lists the queues and the durable subscriptions that have to store a persistent message.
func (g *group) storedFor(m *history.Message, to scenario.Destination) []*history.Subscription {
	all, known := g.covering[to]
	if !known {
		for _, part := range to.Parts() {
			if part.Queue != "" {
				g.queue(part.Queue)
			}
			for _, s := range slices.Concat(g.exact[part], g.patterns) {
				if s.Durable && s.To.Covers(part) {
					all = append(all, s)
				}
			}
		}
		g.covering[to] = all
	}
	if passes := func(s *history.Subscription) bool { return s.To.Topic != "" && !s.Takes(m) }; slices.ContainsFunc(all, passes) {
		return slices.DeleteFunc(slices.Clone(all), passes)
	}
	return all
}

// owedFor lists those whose clients a persistent message must reach, through any forwarding.
func (g *group) owedFor(m *history.Message, to scenario.Destination) []*history.Subscription {
	stored := g.storedFor(m, to)
	if !slices.ContainsFunc(stored, func(s *history.Subscription) bool { return !s.Takes(m) || g.forwards[s] != "" }) {
		return stored
	}
	var owed []*history.Subscription
	for _, s := range stored {
		if !s.Takes(m) {
			continue
		}
		if owed = append(owed, s); g.forwards[s] != "" {
			owed = append(owed, g.owedFor(m, scenario.Destination{Queue: g.forwards[s]})...)
		}
	}
	return owed
}

// grouped reports whether a queue's consumers rely on message groups.
func (g *group) grouped(to scenario.Destination) bool {
	return slices.ContainsFunc(g.readers, func(r *consumer) bool { return r.spec.Order == scenario.Grouped && r.from.Covers(to) })
}

// refuses reports whether it has a limit at which a send is refused, rather than blocked.
func (g *group) refuses() bool {
	return g.WhenFull == config.Refuse || g.Quota.Destinations > 0 || g.Quota.Memory > 0 || g.Quota.Disk > 0 || g.HoldTimeout > 0 || g.Limits.MessageSize > 0 ||
		slices.ContainsFunc(g.Policies, func(p config.Policy) bool { return p.WhenFull == config.Refuse || p.HoldTimeout > 0 })
}

// mayRemove reports whether any rule could take a message from those that it is owed to.
func (g *group) mayRemove() bool {
	return len(g.Policies) > 0 || g.Limits.QueuedMessages > 0 || g.Limits.QueuedBytes > 0 || slices.ContainsFunc(g.Classes(), func(c *scenario.Class) bool {
		return c.SessionExpiry > 0 ||
			slices.ContainsFunc(c.Publish, func(p scenario.Publish) bool { return p.Expiry > 0 }) ||
			slices.ContainsFunc(c.Subscribe, func(s scenario.Subscribe) bool { return s.Reject > 0 })
	})
}

// destinations lists all that a flow of this client may send to.
func (g *group) destinations(p *scenario.Publish, self string) (all []scenario.Destination) {
	to, peer := p.Fill(scenario.Self, self), p.Peer()
	for _, class := range g.Classes() {
		for i := 0; class.Name == peer && i < int(class.Count); i++ {
			all = append(all, to.Fill("{"+peer+"}", class.Member(i)))
		}
	}
	if all == nil {
		return append(all, to)
	}
	return all
}
