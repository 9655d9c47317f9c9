package amqp_test

import (
	"bytes"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"actormq/internal/base/body/amqpdata"
	"actormq/internal/testkit/brokertest"
)

const policies = `
policies:
  - {queue: full.refuse, max_count: 1, when_full: refuse}
  - {queue: full.hold, max_count: 1}
  - {queue: ranked, prioritize: true}
`

func TestQueues(t *testing.T) {
	runAll(t, policies, []testCase{
		{"outcomes", testOutcomes}, {"dead letters", testDeadLetters}, {"many in flight", testManyInFlight},
		{"presettled", testPresettled}, {"frames", testLargeMessages}, {"credit", testCredit}, {"selector", testSelector},
		{"browse", testBrowse}, {"relay", testRelay}, {"dynamic", testDynamic}, {"refusals", testRefusals},
		{"held producer", testHeldProducer}, {"groups", testGroups}, {"schedule", testSchedule}, {"priority", testPriority},
		{"heartbeats", testHeartbeats}, {"exclusive", testExclusive},
	})
}

func testOutcomes(t *testing.T, b *brokertest.Broker) {
	c := dial(t, b.AMQP, nil)
	c.send("outcomes", "m")
	r := c.receiver("queue://outcomes", nil)
	again := func(count uint32, first bool) *amqp.Message {
		m := c.next(r, "m")
		same(t, "the header", *m.Header, amqp.MessageHeader{Durable: true, Priority: 4, DeliveryCount: count, FirstAcquirer: first})
		return m
	}
	must(t, r.ReleaseMessage(c.ctx, again(0, true)))
	must(t, r.ModifyMessage(c.ctx, again(0, false), nil))
	must(t, r.ModifyMessage(c.ctx, again(0, false), &amqp.ModifyMessageOptions{DeliveryFailed: true}))
	again(1, false)
	for _, leave := range []func() error{
		func() error { return r.Close(c.ctx) }, func() error { return c.session.Close(c.ctx) }, func() error { return c.conn.Close() },
	} {
		must(t, leave()) // in good order, which counts no delivery
		c = dial(t, b.AMQP, nil)
		r = c.receiver("outcomes", nil)
		again(1, false)
	}
	must(t, r.Close(c.ctx))
	dying := dialRaw(t, b.AMQP, 0)
	dying.attachReceiver(0, "outcomes")
	dying.flow(wideOpen, 0, 0, 1, false)
	dying.expect(amqpdata.Transfer)
	must(t, dying.conn.Close())
	r = c.receiver("outcomes", nil)
	must(t, r.AcceptMessage(c.ctx, again(2, false)))
	must(t, r.Close(c.ctx))
	c.holds("outcomes")
}

func testDeadLetters(t *testing.T, b *brokertest.Broker) {
	c := dial(t, b.AMQP, nil)
	rejected, expired, past := durable("rejected"), durable("expired"), time.UnixMilli(1000)
	rejected.ApplicationProperties = map[string]any{"kept": uint16(7)}
	expired.Properties = &amqp.MessageProperties{AbsoluteExpiryTime: &past, MessageID: "mine"}
	c.post("doomed", rejected, durable("unwanted"))
	r, dead := c.receiver("doomed", nil), c.receiver("ActiveMQ.DLQ", &amqp.ReceiverOptions{Credit: 10})
	must(t, r.RejectMessage(c.ctx, c.next(r, "rejected"), &amqp.Error{Condition: "app:bad", Description: "no such order"}))
	m := c.next(dead, "rejected")
	same(t, "the properties", m.ApplicationProperties, map[string]any{
		"kept": uint16(7), "dlqDeliveryFailureCause": "app:bad: no such order", "originalDestination": "queue://doomed",
	})
	same(t, "the origin", m.Annotations["x-opt-original-destination"], any("queue://doomed"))
	must(t, r.ModifyMessage(c.ctx, c.next(r, "unwanted"), &amqp.ModifyMessageOptions{UndeliverableHere: true}))
	c.next(dead, "unwanted")
	c.post("doomed", expired)
	m = c.next(dead, "expired")
	same(t, "its properties", *m.Properties, amqp.MessageProperties{MessageID: "mine"})
	same(t, "its expiry", m.ApplicationProperties["originalExpiration"], any(int64(1000)))
}

