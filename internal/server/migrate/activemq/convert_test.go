package activemq

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"actormq/internal/base/message"
	"actormq/internal/server/config"
	"actormq/internal/server/node"
)

func policyMap(entries string) string {
	return `<destinationPolicy><policyMap><policyEntries>` + entries + `</policyEntries></policyMap></destinationPolicy>`
}

var (
	routed = broker(`useMirroredQueues="true"`, `<destinationInterceptors><mirroredQueue prefix="tap." postfix=".in"/>
		<virtualDestinationInterceptor><virtualDestinations>
		<compositeQueue name="only"><forwardTo><filteredDestination selector="a = 1" topic="t"/></forwardTo></compositeQueue>
		<compositeQueue name="rest" sendWhenNotMatched="true"><forwardTo><filteredDestination selector="a = 1" queue="q"/></forwardTo></compositeQueue>
		<compositeQueue name="xpath"><forwardTo><queue physicalName="x,y"/><filteredDestination selector="XPATH '/a'" queue="q"/></forwardTo></compositeQueue>
		<compositeTopic name="loop.>"><forwardTo><topic physicalName="loop.again"/></forwardTo></compositeTopic>
		</virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>`)
	retried = broker("", policyMap(`<policyEntry queue="*.urgent" prioritizedMessages="true"/>`)+`<plugins>
		<redeliveryPlugin fallbackToDeadLetter="false"><redeliveryPolicyMap><redeliveryPolicyMap><redeliveryPolicyEntries>
		<redeliveryPolicy queue="work.>" maximumRedeliveries="-1" initialRedeliveryDelay="5000" redeliveryDelay="10000"/>
		<redeliveryPolicy queue="slow" useExponentialBackOff="true" backOffMultiplier="2" maximumRedeliveryDelay="60000"/>
		<redeliveryPolicy queue="once" maximumRedeliveries="0"/>
		</redeliveryPolicyEntries></redeliveryPolicyMap></redeliveryPolicyMap></redeliveryPlugin></plugins>`)
)

func TestOnlyActiveMQsPortsAreOpened(t *testing.T) {
	convertXML(t, broker("", connectors("nio://0.0.0.0:1?maximumConnections=10", "tcp://[::1]:2?maximumConnections=5&amp;novelty=1",
		"auto+nio://localhost:3?maximumConnections=1", "vm://a", "udp://0.0.0.0:4", "amqp://0.0.0.0:${port}", "stomp://0.0.0.0:99999"))).
		listensFor("openwire on 0.0.0.0:1 auto on 127.0.0.1:3 openwire on [::1]:2").has("openwire: 0.0.0.0:1", "max_connections: 16").
		says("not carried: transportConnector novelty", `no transport "udp"`, "stays closed: ${port} has no value")
}

func TestAnOptionWithNoValueIsNamed(t *testing.T) {
	convertXML(t, broker("", connectors("tcp://0.0.0.0:1?soTimeout=${wait}"))).listensFor("openwire on 0.0.0.0:1").says("not carried: transportConnector uri…${wait} has no value")
}

func TestABrokersNameIsSpelledAsActiveMQSpellsIt(t *testing.T) {
	convertXML(t, broker(`brokerName="hall 7"`, "")).has("broker_name: hall_7").says("broker_name: hall_7, since")
}

func TestLimits(t *testing.T) {
	usage := func(memory string) string {
		return broker("", `<systemUsage><systemUsage sendFailIfNoSpace="true"><memoryUsage><memoryUsage limit="`+memory+`"/></memoryUsage>
			<storeUsage><storeUsage limit="10 Gb"/></storeUsage></systemUsage></systemUsage>
			<plugins><timeStampingBrokerPlugin ttlCeiling="60000" zeroExpirationOverride="86400000"/></plugins>`)
	}
	convertXML(t, usage("1g")).has("when_full: refuse", "max_memory: 1 GiB", "max_disk: 10 GiB", "default_ttl: 1m", "max_ttl: 1m")
	convertXML(t, withPlugins(`<timeStampingBrokerPlugin ttlCeiling="60000" zeroExpirationOverride="86400000" futureOnly="true"/>`)).has("default_ttl: 1m").never("max_ttl:")
	convertXML(t, usage("20 mb")).never("max_memory:")
	convertXML(t, usage("plenty")).says(`not carried: memoryUsage limit: "plenty" is not a size`)
}

func TestCompositeDestinationsBecomeRoutes(t *testing.T) {
	convertXML(t, routed).has("use_virtual_topics: false", "{queue: '>', to: ['topic://tap.{name}.in']}",
		"{queue: only, forward_only: true}", "{queue: only, selector: a = 1, to: ['topic://t']}",
		"{queue: rest, selector: a = 1, to: ['queue://q'], forward_only: true}", "{queue: xpath, to: ['queue://x', 'queue://y']}").
		never("{queue: rest, forward_only", "VirtualTopic.Mirror", "loop.again").
		says("xml:5: not carried: compositeQueue…keeps a copy", "xml:6: not carried: compositeTopic…round for ever")
	convertXML(t, broker(`useMirroredQueues="true"`, "")).has("{queue: '>', to: ['topic://VirtualTopic.Mirror.{name}']}").never("use_virtual_topics")
}

