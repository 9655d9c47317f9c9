package policy

import (
	"fmt"
	"strings"

	"actormq/actors/internal/errs"
	"actormq/internal/base/message"
)

// SchedulerManagement is the topic through which ActiveMQ's clients list and cancel scheduled messages.
var SchedulerManagement = message.TopicNamed("ActiveMQ.Scheduler.Management")

// VirtualTopicOf returns the topic that feeds the queue Consumer.APP.VirtualTopic.T.
func VirtualTopicOf(queue string) (message.Destination, bool) {
	rest, isConsumer := strings.CutPrefix(queue, "Consumer.")
	app, topic, _ := strings.Cut(rest, ".")
	return message.TopicNamed(topic), isConsumer && app != "*" && strings.HasPrefix(topic, "VirtualTopic.") && !tooDeep(topic)
}

// IsVirtualTopic reports whether a topic may feed queues.
func IsVirtualTopic(topic message.Destination) bool {
	return strings.HasPrefix(topic.Name, "VirtualTopic")
}

// IsQueuePattern is false for a virtual topic's queue, whose name may hold the topic's pattern.
func IsQueuePattern(to message.Destination) bool {
	_, virtual := VirtualTopicOf(to.Name)
	return to.IsPattern() && !virtual
}

// maxFilterLevels bounds what one filter can add to the index.
const maxFilterLevels = 256

func tooDeep(pattern string) bool { return strings.Count(pattern, ".") >= maxFilterLevels }

// bridgeStates are the system topics that clients may send to: a Mosquitto bridge reports itself there, and has its will there.
const bridgeStates = "$SYS.broker.connection.*.state"

// CheckSend says why a login may not send to a destination.
func CheckSend(to message.Destination, access Access) error {
	if err := to.Check(); err != nil {
		return fmt.Errorf("%w: %w", errs.ErrBadName, err)
	}
	if _, virtual := VirtualTopicOf(to.Name); to.IsPattern() && (!virtual || !to.IsQueue()) {
		return fmt.Errorf("%w: cannot send to the pattern %s", errs.ErrBadName, to)
	}
	if to.Kind == message.Topic && message.IsSystemTopic(to.Name) && !message.Matches(bridgeStates, to.Name) || !Allows(access, Write, to) {
		return fmt.Errorf("%w to send to %s", errs.ErrDenied, to)
	}
	return nil
}

// CheckRead says why a login may not subscribe to a destination or a pattern. With whole it
// has to have the right to all that the pattern covers.
func CheckRead(from message.Destination, access Access, whole bool) error {
	if err := from.Check(); err != nil {
		return fmt.Errorf("%w: %w", errs.ErrBadName, err)
	}
	if tooDeep(from.Name) {
		return fmt.Errorf("%w: a filter may have %d levels", errs.ErrBadName, maxFilterLevels)
	}
	if access == nil {
		return nil
	}
	// Through a virtual topic's queue, what it may not read would reach it by another name.
	topic, virtual := VirtualTopicOf(from.Name)
	if !access.Allows(Read, from) || whole && !access.AllowsAll(Read, from) || virtual && from.IsQueue() && !access.AllowsAll(Read, topic) {
		return fmt.Errorf("%w to read %s", errs.ErrDenied, from)
	}
	return nil
}
