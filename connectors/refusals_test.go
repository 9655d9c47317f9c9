package connectors_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/connectors/amqp"
	"actormq/connectors/conn"
	"actormq/connectors/conn/conntest"
	"actormq/connectors/mqtt"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/body/amqpdata"
	"actormq/internal/base/message"
)

func TestAGroupThatIsReloadingRefusesNoLoginForGood(t *testing.T) {
	for name, c := range map[string]struct{ want, never string }{
		"mqtt": {"\x00\x88", "\x86"}, "stomp": {"internal error", "password"}, "openwire": {"", "Exception"}, "amqp": {"amqp:connection:forced", "unauthorized"},
	} {
		broker := conntest.Simulate(t, actors.Settings{})
		broker.Refusal = actors.ErrInternal
		w := named(name).login(broker)
		if broker.Host.Run(time.Second); !w.Closed || !has(w, c.want) || has(w, c.never) {
			t.Errorf("%s: closed: %v, after %q", name, w.Closed, w.In)
		}
	}
}

func TestProtonIsGivenNoSASLOutcomeThatItWouldTakeAsFinal(t *testing.T) {
	broker := conntest.Simulate(t, actors.Settings{})
	broker.Refusal = actors.ErrInternal
	w := loginWith(amqp.New, []byte("AMQP\x03\x01\x00\x00"))(broker)
	init := amqpFrame(amqpdata.SASLInit, nil, func(w *amqpdata.Writer) { w.Symbol("ANONYMOUS") })
	w.In, init[5] = nil, 1
	if w.Send(init); !w.Closed || len(w.In) > 0 || broker.Logs.FilterField(zap.String("cause", "internal error")).Len() != 1 {
		t.Errorf("closed: %v, after %q", w.Closed, w.In)
	}
}

func TestARefusedFailoverClientIsKeptFromSpinning(t *testing.T) {
	broker, c := conntest.Simulate(t, actors.Settings{}), named("openwire")
	broker.Refusal = conn.ErrBadLogin
	w := c.login(broker)
	w.Send(c.subscribe) // the rest of what it replays
	if broker.Host.Run(1900 * time.Millisecond); w.Closed || !has(w, "SecurityException") {
		t.Errorf("closed: %v, after %q", w.Closed, w.In)
	}
	if broker.Host.Run(time.Second); !w.Closed || broker.Logs.Len() != 1 {
		t.Errorf("closed: %v, with the log %v", w.Closed, broker.Logs.All())
	}
}

func TestASendOfUnknownOutcomeIsNotRefused(t *testing.T) {
	refusals := map[string]string{"mqtt": "\x00\x07", "stomp": "receipt-id", "openwire": "Exception", "amqp": "\x00\x53\x25"}
	eachClient(t, func(t *testing.T, c client) {
		broker := conntest.Simulate(t, actors.Settings{})
		loginWith(mqtt.New, slices.Concat(mqttPacket(0x10, mqttText("MQTT"), "\x04\x00\x00\x00", mqttText("keeper")), mqttPacket(0x82, "\x00\x01", mqttText("t"), "\x01")))(broker)
		w := c.connect(broker)
		broker.Store.FailSyncs(errors.New("the disk is gone"))
		if w.Send(c.publish("m")); !w.Closed || has(w, refusals[c.name]) {
			t.Errorf("closed: %v, after %q", w.Closed, w.In)
		}
	})
}

func TestRefusedMQTTFiltersAreLoggedWithinABound(t *testing.T) {
	broker := conntest.Simulate(t, actors.Settings{Quota: actors.Quota{Subscriptions: 1}})
	w := named("mqtt").connect(broker)
	for i := range 100 {
		w.Send(mqttPacket(0x82, "\x00\x01\x00", mqttText(fmt.Sprint("$share/d/", i)), "\x01"))
	}
	lines := broker.Logs.FilterMessage("subscription refused").All()
	if len(lines) != 10 {
		t.Fatalf("got %d lines", len(lines))
	}
	if fields := lines[9].ContextMap(); fields["client"] == "" || !strings.HasPrefix(fmt.Sprint(fields["filter"], fields["cause"]), "$share/d/") {
		t.Errorf("got %v", fields)
	}
}

func TestAnAMQPSubscriptionIsFreeOnceItsHolderHasHungUp(t *testing.T) {
	attach := amqpFrame(amqpdata.Attach, nil, func(w *amqpdata.Writer) {
		w.String("durable")
		w.Uint(1)
		w.Bool(true)
		w.Skip(2)
		source := w.Fields(amqpdata.Source)
		w.String(topic.String())
		w.Uint(2)
		w.Close(source)
	})
	broker, c := conntest.Simulate(t, actors.Settings{}), named("amqp")
	holder, rival := c.connect(broker, attach), c.connect(broker, attach)
	if broker.Host.Run(2 * time.Second); !has(rival, "amqp:resource-locked") {
		t.Errorf("while it is held, got %q", rival.In)
	}
	successor := c.connect(broker, attach)
	holder.HangUp() // the broker hears of it only now
	if broker.Host.Run(2 * time.Second); !has(successor, topic.String()) || has(successor, "amqp:resource-locked") {
		t.Errorf("got %q", successor.In)
	}
}

func TestADuplicateOfAConsumerThatStaysSilentIsDeadLettered(t *testing.T) {
	broker, c, queue := conntest.Simulate(t, actors.Settings{}), named("openwire"), message.QueueNamed("q")
	consumer, m := codec.ID{Kind: codec.TypeConsumerID, Connection: "ID:c"}, jmsMessage("in doubt")
	m.To, m.ID = queue, codec.MessageID{Producer: codec.ID{Kind: codec.TypeProducerID, Connection: "ID:p"}, Sequence: 1}
	consume := commands(&codec.ConsumerInfo{Consumer: consumer, From: queue, Prefetch: 1})
	c.connect(broker, commands(m), consume).HangUp()
	dead := c.connect(broker, commands(&codec.ConsumerInfo{Consumer: consumer, From: message.QueueNamed("ActiveMQ.DLQ"), Prefetch: 1}))
	c.connect(broker, consume).Send(commands(&codec.MessageAck{
		Consumer: consumer, Kind: codec.AckPoison, First: m.ID, Last: m.ID, Count: 1,
		Cause: codec.Exception{Class: "java.lang.Throwable", Text: "Suppressing duplicate delivery on connection"},
	}))
	if broker.Host.Run(9 * time.Second); has(dead, "in doubt") {
		t.Error("it was not held")
	}
	if broker.Host.Run(2 * time.Second); !has(dead, "in doubt") {
		t.Error("it is held for good")
	}
}
