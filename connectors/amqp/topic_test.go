package amqp_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/Azure/go-amqp"

	"actormq/internal/testkit/brokertest"
)

func TestTopics(t *testing.T) {
	runAll(t, "", []testCase{{"addresses", testAddresses}, {"no-local", testNoLocal}, {"durable", testDurable}, {"shared", testShared}})
}

func testAddresses(t *testing.T, b *brokertest.Broker) {
	c := dial(t, b.AMQP, nil)
	byPrefix, byCapability := c.receiver("topic://news.>", nil), c.receiver("news.a", &amqp.ReceiverOptions{SourceCapabilities: []string{"topic"}})
	c.send("news.a", "queued")
	c.send("topic://news.a", "a")
	must(t, c.sender("news.a", &amqp.SenderOptions{TargetCapabilities: []string{"topic"}}).Send(c.ctx, durable("b"), nil))
	c.take(byPrefix, "a", "b")
	c.take(byCapability, "a", "b")
	c.holds("news.a", "queued")
}

func testNoLocal(t *testing.T, b *brokertest.Broker) {
	options := &amqp.ConnOptions{ContainerID: "one program"}
	c, other := dial(t, b.AMQP, options), dial(t, b.AMQP, options)
	r := c.receiver("topic://local", &amqp.ReceiverOptions{Filters: []amqp.LinkFilter{amqp.NewLinkFilter("no-local", 0x468c00000003, "NoLocalFilter{}")}})
	c.send("topic://local", "own")
	other.send("topic://local", "other")
	c.take(r, "other")
}

func subscription(name string, capabilities ...string) *amqp.ReceiverOptions {
	return &amqp.ReceiverOptions{Name: name, SourceDurability: amqp.DurabilityUnsettledState, SourceExpiryPolicy: amqp.ExpiryPolicyNever, SourceCapabilities: capabilities}
}

func testDurable(t *testing.T, b *brokertest.Broker) {
	const topic = "topic://durable"
	app := &amqp.ConnOptions{ContainerID: "app"}
	first, second, stranger := dial(t, b.AMQP, app), dial(t, b.AMQP, app), dial(t, b.AMQP, nil)
	first.receiver(topic, subscription("s"))
	_, err := second.session.NewReceiver(second.ctx, topic, subscription("s"))
	refused(t, err, amqp.ErrCondResourceLocked)
	must(t, first.session.Close(first.ctx))

	stranger.send(topic, "while away")
	theirs := stranger.receiver(topic, subscription("s"))
	r := second.receiver("", subscription("s")) // by name alone
	second.take(r, "while away")
	must(t, r.Close(second.ctx)) // which unsubscribes

	stranger.send(topic, "unsubscribed")
	r = second.receiver(topic, subscription("s"))
	stranger.send(topic, "anew")
	second.take(r, "anew")
	stranger.take(theirs, "unsubscribed", "anew")
}

func listsSubscriber(t *testing.T, b *brokertest.Broker, search string) bool {
	reply, err := http.Get(b.URL() + "/api/v1/subscribers?search=" + search)
	must(t, err)
	defer reply.Body.Close()
	var page struct{ Items []json.RawMessage }
	must(t, json.NewDecoder(reply.Body).Decode(&page))
	return len(page.Items) > 0
}

func testShared(t *testing.T, b *brokertest.Broker) {
	const topic = "topic://shared"
	for _, durability := range []amqp.Durability{amqp.DurabilityNone, amqp.DurabilityUnsettledState} {
		join := func(name string) (*client, *amqp.Receiver) {
			c, options := dial(t, b.AMQP, nil), subscription(name, "shared", "global")
			options.SourceDurability, options.Credit = durability, -1
			return c, c.receiver(topic, options)
		}
		one, first := join("workers|global")
		two, second := join("workers|global2")
		one.send(topic, "a", "b", "c")
		must(t, first.IssueCredit(1))
		one.take(first, "a")
		must(t, first.Close(one.ctx))
		must(t, second.IssueCredit(1))
		two.take(second, "b")
		must(t, two.conn.Close())
		if durability == amqp.DurabilityNone { // the connection's end is not confirmed
			brokertest.Eventually(t, "the subscription has ended", func() bool { return !listsSubscriber(t, b, "workers") })
		}

		three, third := join("workers|global")
		one.send(topic, "d")
		must(t, third.IssueCredit(2))
		if durability != amqp.DurabilityNone {
			three.take(third, "c")
		}
		three.take(third, "d")
		must(t, third.Close(three.ctx))
	}
}

func TestWhatWasConfirmedSurvivesAKill(t *testing.T) {
	t.Parallel()
	b, app := brokertest.Start(t), &amqp.ConnOptions{ContainerID: "app"}
	c := dial(t, b.AMQP, app)
	c.receiver("topic://t", subscription("s"))
	c.send("topic://t", "published")
	c.send("q", "settled", "unsettled", "waiting")
	c.post("q", &amqp.Message{Value: "not durable"})
	r := c.receiver("q", &amqp.ReceiverOptions{SettlementMode: amqp.ReceiverSettleModeSecond.Ptr()})
	c.take(r, "settled")
	c.next(r, "unsettled")

	b.Restart()
	c = dial(t, b.AMQP, app)
	c.take(c.receiver("topic://t", subscription("s")), "published")
	r = c.receiver("q", nil)
	m := c.next(r, "unsettled")
	same(t, "flagged as a repeat", m.Header.DeliveryCount > 0 && !m.Header.FirstAcquirer, true)
	must(t, r.Close(c.ctx))
	c.holds("q", "unsettled", "waiting")

	r = c.receiver("q", nil)
	same(t, "the exit status", b.Stop(), 0)
	_, err := r.Receive(c.ctx, nil)
	refused(t, err, amqp.ErrCondConnectionForced)
}
