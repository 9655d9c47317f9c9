package policy

import (
	"fmt"
	"maps"
	"strings"

	"actormq/internal/base/message"
	"actormq/internal/base/selector"
)

// Subscriber declares a durable subscription or, without a Name, a filter of a stored MQTT session.
type Subscriber struct {
	ClientID, Name string
	Topic          message.Destination
	Selector       *selector.Selector
	QoS            uint8
}

var clientEscapes = strings.NewReplacer("%", "%25", ":", "%3A", "$", "%24")

// SubscriptionName keys a named subscription. No two pairs of client id and name come out the same.
func SubscriptionName(clientID, name string, global bool) string {
	if global {
		return "$global/" + name
	}
	return clientEscapes.Replace(clientID) + ":" + name
}

// QueueName is that of the subscriber's queue.
func (s *Subscriber) QueueName() string {
	if s.Name == "" {
		return s.ClientID
	}
	return SubscriptionName(s.ClientID, s.Name, false)
}

func (s *Settings) indexDeclared() {
	for _, to := range s.Destinations {
		s.declared = including(s.declared, to)
	}
	for i := range s.Subscribers {
		s.declaredSubscribers = including(s.declaredSubscribers, s.Subscribers[i].QueueName())
	}
	s.declaredTopics = make(map[subscriberKey][]message.Destination, len(s.Subscribers))
	for _, d := range s.Subscribers {
		key := subscriberKey{d.ClientID, d.Name}
		s.declaredTopics[key] = append(s.declaredTopics[key], d.Topic)
	}
	for _, b := range s.Bridges {
		s.declaredSubscribers = including(s.declaredSubscribers, BridgePrefix+b.Name)
	}
}

type subscriberKey struct{ clientID, name string }

// MayTake keeps a declared subscriber, which has no owner, from a user who may not read what it collects.
// Such a user could otherwise delete its backlog. An empty name stands for the client id's session.
func (s *Settings) MayTake(clientID, name string, access Access) error {
	for _, topic := range s.declaredTopics[subscriberKey{clientID, name}] {
		if err := s.CheckRead(topic, access, false); err != nil {
			return fmt.Errorf("%w, which the group has declared for the client id %q", err, clientID)
		}
	}
	return nil
}

func including[K comparable](set map[K]bool, key K) map[K]bool {
	if set == nil {
		set = make(map[K]bool)
	}
	set[key] = true
	return set
}

// Declares reports whether the destination has to exist.
func (s *Settings) Declares(to message.Destination) bool { return s.declared[to] }

// Names reports whether the settings name the destination outright. It may then be made whatever the quotas.
func (s *Settings) Names(to message.Destination) bool { return s.declared[to] || s.targets[to] }

// DeclaresSameSubscribers reports whether the same ones are spared by both.
func (s *Settings) DeclaresSameSubscribers(other *Settings) bool {
	return maps.Equal(s.declaredSubscribers, other.declaredSubscribers)
}