func testManyInFlight(t *testing.T, b *brokertest.Broker) {
	const count = 5200 // past both the broker's credit and go-amqp's session window
	c := dial(t, b.AMQP, nil)
	s := c.sender("many", nil)
	var receipts []amqp.SendReceipt
	for i := range count {
		receipt, err := s.SendWithReceipt(c.ctx, durable(strconv.Itoa(i)), nil)
		must(t, err)
		receipts = append(receipts, receipt)
	}
	r := c.receiver("many", &amqp.ReceiverOptions{Credit: 2 * count})
	for i := range receipts {
		state, err := receipts[i].Wait(c.ctx)
		must(t, err)
		same(t, "the outcome", state, amqp.DeliveryState(&amqp.StateAccepted{}))
		c.take(r, strconv.Itoa(i))
	}
}

func testPresettled(t *testing.T, b *brokertest.Broker) {
	c := dial(t, b.AMQP, nil)
	s := c.sender("presettled", &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeSettled.Ptr()})
	must(t, s.Send(c.ctx, durable("a"), nil))
	r := c.receiver("presettled", &amqp.ReceiverOptions{RequestedSenderSettleMode: amqp.SenderSettleModeSettled.Ptr()})
	c.next(r, "a")
	must(t, r.Close(c.ctx))
	s = c.sender("presettled", &amqp.SenderOptions{RequestedReceiverSettleMode: amqp.ReceiverSettleModeSecond.Ptr()})
	must(t, s.Send(c.ctx, durable("b"), nil))
	c.holds("presettled", "b")
}

func testLargeMessages(t *testing.T, b *brokertest.Broker) {
	data := bytes.Repeat([]byte("0123456789abcdefg"), 200_000)
	c := dial(t, b.AMQP, &amqp.ConnOptions{MaxFrameSize: 512})
	c.post("large", amqp.NewMessage(data), amqp.NewMessage(data[:470]))
	_, err := c.receiver("large", &amqp.ReceiverOptions{MaxMessageSize: 1000}).Receive(c.ctx, nil)
	refused(t, err, amqp.ErrCondMessageSizeExceeded)
	r := c.receiver("large", &amqp.ReceiverOptions{Credit: 2})
	for _, want := range [][]byte{data, data[:470]} {
		m, err := r.Receive(c.ctx, nil)
		must(t, err)
		same(t, "the body", m.GetData(), want)
	}
}

func testCredit(t *testing.T, b *brokertest.Broker) {
	c := dial(t, b.AMQP, nil)
	c.send("credit", "a", "b")
	r := c.receiver("credit", &amqp.ReceiverOptions{Credit: -1})
	must(t, r.IssueCredit(1))
	c.take(r, "a")
	c.holds("credit", "b")
	must(t, r.IssueCredit(5))
	c.send("credit", "c")
	c.take(r, "c")
	must(t, r.DrainCredit(c.ctx, nil))
	c.holds("credit")
	c.send("credit", "d")
	must(t, r.IssueCredit(1))
	c.take(r, "d")
}

func selecting(condition string) *amqp.ReceiverOptions {
	return &amqp.ReceiverOptions{Filters: []amqp.LinkFilter{amqp.NewSelectorFilter(condition), amqp.NewLinkFilter("unknown", 99, "x")}}
}

