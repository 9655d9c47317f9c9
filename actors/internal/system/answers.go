package system

import (
	"slices"

	"actormq/actors/internal/state"
	"actormq/internal/base/message"
)

// The answers to inquiries, with the names and types that ActiveMQ's statistics plugin gives them.
// What has no counterpart here, such as the time that messages wait, is there and is 0.

type answer message.Properties

func newAnswer(g *state.Group) answer {
	return answer{}.text("brokerName", g.Broker.Name).text("brokerId", g.Instance)
}

func (a answer) with(name string, value message.Value) answer {
	return append(a, message.Property{Name: name, Value: value})
}

func (a answer) text(name, text string) answer    { return a.with(name, message.StringValue(text)) }
func (a answer) long(name string, n int64) answer { return a.with(name, message.LongValue(n)) }

func (a answer) usage(of string, used, limit int64) answer {
	percent := int64(0)
	if limit > 0 {
		percent = used * 100 / limit
	}
	return a.with(of+"PercentUsage", message.IntValue(int32(percent))).long(of+"Usage", used).long(of+"Limit", limit)
}

// traffic is what is told both of a destination and of the broker.
type traffic struct {
	size, bytes, enqueued, dequeued, expired, inFlight, consumers, producers int64
}

func (t *traffic) addQueue(v state.View, q *state.Queue) {
	status := q.Status(v)
	t.size, t.bytes, t.inFlight = t.size+status.Count, t.bytes+status.Bytes, t.inFlight+q.InFlight.Load()
	t.enqueued, t.dequeued, t.expired = t.enqueued+int64(status.Serial), t.dequeued+int64(status.Serial)-status.Count, t.expired+status.Expired
	t.consumers, t.producers = t.consumers+int64(status.Members), t.producers+int64(v.Producers(q.Destination()))
}

func (t *traffic) add(v state.View, to message.Destination) {
	if q := v.Destination(to); q != nil {
		t.addQueue(v, q)
		return
	}
	enqueued, dequeued, _ := v.TopicCounts(to)
	t.enqueued, t.dequeued = t.enqueued+enqueued, t.dequeued+dequeued
	t.consumers, t.producers = t.consumers+int64(len(v.SurveyRoutes(to).Routes)), t.producers+int64(v.Producers(to))
}

func (a answer) traffic(g *state.Group, t *traffic) answer {
	a = a.long("size", t.size).long("enqueueCount", t.enqueued).long("dequeueCount", t.dequeued).long("dispatchCount", t.dequeued-t.expired+t.inFlight).
		long("expiredCount", t.expired).long("inflightCount", t.inFlight).long("messagesCached", 0).long("averageMessageSize", t.bytes/max(t.size, 1)).
		long("consumerCount", t.consumers).long("producerCount", t.producers).usage("memory", g.Memory.Used(), g.Memory.Limit())
	for _, name := range [...]string{"averageEnqueueTime", "maxEnqueueTime", "minEnqueueTime"} {
		a = a.with(name, message.FloatValue(message.Double, 0))
	}
	return a
}

// eachMatching visits some of the destinations that a pattern covers, a few under each hold of the lock.
func eachMatching(g *state.Group, pattern message.Destination, most int, visit func(state.View, message.Destination)) {
	const atOnce = 256
	var all []message.Destination
	g.View(func(v state.View) { all = v.Matching(pattern) })
	for some := range slices.Chunk(all[:min(len(all), most)], atOnce) {
		g.View(func(v state.View) {
			for _, to := range some {
				visit(v, to)
			}
		})
	}
}

func destinationFigures(g *state.Group, pattern message.Destination) (all []message.Properties) {
	eachMatching(g, pattern, maxAnswers, func(v state.View, to message.Destination) {
		var t traffic
		t.add(v, to)
		all = append(all, message.Properties(newAnswer(g).text("destinationName", to.String()).traffic(g, &t)))
	})
	return all
}

func brokerFigures(g *state.Group) message.Properties {
	var t traffic
	var counts state.Counts
	g.View(func(v state.View) { counts = v.Counts() })
	eachMatching(g, message.QueueNamed(">"), counts.Queues, t.add)
	eachMatching(g, message.TopicNamed(">"), counts.Topics, t.add)
	a := newAnswer(g).traffic(g, &t).usage("store", counts.DiskBytes, g.Settings().Quota.DiskBytes).usage("temp", 0, 0)
	for _, name := range [...]string{"openwire", "stomp", "ssl", "stomp+ssl", "vm", "dataDirectory"} { // those are the node's, and no group's business
		a = a.text(name, "")
	}
	return message.Properties(a)
}

func subscriptionFigures(g *state.Group) (all []message.Properties) {
	g.View(func(v state.View) {
		for c, f := range v.Consumers() {
			if len(all) == maxAnswers {
				return
			}
			e, spec, inFlight := c.Endpoint, c.Spec, int64(c.InFlight.Load())
			delivered := c.Delivered.Load()
			a := newAnswer(g).text("destinationName", f.To.Name).text("clientId", e.Name).text("connectionId", e.Login.ConnectionID).long("sessionId", 0).
				text("selector", f.Selector.String()).long("enqueueCounter", delivered).long("dequeueCounter", delivered-inFlight).
				long("dispatchedCounter", delivered).long("dispatchedQueueSize", inFlight).
				with("prefetchSize", message.IntValue(int32(spec.Prefetch))).with("maximumPendingMessageLimit", message.IntValue(0)).
				with("exclusive", message.BoolValue(spec.Exclusive)).with("retroactive", message.BoolValue(spec.Retroactive)).with("slowConsumer", message.BoolValue(false))
			all = append(all, message.Properties(a))
		}
	})
	return all
}
