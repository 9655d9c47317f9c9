package swarm

import (
	"slices"

	"actormq/internal/base/message"
	"actormq/sim/scenario"
)

// quota is drawn last, to fit what the group needs.
func (g *group) quota() {
	var clients int
	for _, c := range g.classes {
		clients += c.count
	}
	byBytes := g.chance(30)
	diskKiB := g.between(10, 24) + 8*len(g.forwarded) + clients/4
	if g.on[memoryQuota] { // for large messages, and for transactions that are stored once more while they are written in steps
		diskKiB += 20
	}
	quota := new(entry).
		setIf(g.on[diskQuota], "max_disk", number(diskKiB)+"KiB").
		setIf(g.on[memoryQuota], "max_memory", oneOf(g.dice, "128KiB", "256KiB")).
		setIf(g.on[rateQuota] && !byBytes, "max_message_rate", number(g.between(15, 60))).
		setIf(g.on[rateQuota] && byBytes, "max_byte_rate", number(g.between(20, 60))+"KiB").
		setIf(g.fewDestinations, "max_destinations", number(g.named+g.between(1, 2))).
		setIf(g.on[countQuotas] && g.chance(50), "max_connections", number(clients+g.IntN(2))).
		setIf(g.on[countQuotas] && g.chance(50), "max_subscriptions", number(g.subscriptions+g.IntN(2)))
	g.setIf(quota.fields != nil, "quota", quota.flow())
	limits := new(entry).
		setIf(g.often(clientLimits), "max_queued_messages", oneOf(g.dice, "1", "3", "8")).
		setIf(g.on[clientLimits] && g.chance(15), "max_queued_bytes", oneOf(g.dice, "2KiB", "8KiB")).
		setIf(g.on[clientLimits] && g.chance(30), "max_message_rate", number(g.between(100, 300)))
	g.setIf(limits.fields != nil, "limits", limits.flow())
	g.setIf(g.often(refusals), "when_full", "refuse").setIf(g.often(refusals), "hold_timeout", oneOf(g.dice, "50ms", "1s"))
}

func (g *group) policies() {
	if g.on[policies] && g.chance(20) {
		g.add("policies", newEntry("queue", quoted(">")).set("max_age", "300ms").set("when_full", "dead-letter"))
	}
	for _, from := range g.queues {
		for _, part := range (scenario.Destination{Queue: from}).Parts() {
			p := newEntry("queue", quoted(message.SwapMQTT(part.Queue)))
			if g.on[diskQuota] && slices.Contains(g.forwarded, from) {
				p.set("max_count", "4")
			} else {
				g.limit(p)
			}
			// A virtual topic's queue collects nothing once it is gone, and under a quota another might take its place.
			deletable := part.VirtualTopic().Topic == "" && !g.fewDestinations
			g.addPolicy(p.setIf(g.on[policies] && deletable && g.chance(25), "delete_after_idle", "1s").
				setIf(g.on[policies] && !g.on[selectors] && g.chance(15), "exclusive", "true"))
		}
	}
	for _, filter := range g.topics {
		p := newEntry("mqtt", quoted(filter))
		g.limit(p)
		g.addPolicy(p.setIf(g.on[sessionExpiry] && g.chance(30), "abandon_after", oneOf(g.dice, "1s", "3s")))
	}
}

func (g *group) limit(p *entry) {
	if !g.often(policies) {
		return
	}
	switch g.IntN(4) {
	case 0:
		p.set("max_bytes", oneOf(g.dice, "2KiB", "8KiB"))
	case 1:
		p.set("max_age", oneOf(g.dice, "300ms", "2s"))
	default:
		p.set("max_count", oneOf(g.dice, "1", "3", "8"))
	}
	p.set("when_full", oneOf(g.dice, "hold", "hold", "drop-oldest", "drop-newest", "dead-letter")).setIf(g.often(refusals), "when_full", "refuse")
}

// addPolicy draws the rest, and leaves out a policy that says nothing.
func (g *group) addPolicy(p *entry) {
	p.setIf(g.often(priorities), "prioritize", "true").
		setIf(g.on[shared] && g.chance(50), "stick_by", oneOf(g.dice, "topic", "sender")).
		setIf((g.on[policies] || g.on[rejections]) && g.chance(30), "max_deliveries", oneOf(g.dice, "1", "2", "4")).
		setIf((g.on[policies] || g.fewDestinations) && g.chance(40), "dead_letter_queue", quoted("DLQ.{name}"))
	if g.on[rejections] && g.chance(40) {
		p.set(oneOf(g.dice, "retry_on_nack", "retry_on_reject"), "true").set("retry_delay", oneOf(g.dice, "10ms", "300ms")).set("retry_max_delay", "1s")
	}
	if len(p.fields) > 1 {
		g.add("policies", p)
	}
}

func (g *group) operator() {
	if !g.on[operator] {
		return
	}
	act := func(kind scenario.ActionKind, key, subject string) *entry {
		return g.add("operator", newEntry("action", string(kind))).setIf(key != "", key, quoted(subject)).set("every", millis(g.between(300, 4000))).
			setIf(kind == scenario.Pause || kind == scenario.Suspend, "for", "1ms to "+oneOf(g.dice, "100ms", "2s"))
	}
	for _, from := range g.queues {
		for _, kind := range []scenario.ActionKind{scenario.Purge, scenario.Pause, scenario.Delete} {
			if g.chance(35) && (kind != scenario.Delete || !g.fewDestinations) { // another might take its place
				act(kind, "queue", from)
			}
		}
	}
	if len(g.queues) > 0 && g.chance(50) {
		act(scenario.Move, "queue", oneOf(g.dice, g.queues...)).set("to", "parked")
		if g.named++; g.bounded() || g.fewDestinations || g.chance(50) {
			g.subscribe(g.class(jms), "queue", "parked", 1)
			g.queues = append(g.queues, "parked")
		}
		if !g.fewDestinations && g.chance(30) {
			act(scenario.Delete, "queue", "parked")
		}
	}
	if g.chance(50) {
		act(scenario.Retry, "queue", oneOf(g.dice, "ActiveMQ/DLQ", "ActiveMQ/DLQ", "DLQ/#"))
	}
	for _, c := range g.classes {
		for _, kind := range []scenario.ActionKind{scenario.Purge, scenario.Pause, scenario.Delete, scenario.Disconnect, scenario.Suspend} {
			if (c.durable || kind == scenario.Disconnect || kind == scenario.Suspend) && g.chance(15) {
				act(kind, "on", c.name)
			}
		}
	}
	if g.chance(15) {
		act(scenario.Suspend, "", "")
	}
}
