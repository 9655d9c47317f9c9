package admin

import (
	"cmp"
	"encoding/json"
	"iter"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/base/release"
	"actormq/internal/server/address"
)

// This file shows a group as ActiveMQ's JMX beans.

const (
	beanDomain = "org.apache.activemq"
	// usualBeanName is the name of an ActiveMQ as it is shipped.
	usualBeanName = "localhost"
	// maxListedBeans bounds what a pattern matches, and each of the broker bean's lists.
	maxListedBeans = 100_000
)

// bean is attributes by name. Each is worked out only if it is read, since some walk the whole group.
type bean map[string]func() json.RawMessage

func attribute[T string | int64 | bool](value T) func() json.RawMessage {
	return func() json.RawMessage { return jsonOf(value) }
}

// beanEscapes are those that ActiveMQ applies to a destination in a bean's name.
var beanEscapes = strings.NewReplacer(":", "_", ",", "_", "'", "_", `"`, "_", "?", "&qe;", "=", "&amp;", "*", "&ast;")

// beanServer finds the beans of one group.
type beanServer struct {
	request *request
	group   *actors.Group
	broker  objectName
}

// beanServer finds the group that a name is about. The broker's name picks the group of that name, if the operator sees one.
// Any other name is accepted and repeated, so that a tool which was set up for another broker goes on working.
func (r *request) beanServer(wanted objectName) (beanServer, error) {
	name, given := wanted.keys["brokerName"], r.server.Broker.Name
	g, err := r.group()
	if name == "" || hasWildcard(name) {
		name = cmp.Or(given, usualBeanName)
	} else if name != given {
		if named, namedErr := r.groupNamed(name); statusOf(namedErr) != http.StatusNotFound {
			g, err = named, namedErr
		}
	}
	return beanServer{r, g, objectName{domain: beanDomain, keys: map[string]string{"type": "Broker", "brokerName": name}}}, err
}

// find returns the beans that a name or a pattern stands for, by their names, and says which of the two it was.
// A destination is taken as ActiveMQ would and, if that finds none, as an address.
func (s beanServer) find(wanted objectName) (beans map[string]bean, pattern bool, _ error) {
	name, kind := wanted.keys["destinationName"], address.Kind(strings.ToLower(wanted.keys["destinationType"]))
	if _, exists := s.group.QueueFigures(name); exists && kind == address.Queue && !strings.Contains(name, "*") {
		wanted = wanted.with("destinationName", beanEscapes.Replace(name))
	}
	if beans = s.match(wanted, name); len(beans) > 0 || name == "" || kind != address.Queue && kind != address.Topic {
		return beans, wanted.isPattern(), nil
	}
	switch a := address.Parse(name, kind); {
	case a.Kind != kind:
		return nil, false, errWrongKind(a, kind)
	case a.Name != name:
		return s.find(wanted.with("destinationName", a.Name))
	case wanted.isPattern():
		return nil, true, nil
	default:
		return nil, false, a.Check()
	}
}

// match spares a walk over the queues if there is one of the given name. It stops once it has more than maxListedBeans.
func (s beanServer) match(wanted objectName, queue string) map[string]bean {
	beans, p := map[string]bean{}, wanted.pattern()
	if b, exists := s.group.QueueFigures(queue); exists && !wanted.isPattern() {
		if name := s.destination("Queue", b.Name); p.covers(name) {
			return map[string]bean{name.String(): s.queueBean(b)}
		}
	}
	health := s.broker.with("service", "Health")
	for _, family := range []iter.Seq2[objectName, bean]{
		single(p, s.broker, s.brokerBean), single(p, health, s.healthBean),
		s.queues(p, "Queue"), s.queues(p, "TempQueue"), s.topics(p), s.subscriptions(p),
	} {
		for name, b := range family {
			if beans[name.String()] = b; len(beans) > maxListedBeans {
				return beans
			}
		}
	}
	return beans
}

func single(p namePattern, name objectName, build func() bean) iter.Seq2[objectName, bean] {
	return func(yield func(objectName, bean) bool) {
		if p.covers(name) {
			yield(name, build())
		}
	}
}

func (s beanServer) destination(kind, name string) objectName {
	return s.broker.with("destinationType", kind, "destinationName", beanEscapes.Replace(name))
}

// destinations returns the search for those of a kind that a pattern matches, or nil if it can match none.
func (s beanServer) destinations(p namePattern, kind string, otherKeys ...string) actors.Search {
	if !p.covers(s.broker.with("destinationType", kind), append(otherKeys, "destinationName")...) {
		return nil
	}
	return func(name string) bool { return p.admits("destinationName", beanEscapes.Replace(name)) }
}

