package actors

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/internal/selector"
	"actormq/persistence/keys"
)

// Filter is one thing that a consumer asks for.
type Filter struct {
	To       message.Destination // a queue, a topic or a pattern of either
	Selector *selector.Selector
	// The rest is for topics.
	NoLocal bool // leave out what this client sends
	// MQTT leaves out names that MQTT cannot carry and, under a leading wildcard, those that start with "$".
	MQTT              bool
	QoS               uint8
	RetainAsPublished bool
	ID                uint32 // MQTT's subscription identifier; 0 for none
	// Share names a shared subscription: each message goes to one of the online consumers
	// that have this Share and To.
	Share string
}

// key tells the filters of one subscriber apart in the store.
func (f *Filter) key() string {
	if f.Share == "" {
		return f.To.String()
	}
	return "$share/" + f.Share + "/" + message.SwapMQTT(f.To.Name)
}

// hides reports whether a topic that the pattern matches is kept from the filter all the same.
func (f *Filter) hides(topic string) bool {
	if f.MQTT && strings.ContainsAny(topic, "*>") {
		return true
	}
	return message.LiteralPrefix(f.To.Name) == "" && (f.MQTT && topic[0] == '$' || isSystemTopic(topic))
}

// isSystemTopic reports whether only the broker may send to the topic.
func isSystemTopic(name string) bool {
	return name == "$SYS" || strings.HasPrefix(name, "$SYS.") || strings.HasPrefix(name, "ActiveMQ.Advisory.")
}

// filter is a Filter in the index. It does not change.
type filter struct {
	Filter
	subscriber *subscriber
	client     string // the subscriber's, for topics to read without the lock
	grant      *backlog.Grant
	shared     *box // if it has a Share
}

// subscriber is where topic messages go: into a box, or straight to a plain consumer.
// It gets one copy however many of its filters match. The group's lock guards it.
type subscriber struct {
	box      *box
	consumer *Consumer
	client   string // whose sends NoLocal leaves out
	filters  filterSet
	matched  int // 1 + its index in the routes being worked out

	// For a plain consumer:
	owedBytes   atomic.Int64 // on their way to it, or waiting there
	staged      []topicCopy
	stagedBytes int64
	spill       *box
	// Drops of non-persistent messages are recorded at most once a second.
	unrecordedDrops int64
	dropRecordedAt  int64
}

// copyBytes is what a copy for a plain subscriber counts as: the message, and the memory around it.
func copyBytes(m *message.Message) int64 { return int64(m.Size()) + 128 }

func (s *subscriber) takeStaged(g *Group) *copies {
	letter := &copies{consumer: s.consumer, items: s.staged}
	s.owedBytes.Add(s.stagedBytes)
	g.owedBytes.Add(s.stagedBytes)
	s.staged, s.stagedBytes = nil, 0
	return letter
}

func (g *Group) indexOf(to message.Destination) *message.Tree[*filter] {
	if to.IsTemporary() {
		return &g.tempIndex
	}
	return &g.index
}

func grantOf(f Filter) *backlog.Grant {
	grant := &backlog.Grant{QoS: f.QoS, RetainAsPublished: f.RetainAsPublished}
	if f.ID != 0 {
		grant.IDs = []uint32{f.ID}
	}
	return grant
}

func (g *Group) addFilter(s *subscriber, spec Filter) *filter {
	f := &filter{Filter: spec, subscriber: s, client: s.client, grant: grantOf(spec)}
	s.filters.add(f)
	g.subscribed++
	if spec.Share == "" {
		g.indexOf(spec.To).Add(spec.To.Name, f)
		g.version.Add(1)
	}
	return f
}

// setFilter adds a filter, or replaces the one with its key, and stores it if the subscriber has a box.
func (c *change) setFilter(s *subscriber, spec Filter) *filter {
	g, key := c.group, spec.key()
	old := s.filters.find(spec)
	if old != nil {
		g.dropFilter(old)
	}
	f := g.addFilter(s, spec)
	g.offerFigures(spec)
	if old != nil {
		f.shared = old.shared
	} else if f.Share != "" {
		c.joinShare(f)
	}
	if b := s.box; b != nil {
		c.batch.Put(keys.Named(keys.Of(keys.Filter, b.id), key), spec.append(nil, s.client))
		// Choosing looks at every filter, so it is done only if this one could make a difference.
		if g.settings.Load().rivals(b.policy, spec.To) {
			g.choosePolicy(b)
		}
	}
	return f
}

