package connectors_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/connectors/conn/conntest"
	"actormq/connectors/mqtt"
	"actormq/connectors/stomp"
)

func limited(t *testing.T, limits actors.Limits) *conntest.Simulation {
	return conntest.Simulate(t, actors.Settings{Limits: limits})
}

func mqttConnect(level, keepAlive byte, clientID string) []byte {
	properties := ""
	if level == 5 {
		properties = "\x00"
	}
	return mqttPacket(0x10, mqttText("MQTT"), string([]byte{level, 2, 0, keepAlive}), properties, mqttText(clientID))
}

func TestAMessageOverTheSizeLimitIsRefusedForGood(t *testing.T) {
	answers := map[string]string{"mqtt": "\x00\x07\x99", "stomp": "ERROR", "openwire": "MessageFormatException", "amqp": "amqp:link:message-size-exceeded"}
	eachClient(t, func(t *testing.T, c client) {
		for _, size := range []int{1001, 1 << 20} { // the second is refused before all of it has come
			broker := limited(t, actors.Limits{MessageBytes: 1000})
			reader, w := named("stomp").connect(broker, named("stomp").subscribe), c.connect(broker)
			w.Send(c.publish(strings.Repeat("x", size)))
			if !has(w, answers[c.name]) || !has(w, "may have 1000 bytes") || w.Closed != (c.name == "stomp") || len(reader.In) > 0 {
				t.Errorf("%d bytes: closed: %v, after %.300q", size, w.Closed, w.In)
			}
			if broker.Logs.Len() != 1 || broker.Logs.FilterMessage("send refused").FilterField(zap.String("reason", "too-large")).Len() != 1 {
				t.Errorf("%d bytes: logged %v", size, broker.Logs.All())
			}
			if c.connect(broker, c.publish(strings.Repeat("y", 900))); !has(reader, "yyy") {
				t.Error("a smaller one did not pass")
			}
		}
	})
}

func TestAClientIsSlowedToItsRateAndNobodyElseIs(t *testing.T) {
	eachClient(t, func(t *testing.T, c client) {
		broker := limited(t, actors.Limits{MessagesPerSecond: 10})
		reader, w := named("stomp").connect(broker, named("stomp").subscribe), c.connect(broker)
		arrived := func() int { return bytes.Count(reader.In, []byte("hasty")) }
		var frames []byte
		for range 100 {
			if c.name == "openwire" { // without an id, so that none is a repeat
				m := jmsMessage("hasty")
				m.ID.Sequence = 0
				frames = append(frames, commands(m)...)
			} else {
				frames = append(frames, c.publish("hasty")...)
			}
		}
		w.Send(frames)
		if broker.Host.Run(2 * time.Second); arrived() < 29 || arrived() > 32 {
			t.Errorf("%d came in 2 s", arrived())
		}
		if named("stomp").connect(broker, stompSend("calm")); !has(reader, "calm") {
			t.Error("another client was slowed")
		}
		broker.Identity.Group.Configure(actors.Settings{})
		if broker.Host.Run(time.Second); arrived() != 100 || w.Closed {
			t.Errorf("%d came once the limit was lifted; closed: %v", arrived(), w.Closed)
		}
	})
}

func TestMQTT5IsToldItsLimitsAndHeldToThem(t *testing.T) {
	broker := limited(t, actors.Limits{MessageBytes: 1000, KeepAlive: 10 * time.Second, ReceiveMaximum: 2})
	connect := func(keepAlive byte, id string) *conntest.Wire {
		return loginWith(mqtt.New, mqttConnect(5, keepAlive, id))(broker)
	}
	silent, modest := connect(0, "silent"), connect(9, "modest")
	if !has(silent, "\x13\x00\x0a") || !has(silent, "\x21\x00\x02") || !has(silent, "\x27\x00\x00\x03\xe8") || has(modest, "\x13\x00") {
		t.Fatalf("told % x, and % x", silent.In, modest.In)
	}
	once := func(id string) []byte { return mqttPacket(0x34, mqttText("t"), id, "\x00m") }
	for range 3 {
		modest.Send(slices.Concat(mqttPublish("m"), once("\x00\x01"), once("\x00\x01")))
		modest.Send(mqttPacket(0x62, "\x00\x01"))
	}
	if modest.Send(slices.Concat(once("\x00\x01"), once("\x00\x02"))); modest.Closed {
		t.Fatalf("closed within its window, after %q", modest.In)
	}
	if modest.Send(mqttPublish("m")); !modest.Closed || !has(modest, "\x93") {
		t.Errorf("closed: %v, after %q", modest.Closed, modest.In)
	}
	if broker.Host.Run(14 * time.Second); silent.Closed {
		t.Error("closed too soon")
	}
	if broker.Host.Run(5 * time.Second); !silent.Closed {
		t.Error("a silent client was not closed")
	}
}

func TestTheOtherProtocolsMeetTheLongestKeepAlive(t *testing.T) {
	broker := limited(t, actors.Limits{KeepAlive: 5 * time.Second})
	for keepAlive, code := range map[byte]string{0: "\x02", 5: "\x00", 6: "\x02"} {
		if w := loginWith(mqtt.New, mqttConnect(4, keepAlive, "old"))(broker); string(w.In) != "\x20\x02\x00"+code {
			t.Errorf("MQTT 3 with %d s: got % x", keepAlive, w.In)
		}
	}
	text, binary := loginWith(stomp.New, []byte("CONNECT\naccept-version:1.2\n\n\x00"))(broker), named("amqp").login(broker)
	if broker.Host.Run(13 * time.Second); !has(text, "heart-beat:0,5000") || !text.Closed || !has(binary, "\x70\x00\x00\x13\x88") || !binary.Closed {
		t.Errorf("STOMP: %v, %q; AMQP: %v, %q", text.Closed, text.In, binary.Closed, binary.In)
	}
}