func (s beanServer) queues(p namePattern, kind string) iter.Seq2[objectName, bean] {
	return func(yield func(objectName, bean) bool) {
		search := s.destinations(p, kind)
		if search == nil {
			return
		}
		for b := range s.group.Backlogs(actors.Queues, search) {
			if (b.Kind == "queue") == (kind == "Queue") && search(b.Name) && !yield(s.destination(kind, b.Name), s.queueBean(b)) {
				return
			}
		}
	}
}

func (s beanServer) topics(p namePattern) iter.Seq2[objectName, bean] {
	return func(yield func(objectName, bean) bool) {
		search := s.destinations(p, "Topic")
		if search == nil {
			return
		}
		for t := range s.group.Topics(search) {
			if !yield(s.destination("Topic", t.Name), s.destinationBean(message.TopicNamed(t.Name), t.Figures, t.Dequeued, 0, 0)) {
				return
			}
		}
	}
}

// subscriptions yields the durable ones. A stored MQTT session is not among them: there may be millions.
func (s beanServer) subscriptions(p namePattern) iter.Seq2[objectName, bean] {
	return func(yield func(objectName, bean) bool) {
		if s.destinations(p, "Topic", "endpoint", "clientId", "consumerId") == nil {
			return
		}
		noSession := func(*actors.BacklogInfo) bool { return false }
		for b := range s.group.ShortlistBacklogs(actors.Subscribers, nil, noSession, actors.WithName) {
			if b.Kind != "durable" {
				continue
			}
			var topics []string
			var selector string
			for _, f := range b.ListFilters() {
				topics, selector = append(topics, message.ParseDestination(f.Destination, message.Topic).Name), f.Selector
			}
			topic := strings.Join(topics, ",")
			name := s.destination("Topic", topic).with("endpoint", "Consumer",
				"clientId", beanEscapes.Replace(b.Client), "consumerId", beanEscapes.Replace("Durable("+b.Client+":"+b.Subscription+")"))
			if p.covers(name) && !yield(name, subscriptionBean(b, topic, selector)) {
				return
			}
		}
	}
}

func (s beanServer) destinationBean(to message.Destination, f actors.Figures, dispatched, inFlight, expired int64) bean {
	return bean{
		"Name": attribute(to.Name), "QueueSize": attribute(f.Pending), "ConsumerCount": attribute(f.Consumers),
		"EnqueueCount": attribute(f.Enqueued), "DequeueCount": attribute(f.Dequeued), "DispatchCount": attribute(dispatched),
		"InFlightCount": attribute(inFlight), "ExpiredCount": attribute(expired),
		"ProducerCount":      func() json.RawMessage { return jsonOf(s.group.Producers(to)) },
		"MemoryPercentUsage": attribute(int64(0)), // a backlog waits on the disk
	}
}

func (s beanServer) queueBean(b actors.BacklogInfo) bean {
	to := message.QueueNamed(b.Name)
	if b.Kind != "queue" {
		to.Kind = message.TempQueue
	}
	queue := s.destinationBean(to, b.Figures, b.Acknowledged+b.Dispatched(), b.Dispatched(), b.Expired)
	queue["Paused"], queue["DLQ"] = attribute(b.Paused), attribute(b.DeadLetterQueue)
	queue["StoreMessageSize"], queue["AverageMessageSize"] = attribute(b.Bytes), attribute(b.Bytes/max(b.Pending, 1))
	return queue
}

func subscriptionBean(b actors.BacklogInfo, topic, selector string) bean {
	return bean{
		"ClientId": attribute(b.Client), "SubscriptionName": attribute(b.Subscription), "DestinationName": attribute(topic),
		"Selector": attribute(selector), "Durable": attribute(true), "Active": attribute(b.Consumers > 0),
		"PendingQueueSize": attribute(b.Pending), "DispatchedQueueSize": attribute(b.Dispatched()), "MessageCountAwaitingAcknowledge": attribute(b.Dispatched()),
		"EnqueueCounter": attribute(b.Enqueued), "DequeueCounter": attribute(b.Dequeued), "DispatchedCounter": attribute(b.Acknowledged + b.Dispatched()),
	}
}

// reference is how an attribute names another bean.
type reference struct {
	Name string `json:"objectName"`
}

