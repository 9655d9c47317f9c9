package history

import (
	"fmt"
	"slices"
	"time"

	"actormq/actors"
	"actormq/internal/base/selector"
	"actormq/sim/scenario"
)

// Subscription is one client's topic filter, a shared one with all of its members, or a queue with all of its consumers.
type Subscription struct {
	Number int
	Group  string
	To     scenario.Destination
	// Address is what operators call the backlog. It is empty if the broker stores none. A session's filters share one.
	Address string
	// Clients are its one subscriber, or those that share its messages. A queue may have none.
	Clients []*Client
	// Selectors has that of each entry of the scenario that reads it; nil takes all.
	Selectors []*selector.Selector
	Policy    actors.Policy
	// Queued bounds its backlog while its session is offline, as a policy would. It is zero if nothing does.
	Queued actors.Policy
	QoS    uint8
	Shared bool
	// Durable says that messages wait for it while its clients are away.
	Durable bool
	// Ordered says that it is promised each producer's order; competing consumers are not.
	Ordered bool
	// Grouped says that it relies on message groups for that, which MQTT 3.1.1 cannot name.
	Grouped bool
	// Limited says that a quota, a policy or the disk may leave no room for its retained messages.
	Limited    bool
	MaxLatency time.Duration // 0 for no bound
	Gaps       []*Gap
}

func (s *Subscription) String() string {
	switch {
	case s.To.Queue != "":
		return fmt.Sprintf("the queue %s of %s", s.To.Queue, s.Group)
	case s.Shared:
		return fmt.Sprintf("the shared subscription to %s of %s", s.To.Topic, s.Group)
	}
	return fmt.Sprintf("%s's subscription to %s", s.Clients[0], s.To.Topic)
}

// Takes reports whether any of its clients wants the message.
func (s *Subscription) Takes(m *Message) bool {
	return slices.ContainsFunc(s.Selectors, func(condition *selector.Selector) bool { return m.Meets(condition) })
}

// Gets reports whether the broker has to give it a copy that is sent there. A queue gets even those that nobody takes.
func (s *Subscription) Gets(m *Message, to scenario.Destination) bool {
	return s.To.Covers(to) && (s.To.Queue != "" || s.Takes(m))
}

// Gap is a time in which a durable subscription may not have existed: its client
// had yet to join, was away for longer than a session lasts, or was deleted by an operator.
type Gap struct {
	From, To Moment // To is 0 while it lasts
}

// GapWithin reports whether it had one at any time between these two.
func (s *Subscription) GapWithin(from, to Moment) bool {
	return slices.ContainsFunc(s.Gaps, func(g *Gap) bool { return g.From <= to && (g.To == 0 || g.To >= from) })
}
