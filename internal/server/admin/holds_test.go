package admin_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"actormq/actors"
	"actormq/internal/server/admin"
	"actormq/internal/testkit/brokertest"
	"actormq/sim/wire"
	"actormq/supervisor"
)

// awaitAlarm waits for an alarm of a kind whose text holds some words.
func (b *broker) awaitAlarm(kind, words string) (found *admin.Alarm) {
	b.Helper()
	brokertest.Eventually(b.T, "an alarm says "+words, func() bool {
		for _, alarm := range get[admin.Overview](b, "/overview").Alarms {
			if alarm.Kind == kind && strings.Contains(alarm.Text, words) {
				found = alarm
			}
		}
		return found != nil
	})
	return found
}

func TestAHoldIsExplainedEverywhere(t *testing.T) {
	b := start(t, `policies: [{queue: "orders.>", max_count: 2, max_age: 1h}, {subscriber: "sleep*", max_count: 1}]`)
	b.send(to("orders.eu"), "1", "2")
	b.stomp("scheduler").say("SEND\ndestination:/queue/orders.eu\npersistent:true\nAMQ_SCHEDULED_DELAY:1")
	const cause = ": queue://orders.eu holds 2 messages, and its max_count is 2 messages, from the policy for queue orders.>."
	b.awaitAlarm("scheduled-held", "the due scheduled messages of 1 destination (queue://orders.eu)"+cause)

	shop := b.stomp("shop")
	shop.say("BEGIN\ntransaction:t")
	shop.say("SEND\ndestination:/queue/orders.eu\ntransaction:t")
	shop.say("COMMIT\ntransaction:t\nreceipt:r")
	alarm := b.awaitAlarm("producers-held", "1 producer (shop, in a transaction) and the due")
	same(t, "its page", alarm.Link, "#/browse?address=queue%3A%2F%2Forders.eu&in=default")
	contains(t, alarm.Cure, "purge", "max_count")
	same(t, "on the client", get[actors.ClientInfo](b, "/client", "name", "shop").Hold.Text, "A limit is holding back 1 producer (shop, in a transaction)"+cause)
	queue := b.backlog("orders.eu")
	same(t, "on the queue", queue.Holds[0].Text, alarm.Text)
	same(t, "its limits", *queue.Limits, actors.BacklogLimits{
		Policy: "queue: orders.>", MaxCount: 2, MaxAgeMillis: 3_600_000, WhenFull: "hold", DiskQuota: queue.Limits.DiskQuota,
	})
	same(t, "messages in", get[admin.Overview](b, "/overview").Totals.MessagesIn, 3)

	b.away("sleeper", "t")
	b.send(to("topic://t"), "1")
	must(b.device("sensor").Write(wire.AppendPublish(nil, wire.Header{QoS: 1, ID: 1}, "t", nil)))
	b.awaitAlarm("producers-held", "(sensor): session://sleeper holds 1 message, and its max_count is 1 message, from the policy for subscriber sleep*.")

	b.act("purge", "orders.eu", "")
	shop.hear("RECEIPT")
	same(t, "once there is room", get[actors.ClientInfo](b, "/client", "name", "shop").Hold, nil)
}

func TestAHoldAtAQuotaOrARateLeadsToTheGroupsSettings(t *testing.T) {
	b := start(t, "quota: {max_disk: 4KiB}\nlimits: {max_byte_rate: 8KiB, max_message_rate: 1000}")
	b.send(to("q"), strings.Repeat("x", 3000))
	b.stomp("shop").say("SEND\ndestination:/queue/q\npersistent:true\nlarge:%s", strings.Repeat("x", 2000))
	alarm := b.awaitAlarm("producers-held", "KiB on disk, and its quota max_disk is 4.0 KiB.")
	same(t, "its page", alarm.Link+" "+alarm.Client, "#/group?name=default&show=quotas shop")
	same(t, "on the queue", b.backlog("q").Holds[0].Limit, "max_disk")

	must(fmt.Fprintf(b.stomp("loud"), "SEND\ndestination:/topic/t\n\n%s\x00", strings.Repeat("x", 1<<20)))
	var hold *actors.HoldInfo
	brokertest.Eventually(t, "it is over its rate", func() bool {
		hold = get[actors.ClientInfo](b, "/client", "name", "loud").Hold
		return hold != nil
	})
	contains(t, hold.Text+hold.Cure, "max_byte_rate of each client, which is 8.0 KiB a second", "limits.max_byte_rate")
}

func TestTheOldestMessagesAgeIsAMetric(t *testing.T) {
	b := start(t, "")
	b.away("sleeper", "t")
	b.send(to("topic://t"), "x")
	b.send(to("q"), "x")
	b.restart()
	const queue, subscriber = `actormq_queue_oldest_message_age_seconds{group="default",queue="q"} `, `subscriber_oldest_message_age_seconds{group="default",subscriber="session://sleeper"} `
	served := b.expect(http.StatusOK, "GET /metrics", "")
	contains(t, served, queue, subscriber)
	same(t, "an age of 0", strings.Contains(served, queue+"0\n") || strings.Contains(served, subscriber+"0\n"), false)
	b.act("purge", "q", "")
	contains(t, b.expect(http.StatusOK, "GET /metrics", ""), queue+"0\n")
}

func TestDeadLetterQueuesCanBeListedAlone(t *testing.T) {
	b := start(t, `policies: [{queue: q, dead_letter_queue: "failed.{name}"}]`)
	for _, name := range []string{"q", "failed.q", "ActiveMQ.DLQ"} {
		b.send(to(name), "x")
	}
	list := get[admin.List[actors.BacklogInfo]](b, "/queues", "state", "dead-letters")
	same(t, "those listed", fmt.Sprintln(list.Total, list.Items[0].Name, list.Items[1].Name), "2 ActiveMQ.DLQ failed.q\n")
}

func TestActorsAreFoundAsInOtherLists(t *testing.T) {
	b := start(t, "")
	b.send(to("Orders.EU"), "x")
	b.stomp("Billing")
	for search, want := range map[string]string{"orders.eu": "Orders.EU  queue", "ORDERS/eu": "Orders.EU  queue", "billing": `client="Billing" group=default from 127.0.0.1:`} {
		brokertest.Eventually(t, search+" is found", func() bool {
			return strings.Contains(b.expect(http.StatusOK, "GET "+query("/actors", "search", search, "format", "text"), ""), want)
		})
	}
	same(t, "whose it is", get[supervisor.Node](b, "/actors", "path", "/connections").Children[0].Client.Protocol, "stomp")
}
