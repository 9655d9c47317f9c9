package swarm

import (
	"fmt"
	"slices"
	"strings"

	"actormq/sim/scenario"
)

// name begins a flow, and returns the level that sets its names apart.
func (g *group) name(kind string) string {
	g.flows++
	return kind + number(g.flows)
}

// publish is flow, perhaps with some poison messages beside it.
func (g *group) publish(c *class, kind, name string) *entry {
	p := g.flow(c, kind, name)
	if c.modern() && (c.jms() || kind == "topic") && g.often(poison) {
		c.set("keep_alive", "60s") // or it would send the message again before the last has crashed its topic often enough
		c.add("publish", newEntry(kind, quoted(name))).set("every", millis(g.duration*c.count/2)).set("properties", "{ActorMQCrash: now}")
	}
	return p
}

// flow has a class send some dozens of messages there, with any features that its protocol has.
func (g *group) flow(c *class, kind, name string) *entry {
	burst, qos := oneOf(g.dice, 1, 1, 2, 5, 12), oneOf(g.dice, 0, 1, 1, 1, 2, 2)
	if g.flows == 1 { // so that the group can show that it works
		qos = max(qos, 1)
	}
	size := oneOf(g.dice, "32", "128", "128", "400")
	if !g.on[diskQuota] && g.chance(15) {
		size = oneOf(g.dice, "2KiB", "5KiB")
	}
	every := g.duration * burst * c.count / g.between(12, 50)
	p := c.add("publish", newEntry(kind, quoted(name))).set("qos", number(qos)).set("every", millis(min(every, g.duration/2))).
		setIf(burst > 1, "burst", number(burst)).set("size", size).
		setIf(c.modern() && g.often(messageExpiry), "expiry", oneOf(g.dice, "1s", "1s", "3s")).
		setIf(c.modern() && g.on[selectors], "properties", "{colour: [red, green, blue]}").
		setIf(c.jms() && g.often(priorities), "priority", "[1, 4, 9]")
	if c.jms() && qos > 0 && (g.often(transactions) || g.often(xa)) {
		p.set("transaction", oneOf(g.dice, "1", "3", "6")).setIf(g.chance(30), "rollback", "20%")
		g.expectTransaction(c)
	}
	return p
}

// route may have the messages of an entry come by way of another name.
func (g *group) route(c *class, p *entry, to string) {
	if !g.often(routes) || strings.Contains(to, "{") {
		return
	}
	kind := "topic"
	// A scheduled message makes the queue that it names, which might take the last room.
	if c.jms() && !g.fewDestinations && g.chance(50) {
		kind = "queue"
	}
	p.set("via", newEntry(kind, "in"+number(g.flows)).flow())
}

func (g *group) expectTransaction(c *class) {
	if c.xa {
		g.expect(scenario.WritingPrepared)
	}
}

func (g *group) schedule(c *class, p *entry) (scheduled bool) {
	if scheduled = c.jms() && g.often(schedules); scheduled {
		p.set("delay", oneOf(g.dice, "1ms to 50ms", "200ms to 2s", "1s")).setIf(g.chance(30), "repeat", oneOf(g.dice, "1", "3"))
		g.expect(scenario.WritingSchedule)
	}
	return scheduled
}

// subscribe has a class read from there.
func (g *group) subscribe(c *class, kind, name string, qos int) *entry {
	g.subscriptions += c.count * len(scenario.Destination{Queue: name}.Parts())
	c.durable = c.durable || kind == "topic" && qos > 0 && !c.clean
	return c.add("subscribe", newEntry(kind, quoted(name))).setIf(qos != 1, "qos", number(qos)).
		setIf(g.chance(50), "prefetch", oneOf(g.dice, "1", "2", "5")).setIf(g.chance(60), "work", "0 to "+oneOf(g.dice, "5ms", "50ms", "200ms")).
		setIf(c.modern() && qos > 0 && g.often(rejections), "reject", oneOf(g.dice, "10%", "50%"))
}

func (g *group) anyQoS() int { return oneOf(g.dice, 0, 1, 1, 1, 2, 2, 2) }

// topicFlow is devices that report, and a few kinds of subscriber.
func (g *group) topicFlow() {
	name, producer := g.name("up"), g.class(anything)
	topic := name + oneOf(g.dice, "/{id}", "/{id}", "/all")
	p := g.publish(producer, "topic", topic)
	// MQTT 3.1.1 cannot be told that there is no room for one more topic, and would send it for ever. STOMP needs a new connection for each refusal.
	takesRefusals := producer.modern() && producer.protocol != scenario.STOMP
	if producer.protocol != scenario.AMQP && g.often(retained) && (takesRefusals || !g.fewDestinations) {
		p.set("retain", "true").setIf(g.chance(30) && !g.on[diskQuota], "spread", "4")
	} else {
		g.schedule(producer, p)
		g.route(producer, p, topic)
	}
	var readers []*class
	for range g.between(1, 3) {
		protocols, shares := anything, g.often(shared)
		if shares {
			protocols = mqtt
		}
		c := g.class(protocols, readers...)
		g.subscribe(c, "topic", name+"/#", g.anyQoS()).setIf(shares, "share", "team").
			setIf(c.jms() && g.often(selectors), "selector", quoted(oneOf(g.dice, "colour = 'red'", "colour <> 'red'", "JMSPriority > 3")))
		if readers = append(readers, c); shares {
			g.subscriptions++
		}
	}
	g.topics = append(g.topics, name+"/#")
}

