package activemq

import (
	"cmp"
	"slices"
	"time"

	"actormq/internal/base/message"
	"actormq/internal/server/config"
	"actormq/internal/server/migrate"
)

// policyMaps are the settings that ActiveMQ looks up apart from each other, and that one policy of ActorMQ's has to hold together.
type policyMaps struct {
	entries      destinationMap[config.Policy]
	redelivery   *redelivery
	discarded    []message.Destination // their dead letters are dropped
	abandonAfter config.Duration
	// discardsFirst says that a rejected message is discarded before the redelivery plugin sees it.
	discardsFirst bool
}

func (c *converter) convertPolicies() {
	m := &c.policies
	m.abandonAfter = c.broker.attr("offlineDurableSubscriberTimeout").as("abandon_after").millis(0)
	for _, policyMap := range c.beansOf(c.broker, "destinationPolicy", "policyMap") {
		readMap(c, &m.entries, policyMap, "policyEntries", "policyEntry", c.readPolicy)
	}
	patterns := slices.Concat(everything, m.entries.patterns(), m.discarded)
	if m.redelivery != nil {
		patterns = append(patterns, m.redelivery.patterns()...)
	}
	patterns, complete := withOverlaps(patterns)
	if !complete {
		c.Report.Add(c.broker.Place, migrate.NotCarried, "overlaps of policies",
			"there are too many to work out, so a name that several entries match may get another of them than in ActiveMQ")
	}
	// A pattern needs a policy only if the one that it would fall under is not right for it.
	var kept []entry[config.Policy]
	for _, pattern := range patterns {
		var inherited config.Policy
		for _, wider := range kept {
			if covers(wider.pattern, pattern) {
				inherited = wider.value
			}
		}
		if policy := m.policyFor(pattern); policy != inherited {
			kept = append(kept, entry[config.Policy]{pattern: pattern, value: policy})
			policy.Pattern = patternOf(pattern)
			c.Config.Policies = append(c.Config.Policies, policy)
		}
	}
}

func (m *policyMaps) policyFor(names message.Destination) config.Policy {
	p, _ := m.entries.choose(names)
	if names.Kind == message.Topic {
		p.AbandonAfter = m.abandonAfter
	}
	discarded := slices.ContainsFunc(m.discarded, func(pattern message.Destination) bool { return covers(pattern, names) })
	if discarded {
		p.OnExpired, p.OnRejected = config.DropIt, config.DropIt
	}
	if m.redelivery != nil && (!discarded || !m.discardsFirst) {
		m.redelivery.apply(&p, names)
	}
	return p
}

func (c *converter) readPolicy(e *element, kind message.DestinationKind) (p config.Policy) {
	p.Prioritize = e.attr("prioritizedMessages").as("prioritize").flag(false)
	p.HoldTimeout = e.attr("sendFailIfNoSpaceAfterTimeout").as("hold_timeout").millis(0)
	if e.attr("sendFailIfNoSpace").as("hold_timeout").flag(false) {
		p.HoldTimeout = config.Duration(time.Millisecond)
	}
	if kind == message.Queue {
		p.Prefetch = readPrefetch(e.attr("queuePrefetch"))
		p.Exclusive = e.attr("allConsumersExclusiveByDefault").as("exclusive").flag(false)
		p.DeleteAfterIdle = c.readIdleTime(e)
	} else {
		plain, durable := e.attr("topicPrefetch"), e.attr("durableTopicPrefetch")
		if p.Prefetch = cmp.Or(readPrefetch(durable), readPrefetch(plain)); durable.given() && plain.value != durable.value {
			plain.notCarried("a topic's policy has one prefetch, which is the durable subscribers'")
		}
		p.Retroactive = e.attr("alwaysRetroactive").as("retroactive").flag(false)
		for _, recovery := range c.beans(e, "subscriptionRecoveryPolicy") {
			p.KeepLast = c.readRecovery(recovery)
		}
	}
	for _, strategy := range c.beans(e, "deadLetterStrategy") {
		c.readDeadLetters(strategy, kind, &p)
	}
	return p
}

func readPrefetch(a *attribute) int {
	n := a.as("prefetch").number(-1)
	if n == 0 {
		a.notCarried("the least that a policy sets is 1, which it is given. For 0, set jms.prefetchPolicy in the clients")
		return 1
	}
	return max(n, 0)
}

