package main_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"actormq/internal/testkit/brokertest"
	"actormq/persistence/datadir"
	"actormq/sim/wire"
	"actormq/supervisor"
)

func TestStartUpSaysWhereItListens(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	for protocol, address := range map[string]string{"mqtt": b.MQTT, "stomp": b.STOMP, "openwire": b.OpenWire, "amqp": b.AMQP, "ws": b.WS, "http": b.HTTP} {
		if line := fmt.Sprintf("listening for %s on %s\n", protocol, address); !strings.Contains(b.Log(), line) {
			t.Errorf("it did not say %q", line)
		}
		socket, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatalf("%s: %v", protocol, err)
		}
		_ = socket.Close()
	}
}

// Refusals that come from flags and the configuration file are tested in internal/server/node.
func TestARefusedFolderGetsOneLine(t *testing.T) {
	t.Parallel()
	refused := func(data, want string) {
		ctx, cancel := context.WithTimeout(t.Context(), brokertest.Patience)
		defer cancel()
		cmd := exec.CommandContext(ctx, brokertest.Binary(t), "serve", "--data", data,
			"--mqtt=127.0.0.1:0", "--stomp=off", "--openwire=off", "--amqp=off", "--ws=off", "--http=off")
		out, _ := cmd.CombinedOutput()
		if line := string(out); cmd.ProcessState.ExitCode() != 1 || strings.Count(line, "\n") != 1 || !strings.Contains(line, data+" "+want) {
			t.Errorf("it ended with %v, saying:\n%s\nwant status 1 and one line with %q", cmd.ProcessState, out, want)
		}
	}
	b := brokertest.Start(t)
	refused(b.Data, "is in use by another broker")
	dialQueues(t, b).send("orders", 0, 1) // the first is unharmed
	b.Kill()
	if err := os.WriteFile(filepath.Join(b.Data, "FORMAT"), fmt.Appendln(nil, "ActorMQ data format", datadir.Format+1), 0o600); err != nil {
		t.Fatal(err)
	}
	refused(b.Data, fmt.Sprintf("has format %d, which is newer", datadir.Format+1))
}

// trafficBytes is the size of the numbered messages of these tests.
const trafficBytes = 200

// producer sends numbered messages without waiting, and counts their confirmations.
type producer struct {
	socket    net.Conn
	frame     func(n int) []byte
	confirm   func(n int) error
	sent      int
	confirmed atomic.Int64
}

func (p *producer) send(count int) error {
	var burst []byte
	for range count {
		burst = append(burst, p.frame(p.sent)...)
		p.sent++
	}
	_, err := p.socket.Write(burst)
	return err
}

// await reads the confirmations of all that was sent.
func (p *producer) await() error {
	_ = p.socket.SetReadDeadline(time.Now().Add(brokertest.Patience))
	for n := int(p.confirmed.Load()); n < p.sent; n = int(p.confirmed.Add(1)) {
		if err := p.confirm(n); err != nil {
			return fmt.Errorf("message %d was not confirmed: %w", n, err)
		}
	}
	return nil
}

// consumer follows numbered messages. A repeat is in order only if it is flagged.
type consumer struct {
	t       *testing.T
	socket  net.Conn
	receive func() (body string, flagged bool, ack []byte)
	seen    int
	acks    []byte // those not yet sent
}

// takeUntil reads until it has seen count messages, and acknowledges none.
func (c *consumer) takeUntil(count int) {
	c.t.Helper()
	for c.seen < count {
		body, flagged, ack := c.receive()
		var n int
		_, _ = fmt.Sscanf(body, "<body %d>", &n) // a mistake shows in the comparison
		if body != numberedBody(n, trafficBytes) || n > c.seen || n < c.seen && !flagged {
			c.t.Fatalf("got %.20q (flagged as a repeat: %t), want message %d", body, flagged, c.seen)
		}
		c.seen, c.acks = max(c.seen, n+1), append(c.acks, ack...)
	}
}

