package bench

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"actormq/sim/wire"
)

const replyTimeout = 30 * time.Second

// client is a connection that either produces or consumes, never both.
type client interface {
	subscribe(destination string) error
	// send buffers one message; flush writes the buffer out.
	send(destination string, body []byte)
	flush() error
	// read reports the broker's confirmations, and acknowledges each delivery after reporting it.
	// It returns when the connection ends.
	read(confirmed func(), delivered func(body []byte)) error
	close()
}

// socket is the buffered connection under both protocols.
type socket struct {
	tcp      *net.TCPConn
	conn     io.ReadWriter // tcp, or what runs over it
	in       []byte
	start    int // of what has not been parsed
	out      []byte
	writeErr error
	acks     []byte // written just before a read would block
}

func dial(addr string) (*socket, error) {
	tcp, err := net.DialTimeout("tcp", addr, replyTimeout)
	if err != nil {
		return nil, err
	}
	return &socket{conn: tcp, tcp: tcp.(*net.TCPConn), in: make([]byte, 0, 32<<10)}, nil
}

// next reads until parse finds a whole frame.
func (s *socket) next(parse func([]byte) (int, error)) error {
	for {
		used, err := parse(s.in[s.start:])
		if s.start += used; used > 0 || err != nil {
			return err
		}
		if len(s.acks) > 0 {
			if _, err := s.conn.Write(s.acks); err != nil {
				return err
			}
			s.acks = s.acks[:0]
		}
		s.in, s.start = slices.Grow(s.in[:copy(s.in, s.in[s.start:])], 1), 0
		n, err := s.conn.Read(s.in[len(s.in):cap(s.in)])
		if s.in = s.in[:len(s.in)+n]; err != nil {
			return err
		}
	}
}

// ask flushes, and reads one reply in bounded time.
func (s *socket) ask(parse func([]byte) (int, error)) error {
	if err := errors.Join(s.flush(), s.tcp.SetReadDeadline(time.Now().Add(replyTimeout))); err != nil {
		return err
	}
	return errors.Join(s.next(parse), s.tcp.SetReadDeadline(time.Time{}))
}

// sent follows each buffered message.
func (s *socket) sent() {
	if len(s.out) >= 16<<10 {
		_ = s.flush() // the next flush reports it
	}
}

func (s *socket) flush() error {
	if len(s.out) > 0 && s.writeErr == nil {
		_, s.writeErr = s.conn.Write(s.out)
	}
	s.out = s.out[:0]
	return s.writeErr
}

// close resets the connection, so that thousands of them leave no ports waiting.
func (s *socket) close() {
	_ = s.tcp.SetLinger(0)
	_ = s.tcp.Close()
}

type mqttClient struct {
	*socket
	qos      byte // 0 or 1
	retain   bool
	packetID uint16
	packet   wire.Packet
}

func dialMQTT(addr, id string, clean bool, qos byte) (client, error) {
	return logInMQTT(addr, wire.Login{ClientID: id, Clean: clean}, qos)
}

func logInMQTT(addr string, login wire.Login, qos byte) (client, error) {
	s, err := dial(addr)
	if err != nil {
		return nil, err
	}
	return s.logInMQTT(login, qos)
}

func (s *socket) logInMQTT(login wire.Login, qos byte) (client, error) {
	c := &mqttClient{socket: s, qos: qos}
	login.KeepAliveSeconds = 600
	c.out = wire.AppendConnect(c.out, login)
	if err := c.expect(wire.Connack, 0); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *mqttClient) expect(kind wire.Type, code byte) error {
	err := c.ask(c.packet.Parse)
	for err == nil && c.packet.Type == wire.Publish { // of a resumed session; it comes again
		err = c.ask(c.packet.Parse)
	}
	if err == nil && (c.packet.Type != kind || c.packet.Code != code) {
		err = fmt.Errorf("wanted %s with code %d, got %s with %d", kind, code, c.packet.Type, c.packet.Code)
	}
	return err
}

func (c *mqttClient) subscribe(filter string) error {
	c.out = wire.AppendSubscribe(c.out, 1, filter, c.qos)
	return c.expect(wire.Suback, c.qos)
}

func (c *mqttClient) send(topic string, body []byte) {
	c.packetID = c.packetID%65535 + 1
	c.out = wire.AppendPublish(c.out, wire.Header{ID: c.packetID, QoS: c.qos, Retain: c.retain}, topic, body)
	c.sent()
}

func (c *mqttClient) read(confirmed func(), delivered func([]byte)) error {
	for p, parse := &c.packet, c.packet.Parse; ; {
		if err := c.next(parse); err != nil {
			return err
		}
		switch p.Type {
		case wire.Puback:
			confirmed()
		case wire.Publish:
			if delivered(p.Payload); p.QoS > 0 {
				c.acks = wire.AppendAck(c.acks, wire.Puback, p.ID)
			}
		}
	}
}

// stompClient speaks STOMP 1.2: persistent sends with receipts, and individual acknowledgements.
type stompClient struct {
	*socket
	headers  string // more lines for each SEND and SUBSCRIBE
	receipts uint64
	frame    wire.Frame
}

func dialSTOMP(addr string) (client, error) {
	s, err := dial(addr)
	for tries := 0; err != nil && tries < 100; tries++ { // this listener may open after the MQTT one
		time.Sleep(50 * time.Millisecond)
		s, err = dial(addr)
	}
	if err != nil {
		return nil, err
	}
	c := &stompClient{socket: s}
	c.out = wire.AppendEnd(append(c.out, "CONNECT\naccept-version:1.2\nhost:/\n"...))
	if err = c.ask(c.frame.Parse); err == nil && string(c.frame.Command) != "CONNECTED" {
		err = fmt.Errorf("wanted CONNECTED, got %s %.200s", c.frame.Command, c.frame.Body)
	}
	return c, err
}

// prefetch asks for 1,000 messages in the words of ActiveMQ, RabbitMQ and Artemis, which counts in bytes.
const prefetch = "activemq.prefetchSize:1000\nprefetch-count:1000\nconsumer-window-size:1048576\n"

func (c *stompClient) subscribe(destination string) error {
	c.out = append(c.out, "SUBSCRIBE\nid:1\nack:client-individual\n"+prefetch+c.headers...)
	c.out = wire.AppendEnd(wire.AppendHeader(c.out, "destination", destination))
	return c.flush()
}

func (c *stompClient) send(destination string, body []byte) {
	c.receipts++
	c.out = wire.AppendRaw(append(append(c.out, "SEND\npersistent:true\n"...), c.headers...), "destination", destination)
	c.out = wire.AppendBody(wire.AppendNumber(c.out, "receipt", c.receipts), body)
	c.sent()
}

// transact buffers a BEGIN or a COMMIT of the transaction that inTransaction names.
func (c *stompClient) transact(command string) {
	c.out = wire.AppendEnd(append(wire.AppendCommand(c.out, command), inTransaction...))
}

const inTransaction = "transaction:t\n"

func (c *stompClient) read(confirmed func(), delivered func([]byte)) error {
	for f, parse := &c.frame, c.frame.Parse; ; {
		if err := c.next(parse); err != nil {
			return err
		}
		switch string(f.Command) {
		case "RECEIPT":
			confirmed()
		case "MESSAGE":
			delivered(f.Body)
			c.acks = wire.AppendEnd(wire.AppendRaw(wire.AppendCommand(c.acks, "ACK"), "id", f.Header("ack")))
		case "ERROR":
			return fmt.Errorf("ERROR frame: %.200s", f.Header("message"))
		}
	}
}