// joinShare makes the filter a member of its shared subscription.
func (c *change) joinShare(f *filter) {
	if f.shared = c.group.subscriptions[f.key()]; f.shared == nil {
		f.shared = c.createBox(sharedBox, f.key(), "")
		c.setFilter(f.shared.subscriber, Filter{To: f.To, MQTT: f.MQTT, QoS: 2})
	}
	c.join(f.shared)
}

func (g *Group) dropFilter(f *filter) {
	f.subscriber.filters.remove(f)
	g.subscribed--
	if f.Share == "" {
		g.indexOf(f.To).Remove(f.To.Name, f)
		g.version.Add(1)
	}
}

// removeFilters works from the end, where removing is cheap.
func (c *change) removeFilters(s *subscriber) {
	for len(s.filters) > 0 {
		c.removeFilter(s.filters[len(s.filters)-1])
	}
}

func (c *change) removeFilter(f *filter) {
	s, key := f.subscriber, f.key()
	c.group.dropFilter(f)
	if f.shared != nil {
		c.part(f.shared)
	}
	if s.box != nil {
		c.batch.Delete(keys.Named(keys.Of(keys.Filter, s.box.id), key))
	}
}

// maySubscribe says why there may not be this many more subscriptions.
func (g *Group) maySubscribe(more int) error {
	if quota := g.settings.Load().Quota.Subscriptions; quota > 0 && more > 0 && g.subscribed+more > quota {
		return fmt.Errorf("%w: the group may have %d subscriptions", ErrQuota, quota)
	}
	return nil
}

// route is a subscriber of one topic.
type route struct {
	subscriber *subscriber
	grant      *backlog.Grant
	filters    []*filter
}

// routing is the subscribers of one topic. It does not change.
type routing struct {
	routes []route
	// choosy says that some filter looks at each message.
	choosy bool
	boxes  int // routes that end in a box
}

// routingOf looks a topic up in the index.
func (g *Group) routingOf(to message.Destination) *routing {
	r := new(routing)
	found := g.indexOf(to).Match(nil, to.Name)
	for i, f := range found {
		if f.hides(to.Name) {
			continue
		}
		r.choosy = r.choosy || f.Selector != nil || f.NoLocal
		if s := f.subscriber; s.matched == 0 {
			r.add(route{s, f.grant, found[i : i+1 : i+1]})
			s.matched = len(r.routes)
		} else {
			known := &r.routes[s.matched-1]
			known.grant, known.filters = mergeGrants(known.grant, f.grant), append(known.filters, f)
		}
	}
	for _, route := range r.routes {
		route.subscriber.matched = 0
	}
	return r
}

func (r *routing) add(route route) {
	if r.routes = append(r.routes, route); route.subscriber.box != nil {
		r.boxes++
	}
}

// of narrows the routing to the subscribers that want this message from this client.
func (r *routing) of(m *message.Message, client string) *routing {
	if !r.choosy {
		return r
	}
	chosen := new(routing)
	for _, candidate := range r.routes {
		var grant *backlog.Grant
		for _, f := range candidate.filters {
			if (!f.NoLocal || f.client != client) && f.Selector.Matches(m, 1) {
				grant = mergeGrants(grant, f.grant)
			}
		}
		if grant != nil {
			chosen.add(route{subscriber: candidate.subscriber, grant: grant})
		}
	}
	return chosen
}

func mergeGrants(a, b *backlog.Grant) *backlog.Grant {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return &backlog.Grant{
		QoS: max(a.QoS, b.QoS), RetainAsPublished: a.RetainAsPublished || b.RetainAsPublished,
		IDs: slices.Concat(a.IDs, b.IDs),
	}
}
