package manage

import (
	"iter"
	"strings"

	"actormq/actors/internal/routing"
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
	// Deletable says that there are counts or a retained message to forget, and that the settings do not declare it.
	Deletable bool `json:"deletable"`
}

// Topics yields, in no order, the topics that were used lately or created, have a
// retained message, or are subscribed to by name.
func (g Group) Topics(search Search) iter.Seq[TopicInfo] {
	return g.ShortlistTopics(search, nil, WithName)
}

// ShortlistTopics is Topics without those that are not wanted.
func (g Group) ShortlistTopics(search Search, wanted Shortlist[TopicInfo], detail Detail) iter.Seq[TopicInfo] {
	outline := &TopicInfo{Group: g.state.Name}
	describe := func(v state.View, to message.Destination, leader routing.FilterID) (*topicDraft, bool) {
		if to.Kind != message.Topic || to.IsPattern() || !search.finds(to.Name) {
			return nil, false
		}
		if outline.Name = to.Name; wanted != nil && detail == WithName && !wanted(outline) {
			return nil, false
		}
		audience := v.Audience(to, leader)
		if wanted != nil && detail != WithName && audience.Whole() {
			if outline.Pending, outline.Consumers = audience.Pending, audience.Subscribers; detail == WithNumbers {
				outline.Enqueued, outline.Dequeued, _ = v.TopicCounts(to)
			}
			if !wanted(outline) {
				return nil, false
			}
		}
		return g.draftTopic(v, strings.Clone(to.Name), audience), true
	}
	subscribed := state.Walk(g.state.Subscribed(), describe)
	retained := state.Walk(g.state.Retained(""), func(v state.View, name string, _ struct{}) (*topicDraft, bool) {
		if to := message.TopicNamed(name); v.Leader(to) == 0 {
			return describe(v, to, 0)
		}
		return nil, false
	})
	used := state.Walk(g.state.Topics(), func(v state.View, to message.Destination, _ *state.Topic) (*topicDraft, bool) {
		if v.Leader(to) == 0 && !v.HasRetained(to.Name) {
			return describe(v, to, 0)
		}
		return nil, false
	})
	return g.finishTopics(concat(subscribed, retained, used))
}

// UsedTopics is the part of Topics that was used lately or created. It is bounded, however many subscribe.
func (g Group) UsedTopics() iter.Seq[TopicInfo] {
	return g.finishTopics(state.Walk(g.state.Topics(), func(v state.View, to message.Destination, _ *state.Topic) (*topicDraft, bool) {
		if to.Kind != message.Topic {
			return nil, false
		}
		return g.draftTopic(v, to.Name, v.Audience(to, v.Leader(to))), true
	}))
}

// Topic describes one topic, and reports whether anything is known of it.
func (g Group) Topic(name string) (info TopicInfo, known bool) {
	var draft *topicDraft
	to := message.TopicNamed(name)
	g.state.View(func(v state.View) { draft = g.draftTopic(v, name, v.Audience(to, v.Leader(to))) })
	info = g.finishTopic(draft)
	return info, draft.counted || info.Retained || info.Consumers > 0
}

// topicDraft is what one hold of the lock finds out about a topic.
type topicDraft struct {
	TopicInfo
	audience state.Audience
	counted  bool // the group keeps counts of its messages
}

func (g Group) draftTopic(v state.View, name string, audience state.Audience) *topicDraft {
	d := &topicDraft{audience: audience}
	d.TopicInfo = TopicInfo{Group: g.state.Name, Name: name, MQTTName: message.SwapMQTT(name), Retained: v.HasRetained(name)}
	d.Enqueued, d.Dequeued, d.counted = v.TopicCounts(message.TopicNamed(name))
	d.Deletable = (d.counted || d.Retained) && !g.state.Settings().Declares(message.TopicNamed(name))
	return d
}

// finishTopic may take the lock many times.
func (g Group) finishTopic(d *topicDraft) TopicInfo {
	g.state.Finish(&d.audience)
	d.Pending, d.Consumers = d.audience.Pending, d.audience.Subscribers
	return d.TopicInfo
}

func (g Group) finishTopics(drafts iter.Seq[*topicDraft]) iter.Seq[TopicInfo] {
	return func(yield func(TopicInfo) bool) {
		drafts(func(d *topicDraft) bool { return yield(g.finishTopic(d)) })
	}
}
