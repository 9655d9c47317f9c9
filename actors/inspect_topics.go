package actors

import (
	"iter"

	"actormq/internal/message"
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
func (g *Group) Topics(search Search) iter.Seq[TopicInfo] {
	return briefly(g, g.topicNames(search), func(name string, _ bool) (TopicInfo, bool) { return g.topicInfo(name), true })
}

// UsedTopics is the part of Topics that was used lately or created. It is bounded, however many subscribe.
func (g *Group) UsedTopics() iter.Seq[TopicInfo] {
	return briefly(g, g.topics, func(to message.Destination, _ *topic) (TopicInfo, bool) {
		return g.topicInfo(to.Name), to.Kind == message.Topic
	})
}

func (g *Group) topicNames(search Search) map[string]bool {
	names := make(map[string]bool)
	note := func(to message.Destination) {
		if to.Kind == message.Topic && !to.IsPattern() && search.finds(to.Name) {
			names[to.Name] = true
		}
	}
	subscribed := func(s *subscriber) {
		for f := range s.someFilters {
			note(f.To)
		}
	}
	glance(g, g.topics, func(to message.Destination, _ *topic) { note(to) })
	glance(g, g.retained, func(name string, _ int32) { note(message.TopicNamed(name)) })
	glance(g, g.boxes, func(_ uint64, b *box) { subscribed(b.subscriber) })
	glance(g, g.clients, func(_ uint64, c *Client) {
		for _, consumer := range c.consumers {
			subscribed(consumer.subscriber)
		}
	})
	return names
}

// Topic describes one topic, and reports whether anything is known of it.
func (g *Group) Topic(name string) (info TopicInfo, known bool) {
	g.mu.Lock()
	defer g.unlock()
	info = g.topicInfo(name)
	return info, info.Retained || info.Consumers > 0 || g.topics[message.TopicNamed(name)] != nil
}

func (g *Group) topicInfo(name string) TopicInfo {
	info := TopicInfo{Group: g.Name, Name: name, MQTTName: message.SwapMQTT(name)}
	_, info.Retained = g.retained[name]
	if t := g.topics[message.TopicNamed(name)]; t != nil {
		info.Enqueued, info.Dequeued = t.enqueued, t.dequeued
	}
	for _, r := range g.routingOf(message.TopicNamed(name)).routes {
		info.Consumers++
		if s := r.subscriber; s.box != nil && !s.box.kind.isQueue() && len(s.filters) == 1 && r.filters[0].To.Name == name {
			info.Pending += s.box.totals.count
		}
	}
	return info
}
