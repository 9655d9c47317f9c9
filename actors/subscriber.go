package actors

import (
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

// filter is a Filter in the index. What topics read of it does not change.
type filter struct {
	Filter
	subscriber *subscriber
	client     string // the subscriber's, for topics to read without the lock
	grant      *backlog.Grant
	// The group's lock guards these.
	shared  *box   // if it has a Share
	during  uint64 // the fan-out in steps that was running when it was added
	removed bool
}

// subscriber is where topic messages go: into a box, or straight to a plain consumer.
// It gets one copy however many of its filters match. The group's lock guards it.
type subscriber struct {
	box      *box
	consumer *Consumer
	rank     uint64 // its place in every routing: its box's id or, without one, higher than any
	client   string // whose sends NoLocal leaves out
	filters  filterSet
	matched  int // 1 + its index in the routes being worked out

	replays map[string]*replay // by the filter's name

	// For a plain consumer:
	owedBytes   atomic.Int64 // on their way to it, or waiting there
	staged      []topicCopy
	stagedBytes int64
	spill       *box
	// Drops of non-persistent messages are recorded at most once a second.
	unrecordedDrops int64
	dropRecordedAt  int64
}

// String names the subscriber in the trace.
func (s *subscriber) String() string {
	if s.box != nil {
		return s.box.String()
	}
	return "client://" + s.client
}

// copyBytes is what a copy for a plain subscriber counts as: the message, and the memory around it.
func copyBytes(m *message.Message) int64 { return int64(m.Size() + m.Overhead()) }

func (s *subscriber) takeStaged(g *Group) *copies {
	letter := &copies{consumer: s.consumer, items: s.staged}
	s.owedBytes.Add(s.stagedBytes)
	g.memory.add(queued, s.stagedBytes)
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
	if g.fanOut != nil {
		f.during = g.fanOut.number
	}
	s.filters.add(f)
	g.subscribed++
	g.charge(s.costOf(&spec), +1)
	if spec.Share == "" {
		g.indexOf(spec.To).Add(spec.To.Name, f)
		g.version.Add(1)
	}
	return f
}

// costOf is what a filter's names are charged. The subscriber may be nil, for a plain one yet to be made.
func (s *subscriber) costOf(f *Filter) nameCost {
	if s == nil || s.box == nil || s.box.kind == queueBox {
		return costOfFilter(f).onlyInMemory()
	}
	return costOfFilter(f)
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
		f.shared, f.during = old.shared, old.during
	} else if f.Share != "" {
		c.joinShare(f)
	}
	if b := s.box; b != nil {
		c.batch.Put(keys.Named(keys.Of(keys.Filter, b.id), key), f.append(nil))
		// Choosing looks at every filter, so it is done only if this one could make a difference.
		if g.settings.Load().rivals(b.policy, spec.To) {
			g.choosePolicy(b)
		}
	} else if s.spill != nil {
		g.choosePolicy(s.spill)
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
	g.charge(f.subscriber.costOf(&f.Filter), -1)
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
	c.endReplaysOf(f)
	if f.removed = true; f.shared != nil {
		c.part(f.shared)
	}
	if s.box != nil {
		c.batch.Delete(keys.Named(keys.Of(keys.Filter, s.box.id), key))
	}
}
