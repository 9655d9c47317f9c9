package swarm

import (
	"slices"
	"strings"

	"actormq/sim/scenario"
)

// group is one that is being drawn.
type group struct {
	*dice
	*entry
	classes []*class
	flows   int
	// queues are names or patterns that somebody reads, and named how many queues that makes at once.
	queues, topics []string
	named          int
	subscriptions  int
	// fewDestinations is for a quota that leaves room for the named queues, and little else.
	fewDestinations bool
	forwarded       []string // queues whose consumers forward
}

// class is one that is being drawn.
type class struct {
	*entry
	name      string
	protocol  scenario.Protocol
	count     int
	clean, xa bool
	durable   bool // it has a subscription that waits for it
	reserved  bool // for the flow that made it
}

func (c *class) jms() bool { return !c.protocol.IsMQTT() }

// modern is true of all but MQTT 3.1.1.
func (c *class) modern() bool { return c.protocol != scenario.MQTT }

var (
	mqtt     = []scenario.Protocol{scenario.MQTT, scenario.MQTT5}
	jms      = []scenario.Protocol{scenario.STOMP, scenario.OpenWire, scenario.AMQP}
	named    = []scenario.Protocol{scenario.STOMP, scenario.OpenWire} // their deliveries name their queue
	anything = slices.Concat(mqtt, mqtt, jms)
)

func (d *dice) group(name string) *entry {
	g := &group{dice: d, entry: newEntry("name", name), fewDestinations: d.on[countQuotas] && d.chance(50)}
	g.field("devices") // so that they come first
	if g.fewDestinations || g.chance(45) || g.often(xa) || g.often(severalQueues) {
		g.queueFlow()
	}
	if g.flows == 0 || g.chance(40) || g.often(retained) || g.often(shared) {
		g.topicFlow()
	}
	roomy := !g.bounded() && !g.fewDestinations
	for _, extra := range []struct {
		wanted bool
		add    func()
	}{
		{g.chance(25), g.commandFlow}, {g.chance(15), g.topicFlow}, {g.on[virtualTopics], g.virtualFlow}, {g.on[routes] && g.chance(50), g.ingestFlow}, {g.on[bridges], g.bridgeFlow},
		{g.on[memoryQuota] && g.chance(40), g.wideFlow}, {g.on[memoryQuota] && g.chance(40), g.heavyFlow},
		{g.on[retained] && roomy && g.chance(30), g.changingRetained}, {g.on[retained] && roomy && g.chance(12), g.manyRetained},
		{roomy && !g.on[memoryQuota] && !g.on[rateQuota] && g.chance(3), g.largeFlow}, {g.on[wills], g.willFlow}, {g.on[presence], g.presenceFlow},
		{g.chance(15), g.burstFlow},
	} {
		if extra.wanted {
			extra.add()
		}
	}
	g.deadLetters()
	g.operator()
	g.policies()
	g.quota()
	return g.entry
}

// bounded reports whether what nobody reads could block producers for good.
func (g *group) bounded() bool { return g.on[diskQuota] || g.on[policies] }

// class returns one that speaks any of these protocols: often one that has other work too.
func (g *group) class(protocols []scenario.Protocol, besides ...*class) *class {
	for _, i := range g.Perm(len(g.classes)) {
		c := g.classes[i]
		// One that is closed at each refusal would never get to acknowledge what takes the room.
		if g.on[refusals] && (c.protocol == scenario.MQTT || c.protocol == scenario.STOMP) {
			continue
		}
		// Nor would one that is no longer read, because its own sends are blocked and memory is short.
		if g.on[memoryQuota] && g.bounded() {
			break
		}
		if slices.Contains(protocols, c.protocol) && !c.reserved && !slices.Contains(besides, c) && g.chance(45) {
			return c
		}
	}
	return g.newClass(protocols, oneOf(g.dice, 1, 1, 2, 3))
}

func (g *group) newClass(protocols []scenario.Protocol, count int) *class {
	c := &class{protocol: oneOf(g.dice, protocols...), count: count, clean: g.chance(20)}
	if slices.Contains(protocols, scenario.OpenWire) && (g.on[xa] || g.on[failover]) && g.chance(60) {
		c.protocol = scenario.OpenWire
	}
	c.name = string(c.protocol) + "-" + strings.Repeat("z", len(g.classes)/26) + string(rune('a'+len(g.classes)%26))
	openWire := c.protocol == scenario.OpenWire
	c.xa = openWire && g.often(xa)
	c.entry = g.add("devices", newEntry("name", c.name)).set("protocol", string(c.protocol)).
		setIf(count > 1, "count", number(count)).setIf(c.clean, "clean_session", "true").set("keep_alive", oneOf(g.dice, "1s", "2s", "2s", "4s")).
		setIf(g.chance(40), "latency", oneOf(g.dice, "10us to 100us", "1ms to 30ms", "5ms to 150ms")).
		setIf(g.chance(30), "in_flight", oneOf(g.dice, "1", "3", "100")).
		setIf(c.protocol == scenario.MQTT5 && !c.clean && g.often(sessionExpiry), "session_expiry", oneOf(g.dice, "1s", "2s", "4s")).
		setIf(openWire && g.often(failover), "failover", "true").setIf(c.xa, "xa", "true").
		setIf(c.modern() && g.often(duplicateIDs), "duplicate_ids", "true")
	if g.on[lateJoins] && !g.fewDestinations && g.chance(30) { // a late consumer's queue might find no room
		c.set("joins", "1ms to "+millis(g.duration))
	}
	if g.classes = append(g.classes, c); c.protocol.IsMQTT() && !c.clean {
		g.subscriptions += count
	}
	return c
}

// deadLetters adds a reader of them, which a disk quota needs.
func (g *group) deadLetters() {
	possible := g.on[messageExpiry] || g.on[rejections] || g.on[poison] || g.on[policies] || g.on[schedules] || g.on[shared] || g.on[failover]
	if possible || g.on[operator] {
		g.expect(scenario.WritingRemoval)
	}
	if g.on[sessionExpiry] || g.on[operator] {
		g.expect(scenario.WritingDeletion)
	}
	if possible && (g.on[diskQuota] || g.chance(50)) {
		reader := g.newClass(named, 1)
		reader.reserved = true
		reader.add("subscribe", newEntry("queue", quoted("ActiveMQ/DLQ,DLQ/#"))).set("work", oneOf(g.dice, "0", "0 to 300ms"))
		g.named, g.subscriptions = g.named+1, g.subscriptions+2
	}
}
