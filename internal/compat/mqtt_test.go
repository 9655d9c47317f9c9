package compat

import (
	"bytes"
	"io"
	"math"
	"net"

	"github.com/eclipse/paho.golang/packets"
)

// mqttClient speaks MQTT 5 a packet at a time, so that it can leave a handshake half done.
type mqttClient struct {
	*world
	socket  net.Conn
	resumed bool
}

// session is the CONNECT of a session that never expires.
func session(id string) *packets.Connect {
	return &packets.Connect{
		ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: id,
		Properties: &packets.Properties{SessionExpiryInterval: new(uint32(math.MaxUint32))},
	}
}

func (w *world) mqtt(connect *packets.Connect) *mqttClient {
	w.Helper()
	c := &mqttClient{world: w, socket: w.dial(w.broker.MQTT)}
	answer := ask[*packets.Connack](c, connect)
	w.equal("CONNACK's reason", answer.ReasonCode, byte(0))
	c.resumed = answer.SessionPresent
	return c
}

func (w *world) resume(id string) *mqttClient {
	w.Helper()
	c := w.mqtt(session(id))
	w.equal("the session is present", c.resumed, true)
	return c
}

func next[T packets.Packet](c *mqttClient) T {
	c.Helper()
	packet, err := packets.ReadPacket(c.socket)
	c.ok(err)
	content, ok := packet.Content.(T)
	if !ok {
		c.Fatalf("got %v, want a %T", packet, content)
	}
	return content
}

func ask[T packets.Packet](c *mqttClient, request packets.Packet) T {
	c.Helper()
	must(request.WriteTo(c.socket))
	return next[T](c)
}

func (c *mqttClient) subscribe(options packets.SubOptions, id int) *mqttClient {
	c.Helper()
	request := &packets.Subscribe{PacketID: 1, Subscriptions: []packets.SubOptions{options}, Properties: &packets.Properties{SubscriptionIdentifier: &id}}
	c.equal("the granted QoS", ask[*packets.Suback](c, request).Reasons, []byte{options.QoS})
	return c
}

// publish sends at QoS 2, and stops at PUBREC.
func (c *mqttClient) publish(p packets.Publish) {
	c.Helper()
	p.QoS = 2
	c.equal("PUBREC's reason", ask[*packets.Pubrec](c, &p).ReasonCode, byte(0))
}

func (c *mqttClient) take(payload string) *packets.Publish {
	c.Helper()
	p := next[*packets.Publish](c)
	c.equal("a payload", string(p.Payload), payload)
	return p
}

// leave waits for the broker to hang up.
func (c *mqttClient) leave(reason byte) {
	must((&packets.Disconnect{ReasonCode: reason}).WriteTo(c.socket))
	must(io.Copy(io.Discard, c.socket))
}

func everyProperty() *packets.Properties {
	return &packets.Properties{
		PayloadFormat: new(byte(1)), ContentType: "text/plain", ResponseTopic: "answers/7", CorrelationData: []byte{0, 255},
		MessageExpiry: new(uint32(math.MaxUint32)),
		User:          []packets.User{{Key: "unit", Value: "°C"}, {Key: "site", Value: "north"}, {Key: "unit", Value: "again"}},
	}
}

// takeReading wants a retained message with everyProperty, by way of the given subscription.
func (c *mqttClient) takeReading(payload string, subscription int) {
	c.Helper()
	got, want := c.take(payload), everyProperty()
	c.equal("it is retained, and expires", got.Retain && got.Properties.MessageExpiry != nil, true)
	want.MessageExpiry, want.SubscriptionIdentifier = got.Properties.MessageExpiry, &subscription
	c.equal("its properties", got.Properties, want)
}

var mqttMessages = exhibit{
	name: "MQTT's messages, a session and a retained message",
	early: func(w *world) {
		w.mqtt(session("logger")).subscribe(packets.SubOptions{Topic: "sensors/+", QoS: 1, NoLocal: true, RetainAsPublished: true}, 77).leave(0)
		w.mqtt(session("sensor")).publish(packets.Publish{PacketID: 1, Topic: "sensors/7", Payload: []byte("21.5"), Retain: true, Properties: everyProperty()})
	},
	check: func(w *world) {
		w.mqtt(session("newcomer")).subscribe(packets.SubOptions{Topic: "sensors/#", QoS: 1}, 5).takeReading("21.5", 5)
		logger := w.resume("logger")
		logger.takeReading("21.5", 77)
		logger.publish(packets.Publish{PacketID: 1, Topic: "sensors/own", Payload: []byte("not for itself")})
		w.resume("sensor").publish(packets.Publish{PacketID: 2, Topic: "sensors/8", Payload: []byte(end), Retain: true, Properties: everyProperty()})
		logger.takeReading(end, 77)
	},
}

