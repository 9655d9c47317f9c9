package policy

import (
	"fmt"
	"strings"

	"actormq/actors/internal/errs"
	"actormq/internal/base/message"
)

// SchedulerManagement is the topic through which ActiveMQ's clients list and cancel scheduled messages.
var SchedulerManagement = message.TopicNamed("ActiveMQ.Scheduler.Management")

// StatisticsPrefix starts the names to which clients send requests for ActiveMQ's statistics plugin.
const StatisticsPrefix = "ActiveMQ.Statistics."

// IsStatistics reports whether the destination is one of those.
func IsStatistics(to message.Destination) bool { return strings.HasPrefix(to.Name, StatisticsPrefix) }

// maxFilterLevels bounds what one filter can add to the index.
const maxFilterLevels = 256

func tooDeep(pattern string) bool { return strings.Count(pattern, ".") >= maxFilterLevels }

// bridgeStates are the system topics that clients may send to: a Mosquitto bridge reports itself there, and has its will there.
const bridgeStates = "$SYS.broker.connection.*.state"

// CheckSend says why a login may not send to a destination, which may be a wildcard.
func (s *Settings) CheckSend(to message.Destination, access Access) error {
	if err := to.Check(); err != nil {
		return fmt.Errorf("%w: %w", errs.ErrBadName, err)
	}
	if to.Kind == message.Topic && message.IsSystemTopic(to.Name) && (!message.Matches(bridgeStates, to.Name) || to.IsPattern()) ||
		!Allows(access, Write, to) || access != nil && s.IsPattern(to) && !access.AllowsAll(Write, to) {
		return fmt.Errorf("%w to send to %s", errs.ErrDenied, to)
	}
	return nil
}

// CheckSendToOne is CheckSend where a wildcard would be a slip: for wills, and for operators.
func (s *Settings) CheckSendToOne(to message.Destination, access Access) error {
	if s.IsPattern(to) {
		return fmt.Errorf("%w: cannot send to the pattern %s", errs.ErrBadName, to)
	}
	return s.CheckSend(to, access)
}

// CheckRead says why a login may not subscribe to a destination or a pattern. With whole it
// has to have the right to all that the pattern covers.
func (s *Settings) CheckRead(from message.Destination, access Access, whole bool) error {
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
	topic, virtual := s.VirtualTopicOf(from)
	whole = whole || virtual != nil && virtual.QueueRightsOnly // a pattern in its name stands for all those topics
	if !access.Allows(Read, from) || whole && !access.AllowsAll(Read, from) || virtual != nil && !virtual.QueueRightsOnly && !access.AllowsAll(Read, topic) {
		return fmt.Errorf("%w to read %s", errs.ErrDenied, from)
	}
	return nil
}