// commandFlow is a backend that sends to one device at a time.
func (g *group) commandFlow() {
	name, devices := g.name("down"), g.class(mqtt)
	sender := g.class(anything)
	g.schedule(sender, g.publish(sender, "topic", fmt.Sprintf("%s/{%s}", name, devices.name)))
	g.subscribe(devices, "topic", name+"/{id}", g.between(1, 2))
	g.topics = append(g.topics, name+"/#")
}

// wideFlow has more copies of a message than a small memory quota lets into one batch.
func (g *group) wideFlow() {
	name, sender := g.name("wide"), g.class(anything)
	g.publish(sender, "topic", name).set("every", millis(g.duration*sender.count/2)).set("burst", "1").set("size", "128")
	crowd := g.newClass(mqtt, g.between(36, 48))
	crowd.reserved = true
	crowd.set("keep_alive", "20s")
	g.subscribe(crowd, "topic", name, 1)
	g.expect(scenario.WritingFanOut)
}

// heavyFlow has a plain subscriber fall further behind than a small memory quota lets it.
func (g *group) heavyFlow() {
	name, sender := g.name("heavy"), g.class(anything)
	sender.add("publish", newEntry("topic", name)).set("qos", oneOf(g.dice, "0", "1", "1")).
		set("every", millis(g.duration*sender.count/3)).set("burst", "24").set("size", "6KiB")
	reader := g.plainReader(slices.Concat(jms, mqtt[1:]))
	g.subscribe(reader, "topic", name, 1).set("prefetch", "2").set("work", "10ms to 100ms")
	g.topics = append(g.topics, name)
}

// burstFlow has runs of QoS 0 messages go to plain subscribers alone, with other messages between them.
func (g *group) burstFlow() {
	name, sender := g.name("stream"), g.class(mqtt)
	sender.add("publish", newEntry("topic", name)).set("qos", "0").set("every", millis(g.duration*sender.count/6)).
		set("burst", oneOf(g.dice, "2", "8", "30")).set("size", oneOf(g.dice, "32", "400", "3KiB"))
	if g.chance(50) {
		g.flow(sender, "topic", name)
	}
	for range g.between(1, 3) {
		g.subscribe(g.plainReader(anything), "topic", name, g.between(0, 1))
	}
	g.topics = append(g.topics, name)
}

// plainReader adds a client whose subscriptions end with its connection.
func (g *group) plainReader(protocols []scenario.Protocol) *class {
	reader := g.newClass(protocols, 1)
	reader.reserved, reader.clean = true, true
	reader.remove("session_expiry")
	reader.set("clean_session", "true")
	return reader
}

// lateReaders adds subscribers that join while the disk is slow, so that their retained messages are long on the way.
func (g *group) lateReaders(name string, count int) *class {
	reader, half := g.newClass(mqtt, count), millis(g.duration/2)
	reader.reserved = true
	reader.set("joins", half+" to "+millis(g.duration))
	g.subscribe(reader, "topic", name+"/#", 1).set("work", "0").set("prefetch", "100")
	g.needs(scenario.SlowDisk).set("at", half).set("for", half).set("by", "20ms to 100ms")
	return reader
}

// stateSender adds a device that sets retained messages, in so many bursts.
func (g *group) stateSender(name string, spread, burst, bursts int) {
	sender := g.newClass(mqtt, 1)
	sender.reserved = true
	sender.set("in_flight", "1000").add("publish", newEntry("topic", name)).set("spread", number(spread)).set("retain", "true").set("size", "32").
		set("burst", number(burst)).set("every", millis(g.duration/bursts))
}

// changingRetained has subscribers join while a few retained messages change all the time.
func (g *group) changingRetained() {
	name := g.name("state")
	g.stateSender(name, 10, 4, 30)
	g.lateReaders(name, 3)
}

// manyRetained has subscribers join, and be cut off, among more retained messages than are read at once.
func (g *group) manyRetained() {
	name := g.name("state")
	g.stateSender(name, 2000, 200, 6)
	reader := g.lateReaders(name, 2)
	g.needs(scenario.Kill).set("on", g.field("name").value+"/"+reader.name).set("every", "400ms").set("for", "1ms")
	g.expect(scenario.WritingReplay)
}

// largeFlow has messages that only just fit on a disk that fills.
func (g *group) largeFlow() {
	name, c := g.name("large"), g.newClass(jms, 1)
	c.reserved = true
	c.add("publish", newEntry("queue", name)).set("every", millis(g.duration/3)).set("size", "1MiB")
	g.subscribe(c, "queue", name, 1)
	g.needs(scenario.FullDisk).set("at", "1ms to 1s").set("for", "2s").set("room", "1536KiB")
}

