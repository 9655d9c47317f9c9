package amqp

import (
	"encoding/binary"

	"actormq/internal/base/body/amqpdata"
)

const (
	frameHeaderBytes = 8
	amqpFrame        = 0
	saslFrame        = 1
)

// frame is one that has been received (2.3). It points into the input.
type frame struct {
	sasl    bool
	empty   bool // it only keeps the connection alive
	channel uint16
	kind    amqpdata.Descriptor
	fields  amqpdata.Items
	payload []byte
}

// read uses nothing until the frame is whole.
func (f *frame) read(data []byte) (used int, err error) {
	if len(data) < frameHeaderBytes {
		return 0, nil
	}
	size, offset := binary.BigEndian.Uint32(data), 4*uint32(data[4])
	switch {
	case size > maxFrameBytes:
		return 0, fail(framingError, "a frame of %d bytes is over the limit of %d", size, maxFrameBytes)
	case offset < frameHeaderBytes || offset > size || data[5] > saslFrame:
		return 0, fail(framingError, "a frame's header is malformed")
	case int(size) > len(data):
		return 0, nil
	}
	f.sasl, f.channel, f.empty = data[5] == saslFrame, binary.BigEndian.Uint16(data[6:]), offset == size
	if f.empty {
		return int(size), nil
	}
	performative, payload, err := amqpdata.Parse(data[offset:size])
	if err != nil {
		return 0, fail(decodeError, "a frame is malformed: %v", err)
	}
	f.kind, performative = performative.Describe()
	f.fields, f.payload = performative.Fields(), payload
	return int(size), nil
}

// malformed words the first mistake in the fields of what, if there was one.
func malformed(what string, fields *amqpdata.Items) error {
	if err := fields.Err(); err != nil {
		return fail(decodeError, "malformed %s: %v", what, err)
	}
	return nil
}

// frameWriter writes a frame's fields. Its buffer is the connection's output, or one of its own.
type frameWriter struct {
	amqpdata.Writer
	start  int
	fields amqpdata.Mark
}

func beginFrame(b []byte, channel uint16, kind amqpdata.Descriptor) frameWriter {
	w, frameType := frameWriter{start: len(b)}, byte(amqpFrame)
	if kind >= amqpdata.SASLMechanisms {
		frameType = saslFrame
	}
	w.B = append(b, 0, 0, 0, 0, frameHeaderBytes/4, frameType, byte(channel>>8), byte(channel))
	w.fields = w.Fields(kind)
	return w
}

// finish returns the buffer, with the frame at its end. A payload of this size has to follow.
func (w *frameWriter) finish(payloadBytes int) []byte {
	w.Close(w.fields)
	binary.BigEndian.PutUint32(w.B[w.start:], uint32(len(w.B)-w.start+payloadBytes))
	return w.B
}

// frame begins one in the output. Nothing else may be written until write has ended it.
func (c *connection) frame(channel uint16, kind amqpdata.Descriptor) frameWriter {
	return beginFrame(c.conn.Out, channel, kind)
}

func (c *connection) write(w *frameWriter) { c.conn.Out = w.finish(0) }

func (c *connection) beat() {
	c.conn.Out = append(c.conn.Out, 0, 0, 0, frameHeaderBytes, frameHeaderBytes/4, amqpFrame, 0, 0)
}

// inTurn writes a frame that begins or ends a session or a link. These keep their order, and
// wait until the subscriptions and settlements before them are on disk.
func (c *connection) inTurn(write func()) {
	c.client.AfterAcks(func() {
		c.writeAcceptance()
		write()
	})
}
