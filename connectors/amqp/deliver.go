package amqp

import (
	"bytes"
	"encoding/binary"

	"actormq/actors"
	"actormq/internal/base/body/amqpdata"
)

const (
	// transferBytes is the most that a transfer frame takes without its payload.
	transferBytes = 48
	// keptScratchBytes bounds what a connection keeps from one message for the next.
	keptScratchBytes = 4 << 10
)

// outgoing is a message on its way to the client. It outlasts its delivery if the session's window closes, or the socket fills.
type outgoing struct {
	from    *consumer // nil if there is none
	id      uint32
	begun   bool
	payload encoded // what has yet to be written
}

func (c *consumer) deliver(d *actors.Delivery) actors.Answer {
	if c.failing || c.blocked() {
		c.wait()
		return actors.NotNow
	}
	payload := exportMessage(c.scratch[:0], d, c.now)
	if cap(payload[0]) <= keptScratchBytes {
		c.scratch = payload[0]
	}
	if size := payload.size(); c.maxMessageBytes > 0 && size > c.maxMessageBytes {
		// The message stays for others. The link cannot end from within a delivery.
		c.failing = true
		c.conn.AfterFunc(0, func() {
			c.fail(fail(messageTooLarge, "the next message has %d bytes, and the link takes %d", size, c.maxMessageBytes))
		})
		return actors.NotNow
	}
	id := c.nextDelivery
	c.nextDelivery++
	c.deliveryCount++
	c.credit--
	c.outgoing = outgoing{from: c, id: id, payload: payload}
	if c.writeOutgoing(); c.outgoing.from != nil && cap(payload[0]) <= keptScratchBytes {
		c.outgoing.payload[0] = bytes.Clone(c.outgoing.payload[0]) // other sessions use the scratch too
	}
	if c.presettled {
		return actors.Consumed
	}
	c.held++
	c.unsettled[id] = delivery{to: c, tag: d.Tag}
	return actors.Held
}

// writeOutgoing writes as many frames of the message as the window and the socket allow.
// It waits for the socket because small frames have to be copied, and a large message makes many.
func (s *session) writeOutgoing() {
	for out := &s.outgoing; out.from != nil && s.window > 0; {
		if out.begun && s.conn.Congested() {
			s.awaitSocket()
			return
		}
		out.begun = true
		part := out.payload.take(s.frameBytes - transferBytes)
		more := out.payload.size() > 0
		var tag [4]byte
		binary.BigEndian.PutUint32(tag[:], out.id)
		w := s.frame(amqpdata.Transfer)
		w.Uint(out.from.handle)
		w.Uint(out.id)
		w.Binary(tag[:])
		w.Uint(0)
		w.Bool(out.from.presettled)
		w.Bool(more)
		head := append(w.finish(part.size()), part[0]...)
		s.conn.Out = append(s.conn.AppendBody(head, part[1]), part[2]...)
		s.window--
		s.nextOutgoing++
		if !more {
			*out = outgoing{}
		}
	}
}

func (s *session) awaitSocket() {
	if !s.awaitsSocket {
		s.awaitsSocket = true
		s.conn.AfterCongestion(func() {
			s.awaitsSocket = false
			s.resume()
		})
	}
}

// encoded is a message in three pieces, so that the body, which is the second, need not be copied.
type encoded [3][]byte

func (e *encoded) size() int { return len(e[0]) + len(e[1]) + len(e[2]) }

// take removes up to limit bytes from the start.
func (e *encoded) take(limit int) (part encoded) {
	for i, piece := range e {
		n := min(limit, len(piece))
		part[i], e[i], limit = piece[:n], piece[n:], limit-n
	}
	return part
}
