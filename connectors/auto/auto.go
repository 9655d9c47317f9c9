// Package auto serves several protocols on one port. It tells from a client's first bytes which it speaks,
// and then steps aside. That works because in each of them the client sends before it waits.
package auto

import (
	"bytes"
	"errors"
	"fmt"

	"actormq/connectors/conn"
)

// Connectors finds the connector of mqtt, stomp, openwire or amqp.
type Connectors func(protocol string) func(*conn.Conn) conn.Protocol

// New waits for a new connection's first bytes, for no longer than a login may take.
func New(c *conn.Conn, connectors Connectors) conn.Protocol { return &detector{c, connectors} }

type detector struct {
	conn       *conn.Conn
	connectors Connectors
}

// Read implements conn.Protocol. It uses no byte itself.
func (d *detector) Read(data []byte) (used int, err error) {
	protocol, err := detect(data)
	if protocol == "" {
		return 0, err
	}
	return d.conn.Become(protocol, d.connectors(protocol)).Read(data)
}

// Closing implements conn.Protocol. There is no way to word an error for a client whose protocol is not known.
func (d *detector) Closing(error) {}

// opening is how a protocol begins: with these bytes, at this offset.
type opening struct {
	protocol string
	offset   int
	bytes    string
}

var openings = []opening{
	{"mqtt", 0, "\x10"}, // CONNECT
	{"stomp", 0, "CONNECT"},
	{"stomp", 0, "STOMP"},
	{"stomp", 0, "\n"}, // a heart-beat, which may come before any frame
	{"stomp", 0, "\r\n"},
	{"amqp", 0, "AMQP"},             // with or without SASL
	{"openwire", 4, "\x01ActiveMQ"}, // WireFormatInfo, behind its size
}

const unexpectedProxy = "the client sent a PROXY header, and this listener does not expect one"

// mistakes are the openings of clients that were given the wrong port.
var mistakes = []struct{ bytes, explanation string }{
	{"\x16\x03", "the client began a TLS handshake, and this listener does not expect one"},
	{"PROXY ", unexpectedProxy},
	{"\r\n\r\n\x00\r\nQUIT\n", unexpectedProxy}, // version 2, which starts like STOMP's heart-beats
	{"GET ", "the client sent an HTTP request; WebSocket has a listener of its own"},
}

// decidedBytes is enough to tell any opening.
const decidedBytes = 13

// detect names the protocol that begins with data. It returns neither a name nor an error while more bytes may tell.
func detect(data []byte) (protocol string, _ error) {
	for _, m := range mistakes {
		if bytes.HasPrefix(data, []byte(m.bytes)) {
			return "", errors.New(m.explanation)
		}
	}
	for _, o := range openings {
		if len(data) > o.offset && bytes.HasPrefix(data[o.offset:], []byte(o.bytes)) {
			return o.protocol, nil
		}
	}
	if len(data) < decidedBytes {
		return "", nil
	}
	const shownBytes = 4 // too few to hold a password
	return "", fmt.Errorf("the client speaks none of MQTT, STOMP, OpenWire and AMQP: it began with %q", data[:shownBytes])
}
