package mqtt_test

import (
	"fmt"
	"net"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"
	paho3 "github.com/eclipse/paho.mqtt.golang"

	"actormq/internal/testkit/brokertest"
)

// These tests run the real binary with the Eclipse Paho clients.

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(brokertest.Patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func finish(t *testing.T, token paho3.Token) {
	t.Helper()
	if receive(t, token.Done()); token.Error() != nil {
		t.Fatal(token.Error())
	}
}

// connect3 opens a persistent session. What it receives reads "TOPIC BODY QOS RETAINED".
func connect3(t *testing.T, b *brokertest.Broker, level uint, id string) (paho3.Client, <-chan string) {
	t.Helper()
	inbox := make(chan string, 1000)
	client := paho3.NewClient(paho3.NewClientOptions().AddBroker("tcp://" + b.MQTT).SetProtocolVersion(level).
		SetClientID(id).SetCleanSession(false).SetAutoReconnect(false).
		SetDefaultPublishHandler(func(_ paho3.Client, m paho3.Message) {
			inbox <- fmt.Sprintf("%s %s %d %t", m.Topic(), m.Payload(), m.Qos(), m.Retained())
		}))
	finish(t, client.Connect())
	t.Cleanup(func() { client.Disconnect(0) })
	return client, inbox
}

func TestPahoGetsEveryQoSInOrder(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	for _, level := range []uint{3, 4} {
		name := fmt.Sprint("level", level)
		client, inbox := connect3(t, b, level, name)
		finish(t, client.Subscribe(name+"/#", 2, nil))
		for qos := range byte(3) {
			for n := range 100 {
				client.Publish(fmt.Sprint(name, "/", n%3), qos, false, strconv.Itoa(n))
			}
			for n := range 100 {
				if got, want := receive(t, inbox), fmt.Sprintf("%s/%d %d %d false", name, n%3, n, qos); got != want {
					t.Fatalf("got %q, want %q", got, want)
				}
			}
		}
	}
}

func TestPahoLosesNothingToAKill(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	backend, _ := connect3(t, b, 4, "backend")
	finish(t, backend.Subscribe("meters/+", 2, nil))
	b.Restart()
	sensor, _ := connect3(t, b, 4, "sensor")
	finish(t, sensor.Publish("meters/1", 1, false, "a"))
	finish(t, sensor.Publish("meters/2", 2, false, "b"))
	finish(t, sensor.Publish("state", 1, true, "on"))
	b.Restart()
	backend, inbox := connect3(t, b, 4, "backend")
	finish(t, backend.Subscribe("state", 1, nil))
	for _, want := range []string{"meters/1 a 1 false", "meters/2 b 2 false", "state on 1 true"} {
		if got := receive(t, inbox); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

type client5 struct {
	*paho.Client
	socket    net.Conn
	connack   *paho.Connack
	inbox     chan *paho.Publish
	dismissed chan *paho.Disconnect
}

func connect5(t *testing.T, b *brokertest.Broker, connect paho.Connect) *client5 {
	t.Helper()
	socket, err := net.Dial("tcp", b.MQTT)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	c := &client5{socket: socket, inbox: make(chan *paho.Publish, 100), dismissed: make(chan *paho.Disconnect, 1)}
	c.Client = paho.NewClient(paho.ClientConfig{
		Conn: socket, PacketTimeout: brokertest.Patience,
		OnServerDisconnect: func(d *paho.Disconnect) { c.dismissed <- d },
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(r paho.PublishReceived) (bool, error) {
			c.inbox <- r.Packet
			return true, nil
		}},
	})
	if c.connack, err = c.Connect(t.Context(), &connect); c.connack == nil {
		t.Fatal(err)
	}
	return c
}

// subscribe returns the reason code.
func (c *client5) subscribe(t *testing.T, filter string) byte {
	t.Helper()
	suback, err := c.Subscribe(t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: 2}}})
	if suback == nil {
		t.Fatal(err)
	}
	return suback.Reasons[0]
}

// publish returns the reason code.
func (c *client5) publish(t *testing.T, p paho.Publish) byte {
	t.Helper()
	response, err := c.Publish(t.Context(), &p)
	if response == nil {
		t.Fatal(err)
	}
	return response.ReasonCode
}

func TestPaho5RequestAndResponse(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	server, caller := connect5(t, b, paho.Connect{}), connect5(t, b, paho.Connect{
		WillMessage: &paho.WillMessage{Topic: "ask", Payload: []byte("gone"), QoS: 1},
	})
	answers := "answers/" + caller.connack.Properties.AssignedClientID
	server.subscribe(t, "$share/servers/ask")
	caller.subscribe(t, answers)
	sent := &paho.PublishProperties{
		ResponseTopic: answers, CorrelationData: []byte{0, 0xff}, ContentType: "text/plain", PayloadFormat: new(byte(1)),
		User: paho.UserProperties{{Key: "k", Value: "1"}, {Key: "단위", Value: "😀"}, {Key: "k", Value: "2"}},
	}
	caller.publish(t, paho.Publish{Topic: "ask", QoS: 2, Payload: []byte("?"), Properties: sent})
	request := receive(t, server.inbox)
	if !reflect.DeepEqual(request.Properties, sent) {
		t.Errorf("got %+v, want %+v", request.Properties, sent)
	}
	server.publish(t, paho.Publish{Topic: request.Properties.ResponseTopic, QoS: 1, Payload: []byte("!")})
	if got := receive(t, caller.inbox); string(got.Payload) != "!" {
		t.Errorf("the answer is %v", got)
	}
	_ = caller.socket.Close()
	if got := receive(t, server.inbox); string(got.Payload) != "gone" {
		t.Errorf("the will is %v", got)
	}
}

func TestPaho5IsToldWhy(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t, brokertest.Config(t, `
quota: {max_subscriptions: 1, max_disk: 4KB, max_connections: 2}
when_full: refuse
users:
  meter:
    password: open-sesame
    rules: [{allow: all, mqtt: "open/#"}]
`))
	login := func(id, password string) *client5 {
		return connect5(t, b, paho.Connect{ClientID: id, Username: "meter", UsernameFlag: true, Password: []byte(password), PasswordFlag: true})
	}
	expect := func(what string, got, want byte) {
		t.Helper()
		if got != want {
			t.Errorf("%s: got reason %#x, want %#x", what, got, want)
		}
	}
	expect("wrong password", login("a", "not-sesame").connack.ReasonCode, 0x86)
	c := login("a", "open-sesame")
	expect("denied subscription", c.subscribe(t, "closed"), 0x87)
	expect("subscription", c.subscribe(t, "open/a"), 2)
	expect("subscription over the quota", c.subscribe(t, "open/b"), 0x97)
	expect("denied publish", c.publish(t, paho.Publish{Topic: "closed", QoS: 1}), 0x87)
	large := paho.Publish{Topic: "open/large", QoS: 2, Retain: true, Payload: []byte(strings.Repeat("private ", 1000))}
	expect("publish over the quota", c.publish(t, large), 0x97)
	successor := login("a", "open-sesame")
	expect("takeover", receive(t, c.dismissed).ReasonCode, 0x8e)
	expect("second connection", login("b", "open-sesame").connack.ReasonCode, 0)
	expect("connection over the quota", login("c", "open-sesame").connack.ReasonCode, 0x97)
	if status := b.Stop(); status != 0 {
		t.Errorf("exit status %d", status)
	}
	expect("shutdown", receive(t, successor.dismissed).ReasonCode, 0x8b)
	if log := b.Log(); strings.Contains(log, "sesame") || strings.Contains(log, "private") {
		t.Error("a password or a body is in the log")
	}
}
