package policy

import (
	"slices"

	"actormq/internal/base/message"
)

// VirtualTopic has topics feed the queues that are named after them.
type VirtualTopic struct {
	message.VirtualNaming
	// SelectorAware gives a queue only what one of its consumers selects.
	SelectorAware bool
	// RememberSelectors counts those that it has had, too.
	RememberSelectors bool
	// QueueRightsOnly spares a consumer the right to read the topic.
	QueueRightsOnly bool
}

var usualVirtualTopics = []VirtualTopic{{VirtualNaming: message.UsualNaming}}

// VirtualTopicOf returns the topic that feeds a queue, and the entry that says so, which is nil if none does.
func (s *Settings) VirtualTopicOf(queue message.Destination) (message.Destination, *VirtualTopic) {
	for i := 0; i < len(s.VirtualTopics) && queue.Kind == message.Queue; i++ {
		if topic, feeds := s.VirtualTopics[i].TopicOf(queue.Name); feeds && !tooDeep(topic) {
			return message.TopicNamed(topic), &s.VirtualTopics[i]
		}
	}
	return message.Destination{}, nil
}

// IsVirtualTopic reports whether a topic may feed queues.
func (s *Settings) IsVirtualTopic(topic message.Destination) bool {
	return slices.ContainsFunc(s.VirtualTopics, func(v VirtualTopic) bool { return message.Overlaps(v.Topic, topic.Name) })
}

// IsPattern is false for a virtual topic's queue, whose name may hold the topic's pattern.
func (s *Settings) IsPattern(to message.Destination) bool {
	if !to.IsPattern() {
		return false
	}
	_, virtual := s.VirtualTopicOf(to)
	return virtual == nil
}
