package amqp

import (
	"bytes"
	"fmt"

	"actormq/actors"
	"actormq/internal/base/body/amqpdata"
	"actormq/internal/base/message"
)

// producerCredit is how many of a link's messages may be unconfirmed.
const producerCredit = 1000

// producer is a link on which the client sends: to a destination, to the anonymous relay, or to the coordinator.
type producer struct {
	*link
	to          message.Destination // zero for the anonymous relay
	also        []message.Destination
	coordinates bool
	settlesLast bool // the client settles first

	arriving    arrival
	unconfirmed uint32
	failure     error // waits for the unconfirmed to end the link
}

// arrival is a delivery from the client, which may take several frames.
type arrival struct {
	begun         bool
	id            uint32
	settled       bool
	transactionID []byte   // nil if it is in none
	pieces        [][]byte // the frames so far, if there is more than one
	bytes         int
	refusal       error
}

// gather copies a frame's payload. Pieces of a bounded size spare copying all that came before, again and again.
func (a *arrival) gather(payload []byte) {
	const pieceBytes = 64 << 10
	if last := len(a.pieces) - 1; last >= 0 && len(a.pieces[last])+len(payload) <= pieceBytes {
		a.pieces[last] = append(a.pieces[last], payload...)
	} else {
		a.pieces = append(a.pieces, bytes.Clone(payload))
	}
	a.bytes += len(payload)
}

func (p *producer) open(a *attach) (t terminus, err error) {
	p.credit, p.settlesLast = producerCredit, a.receiverMode == receiverSettlesLast
	switch t, err = readTerminus(a.target); {
	case err != nil:
	case t.descriptor == amqpdata.Coordinator:
		p.coordinates = true
	case t.descriptor != amqpdata.Target:
		err = fail(invalidField, "a sender's attach needs a target")
	case t.dynamic:
		err = p.createTemporary(&t)
		p.to = p.temporary
	case t.address != "":
		p.to, p.also = t.destination().Split()
		err = p.client.CheckSend(p.to)
		for i := 0; i < len(p.also) && err == nil; i++ {
			err = p.client.CheckSend(p.also[i])
		}
	}
	return t, err
}

func (p *producer) id() string { return fmt.Sprint(p.channel, ":", p.handle) }

func (p *producer) start() {
	if !p.to.IsZero() {
		p.client.AddProducer(p.id(), append([]message.Destination{p.to}, p.also...))
	}
	p.writeFlow(false)
}

func (p *producer) flow(f linkFlow) {
	if f.echo {
		p.writeFlow(false)
	}
}

func (p *producer) stop() {
	if p.endArrival(); p.coordinates {
		p.abandonTransactions()
	} else if !p.to.IsZero() {
		p.client.RemoveProducer(p.id())
	}
}

// renewCredit tops the credit up once half of it is free. A link whose sends are held gets none.
func (p *producer) renewCredit() {
	if free := producerCredit - p.unconfirmed; free >= p.credit+producerCredit/2 && !p.released {
		p.credit = free
		p.writeFlow(false)
	}
}

// transfer is the performative (2.7.5).
type transfer struct {
	id, format             uint32
	hasID                  bool
	settled, more, aborted bool
	state                  amqpdata.Value
}

func (s *session) transfer(f *frame) error {
	fields := &f.fields
	var t transfer
	handle := fields.MandatoryUint()
	t.id, t.hasID = fields.OptionalUint()
	fields.Skip(1)
	t.format, t.settled, t.more = fields.Uint(0), fields.Bool(), fields.Bool()
	if fields.More() {
		fields.Skip(1)
		t.state = fields.Next()
		fields.Skip(1)
		t.aborted = fields.Bool()
	}
	if err := malformed("transfer", fields); err != nil {
		return err
	}
	s.nextIncoming++
	l := s.link(handle)
	if l == nil || l.released {
		return nil
	}
	if p, ok := l.role.(*producer); !ok {
		l.fail(fail(illegalState, "a receiver cannot send"))
	} else if err := p.take(&t, f.payload); err != nil {
		l.fail(err)
	}
	return nil
}

// take returns the errors that end the link.
func (p *producer) take(t *transfer, payload []byte) error {
	a := &p.arriving
	switch {
	case a.begun && t.hasID && t.id != a.id:
		return fail(illegalState, "delivery %d began before delivery %d had ended", t.id, a.id)
	case a.begun:
	case !t.hasID:
		return fail(invalidField, "a delivery's first transfer needs a delivery-id")
	case p.credit == 0:
		return fail(creditExceeded, "a message came without link credit")
	default:
		a.begun, a.id = true, t.id
		if t.format != 0 {
			a.refusal = fail(notImplemented, "the message format %#x is not supported", t.format)
		}
	}
	a.settled = a.settled || t.settled
	if kind, state := t.state.Describe(); kind == amqpdata.TransactionalState {
		fields := state.Items()
		a.transactionID = append([]byte{}, fields.Bytes()...)
	}
	if a.bytes+len(payload) > message.MaxBytes {
		return fail(messageTooLarge, "a message is over the limit of %d bytes", message.MaxBytes)
	}
	if a.pieces != nil && a.refusal == nil {
		a.refusal = p.client.CheckPartial(a.bytes + len(payload))
	}
	if (t.more || a.pieces != nil) && a.refusal == nil {
		if a.refusal = p.conn.Reserve(len(payload)); a.refusal == nil {
			a.gather(payload)
		}
	}
	if t.more && !t.aborted {
		return nil
	}
	p.credit--
	p.deliveryCount++
	if whole := p.endArrival(); !t.aborted {
		p.arrived(&whole, payload)
	}
	p.renewCredit()
	return nil
}

func (p *producer) endArrival() (a arrival) {
	a, p.arriving = p.arriving, arrival{}
	_ = p.conn.Reserve(-a.bytes) // giving back cannot fail
	return a
}

// arrived takes a whole delivery, given its last frame's payload.
func (p *producer) arrived(a *arrival, payload []byte) {
	keep := bytes.Clone
	if a.pieces != nil && a.refusal == nil {
		payload, a.pieces = bytes.Join(a.pieces, nil), nil
		keep = func(bare []byte) []byte {
			if len(bare) < a.bytes-a.bytes/8 { // it would keep much else in memory
				return bytes.Clone(bare)
			}
			return bare
		}
	}
	if p.coordinates {
		p.control(a, payload)
		return
	}
	request, err := actors.Send{}, a.refusal
	if err == nil {
		request, err = p.request(payload, keep)
	}
	s, err := send{p, a.id, a.settled}, p.client.Refused(actors.Sending, p.to, err)
	switch {
	case a.transactionID != nil:
		p.publishWithin(s, a.transactionID, request, err)
	case err != nil:
		s.refuse(err)
	default:
		p.unconfirmed++
		p.sends, request.Done = append(p.sends, s), p.onSent
		p.client.Publish(request)
	}
}

func (p *producer) request(payload []byte, keep func([]byte) []byte) (actors.Send, error) {
	m, err := importMessage(payload, p.to, p.now, keep)
	switch {
	case err != nil:
		return actors.Send{}, err
	case m.To.IsZero():
		return actors.Send{}, fail(invalidField, `a message for the anonymous relay needs the property "to"`)
	case p.to.IsZero():
		request := actors.Send{Msg: m}
		m.To, request.Also = m.To.Split()
		return request, nil
	}
	return actors.Send{Msg: m, Also: p.also}, nil
}
