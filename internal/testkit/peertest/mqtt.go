package peertest

import (
	"crypto/tls"
	"errors"
	"slices"
	"sync"
	"testing"

	paho "github.com/eclipse/paho.mqtt.golang"

	"actormq/internal/testkit/brokertest"
)

// Login is how a client connects, in MQTT 3.1.1.
type Login struct {
	URL            string // such as tcp://HOST:PORT
	User, Password string
	// Session is a client id, under which the broker is to keep a session.
	Session string
	TLS     *tls.Config
}

// Client is one connection. It keeps what it receives.
type Client struct {
	t        testing.TB
	paho     paho.Client
	mu       sync.Mutex
	received []paho.Message
}

// Await returns the outcome of one of Paho's calls.
func Await(token paho.Token) error {
	if !token.WaitTimeout(brokertest.Patience) {
		return errors.New("the broker did not answer")
	}
	return token.Error()
}

// Try connects, or says why it cannot.
func (l Login) Try(t testing.TB) (*Client, error) {
	c := &Client{t: t}
	c.paho = paho.NewClient(paho.NewClientOptions().AddBroker(l.URL).SetProtocolVersion(4).SetAutoReconnect(false).SetTLSConfig(l.TLS).
		SetUsername(l.User).SetPassword(l.Password).SetClientID(l.Session).SetCleanSession(l.Session == "").
		SetDefaultPublishHandler(func(_ paho.Client, m paho.Message) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.received = append(c.received, m)
		}))
	t.Cleanup(c.Close)
	return c, Await(c.paho.Connect())
}

// Connect must succeed.
func (l Login) Connect(t testing.TB) *Client {
	t.Helper()
	c, err := l.Try(t)
	c.must(err)
	return c
}

// Send publishes on a connection of its own.
func (l Login) Send(t testing.TB, topic string, bodies ...string) {
	t.Helper()
	c := l.Connect(t)
	defer c.Close()
	c.Publish(topic, bodies...)
}

func (c *Client) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Close disconnects. Paho waits out the whole time if the broker goes at the same moment.
func (c *Client) Close() {
	const milliseconds = 2000
	c.paho.Disconnect(milliseconds)
}

// Subscribe asks for QoS 1, and returns the client.
func (c *Client) Subscribe(filter string) *Client {
	c.t.Helper()
	c.must(Await(c.paho.Subscribe(filter, 1, nil)))
	return c
}

// Publish sends at QoS 1, and waits until all are confirmed.
func (c *Client) Publish(topic string, bodies ...string) {
	c.t.Helper()
	const window = 1000
	for part := range slices.Chunk(bodies, window) {
		var tokens []paho.Token
		for _, body := range part {
			tokens = append(tokens, c.paho.Publish(topic, 1, false, body))
		}
		for _, token := range tokens {
			c.must(Await(token))
		}
	}
}

// Retain publishes a retained message.
func (c *Client) Retain(topic, body string) {
	c.t.Helper()
	c.must(Await(c.paho.Publish(topic, 1, true, body)))
}

// Until waits for a message with this body, and returns all up to the first such, which it then forgets.
func (c *Client) Until(body string) (all []paho.Message) {
	c.t.Helper()
	seen := 0
	brokertest.Eventually(c.t, "a client receives "+body, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		for ; seen < len(c.received) && all == nil; seen++ {
			if string(c.received[seen].Payload()) == body {
				all, c.received = slices.Clip(c.received[:seen+1]), c.received[seen+1:]
			}
		}
		return all != nil
	})
	return all
}

// Lines is Until with each message as "TOPIC BODY", and " (retained)" after one that is.
func (c *Client) Lines(body string) (lines []string) {
	c.t.Helper()
	for _, m := range c.Until(body) {
		line := m.Topic() + " " + string(m.Payload())
		if m.Retained() {
			line += " (retained)"
		}
		lines = append(lines, line)
	}
	return lines
}
