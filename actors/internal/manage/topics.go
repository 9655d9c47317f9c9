package manage

import (
	"iter"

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
func (g Group) Topics(search Search) iter.Seq[TopicInfo] {
	return state.Walk(state.TableOf(g.state, g.topicNames(search)), func(v state.View, name string, _ bool) (TopicInfo, bool) {
		info, _ := g.topicInfo(v, name)
		return info, true
	})
}

// UsedTopics is the part of Topics that was used lately or created. It is bounded, however many subscribe.
func (g Group) UsedTopics() iter.Seq[TopicInfo] {
	return state.Walk(g.state.Topics(), func(v state.View, to message.Destination, _ *state.Topic) (TopicInfo, bool) {
		info, _ := g.topicInfo(v, to.Name)
		return info, to.Kind == message.Topic
	})
}

func (g Group) topicNames(search Search) map[string]bool {
	names := make(map[string]bool)
	note := func(to message.Destination) {
		if to.Kind == message.Topic && !to.IsPattern() && search.finds(to.Name) {
			names[to.Name] = true
		}
	}
	subscribed := func(v state.View, s *state.Subscriber) {
		for f := range someFilters(v, s) {
			note(f.To)
		}
	}
	g.state.Topics().Each(func(_ state.View, to message.Destination, _ *state.Topic) { note(to) })
	g.state.Retained().Each(func(_ state.View, name string, _ int32) { note(message.TopicNamed(name)) })
	g.state.Queues().Each(func(v state.View, _ uint64, q *state.Queue) { subscribed(v, q.Subscriber) })
	g.state.Endpoints().Each(func(v state.View, _ uint64, e *state.Endpoint) {
		for _, c := range e.Consumers(v) {
			subscribed(v, c.Subscriber)
		}
	})
	return names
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
		if q := r.Subscriber.Queue; q != nil && !q.Kind.IsDestination() && r.Subscriber.Status(v).Filters == 1 && r.Filters[0].To == to {
			info.Pending += q.Status(v).Count
		}
	}
	return info, known || info.Retained || info.Consumers > 0
}
