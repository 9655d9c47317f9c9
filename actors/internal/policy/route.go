package policy

import (
	"fmt"
	"slices"
	"strings"

	"actormq/actors/internal/errs"
	"actormq/internal/base/message"
	"actormq/internal/base/selector"
)

// Route forwards what is sent to some queues or topics.
type Route struct {
	From     message.Destination // it may be a pattern
	Selector *selector.Selector
	// To may have SourceName in its names.
	To []message.Destination
	// ForwardOnly leaves the source without a copy of what the route matches.
	ForwardOnly bool
}

// SourceName stands for the name that a message was sent to.
const SourceName = "{name}"

func (s *Settings) indexRoutes() {
	for i, r := range s.Routes {
		s.routesOf(r.From.Kind).Add(r.From.Name, i)
		for _, to := range r.To {
			s.targets = including(s.targets, to)
		}
	}
}

func (s *Settings) routesOf(kind message.DestinationKind) *message.Tree[int] {
	if kind == message.Queue {
		return &s.queueRoutes
	}
	return &s.topicRoutes
}

// HasRoute reports whether some route may forward what is sent to a topic.
func (s *Settings) HasRoute(topic message.Destination) bool {
	return len(s.Routes) > 0 && slices.ContainsFunc(s.topicRoutes.Match(nil, topic.Name), func(i int) bool { return !hiddenFrom(s.Routes[i].From.Name, topic) })
}

// Forwarding is what the routes make of one message.
type Forwarding struct {
	Copies []message.Destination
	// Withheld says that the destination that it was sent to gets no copy.
	Withheld bool

	passed []message.Destination // all that it has been forwarded to, of which some keep no copy
}

// Evaluator runs selectors.
type Evaluator interface {
	Matches(condition *selector.Selector, m *message.Message, deliveryCount int) bool
}

var errTooManyCopies = fmt.Errorf("%w: the routes lead to more than %d destinations", errs.ErrInvalid, message.MaxParts)

// Forward follows the routes from a message's destination, and from each that they lead to.
func (s *Settings) Forward(m *message.Message, selectors Evaluator) (f Forwarding, err error) {
	f.Withheld, err = s.follow(&f, m, m.To, selectors)
	for i := 0; i < len(f.passed) && err == nil; i++ {
		var withheld bool
		if withheld, err = s.follow(&f, m, f.passed[i], selectors); !withheld {
			f.Copies = append(f.Copies, f.passed[i])
		}
	}
	return f, err
}

// follow adds the targets of one destination's routes, and reports whether that keeps no copy.
func (s *Settings) follow(f *Forwarding, m *message.Message, from message.Destination, selectors Evaluator) (withheld bool, _ error) {
	if from.IsTemporary() {
		return false, nil
	}
	var few [8]int
	found := s.routesOf(from.Kind).Match(few[:0], from.Name)
	slices.Sort(found)
	for _, i := range slices.Compact(found) {
		r := &s.Routes[i]
		if hiddenFrom(r.From.Name, from) || !selectors.Matches(r.Selector, m, 1) {
			continue
		}
		withheld = withheld || r.ForwardOnly
		for _, to := range r.To {
			if to.Name = strings.ReplaceAll(to.Name, SourceName, from.Name); to == m.To || slices.Contains(f.passed, to) {
				continue
			}
			if err := to.Check(); err != nil || to.Kind == message.Topic && message.IsSystemTopic(to.Name) {
				return false, fmt.Errorf("%w: a route cannot forward %.200s to %.200s", errs.ErrBadName, from, to)
			} else if len(f.passed) == message.MaxParts {
				return false, errTooManyCopies
			}
			f.passed = append(f.passed, to)
		}
	}
	return withheld, nil
}

// hiddenFrom keeps the broker's own topics from a route that does not ask for them by name.
func hiddenFrom(pattern string, to message.Destination) bool {
	return to.Kind == message.Topic && (to == SchedulerManagement || message.IsSystemTopic(to.Name) && !message.IsSystemTopic(pattern))
}
