package state

import (
	"strings"

	"actormq/actors/internal/routing"
	"actormq/internal/base/message"
)

// Advisories are made under the lock, with the change that they tell of, and published in its Txn. So a new subscriber,
// which is first told of all that exists, misses no change and hears of none twice. While nobody subscribes they cost nothing.

// family is the advisories of one kind.
type family uint8

const (
	connectionAdvisory family = iota
	queueAdvisory
	topicAdvisory
	tempQueueAdvisory
	tempTopicAdvisory
	consumerAdvisory
	producerAdvisory
	expiredAdvisory
	deadLetterAdvisory
	families
)

// familyNames follow message.AdvisoryPrefix. From consumerAdvisory on, a destination's kind and name follow in turn.
var familyNames = [families]string{"Connection", "Queue", "Topic", "TempQueue", "TempTopic", "Consumer", "Producer", "Expired", "MessageDLQd"}

// familyOfKind tells of destinations of a kind.
var familyOfKind = [...]family{message.Queue: queueAdvisory, message.Topic: topicAdvisory, message.TempQueue: tempQueueAdvisory, message.TempTopic: tempTopicAdvisory}

// topic returns the family's topic for a destination, which is zero for those that have only one.
func (f family) topic(about message.Destination) message.Destination {
	name := message.AdvisoryPrefix + familyNames[f]
	if !about.IsZero() {
		kind := familyOfKind[about.Kind]
		if f != deadLetterAdvisory && about.IsTemporary() { // only there does ActiveMQ tell temporary ones apart
			kind -= tempQueueAdvisory - queueAdvisory
		}
		name += "." + familyNames[kind] + "." + strings.ReplaceAll(about.Name, ",", "&sbquo;")
	}
	return message.TopicNamed(name)
}

// reachedBy reports whether a filter may match some of the family's topics.
func (f family) reachedBy(filter message.Destination) bool {
	all := message.AdvisoryPrefix + familyNames[f]
	if f >= consumerAdvisory {
		all += ".>"
	}
	return filter.Kind == message.Topic && strings.HasPrefix(filter.Name, "ActiveMQ.") && message.Overlaps(filter.Name, all)
}

// advisories is who may want some, and those that wait for their Txn to be sealed.
type advisories struct {
	filters [families]int
	pending []*message.Message
	// consumers counts those that are connected, by what they have named. It is nil until an advisory needs it.
	consumers map[message.Destination]int
}

// watch is told of each filter that comes or goes.
func (a *advisories) watch(filter message.Destination, sign int) {
	if !strings.HasPrefix(filter.Name, "ActiveMQ.") {
		return
	}
	for f := range families {
		if f.reachedBy(filter) {
			a.filters[f] += sign
		}
	}
	if a.filters[consumerAdvisory] == 0 {
		a.consumers = nil
	}
}

// wants reports whether anyone may subscribe to a family. There are no advisories about the broker's own topics.
func (a *advisories) wants(f family, about message.Destination) bool {
	return a.filters[f] > 0 && (about.Kind != message.Topic || !message.IsSystemTopic(about.Name))
}

func (a *advisories) add(m *message.Message) {
	if m.To.Check() == nil {
		a.pending = append(a.pending, m)
	}
}

// publish gives the pending ones to their subscribers. They are not persistent, so one that has no room goes without.
func (a *advisories) publish(tx *Txn) {
	g := tx.g
	for _, m := range a.pending {
		set, from := g.index.Survey(m.To).Narrow(m, "", &g.Selectors), source{msg: m}
		for i := range set.Routes {
			if i >= routing.WideRoutes && i < set.Stored { // more would need a fan-out in steps
				continue
			}
			if to := g.subscriberOf(&set.Routes[i]); to != nil {
				to.give(tx, &from, set.Routes[i].Grant, true, 1)
			}
		}
	}
	a.pending = nil
}

// newAdvisory returns one with these properties, after the broker's own.
func (g *Group) newAdvisory(to message.Destination, properties ...message.Property) *message.Message {
	m := &message.Message{To: to, Kind: message.NoBody, Priority: message.DefaultPriority}
	head := m.Edit()
	head.Type, head.Properties = "Advisory", append(properties, textProperty(message.AdvisedBrokerName, g.Broker.Name), textProperty(message.AdvisedBrokerID, g.Instance))
	g.System.AssignID(m, g.Now())
	return m
}

func textProperty(name, text string) message.Property {
	return message.Property{Name: name, Value: message.StringValue(text)}
}

func countProperty(name string, count int) message.Property {
	return message.Property{Name: name, Value: message.IntValue(int32(count))}
}

func eventProperty(added bool) message.Property {
	if added {
		return textProperty(message.AdvisedEvent, message.Added)
	}
	return textProperty(message.AdvisedEvent, message.Removed)
}