// references is an attribute that lists beans, in the order of their names. wanted may be nil.
func references(beans iter.Seq2[objectName, bean], wanted func(bean) bool) func() json.RawMessage {
	return func() json.RawMessage {
		list := []reference{}
		for name, b := range beans {
			if len(list) == maxListedBeans {
				break
			} else if wanted == nil || wanted(b) {
				list = append(list, reference{name.String()})
			}
		}
		slices.SortFunc(list, func(a, b reference) int { return strings.Compare(a.Name, b.Name) })
		return jsonOf(list)
	}
}

func (s beanServer) brokerBean() bean {
	g, all := s.group, objectName{domain: beanDomain, open: true}.pattern()
	totals := sync.OnceValue(func() (t actors.Totals) {
		g.AddTotals(&t)
		return t
	})
	total := func(pick func(actors.Totals) int64) func() json.RawMessage {
		return func() json.RawMessage { return jsonOf(pick(totals())) }
	}
	active := func(wanted bool) func(bean) bool {
		return func(b bean) bool { return slices.Equal(b["Active"](), jsonOf(wanted)) }
	}
	use, uptime := g.QuotaUse(), time.Since(s.request.server.started)
	storeLimit, storePercent := s.storeUse(use.DiskBytes)
	return bean{
		"BrokerName": attribute(s.broker.keys["brokerName"]), "BrokerId": attribute(g.InstanceID()), "BrokerVersion": attribute(release.Version),
		"Uptime": attribute(Span(uptime)), "UptimeMillis": attribute(uptime.Milliseconds()), "Slave": attribute(false), "Persistent": attribute(true),
		"MemoryLimit": attribute(use.MemoryBytes.Limit), "MemoryPercentUsage": attribute(percent(use.MemoryBytes)),
		"StoreLimit": attribute(storeLimit), "StorePercentUsage": attribute(storePercent),
		// Scheduled messages share the one store, and there is no temporary one.
		"JobSchedulerStoreLimit": attribute(storeLimit), "JobSchedulerStorePercentUsage": attribute(storePercent),
		"TempLimit": attribute(int64(0)), "TempPercentUsage": attribute(int64(0)),

		"TotalEnqueueCount":       total(func(t actors.Totals) int64 { return t.MessagesIn }),
		"TotalDequeueCount":       total(func(t actors.Totals) int64 { return t.MessagesOut }),
		"TotalMessageCount":       total(func(t actors.Totals) int64 { return t.Pending }),
		"TotalConsumerCount":      total(func(t actors.Totals) int64 { return t.Consumers }),
		"TotalProducerCount":      func() json.RawMessage { return jsonOf(g.AllProducers()) },
		"TotalConnectionsCount":   total(func(t actors.Totals) int64 { return t.Logins }),
		"CurrentConnectionsCount": total(func(t actors.Totals) int64 { return t.Connections }),
		"TotalQueuesCount":        total(func(t actors.Totals) int64 { return t.Queues }),
		"TotalTopicsCount":        total(func(t actors.Totals) int64 { return t.Topics }),

		"Queues":                          references(s.queues(all, "Queue"), nil),
		"TemporaryQueues":                 references(s.queues(all, "TempQueue"), nil),
		"Topics":                          references(s.topics(all), nil),
		"DurableTopicSubscribers":         references(s.subscriptions(all), active(true)),
		"InactiveDurableTopicSubscribers": references(s.subscriptions(all), active(false)),
	}
}

func percent(u actors.Use) int64 { return 100 * u.Used / max(u.Limit, 1) }

// storeUse is of the group's quota or of disk.max, whichever is nearer. Only without either is it of the file system.
func (s beanServer) storeUse(quota actors.Use) (limit, usedPercent int64) {
	store, folderLimit := s.request.store(), s.request.server.StoreLimit
	if quota.Limit > 0 {
		limit, usedPercent = quota.Limit, percent(quota)
	}
	if store == nil {
		return limit, usedPercent
	}
	switch ofFolder := percent(actors.Use{Used: store.AllocatedBytes, Limit: folderLimit}); {
	case folderLimit > 0 && (limit == 0 || ofFolder > usedPercent):
		return folderLimit, ofFolder
	case limit == 0:
		return store.TotalBytes, int64(100 * store.Usage)
	}
	return limit, usedPercent
}

func (s beanServer) healthBean() bean {
	return bean{"CurrentStatus": func() json.RawMessage {
		r := s.request
		if alarms := r.server.survey([]*actors.Group{s.group}, nil, r.store(), time.Now()).Alarms; len(alarms) > 0 && alarms[0].Level == critical {
			return jsonOf("Getting Worried {" + alarms[0].Text + "}")
		}
		return jsonOf("Good")
	}}
}