func TestRoutesThatMissTheBrokersOwnCopiesAreNamed(t *testing.T) {
	const note = "for dead letters and the copies of a virtual topic"
	from := func(queue string) result {
		return convertXML(t, broker("", policyMap(`<policyEntry queue=">"><deadLetterStrategy><individualDeadLetterStrategy queuePrefix="DLQ."/></deadLetterStrategy></policyEntry>`)+
			`<destinationInterceptors><virtualDestinationInterceptor><virtualDestinations><virtualTopic name="T.>"/><compositeQueue name="`+queue+`">
			<forwardTo><topic physicalName="tap"/></forwardTo></compositeQueue></virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>`))
	}
	for _, queue := range []string{"ActiveMQ.DLQ", "DLQ.orders.eu", "Consumer.a.T.news"} {
		from(queue).says("xml:1: not carried: compositeQueue…" + note)
	}
	from("Consumer.a.other").never(note)
	convertXML(t, broker(`useMirroredQueues="true"`, "")).says("not carried: useMirroredQueues, " + note)
}

func TestPoliciesHoldWhatBothMapsSay(t *testing.T) {
	const forWork = "retry_on_reject: true, retry_first_delay: 5s, retry_delay: 10s, retry_multiplier: 1}"
	convertXML(t, retried).has("{queue: '>', on_rejected: drop}", "{queue: '*.urgent', prioritize: true, on_rejected: drop}",
		"{queue: work.>, "+forWork, "{queue: work.urgent, prioritize: true, "+forWork, "{queue: once}",
		"{queue: slow, retry_on_reject: true, max_retries: 6, retry_delay: 1s, retry_max_delay: 1m, retry_multiplier: 2}")
}

func TestPolicyEntries(t *testing.T) {
	entries := policyMap(`<policyEntry queue="idle" gcInactiveDestinations="true" inactiveTimoutBeforeGC="3000"/>
		<policyEntry topic="a/b"><deadLetterStrategy><individualDeadLetterStrategy topicSuffix=".dead"/></deadLetterStrategy></policyEntry>
		<policyEntry queue="s"><deadLetterStrategy><sharedDeadLetterStrategy><deadLetterQueue><queue physicalName="dead"/></deadLetterQueue></sharedDeadLetterStrategy></deadLetterStrategy></policyEntry>
		<policyEntry queue="d"><deadLetterStrategy><discarding/></deadLetterStrategy></policyEntry>
		<policyEntry topic="k" alwaysRetroactive="true"><subscriptionRecoveryPolicy><fixedCountSubscriptionRecoveryPolicy/></subscriptionRecoveryPolicy></policyEntry>
		<policyEntry queue="twice" queuePrefetch="1"/>
		<policyEntry queue="twice" queuePrefetch="2"/>`)
	convertXML(t, broker(`schedulePeriodForDestinationPurge="1000"`, entries+`<plugins><discardingDLQBrokerPlugin dropAll="false" dropOnly="x.y z\..* n[0-9]"/></plugins>`)).
		has("{queue: idle, delete_after_idle: 3s}", "{mqtt: a.b, dead_letter_queue: 'ActiveMQ.DLQ.Topic.{name}.dead'}", "{queue: s, dead_letter_queue: dead}",
			"{queue: d, on_expired: drop, on_rejected: drop}", "{topic: k, keep_last: 100, retroactive: true}", "{queue: twice, prefetch: 2}",
			"{queue: x.y, on_expired: drop, on_rejected: drop}", "{topic: z.*.>, on_expired: drop, on_rejected: drop}").
		says("xml:6: not carried: policyEntry…line 7 has an entry", "not carried: dropOnly n[0-9]")
	convertXML(t, broker("", entries)).never("delete_after_idle").says("ActiveMQ deletes nothing either")
}

// prefetches converts a map whose entries are numbered by their prefetch, and returns the number that the broker applies to a name.
func prefetches(t *testing.T, patterns ...string) func(name string) int {
	t.Helper()
	var entries string
	for i, pattern := range patterns {
		entries += fmt.Sprintf(`<policyEntry queue="%s" queuePrefetch="%d"/>`, pattern, i+1)
	}
	policies := convertXML(t, broker("", policyMap(entries))).group.Policies
	for i := range policies {
		policies[i].MaxDeliveries = policies[i].Prefetch
	}
	settings := node.SettingsOf(config.Group{Policies: policies})
	return func(name string) int { return settings.ForQueue(name).MaxDeliveries }
}

func TestActiveMQsChoiceOfEntryIsKept(t *testing.T) {
	// ActorMQ's own choice would be the second of each: it has more plain levels, or comes later.
	for name, patterns := range map[string][]string{"a.b.c": {"*.b.*", "a.*.c"}, "a.reply.x": {"*.reply.>", "a.>"}, "a": {"a", "a.>"}} {
		if got := prefetches(t, patterns...)(name); got != 1 {
			t.Errorf("of %v, %s gets entry %d", patterns, name, got)
		}
	}
}

func TestEveryNameGetsThePolicyOfTheEntryThatIsChosenForIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	name := func(levels ...string) string {
		parts := make([]string, 1+random.IntN(3))
		for i := range parts {
			parts[i] = levels[random.IntN(len(levels))]
		}
		return strings.Join(parts, ".")
	}
	for range 100 {
		var patterns []string
		var entries destinationMap[int]
		for i := range 6 {
			patterns = append(patterns, name("a", "b", "*")+[]string{"", ".>"}[random.IntN(2)])
			entries.add(entry[int]{pattern: message.QueueNamed(patterns[i]), value: i + 1})
		}
		applied := prefetches(t, patterns...)
		for range 50 {
			queue := name("a", "b", "c") + []string{"", ".a"}[random.IntN(2)]
			if want, _ := entries.choose(message.QueueNamed(queue)); applied(queue) != want {
				t.Fatalf("of %v, %s gets entry %d, want %d", patterns, queue, applied(queue), want)
			}
		}
	}
}
