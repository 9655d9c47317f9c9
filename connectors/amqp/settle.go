package amqp

import (
	"slices"

	"actormq/actors"
	"actormq/internal/base/body/amqpdata"
)

// delivery is one that the client has yet to settle.
type delivery struct {
	to         *consumer
	tag        actors.Tag
	enlisted   bool // its outcome waits for a transaction
	rolledBack bool // so it counts as delivered, however it returns
}

// outcome is what a receiver did with a delivery (3.4).
type outcome struct {
	kind                  amqpdata.Descriptor // 0 if it has not said
	failed, undeliverable bool
	cause                 string
}

func readOutcome(state amqpdata.Value) (o outcome, err error) {
	kind, list := state.Describe()
	if kind < amqpdata.Accepted || kind > amqpdata.Modified {
		return o, nil
	}
	fields := list.Items()
	switch o.kind = kind; kind {
	case amqpdata.Rejected:
		o.cause = describeError(fields.Next())
	case amqpdata.Modified:
		o.failed, o.undeliverable = fields.Bool(), fields.Bool()
	}
	return o, malformed("outcome", &fields)
}

func (o *outcome) write(w *amqpdata.Writer) {
	fields := w.Fields(o.kind)
	if o.kind == amqpdata.Modified {
		w.Bool(o.failed)
		w.Bool(o.undeliverable)
	}
	w.Close(fields)
}

func (s *session) disposition(f *frame) error {
	fields := &f.fields
	fromReceiver, first := fields.Bool(), fields.MandatoryUint()
	last, settled, state := fields.Uint(first), fields.Bool(), fields.Next()
	if err := malformed("disposition", fields); err != nil || !fromReceiver {
		return err // a sender's settlement finds nothing left to do
	}
	var tx *transaction
	var txErr error
	if kind, list := state.Describe(); kind == amqpdata.TransactionalState {
		parts := list.Items()
		tx, txErr = s.transaction(parts.Bytes())
		state = parts.Next()
	}
	o, err := readOutcome(state)
	if err != nil {
		return err
	}
	s.eachUnsettled(first, last, func(id uint32, d delivery) {
		switch {
		case d.enlisted:
			if settled {
				s.forget(id, d)
			}
		case txErr != nil:
			d.to.fail(txErr)
		case tx != nil && o.kind != 0:
			tx.enlist(id, d, o, settled)
		case settled || o.kind != 0:
			d.settle(&o)
			if s.forget(id, d); !settled {
				d.to.confirmSettlement(id, o)
			}
		}
	})
	return nil
}

// eachUnsettled visits a range of delivery ids in order. It may wrap around, and be far wider than what is unsettled.
func (s *session) eachUnsettled(first, last uint32, visit func(uint32, delivery)) {
	look := func(offset uint32) {
		if d, ok := s.unsettled[first+offset]; ok {
			visit(first+offset, d)
		}
	}
	width := last - first
	if int32(width) < 0 {
		return
	}
	if int(width) <= len(s.unsettled) {
		for offset := range width + 1 {
			look(offset)
		}
		return
	}
	var offsets []uint32
	for id := range s.unsettled {
		if id-first <= width {
			offsets = append(offsets, id-first)
		}
	}
	slices.Sort(offsets)
	for _, offset := range offsets {
		look(offset)
	}
}

func (s *session) forget(id uint32, d delivery) {
	delete(s.unsettled, id)
	d.to.held--
}

func (d delivery) settle(o *outcome) {
	source, span := d.to.source, actors.One(d.tag)
	switch {
	case o.kind == amqpdata.Accepted:
		source.Ack(span)
	case o.kind == amqpdata.Rejected:
		source.Reject(span, o.cause)
	case o.undeliverable: // as in ActiveMQ: JMS clients say this of a message that they have given up on
		source.Reject(span, "a consumer found the message undeliverable")
	default:
		source.Release(span, d.rolledBack || o.failed || o.kind == 0 && !d.to.releases)
	}
}

// confirmSettlement answers a client that settles second, once the outcome is on disk.
func (c *consumer) confirmSettlement(id uint32, o outcome) {
	c.client.AfterAcks(func() { c.writeSettlement(id, &o) })
}

func (c *consumer) writeSettlement(id uint32, o *outcome) {
	if c.speaks() {
		w := c.beginDisposition(false, id, id, true)
		o.write(&w.Writer)
		c.write(&w)
	}
}