func testSelector(t *testing.T, b *brokertest.Broker) {
	c := dial(t, b.AMQP, nil)
	wanted, subject := durable("wanted"), "order"
	wanted.ApplicationProperties = map[string]any{"color": "red", "size": uint8(200), "urgent": true}
	wanted.Properties = &amqp.MessageProperties{Subject: &subject, CorrelationID: "c1", MessageID: uint64(5)}
	c.post("selected", durable("other"), wanted)
	const condition = "color = 'red' AND size > 199 AND urgent AND JMSType = 'order' AND JMSCorrelationID = 'c1' AND JMSMessageID = 'ID:AMQP_ULONG:5'"
	r := c.receiver("selected", selecting(condition))
	same(t, "the selector in effect", r.LinkSourceFilterValue("apache.org:selector-filter:string"), any(condition))
	same(t, "the unknown filter", r.LinkSourceFilterValue("unknown"), nil)
	c.take(r, "wanted")
	c.holds("selected", "other")
}

func testBrowse(t *testing.T, b *brokertest.Broker) {
	c := dial(t, b.AMQP, nil)
	c.send("browsed", "a", "b")
	c.take(c.receiver("browsed", &amqp.ReceiverOptions{SourceDistributionMode: amqp.SourceDistributionModeCopy}), "a", "b")
	c.holds("browsed", "a", "b")
}

func addressed(to, text string) *amqp.Message {
	m := durable(text)
	m.Properties = &amqp.MessageProperties{To: &to}
	return m
}

func testRelay(t *testing.T, b *brokertest.Broker) {
	c := dial(t, b.AMQP, nil)
	topic, relay := c.receiver("topic://relayed", nil), c.sender("", nil)
	annotated := addressed("relayed", "annotated")
	annotated.Annotations = amqp.Annotations{"x-opt-jms-dest": int8(1)}
	refused(t, relay.Send(c.ctx, durable("nowhere"), nil), amqp.ErrCondInvalidField)
	for _, m := range []*amqp.Message{addressed("relayed", "queued"), annotated, addressed("relayed,topic://relayed", "both")} {
		must(t, relay.Send(c.ctx, m, nil))
	}
	c.take(topic, "annotated", "both")
	c.holds("relayed", "queued", "both")
}

func testDynamic(t *testing.T, b *brokertest.Broker) {
	asker, server := dial(t, b.AMQP, nil), dial(t, b.AMQP, nil)
	replies := asker.receiver("", &amqp.ReceiverOptions{DynamicAddress: true})
	s := server.sender(replies.Address(), nil)
	must(t, s.Send(server.ctx, durable("reply"), nil))
	asker.take(replies, "reply")
	_, err := server.session.NewReceiver(server.ctx, replies.Address(), nil)
	refused(t, err, amqp.ErrCondInvalidField)
	must(t, replies.Close(asker.ctx))
	refused(t, s.Send(server.ctx, durable("late"), nil), amqp.ErrCondNotFound)

	s = asker.sender("", &amqp.SenderOptions{DynamicAddress: true, TargetCapabilities: []string{"temporary-topic"}})
	first, second := asker.receiver(s.Address(), nil), asker.receiver(s.Address(), nil)
	must(t, s.Send(asker.ctx, durable("all"), nil))
	asker.take(first, "all")
	asker.take(second, "all")
}

func testRefusals(t *testing.T, b *brokertest.Broker) {
	c := dial(t, b.AMQP, nil)
	_, err := c.session.NewReceiver(c.ctx, "q", selecting("color ="))
	refused(t, err, amqp.ErrCondInvalidField)
	_, err = c.session.NewSender(c.ctx, "topic://a.>.b", nil)
	refused(t, err, amqp.ErrCondInvalidField)
	_, err = c.session.NewReceiver(c.ctx, "", nil)
	refused(t, err, amqp.ErrCondNotFound)

	s, crowded := c.sender("full.refuse", nil), durable("crowded")
	crowded.ApplicationProperties = make(map[string]any)
	for i := range 1001 {
		crowded.ApplicationProperties[fmt.Sprint("p", i)] = true
	}
	refused(t, s.Send(c.ctx, crowded, nil), amqp.ErrCondResourceLimitExceeded)
	refused(t, s.Send(c.ctx, &amqp.Message{Format: 7, Value: "x"}, nil), amqp.ErrCondNotImplemented)
	must(t, s.Send(c.ctx, durable("fits"), nil))
	refused(t, s.Send(c.ctx, durable("over"), nil), amqp.ErrCondResourceLimitExceeded)
	c.take(c.receiver("full.refuse", nil), "fits")
}

