package auto

import (
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"actormq/connectors/conn"
	"actormq/internal/base/host/seeded"
	"actormq/supervisor"
)

var greetings = map[string]string{
	"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00": "mqtt",
	"CONNECT\n\n\x00":                      "stomp",
	"STOMP\r\n\r\n\x00":                    "stomp",
	"\r\nCONNECT\n\n\x00":                  "stomp",
	"\nCONNECT\n\n\x00":                    "stomp",
	"AMQP\x03\x01\x00\x00":                 "amqp",
	"AMQP\x00\x01\x00\x00":                 "amqp",
	"\x00\x00\x01\x10\x01ActiveMQ\x00\x00": "openwire",
}

// client is the socket of an auto listener, and the protocol that takes it over.
type client struct {
	host   *seeded.Host
	log    *observer.ObservedLogs
	events conn.Events
	closed bool

	protocol, passedOn string
}

func (c *client) Start(events conn.Events)         { c.events = events }
func (c *client) Consumed()                        {}
func (c *client) Close()                           { c.closed = true }
func (c *client) Peer() conn.Peer                  { return conn.Peer{} }
func (c *client) Write([]byte, ...conn.Splice) int { return 0 }
func (c *client) Closing(error)                    {}
func (c *client) Read(data []byte) (int, error) {
	c.passedOn += string(data)
	return len(data), nil
}

func connect() *client {
	core, log := observer.New(zap.WarnLevel)
	c := &client{host: seeded.New(1), log: log}
	server := &conn.Server{Host: c.host, Log: zap.New(core), Supervisor: supervisor.Start(c.host, zap.NewNop()).Connections}
	server.Serve("auto", c, func(connection *conn.Conn) conn.Protocol {
		return New(connection, func(protocol string) func(*conn.Conn) conn.Protocol {
			c.protocol += protocol
			return func(*conn.Conn) conn.Protocol { return c }
		})
	})
	c.host.Run(time.Millisecond)
	return c
}

// send delivers text in pieces of one size, with a pause after each.
func (c *client) send(text string, size int, pause time.Duration) {
	for ; text != "" && !c.closed; text = text[min(size, len(text)):] {
		c.events.Received([]byte(text[:min(size, len(text))]))
		c.host.Run(pause)
	}
}

func (c *client) expectClosed(t *testing.T, why string) {
	t.Helper()
	lines := c.log.All()
	if !c.closed || len(lines) != 1 {
		t.Fatalf("closed: %t, with the log %v", c.closed, lines)
	}
	if cause, _ := lines[0].ContextMap()["cause"].(string); !strings.Contains(cause, why) {
		t.Errorf("the cause is %q, want %q", cause, why)
	}
}

func TestTheProtocolGetsEveryByteHoweverTheyArrive(t *testing.T) {
	for greeting, want := range greetings {
		for size := 1; size <= len(greeting); size++ {
			c := connect()
			if c.send(greeting, size, 100*time.Millisecond); c.protocol != want || c.passedOn != greeting || c.closed {
				t.Errorf("%q in pieces of %d: %q got %q, closed: %t", greeting, size, c.protocol, c.passedOn, c.closed)
			}
		}
	}
}

func TestASilentOrSlowClientHasOnlyTheTimeOfALogin(t *testing.T) {
	for _, sent := range []string{"", "CONNEC", "CONNECT\n"} {
		c := connect()
		c.send(sent, 1, time.Second)
		if c.host.Run(conn.LoginTimeout - time.Duration(len(sent)+1)*time.Second); c.closed {
			t.Errorf("after %q it was closed early", sent)
		}
		c.host.Run(2 * time.Second)
		c.expectClosed(t, "no login within")
	}
}

func TestAClientOnTheWrongPortIsExplainedInTheLog(t *testing.T) {
	for sent, why := range map[string]string{
		"\x16\x03\x01\x02\x00": "TLS handshake", "PROXY TCP4 ": "PROXY header", "\r\n\r\n\x00\r\nQUIT\n\x21": "PROXY header",
		"GET / HTTP/1.1\r\n": "HTTP request", "AUTH hunter2hunter2": `it began with "AUTH"`,
	} {
		c := connect()
		c.send(sent, len(sent), time.Millisecond)
		c.expectClosed(t, why)
	}
}

// FuzzDetect holds that there is a verdict within decidedBytes, and that further bytes never turn it into another protocol.
func FuzzDetect(f *testing.F) {
	for greeting := range greetings {
		f.Add([]byte(greeting))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, _ := detect(data)
		for n := range min(len(data), decidedBytes) + 1 {
			protocol, err := detect(data[:n])
			if protocol == "" && err == nil && n == decidedBytes || (protocol != "" || err != nil) && whole != "" && protocol != whole {
				t.Fatalf("%q gives %q and %v, and all of it %q", data[:n], protocol, err, whole)
			}
		}
	})
}
