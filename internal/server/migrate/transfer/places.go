package transfer

import (
	"errors"
	"slices"
	"strings"

	"actormq/actors"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/message"
	"actormq/internal/base/selector"
	"actormq/internal/server/migrate/kahadb"
)

// places says where the messages of each of ActiveMQ's queues and subscriptions go. What is in neither map cannot be brought.
type places struct {
	queues         []actors.ImportedQueue
	ofQueue        map[string]place
	ofSubscription map[*kahadb.Subscription]place

	bySubscriber map[subscriber]int
	findings     *kahadb.Findings
	codec        codec.Codec
}

// subscriber is a durable subscription or, without a name, an MQTT session.
type subscriber struct{ clientID, name string }

// place is a queue of the plan, and the filter by which messages come to it, if it is a subscriber's.
type place struct {
	queue  int
	filter actors.Filter
}

func findPlaces(source *kahadb.Source, findings *kahadb.Findings) *places {
	p := &places{
		ofQueue: make(map[string]place), ofSubscription: make(map[*kahadb.Subscription]place),
		bySubscriber: make(map[subscriber]int), findings: findings,
	}
	for _, store := range source.Stores {
		for _, d := range store.Destinations {
			if d.IsQueue() {
				p.addQueue(store, d)
			}
			for _, s := range d.Subscriptions() {
				p.addSubscription(s)
			}
		}
	}
	return p
}

func (p *places) addQueue(store *kahadb.Store, d *kahadb.Destination) {
	_, isKnown := p.ofQueue[d.Name] // mKahaDB's filters may have changed
	clientID, filter, isSession := virtualSession(d.Name)
	switch err := d.Check(); {
	case isKnown:
	case err != nil && d.Messages > 0:
		p.findings.Damaged(kahadb.Place{File: store.Dir}, "%s is left out with its %d messages: %v", d, d.Messages, err)
	case err != nil:
	case isSession:
		p.ofQueue[d.Name] = p.addFilter(subscriber{clientID: clientID}, filter)
	case d.Messages == 0 && d.IsPattern() && !isVirtualConsumer(d.Name): // ActiveMQ stores a queue for each wildcard that a consumer has used
	default:
		p.ofQueue[d.Name], p.queues = place{queue: len(p.queues)}, append(p.queues, actors.ImportedQueue{Name: d.Name})
	}
}

func (p *places) addSubscription(stored *kahadb.Subscription) {
	info, err := p.codec.DecodeSubscription(stored.Info)
	topics := info.Subscribed.Parts()
	for _, topic := range topics {
		if err == nil {
			err = topic.Check()
		}
	}
	if err == nil && info.Name == "" {
		err = errors.New("it has no name")
	}
	if err != nil {
		p.findings.Damaged(stored.At, "the subscription %q is left out with its messages: %v", stored.Key, err)
		return
	}
	who, filter := subscriber{info.ClientID, info.Name}, actors.Filter{NoLocal: info.NoLocal, QoS: 1}
	if level, _, ok := strings.Cut(info.Name, ":"); ok && qosLevels[level] > 0 {
		who.name, filter = "", actors.Filter{MQTT: true, QoS: qosLevels[level]}
	}
	_, isKnown := p.bySubscriber[who]
	if filter.Selector, err = selector.Parse(info.Selector, selector.Options{}); err != nil && !isKnown {
		p.findings.Damaged(stored.At, "the subscription %q comes without its selector, and so gets every message: %v", stored.Key, err)
	}
	for _, filter.To = range topics {
		p.ofSubscription[stored] = p.addFilter(who, filter)
	}
}

// addFilter makes the subscriber if need be. Of two filters for the same topics, the higher QoS counts.
func (p *places) addFilter(who subscriber, filter actors.Filter) place {
	n, isKnown := p.bySubscriber[who]
	if !isKnown {
		n, p.queues = len(p.queues), append(p.queues, actors.ImportedQueue{ClientID: who.clientID, Name: who.name})
		p.bySubscriber[who] = n
	}
	q := &p.queues[n]
	if same := slices.IndexFunc(q.Filters, func(f actors.Filter) bool { return f.To == filter.To }); same >= 0 {
		q.Filters[same].QoS = max(q.Filters[same].QoS, filter.QoS)
	} else {
		q.Filters = append(q.Filters, filter)
	}
	return place{n, filter}
}

// qosLevels are the names under which ActiveMQ keeps an MQTT session's subscriptions: as durable subscriptions
// called LEVEL:FILTER or, with its virtual topic strategy, as queues. It keeps none at QoS 0.
var qosLevels = map[string]uint8{"AT_LEAST_ONCE": 1, "EXACTLY_ONCE": 2}

const consumerPrefix, virtualPrefix = "Consumer.", "VirtualTopic."

// virtualSession reads the queue name Consumer.CLIENT:LEVEL.VirtualTopic.FILTER.
func virtualSession(queue string) (clientID string, filter actors.Filter, ok bool) {
	consumer, topic, ok := cutVirtualConsumer(queue)
	colon := strings.LastIndexByte(consumer, ':')
	if !ok || colon < 1 || qosLevels[consumer[colon+1:]] == 0 {
		return "", filter, false
	}
	return message.SwapMQTT(consumer[:colon]), actors.Filter{To: message.TopicNamed(topic), MQTT: true, QoS: qosLevels[consumer[colon+1:]]}, true
}

// cutVirtualConsumer reads the queue name Consumer.NAME.VirtualTopic.TOPIC.
func cutVirtualConsumer(queue string) (name, topic string, ok bool) {
	rest, isConsumer := strings.CutPrefix(queue, consumerPrefix)
	name, rest, _ = strings.Cut(rest, ".")
	topic, isVirtual := strings.CutPrefix(rest, virtualPrefix)
	return name, topic, isConsumer && isVirtual && name != "*" && topic != ""
}

func isVirtualConsumer(queue string) bool {
	_, _, ok := cutVirtualConsumer(queue)
	return ok
}