var handshakes = exhibit{
	name: "QoS 2 handshakes",
	early: func(w *world) {
		till, ledger := w.mqtt(session("till")), w.mqtt(session("ledger")).subscribe(packets.SubOptions{Topic: "sales", QoS: 2}, 1)
		till.publish(packets.Publish{PacketID: 8, Topic: "sales", Payload: []byte("received")})
		w.equal("the packet id", ask[*packets.Pubrel](ledger, &packets.Pubrec{PacketID: ledger.take("received").PacketID}).PacketID, uint16(1))
		till.publish(packets.Publish{PacketID: 9, Topic: "sales", Payload: []byte("in flight")})
		w.equal("the packet id", ledger.take("in flight").PacketID, uint16(2))
	},
	check: func(w *world) {
		till := w.resume("till")
		till.publish(packets.Publish{PacketID: 9, Duplicate: true, Topic: "sales", Payload: []byte("in flight")})
		w.equal("PUBCOMP's reason", ask[*packets.Pubcomp](till, &packets.Pubrel{PacketID: 8}).ReasonCode, byte(0))
		till.publish(packets.Publish{PacketID: 8, Topic: "sales", Payload: []byte(end)})

		ledger := w.resume("ledger")
		w.equal("the released packet id", next[*packets.Pubrel](ledger).PacketID, uint16(1))
		repeat := ledger.take("in flight")
		w.equal("a repeat with its old packet id", repeat.Duplicate && repeat.PacketID == 2, true)
		ledger.take(end)
	},
}

var sharedSubscription = exhibit{
	name: "a shared subscription",
	early: func(w *world) {
		w.mqtt(session("worker")).subscribe(packets.SubOptions{Topic: "$share/crew/tasks", QoS: 1}, 1).leave(0)
		w.stomp().send("/topic/tasks", "waiting")
	},
	check: func(w *world) {
		w.stomp().send("/topic/tasks", end)
		worker := w.resume("worker")
		worker.take("waiting")
		worker.take(end)
	},
}

var delayedWill = exhibit{
	name: "a delayed will",
	early: func(w *world) {
		connect := session("buoy")
		connect.WillFlag, connect.WillQOS, connect.WillTopic, connect.WillMessage = true, 1, "wills", []byte("adrift")
		connect.WillProperties = &packets.Properties{WillDelayInterval: new(uint32(century.Seconds()))}
		w.mqtt(connect).leave(packets.DisconnectDisconnectWithWillMessage)
	},
	check: func(w *world) {
		heir, fresh := w.stomp().subscribe("/topic/wills"), session("buoy")
		fresh.CleanStart = true // the end of its session makes the will due
		w.mqtt(fresh)
		heir.take("adrift")
	},
}

var connectedWills = exhibit{
	name:  "the wills of connected clients",
	early: func(w *world) { w.durable("heir", "/topic/beacons.*").leave() },
	late: func(w *world) {
		for id, delay := range map[string]uint32{"sudden": 0, "patient": uint32(century.Seconds())} {
			connect := session(id)
			connect.WillFlag, connect.WillQOS, connect.WillRetain, connect.WillTopic, connect.WillMessage = true, 1, true, "beacons/"+id, []byte(id)
			connect.WillProperties = &packets.Properties{WillDelayInterval: &delay, User: everyProperty().User}
			w.mqtt(connect)
		}
	},
	check: func(w *world) {
		heir, fresh := w.durable("heir", "/topic/beacons.*"), session("patient")
		w.stomp().send("/topic/beacons.marker", end)
		heir.take("sudden", end)
		retained := w.mqtt(session("visitor")).subscribe(packets.SubOptions{Topic: "beacons/#", QoS: 1}, 1).take("sudden")
		w.equal("its properties", retained.Properties.User, everyProperty().User)
		fresh.CleanStart = true // the end of its session makes the will due
		w.mqtt(fresh)
		heir.take("patient")
	},
}

var unfinishedReplay = exhibit{
	name: "retained messages that a session has yet to get",
	early: func(w *world) {
		meter := w.mqtt(session("meter"))
		for n, name := range []string{"a", "b", "c"} {
			meter.publish(packets.Publish{PacketID: uint16(1 + n), Topic: "meters/" + name, Payload: []byte("old " + name), Retain: true})
		}
		// In one write, so that the session has left before the first page is read.
		var both bytes.Buffer
		must((&packets.Subscribe{PacketID: 1, Subscriptions: []packets.SubOptions{{Topic: "meters/+", QoS: 1}}}).WriteTo(&both))
		must((&packets.Disconnect{}).WriteTo(&both))
		reader := w.mqtt(session("reader"))
		must(both.WriteTo(reader.socket))
		must(io.Copy(io.Discard, reader.socket))
		// This has b's retained message sent out of turn, and the replay leave that topic out.
		meter.publish(packets.Publish{PacketID: 4, Topic: "meters/b", Payload: []byte("new b")})
	},
	check: func(w *world) {
		reader := w.resume("reader")
		for _, payload := range []string{"old b", "new b", "old a", "old c"} {
			w.equal(payload+" is flagged as retained", reader.take(payload).Retain, payload != "new b")
		}
		w.stomp().send("/topic/meters.d", end)
		reader.take(end)
	},
}
