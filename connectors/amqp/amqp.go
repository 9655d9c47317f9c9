// Package amqp speaks AMQP 1.0. It turns links into sends and consumers of package actors, and
// maps messages as the AMQP JMS mapping has it. Section numbers are those of the OASIS standard.
package amqp

import (
	"errors"
	"io"
	"maps"
	"slices"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/body/amqpdata"
	"actormq/internal/base/message"
)

// Limits on a connection.
const (
	maxFrameBytes = 128 << 10
	minFrameBytes = 512 // every peer takes frames of this size
	maxChannel    = 32767
	maxHandle     = 65535
	maxLinks      = 65536 // over all sessions
)

// phase is what the connection expects next.
type phase uint8

const (
	awaitHeader phase = iota
	awaitSASL
	awaitSecondHeader // the one that follows SASL
	awaitOpen
	opened
	closing // the client has said close
	over    // nothing may follow the broker's close
)

// connection is the conn.Protocol.
type connection struct {
	conn       *conn.Conn
	client     *actors.Client
	identity   conn.Identity
	phase      phase
	challenged bool // it has been asked for its password
	qpidJMS    bool // the peer names itself so
	// frameBytes is the largest frame that the peer takes.
	frameBytes int

	sessions     map[uint16]*session
	links        int
	retries      int // of the frame that is being read
	transactions map[uint64]*transaction
	declared     uint64

	sends      []send // published, and not yet confirmed, from nextSend on
	nextSend   int
	onSent     func(error) // confirm, bound once
	acceptance acceptance
	scratch    []byte // for the head of an outgoing message
}

// New returns the protocol for a new connection.
func New(c *conn.Conn) conn.Protocol {
	p := &connection{conn: c, frameBytes: minFrameBytes, sessions: make(map[uint16]*session)}
	p.onSent = p.confirm
	return p
}

// Read implements conn.Protocol.
func (c *connection) Read(data []byte) (used int, err error) {
	for n := 1; n > 0 && err == nil && !c.conn.Paused(); used += n {
		switch c.phase {
		case awaitHeader, awaitSecondHeader:
			n, err = c.readHeader(data[used:])
		case closing:
			return len(data), nil
		default:
			n, err = c.readFrame(data[used:])
		}
	}
	return used, err
}

// readFrame uses nothing if the frame is not whole, or has to wait.
func (c *connection) readFrame(data []byte) (used int, err error) {
	var f frame
	if used, err = f.read(data); used == 0 || f.empty {
		return used, err
	}
	if f.sasl != (c.phase == awaitSASL) {
		return 0, fail(framingError, "a frame is of the wrong type")
	}
	switch {
	case c.phase == awaitSASL:
		return used, c.readSASL(&f)
	case c.phase == awaitOpen:
		return used, c.open(&f)
	case f.kind != amqpdata.Transfer && f.kind != amqpdata.Disposition && f.kind != amqpdata.Flow && !c.conn.Settled():
		return 0, nil
	}
	if err = c.dispatch(&f); errors.Is(err, errLater) {
		return 0, nil
	}
	return used, err
}

func (c *connection) dispatch(f *frame) error {
	switch f.kind {
	case amqpdata.Begin:
		return c.begin(f)
	case amqpdata.Close:
		if c.phase = closing; f.fields.Next().IsNull() {
			for _, channel := range slices.Sorted(maps.Keys(c.sessions)) {
				c.sessions[channel].leave()
			}
		}
		c.client.AfterAcks(func() { c.conn.Close(nil) })
		return nil
	case amqpdata.Attach, amqpdata.Flow, amqpdata.Transfer, amqpdata.Disposition, amqpdata.Detach, amqpdata.End:
		if s := c.sessions[f.channel]; s != nil {
			return s.dispatch(f)
		}
		return fail(illegalState, "channel %d has no session", f.channel)
	case amqpdata.Open:
		return fail(illegalState, "the connection is open already")
	}
	return fail(decodeError, "a frame holds no known performative")
}

// Flush implements conn.Flusher.
func (c *connection) Flush() { c.writeAcceptance() }

// Closing implements conn.Protocol.
func (c *connection) Closing(cause error) {
	c.writeAcceptance()
	if c.phase < awaitOpen || errors.Is(cause, io.EOF) && c.phase != closing {
		return
	}
	if c.phase == awaitOpen { // a close has to follow an open (2.4.1)
		c.writeOpen(true)
	}
	w := c.frame(0, amqpdata.Close)
	writeError(&w.Writer, cause)
	c.write(&w)
	c.phase = over
}

// closesFor closes the connection, and reports true, if the error is a failure of the broker's own.
// Clients take any other answer as final, though the request may have taken effect, and may succeed next time.
func (c *connection) closesFor(err error) bool {
	internal := errors.Is(err, actors.ErrInternal)
	if internal {
		c.conn.Close(err)
	}
	return internal
}

func (c *connection) now() int64 { return c.conn.Now().UnixMilli() }

// The annotation x-opt-jms-dest and the capabilities of a terminus name the kinds of destination in this order.
var destinationKinds = [...]struct {
	kind       message.DestinationKind
	capability string
}{{message.Queue, "queue"}, {message.Topic, "topic"}, {message.TempQueue, "temporary-queue"}, {message.TempTopic, "temporary-topic"}}
