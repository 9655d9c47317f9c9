package state

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"iter"
	"maps"
	"slices"
	"strconv"

	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// The events that advisories tell of, and the state that each new subscriber to them begins with.

// ConnectionAdvisory is the topic of the advisories about connections.
const ConnectionAdvisory = message.AdvisoryPrefix + "Connection"

// ConnectionEvent returns the advisory of a client that has connected or disconnected. Each connection publishes its own.
func (g *Group) ConnectionEvent(who record.Presence, event string) *message.Message {
	properties := message.Properties{textProperty(message.AdvisedEvent, event)}
	for i, name := range [...]string{message.AdvisedClient, "connectionId", "userName", "remoteAddress", "protocol"} {
		properties = append(properties, textProperty(name, *who.Fields()[i]))
	}
	return g.newAdvisory(message.TopicNamed(ConnectionAdvisory), properties...)
}

// Presence says who the client is.
func (e *Endpoint) Presence() record.Presence {
	return record.Presence{ClientID: e.Name, ConnectionID: e.Login.ConnectionID, User: e.Login.User, Address: e.Login.Address, Protocol: e.Login.Protocol}
}

func (g *Group) adviseDestination(to message.Destination, added bool) {
	if g.advisories.wants(familyOfKind[to.Kind], to) {
		g.advisories.add(g.destinationEvent(to, added))
	}
}

func (g *Group) destinationEvent(to message.Destination, added bool) *message.Message {
	return g.newAdvisory(familyOfKind[to.Kind].topic(message.Destination{}), eventProperty(added), textProperty(message.AdvisedDestination, to.String()))
}

// adviseFailure tells of a message that has expired, or has been dead-lettered.
func (g *Group) adviseFailure(f family, failed *message.Message) {
	if g.advisories.wants(f, failed.To) {
		m := g.newAdvisory(f.topic(failed.To), textProperty(message.AdvisedMessageID, failed.PublicID()), textProperty(message.AdvisedOriginal, failed.To.String()))
		m.SetSubject(failed)
		g.advisories.add(m)
	}
}

func (g *Group) adviseProducer(e *Endpoint, id string, to message.Destination, added bool) {
	if g.advisories.wants(producerAdvisory, to) {
		g.advisories.add(g.producerEvent(e, id, to, added))
	}
}

func (g *Group) producerEvent(e *Endpoint, id string, to message.Destination, added bool) *message.Message {
	return g.newAdvisory(producerAdvisory.topic(to), eventProperty(added), textProperty(message.AdvisedDestination, to.String()),
		textProperty(message.AdvisedProducer, e.jmsID(id)), textProperty(message.AdvisedClient, e.Name), countProperty(message.AdvisedProducerCount, g.producers[to]))
}

// jmsID returns an id of the shape CONNECTION:SESSION:NUMBER. Only OpenWire's have that already.
func (e *Endpoint) jmsID(id string) string {
	if e.Login.Protocol == "openwire" {
		return id
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(id))
	return fmt.Sprintf("%s:1:%d", message.ID{Run: e.group.Broker.Run, Producer: e.ID}.AppendConnection(nil), hash.Sum64()>>1)
}

// Filters yields what the consumer has named. Each filter of an MQTT session counts as a consumer, as in ActiveMQ.
func (c *Consumer) Filters(v View) iter.Seq[record.Filter] {
	if c.Spec.Session {
		return c.Subscriber.Filters(v)
	}
	return slices.Values(c.Spec.Filters)
}

// adviseAll is called before the consumer is listed, or taken off the list, with its connection.
func (c *Consumer) adviseAll(v View, added bool) {
	if v.g.advisories.filters[consumerAdvisory] > 0 {
		for f := range c.Filters(v) {
			c.advise(v.g, f, added)
		}
	}
}

// advise is called before a filter comes or goes.
func (c *Consumer) advise(g *Group, f record.Filter, added bool) {
	if !g.advisories.wants(consumerAdvisory, f.To) {
		return
	}
	if counts := g.consumerCounts(); added {
		counts[f.To]++
	} else if counts[f.To]--; counts[f.To] <= 0 {
		delete(counts, f.To)
	}
	g.advisories.add(c.event(g, f, added))
}

func (g *Group) consumerCounts() map[message.Destination]int {
	if a := &g.advisories; a.consumers == nil {
		a.consumers = make(map[message.Destination]int)
		for _, f := range (View{g}).Consumers() {
			a.consumers[f.To]++
		}
	}
	return g.advisories.consumers
}

// Consumers yields each filter of those that are connected, but for filters on the broker's own topics.
func (v View) Consumers() iter.Seq2[*Consumer, record.Filter] {
	return v.consumersOf(func(message.Destination) bool { return true })
}

