package manage

import (
	"iter"
	"strings"

	"actormq/actors/internal/state"
	"actormq/internal/base/message"
)

// TopicInfo describes a topic. Its Pending is what waits for the durable subscribers that take this topic alone.
type TopicInfo struct {
	Group    string `json:"group"`
	Name     string `json:"name"`
	MQTTName string `json:"mqtt_name"`
	Figures
	Retained bool `json:"retained"`
}

// Topics yields, in no order, the topics that were used lately or created, have a
// retained message, or are subscribed to by name.
func (g Group) Topics(search Search) iter.Seq[TopicInfo] { return g.ShortlistTopics(search, nil) }

// ShortlistTopics is Topics without those that are not wanted. An outline has neither Pending nor Consumers.
func (g Group) ShortlistTopics(search Search, wanted Shortlist[TopicInfo]) iter.Seq[TopicInfo] {
	outline := &TopicInfo{Group: g.state.Name}
	describe := func(v state.View, to message.Destination) (info TopicInfo, listed bool) {
		if listed = to.Kind == message.Topic && !to.IsPattern() && search.finds(to.Name); listed && wanted != nil {
			outline.Name = to.Name
			outline.Enqueued, outline.Dequeued, _ = v.TopicCounts(to)
			listed = wanted(outline)
		}
		if listed {
			info, _ = g.topicInfo(v, strings.Clone(to.Name))
		}
		return info, listed
	}
	subscribed := state.Walk(g.state.Subscribed(), func(v state.View, to message.Destination, _ struct{}) (TopicInfo, bool) { return describe(v, to) })
	retained := state.Walk(g.state.Retained(""), func(v state.View, name string, _ struct{}) (TopicInfo, bool) {
		if to := message.TopicNamed(name); !v.IsSubscribed(to) {
			return describe(v, to)
		}
		return TopicInfo{}, false
	})
	used := state.Walk(g.state.Topics(), func(v state.View, to message.Destination, _ *state.Topic) (TopicInfo, bool) {
		if !v.IsSubscribed(to) && !v.HasRetained(to.Name) {
			return describe(v, to)
		}
		return TopicInfo{}, false
	})
	return concat(subscribed, retained, used)
}

// UsedTopics is the part of Topics that was used lately or created. It is bounded, however many subscribe.
func (g Group) UsedTopics() iter.Seq[TopicInfo] {
	return state.Walk(g.state.Topics(), func(v state.View, to message.Destination, _ *state.Topic) (TopicInfo, bool) {
		info, _ := g.topicInfo(v, to.Name)
		return info, to.Kind == message.Topic
	})
}

// Topic describes one topic, and reports whether anything is known of it.
func (g Group) Topic(name string) (info TopicInfo, known bool) {
	g.state.View(func(v state.View) { info, known = g.topicInfo(v, name) })
	return info, known
}

func (g Group) topicInfo(v state.View, name string) (info TopicInfo, known bool) {
	to := message.TopicNamed(name)
	info = TopicInfo{Group: g.state.Name, Name: name, MQTTName: message.SwapMQTT(name), Retained: v.HasRetained(name)}
	info.Enqueued, info.Dequeued, known = v.TopicCounts(to)
	for _, r := range v.Routes(to).Routes {
		info.Consumers++
		info.Pending += pendingFor(v, v.Peek(r.Rank), to)
	}
	return info, known || info.Retained || info.Consumers > 0
}

// pendingFor returns what waits in a queue, which may be nil, if it is a durable subscriber's that takes this topic alone.
func pendingFor(v state.View, q *state.Queue, to message.Destination) int64 {
	if q == nil || q.Kind.IsDestination() || q.Status(v).Count == 0 {
		return 0
	}
	for f := range q.Subscriber.Filters(v) {
		if f.To != to || q.Subscriber.Status(v).Filters > 1 {
			return 0
		}
	}
	return q.Status(v).Count
}