// A connection whose send waits at a limit can still attach the consumer that makes room.
func testHeldProducer(t *testing.T, b *brokertest.Broker) {
	c := dial(t, b.AMQP, nil)
	s := c.sender("full.hold", nil)
	must(t, s.Send(c.ctx, durable("a"), nil))
	receipt, err := s.SendWithReceipt(c.ctx, durable("b"), nil)
	must(t, err)
	c.take(c.receiver("full.hold", nil), "a", "b")
	_, err = receipt.Wait(c.ctx)
	must(t, err)
}

func testGroups(t *testing.T, b *brokertest.Broker) {
	c := dial(t, b.AMQP, nil)
	receivers := map[string]*amqp.Receiver{}
	for _, group := range []string{"x", "y"} {
		receivers[group] = c.receiver("grouped", &amqp.ReceiverOptions{Credit: 10, Filters: []amqp.LinkFilter{amqp.NewSelectorFilter("JMSXGroupID = '" + group + "'")}})
	}
	for _, group := range []string{"y", "x", "y"} {
		m := durable(group)
		m.Properties = &amqp.MessageProperties{GroupID: &group}
		c.post("grouped", m)
		c.take(receivers[group], group)
	}
}

func testSchedule(t *testing.T, b *brokertest.Broker) {
	c := dial(t, b.AMQP, nil)
	never, soon, repeated := durable("never"), durable("soon"), durable("repeated")
	due := time.Now().Add(100 * time.Millisecond).UnixMilli()
	never.Annotations = amqp.Annotations{"x-opt-delivery-delay": int64(3_600_000)}
	soon.Annotations = amqp.Annotations{"x-opt-delivery-time": due}
	repeated.Annotations = amqp.Annotations{"x-opt-delivery-period": int64(1), "x-opt-delivery-repeat": int32(1)}
	c.post("scheduled", never, soon)
	r := c.receiver("scheduled", nil)
	c.take(r, "soon")
	same(t, "it waited", time.Now().UnixMilli() >= due, true)
	c.post("scheduled", repeated)
	c.take(r, "repeated", "repeated")
}

func testPriority(t *testing.T, b *brokertest.Broker) {
	c := dial(t, b.AMQP, nil)
	urgent := &amqp.Message{Header: &amqp.MessageHeader{Priority: 200, TTL: time.Hour}, Value: "urgent"}
	c.post("ranked", durable("usual"), urgent)
	header := c.next(c.receiver("ranked", nil), "urgent").Header
	if header.Priority != 9 || header.Durable || header.TTL > time.Hour || header.TTL < 59*time.Minute {
		t.Fatalf("the header is %+v", header)
	}
}

func testHeartbeats(t *testing.T, b *brokertest.Broker) {
	r := dialRaw(t, b.AMQP, 40)
	for range 3 {
		same(t, "an empty frame", len(r.frame()), 8)
	}
}

func testExclusive(t *testing.T, b *brokertest.Broker) {
	c := dial(t, b.AMQP, nil)
	only, standby := c.receiver("exclusive?consumer.exclusive=true", nil), c.receiver("exclusive", nil)
	c.send("exclusive", "a", "b", "c")
	c.take(only, "a", "b", "c")
	must(t, only.Close(c.ctx))
	c.send("exclusive", "d")
	c.take(standby, "d")
}
