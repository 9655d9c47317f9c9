package client

import (
	"cmp"
	"errors"
	"fmt"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/fifo"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/internal/refusal"
	"actormq/actors/internal/state"
	"actormq/actors/internal/system"
	"actormq/internal/base/message"
)

// MaxDestinations bounds the parts of a composite destination.
const MaxDestinations = message.MaxParts

// Send is a request to publish one message.
type Send struct {
	// Msg belongs to the broker from here on. The broker sets its ID.
	Msg *message.Message
	// Also lists the further parts of a composite destination. All get the message, or none.
	Also []message.Destination
	// Done gets the outcome, after the sync that covers it. It may be nil.
	Done func(error)
	// OnlyErrors spares Done the news of a success, and the broker the work of bringing it.
	OnlyErrors bool
	// Closes says that a refusal will end the connection. It is Login.StopAtRefusal for this one send.
	Closes bool
	// Mark, if not 0, is a QoS 2 handshake that is stored in the same batch as the message.
	Mark record.Handshake
	// Origin and Sequence identify the sends of a producer that may repeat them after reconnecting.
	// A Sequence no higher than an accepted one is confirmed and not stored. Transactions ignore them.
	Origin   string
	Sequence uint64
	// Err refuses it, in its turn, for a cause that the connector has found. Msg then needs only its destination.
	Err error
}

// publisher gathers a client's sends into a batch for each flush, and launches it.
type publisher struct {
	client      *Client
	batch       *state.Batch            // gathering this flush's sends
	parked      fifo.Rare[*state.Batch] // waiting for reads
	parkedBytes int64
	lastLength  int32
	sent        int32               // messages in this flush
	checked     message.Destination // the last one sent to
}

// Publish sends a message. Any refusal, even of a bad name, comes through Done.
func (p *publisher) Publish(request Send) {
	c := p.client
	if c.phase != connected {
		return
	}
	var s state.Send
	p.prepare(&s, request.Msg)
	s.Done, s.OnlyErrors, s.Closes, s.Err = request.Done, request.OnlyErrors, request.Closes, cmp.Or(request.Err, s.Err)
	if request.Origin != "" {
		s.Edit().Origin, s.Sequence = request.Origin, request.Sequence
	}
	if request.Mark != 0 && s.Edit().Op == nil {
		s.Op = c.endpoint.BeginHandshake(request.Mark)
	}
	if c.endpoint.Login.CannotRefuse && errors.Is(s.Err, errs.ErrDenied) && c.group.Settings().DropDenied {
		s.Edit().Denied, s.Err = c.Refused(refusal.Send, s.Msg.To, s.Err), nil
	}
	if len(request.Also) == 0 {
		p.gathering().Add(&s)
		return
	}
	parts := p.parts(s, request)
	state.ShareBody(parts)
	p.enqueue(parts...)
}

// prepare gives a new message its id, and makes s its checked send.
func (p *publisher) prepare(s *state.Send, m *message.Message) {
	c := p.client
	c.endpoint.AssignID(m, c.clock())
	p.sent++
	settings := c.group.Settings()
	if settings.Limits.HasRate() {
		c.meter(&settings.Limits, m)
	}
	if settings.Limits.MessageBytes > 0 {
		if err := c.CheckSize(m); err != nil {
			s.Msg, s.Err = m, cmp.Or(p.CheckSend(m.To), err)
			return
		}
	}
	p.nameSender(m)
	settings.LimitLifetime(m, c.clock())
	s.Msg, s.Inbound = m, true
	p.check(s)
}

// nameSender sees to it that a message's user id is the broker's word, or absent.
func (p *publisher) nameSender(m *message.Message) {
	if h := m.Headers; h != nil {
		h.UserID = ""
		h.Properties.Delete("JMSXUserID")
	}
	e, settings := &p.client.endpoint, p.client.group.Settings()
	if e.Login.User != "" && settings.SetUserID {
		m.Edit().UserID = e.Login.User
	}
	if settings.KeepSender && m.Head().Sender.Client == "" { // one from another group keeps its own
		m.Edit().Sender = message.Sender{Client: record.Clip(e.Name), User: e.Login.User}
	}
}