func (c *consumer) acknowledge() {
	c.t.Helper()
	_, err := c.socket.Write(c.acks)
	succeed(c.t, err)
	c.acks = nil
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// flow is one producer's traffic to one consumer.
type flow struct {
	*producer
	*consumer
}

// stompFlow goes through the queue "orders".
func stompFlow(t *testing.T, b *brokertest.Broker) flow {
	from, to := dialQueues(t, b), dialQueues(t, b)
	to.write("SUBSCRIBE\nid:s\ndestination:/queue/orders\nack:client-individual\n\n\x00")
	receipts := bufio.NewReader(from.socket)
	return flow{
		&producer{
			socket: from.socket,
			frame:  func(n int) []byte { return fmt.Appendf(nil, sendNumbered, "orders", numberedBody(n, trafficBytes)) },
			confirm: func(int) error {
				frame, err := receipts.ReadString(0)
				if err == nil && !strings.HasPrefix(strings.TrimSpace(frame), "RECEIPT") {
					err = fmt.Errorf("got %q", frame)
				}
				return err
			},
		},
		&consumer{t: t, socket: to.socket, receive: func() (string, bool, []byte) {
			frame := to.expect("MESSAGE")
			return string(frame.Body), string(frame.Header("redelivered")) == "true", fmt.Appendf(nil, "ACK\nid:%s\n\n\x00", frame.Header("ack"))
		}},
	}
}

// dialMQTT connects a persistent session, and returns what reads its next packet, which must be of the given type.
func dialMQTT(t *testing.T, b *brokertest.Broker, clientID string) (net.Conn, func(wire.Type) (wire.Packet, error)) {
	socket, err := net.Dial("tcp", b.MQTT)
	succeed(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	var unread []byte
	read := func(want wire.Type) (packet wire.Packet, err error) {
		_ = socket.SetReadDeadline(time.Now().Add(brokertest.Patience))
		used, err := packet.Parse(unread)
		for ; used == 0 && err == nil; used, err = packet.Parse(unread) {
			chunk := make([]byte, 4<<10)
			n, err := socket.Read(chunk)
			if unread = append(unread, chunk[:n]...); err != nil {
				return packet, err
			}
		}
		if unread = unread[used:]; err == nil && packet.Type != want {
			err = fmt.Errorf("got %v, want %v", packet.Type, want)
		}
		return packet, err
	}
	_, _ = socket.Write(wire.AppendConnect(nil, wire.Login{ClientID: clientID})) // a failure shows in the read
	_, err = read(wire.Connack)
	succeed(t, err)
	return socket, read
}

// mqttFlow goes at QoS 1 from the session "sensor" through the topic "readings" to the session "backend".
func mqttFlow(t *testing.T, b *brokertest.Broker, subscribe bool) flow {
	from, readAck := dialMQTT(t, b, "sensor")
	to, read := dialMQTT(t, b, "backend")
	if subscribe {
		_, _ = to.Write(wire.AppendSubscribe(nil, 1, "readings", 1))
		_, err := read(wire.Suback)
		succeed(t, err)
	}
	idOf := func(n int) uint16 { return uint16(1 + n%60_000) }
	return flow{
		&producer{
			socket: from,
			frame: func(n int) []byte {
				return wire.AppendPublish(nil, wire.Header{ID: idOf(n), QoS: 1}, "readings", []byte(numberedBody(n, trafficBytes)))
			},
			confirm: func(n int) error {
				ack, err := readAck(wire.Puback)
				if err == nil && ack.ID != idOf(n) {
					err = fmt.Errorf("got the PUBACK of packet %d", ack.ID)
				}
				return err
			},
		},
		&consumer{t: t, socket: to, receive: func() (string, bool, []byte) {
			packet, err := read(wire.Publish)
			succeed(t, err)
			return string(packet.Payload), packet.Dup, wire.AppendAck(nil, wire.Puback, packet.ID)
		}},
	}
}

func TestSIGTERMUnderTrafficLosesNothingConfirmed(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	before := []flow{stompFlow(t, b), mqttFlow(t, b, true)}
	var producers sync.WaitGroup
	for _, f := range before {
		producers.Go(func() {
			for f.send(20) == nil && f.await() == nil {
			}
		})
	}
	for _, f := range before {
		f.takeUntil(100) // the consumers still hold these at the stop
	}
	if status := b.Stop(); status != 0 {
		t.Fatalf("exit status %d", status)
	}
	producers.Wait()

	b.Restart()
	for i, f := range []flow{stompFlow(t, b), mqttFlow(t, b, false)} {
		confirmed := int(before[i].confirmed.Load())
		if confirmed < 100 {
			t.Fatalf("only %d of the messages that were delivered had been confirmed", confirmed)
		}
		for f.seen < confirmed {
			f.takeUntil(min(f.seen+100, confirmed))
			f.acknowledge()
		}
	}
}

// request returns the status of an HTTP request, and its reply.
func request(t *testing.T, b *brokertest.Broker, method, path string) (int, []byte) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, b.URL()+path, nil)
	succeed(t, err)
	response, err := http.DefaultClient.Do(r)
	succeed(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	succeed(t, err)
	return response.StatusCode, reply
}

func fetch[T any](t *testing.T, b *brokertest.Broker, path string) (value T) {
	t.Helper()
	status, reply := request(t, b, http.MethodGet, path)
	if status != http.StatusOK {
		t.Fatalf("%s: status %d: %s", path, status, reply)
	}
	succeed(t, json.Unmarshal(reply, &value))
	return value
}

func TestCrashedActorsLoseNothingAndKeepTheirClients(t *testing.T) {
	t.Parallel()
	const group, burst = "/groups/default", 40
	b := brokertest.Start(t, "--debug-faults")
	flows := []flow{stompFlow(t, b), mqttFlow(t, b, true)}
	incarnation := func(path string) int { return fetch[supervisor.Node](t, b, "/debug/actors?path="+path).Incarnation }
	// Each round crashes an actor amid unconfirmed sends, while the last round's deliveries are unacknowledged.
	round := func(amid func()) {
		for _, f := range flows {
			succeed(t, f.send(burst))
		}
		amid()
		for _, f := range flows {
			succeed(t, f.send(burst))
		}
		for _, f := range flows {
			succeed(t, f.await())
			f.acknowledge()
			f.takeUntil(f.sent)
		}
	}
	round(func() {})
	for range 2 {
		for _, actor := range []string{"/queues/orders", "/topics/readings", "/sessions/backend", "/sessions/sensor", ""} {
			path := group + actor
			earlier := incarnation(path)
			round(func() {
				if status, reply := request(t, b, http.MethodPost, "/debug/actors/crash?path="+path); status != http.StatusOK {
					t.Fatalf("crashing %s: status %d: %s", path, status, reply)
				}
			})
			brokertest.Eventually(t, path+" has a new incarnation", func() bool { return incarnation(path) > earlier })
		}
	}
	round(func() {})

	// A message that was stored twice would be left over, or be counted twice.
	type totals struct{ Bytes, Acknowledged int }
	for i, list := range []string{"/api/v1/queues", "/api/v1/subscribers"} {
		flows[i].acknowledge()
		brokertest.Eventually(t, list+" shows each message acknowledged once", func() bool {
			var sum totals
			for _, item := range fetch[struct{ Items []totals }](t, b, list).Items {
				sum = totals{sum.Bytes + item.Bytes, sum.Acknowledged + item.Acknowledged}
			}
			return sum == totals{Acknowledged: flows[i].sent}
		})
	}
}

func TestNoCrashRouteWithoutTheFlag(t *testing.T) {
	t.Parallel()
	const query = "?path=/groups/default"
	b := brokertest.Start(t)
	if status, reply := request(t, b, http.MethodPost, "/debug/actors/crash"+query); status != http.StatusNotFound {
		t.Errorf("status %d: %s", status, reply)
	}
	if node := fetch[supervisor.Node](t, b, "/debug/actors"+query); node.Incarnation != 1 || node.LastFailure != nil {
		t.Errorf("the group crashed: %+v", node)
	}
}

// The image has no zone files.
func TestTheBinaryHoldsTheTimeZones(t *testing.T) {
	binary, err := os.ReadFile(brokertest.Binary(t))
	succeed(t, err)
	if !strings.Contains(string(binary), "Asia/Kathmandu") {
		t.Error("it does not")
	}
}