// willFlow gives some devices wills, which may replace a retained "online".
func (g *group) willFlow() {
	name, devices := g.name("status"), g.class(mqtt)
	retains := g.often(retained) && !g.fewDestinations
	will := newEntry("topic", quoted(name+"/{id}")).set("qos", number(g.anyQoS())).setIf(retains, "retain", "true").
		setIf(devices.modern() && g.chance(50), "delay", oneOf(g.dice, "1s", "2s"))
	if devices.set("will", will.flow()); g.chance(50) {
		devices.add("publish", newEntry("topic", quoted(name+"/{id}"))).set("every", "1s").setIf(retains, "retain", "true")
	}
	g.subscribe(g.class(anything), "topic", name+"/+", g.between(1, 2))
	g.expect(scenario.WritingWill)
	g.topics = append(g.topics, name+"/#")
}

// presenceFlow has a quick reader: a client that is closed for want of room makes more events, which take more room.
func (g *group) presenceFlow() {
	g.subscribe(g.class(mqtt), "topic", scenario.Presence+"#", g.between(1, 2)).remove("work")
}

// queueFlow is producers, and workers that may pass each message on to a second queue.
func (g *group) queueFlow() {
	name, producer := g.name("work"), g.class(jms)
	to, from, protocols, count := name, name, jms, 1
	if g.often(severalQueues) {
		list := name + "/a," + name + "/b"
		protocols, count = named, 2
		switch g.IntN(3) {
		case 0:
			to, from = list, list
		case 1:
			to, from = name+oneOf(g.dice, "/a", "/b"), list
			g.publish(g.class(jms), "queue", name+"/b")
		default:
			to, from = name+"/{id}", name+"/#"
		}
		if g.fewDestinations { // a queue that its first message makes might find no room
			to, from = list, list
		}
	}
	p := g.publish(producer, "queue", to).setIf(from == name+"/#" && g.chance(50), "spread", "4")
	g.schedule(producer, p)
	g.route(producer, p, to)
	g.named += count
	g.work(from, protocols)
}

// bridgeFlow is messages that reach a queue by way of another group.
func (g *group) bridgeFlow() {
	name, producer, kind := g.name("bridged"), g.class(anything), "topic"
	// A policy for all queues would take messages from the one that the bridge reads, of which the checker knows nothing.
	if producer.jms() && !g.fewDestinations && !g.on[policies] && g.chance(50) {
		kind = "queue"
	}
	p := g.flow(producer, "queue", name).set("via", newEntry(kind, "in"+number(g.flows)).flow()).set("bridged", "true")
	p.remove("expiry")
	g.schedule(producer, p)
	g.named, g.subscriptions = g.named+1, g.subscriptions+1
	g.work(name, jms)
}

// ingestFlow is devices whose topic feeds a queue.
func (g *group) ingestFlow() {
	name, devices := g.name("ingest"), g.class(mqtt)
	g.publish(devices, "queue", name).set("via", newEntry("topic", "in"+number(g.flows)).flow())
	g.named++
	g.work(name, jms)
}

func (g *group) virtualFlow() {
	topic, producer := scenario.VirtualTopics+g.name("v"), g.class(anything)
	p := g.publish(producer, "topic", topic)
	g.schedule(producer, p)
	g.route(producer, p, topic)
	for _, app := range []string{"a", "b"}[:g.between(1, 2)] {
		g.named, g.subscriptions = g.named+1, g.subscriptions+1
		g.work("Consumer/"+app+"/"+topic, jms)
	}
}

// work adds the consumers of some queues.
func (g *group) work(from string, protocols []scenario.Protocol) {
	g.queues = append(g.queues, from)
	transacts := g.often(transactions) || g.often(xa)
	var workers *class
	if transacts { // a commit waits behind its connection's sends, which may wait for the room that it would make
		workers = g.newClass(protocols, g.between(1, 3))
		workers.reserved = true
	} else {
		workers = g.class(protocols)
	}
	s := g.subscribe(workers, "queue", from, 1).setIf(g.chance(50), "order", "exclusive")
	if g.chance(25) && !g.on[selectors] { // a message group would stay with a consumer that does not want all of it
		s.set("order", "grouped")
	}
	if g.often(selectors) {
		if s.set("selector", quoted("colour = 'red'")); g.bounded() || g.chance(50) {
			g.subscribe(g.class(protocols), "queue", from, 1).set("selector", quoted("colour IS NULL OR colour <> 'red'"))
			s.remove("order") // one consumer would get all
		}
	}
	if !transacts {
		return
	}
	s.set("transaction", oneOf(g.dice, "1", "2", "4")).setIf(g.chance(30), "rollback", "10%")
	g.expectTransaction(workers)
	// A forwarded copy may be a little larger, so under a disk quota its source must be kept from taking all the room. Schedules cannot be.
	if single := (scenario.Destination{Queue: from}).IsOne(); g.chance(70) && (single && !g.on[schedules] || !g.on[diskQuota]) {
		out := g.name("done")
		s.set("forward", out)
		g.subscribe(g.class(jms), "queue", out, 1).setIf(g.chance(60), "order", "exclusive")
		g.queues, g.forwarded, g.named = append(g.queues, out), append(g.forwarded, from), g.named+1
	}
}