// consumersOf is Consumers for some destinations. It sorts only the connections that have one of those.
func (v View) consumersOf(wanted func(message.Destination) bool) iter.Seq2[*Consumer, record.Filter] {
	each := func(e *Endpoint, yield func(*Consumer, record.Filter) bool) bool {
		for _, c := range e.consumers {
			for f := range c.Filters(v) {
				if (f.To.Kind != message.Topic || !message.IsSystemTopic(f.To.Name)) && wanted(f.To) && !yield(c, f) {
					return false
				}
			}
		}
		return true
	}
	return func(yield func(*Consumer, record.Filter) bool) {
		hasOne := func(e *Endpoint) bool { return !each(e, func(*Consumer, record.Filter) bool { return false }) }
		for _, e := range v.g.endpointsWhere(hasOne) {
			if !each(e, yield) {
				return
			}
		}
	}
}

func (g *Group) endpointsWhere(keep func(*Endpoint) bool) (some []*Endpoint) {
	for _, e := range g.connections.endpoints {
		if keep(e) {
			some = append(some, e)
		}
	}
	slices.SortFunc(some, func(a, b *Endpoint) int { return cmp.Compare(a.ID, b.ID) })
	return some
}

func (c *Consumer) event(g *Group, f record.Filter, added bool) *message.Message {
	e, spec, id := c.Endpoint, c.Spec, c.Spec.ID
	if id == "" {
		id = strconv.FormatUint(c.number, 10) + f.Key()
	}
	return g.newAdvisory(consumerAdvisory.topic(f.To), eventProperty(added), textProperty(message.AdvisedDestination, f.To.String()),
		textProperty(message.AdvisedConsumer, e.jmsID(id)), textProperty(message.AdvisedClient, e.Name), countProperty(message.AdvisedConsumerCount, g.consumerCounts()[f.To]),
		textProperty(message.AdvisedSelector, f.Selector.String()), textProperty(message.AdvisedSubscription, spec.Name), countProperty(message.AdvisedPrefetch, spec.Prefetch),
		message.Property{Name: message.AdvisedBrowser, Value: message.BoolValue(spec.Browse)}, message.Property{Name: message.AdvisedExclusive, Value: message.BoolValue(spec.Exclusive)})
}

// beginAdvisories tells a plain subscriber's new filter of what exists, as far as there is room.
func (c *Consumer) beginAdvisories(tx *Txn, f record.Filter) {
	for family := range families {
		if !family.reachedBy(f.To) {
			continue
		}
		for m := range tx.g.existing(family, f.To.Name) {
			if !c.begin(tx, c.Subscriber, f, m) {
				return
			}
		}
	}
}

// existing yields an advisory for each thing of a family that is there, and that a filter which reaches the family matches.
func (g *Group) existing(f family, filter string) iter.Seq[*message.Message] {
	wanted := func(about message.Destination) bool { return message.Matches(filter, f.topic(about).Name) }
	return func(yield func(*message.Message) bool) {
		switch f {
		case connectionAdvisory:
			for _, e := range sortedByID(g.connections.endpoints) {
				if e.LoggedIn.Load() && !e.Closing() && !yield(g.ConnectionEvent(e.Presence(), "connected")) {
					return
				}
			}
		case queueAdvisory, topicAdvisory, tempQueueAdvisory, tempTopicAdvisory:
			for _, to := range g.destinationsOf(f) {
				if g.advisories.wants(f, to) && !yield(g.destinationEvent(to, true)) {
					return
				}
			}
		case consumerAdvisory:
			for c, its := range (View{g}).consumersOf(wanted) {
				if !yield(c.event(g, its, true)) {
					return
				}
			}
		case producerAdvisory:
			g.existingProducers(wanted, yield)
		default:
		}
	}
}

func (g *Group) existingProducers(wanted func(message.Destination) bool, yield func(*message.Message) bool) {
	for _, e := range g.endpointsWhere(func(e *Endpoint) bool { return len(e.producers) > 0 }) {
		for _, id := range slices.Sorted(maps.Keys(e.producers)) {
			for _, to := range e.producers[id] {
				if wanted(to) && !yield(g.producerEvent(e, id, to, true)) {
					return
				}
			}
		}
	}
}

func (g *Group) destinationsOf(f family) (all []message.Destination) {
	switch f {
	case queueAdvisory:
		for _, name := range slices.Sorted(maps.Keys(g.named)) {
			all = append(all, message.QueueNamed(name))
		}
		return all
	case topicAdvisory:
		all = sortedDestinations(g.topics.byName)
	default:
		all = sortedDestinations(g.temporaries)
	}
	return slices.DeleteFunc(all, func(to message.Destination) bool { return familyOfKind[to.Kind] != f })
}