func (p *publisher) check(s *state.Send) {
	c, m := p.client, s.Msg
	// Most clients send to one name again and again. Rights may change, so they are always asked.
	access, settings := c.endpoint.Login.Access, c.group.Settings()
	if m.To != p.checked || m.To.IsZero() || !policy.Allows(access, policy.Write, m.To) {
		if s.Err = settings.CheckSend(m.To, access); s.Err != nil {
			return
		} else if !m.To.IsPattern() {
			p.checked = m.To
		} else if m.Retain && !m.To.IsQueue() {
			s.Err = fmt.Errorf("%w: a message to the pattern %s cannot be retained", errs.ErrBadName, m.To)
			return
		}
	}
	if c.endpoint.Login.Bridge != "" && (m.To == policy.SchedulerManagement || settings.Statistics && system.IsInquiry(m)) {
		s.Err = fmt.Errorf("%w: a bridge carries no requests to the broker itself", errs.ErrDenied)
	} else if m.To == policy.SchedulerManagement {
		s.Edit().Op, s.Err = system.JobRequest(c.group, m, access)
	} else if settings.Statistics && system.IsInquiry(m) {
		s.Withhold()
		s.Edit().Op, s.Err = system.Inquiry(c.group, m, access)
	} else if m.Headers != nil {
		var plan *record.Schedule
		if plan, s.Err = record.ScheduleOf(m, c.clock()); plan != nil {
			s.Edit().Schedule = plan
		}
	}
}

// CheckSend says why the client could not send to a destination, for protocols that announce producers.
func (p *publisher) CheckSend(to message.Destination) error {
	return p.client.group.Settings().CheckSend(to, p.client.endpoint.Login.Access)
}

func (p *publisher) enqueue(sends ...state.Send) {
	for i := range sends {
		p.gathering().Add(&sends[i])
	}
}

func (p *publisher) gathering() *state.Batch {
	if p.batch == nil {
		p.batch = p.client.endpoint.NewBatch(max(int(p.lastLength), 1))
	}
	return p.batch
}

// launch sends the gathered batch on its way, behind the settlements that came before it.
func (p *publisher) launch() {
	c := p.client
	if p.sent > 0 {
		c.endpoint.Sent.Add(int64(p.sent))
		p.sent = 0
	}
	if b := p.batch; b != nil {
		p.batch, p.lastLength = nil, int32(min(b.Len(), 512))
		if !c.awaitsRead() && p.parked.Len() == 0 {
			p.launchOne(b)
			return
		}
		p.parked.Push(b)
		p.parkedBytes += b.Bytes()
	}
	if !c.awaitsRead() {
		for _, b := range p.parked.Take() {
			p.launchOne(b)
		}
		p.parkedBytes = 0
	}
}

func (p *publisher) launchOne(b *state.Batch) {
	b.SyncWatermark = p.client.unsynced()
	p.client.endpoint.Launch(b)
}

var errTooManyDestinations = fmt.Errorf("%w: a composite destination may have %d parts", errs.ErrBadName, MaxDestinations)

// parts returns the unit of a composite send, given its first part.
func (p *publisher) parts(first state.Send, request Send) []state.Send {
	if len(request.Also) > MaxDestinations {
		first.Err, request.Also = errTooManyDestinations, nil
	}
	parts := []state.Send{first}
	for _, to := range request.Also {
		m := request.Msg.Clone()
		m.To = to
		part := state.Send{Msg: m, Joined: true}
		if p.check(&part); first.Options != nil {
			part.Edit().Origin, part.Sequence = first.Origin, first.Sequence
		}
		parts = append(parts, part)
	}
	return parts
}