func (c *converter) readIdleTime(e *element) config.Duration {
	collect := e.attr("gcInactiveDestinations").as("delete_after_idle")
	timeout := e.attr("inactiveTimeoutBeforeGC", "inactiveTimoutBeforeGC") // the second is the spelling until 5.13
	if !collect.flag(false) {
		timeout.notNeeded("gcInactiveDestinations is off")
		return 0
	}
	if c.broker.peek("schedulePeriodForDestinationPurge").number(0) <= 0 {
		const never = "the broker has no schedulePeriodForDestinationPurge, so ActiveMQ deletes nothing either"
		collect.notNeeded(never)
		timeout.notNeeded(never)
		return 0
	}
	return max(timeout.as("delete_after_idle").millis(60_000), config.Duration(time.Millisecond))
}

// readRecovery returns how many messages a topic keeps for retroactive subscribers.
func (c *converter) readRecovery(e *element) int {
	if e.name == "retainedMessageSubscriptionRecoveryPolicy" {
		e.carried("retained messages are always kept")
		for _, wrapped := range c.beans(e, "wrapped") {
			e = wrapped
		}
	}
	switch e.name {
	case "retainedMessageSubscriptionRecoveryPolicy":
	case "noSubscriptionRecoveryPolicy":
		e.carried("nothing is kept but a retained message")
	case "lastImageSubscriptionRecoveryPolicy":
		e.carried("as keep_last: 1")
		return 1
	case "fixedCountSubscriptionRecoveryPolicy":
		size := e.attr("maximumSize")
		count := max(size.number(100), 0)
		if err := migrate.Check(config.Group{Policies: []config.Policy{{Pattern: config.Pattern{Topic: ">"}, KeepLast: count}}}); err != nil {
			e.notCarried("keep_last: %v. Nothing is kept for retroactive subscribers", err)
			return 0
		}
		e.carried("as keep_last: %d", count)
		return count
	default:
		e.notCarried("a topic keeps its latest messages only by their number, so retroactive subscribers get none until you set keep_last")
	}
	return 0
}

func (c *converter) readDeadLetters(e *element, kind message.DestinationKind, p *config.Policy) {
	switch e.name {
	case "discarding":
		e.carried("as on_expired and on_rejected: drop")
		p.OnExpired, p.OnRejected = config.DropIt, config.DropIt
		return
	case "individualDeadLetterStrategy":
		p.DeadLetterQueue = individualQueue(e, kind)
	case "sharedDeadLetterStrategy":
		p.DeadLetterQueue = c.sharedQueue(e)
	default:
		e.notCarried("ActorMQ runs no Java. Dead letters go to ActiveMQ.DLQ")
		return
	}
	e.carried("as dead_letter_queue: %s", cmp.Or(p.DeadLetterQueue, "ActiveMQ.DLQ"))
	if err := migrate.Check(config.Group{Policies: []config.Policy{{Pattern: config.Pattern{Queue: ">"}, DeadLetterQueue: p.DeadLetterQueue}}}); err != nil {
		e.notCarried("%v. Dead letters go to ActiveMQ.DLQ", err)
		p.DeadLetterQueue = ""
	}
	p.DeadLetterNonPersistent = e.attr("processNonPersistent").as("dead_letter_non_persistent").flag(false)
	p.DeadLetterTTL = e.attr("expiration").as("dead_letter_ttl").millis(0)
	if !e.attr("processExpired").as("on_expired").flag(true) {
		p.OnExpired = config.DropIt
	}
}

func individualQueue(e *element, kind message.DestinationKind) string {
	lower, upper := "queue", "Queue"
	if kind == message.Topic {
		lower, upper = "topic", "Topic"
	}
	useQueue := e.attr("useQueueFor" + upper + "Messages")
	if useQueue.carried(""); !useQueue.flag(true) {
		useQueue.notCarried("dead letters go to a queue of that name, not to a topic")
	}
	prefix, prefixKnown := e.attr(lower + "Prefix").as("dead_letter_queue").text("ActiveMQ.DLQ." + upper + ".")
	suffix, suffixKnown := e.attr(lower + "Suffix").as("dead_letter_queue").text("")
	if !prefixKnown || !suffixKnown || prefix+suffix == "" {
		return ""
	}
	return prefix + "{name}" + suffix
}

func (c *converter) sharedQueue(e *element) string {
	if a := e.peek("deadLetterQueue"); a.given() && c.byID[a.value[min(1, len(a.value)):]] == nil {
		name, _ := e.attr(a.name).as("dead_letter_queue").text("")
		return message.ParseDestination(name, message.Queue).Name
	}
	queues := c.beans(e, "deadLetterQueue")
	if len(queues) == 0 {
		return ""
	}
	queue := queues[0]
	all, err := named(queue)
	switch {
	case err != nil:
		queue.notCarried("%v. Dead letters go to ActiveMQ.DLQ", err)
		return ""
	case len(all) > 1 || all[0].Kind != message.Queue:
		queue.notCarried("dead letters go to one queue, %s", all[0].Name)
	default:
		queue.carried("")
	}
	return all[0].Name
}
