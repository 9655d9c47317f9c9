package amqp

import (
	"maps"
	"math"
	"slices"

	"actormq/internal/base/body/amqpdata"
)

// sessionWindow is as wide as can be, and renewed by every flow: link credit is what slows a sender.
const sessionWindow = math.MaxInt32

// session is the broker's end of one. It answers on the client's channel, and with the client's handles.
type session struct {
	*connection
	channel uint16
	handles map[uint32]*link

	// These count transfer frames (2.5.6).
	nextIncoming, nextOutgoing uint32
	window                     uint32 // how many more the client takes

	nextDelivery uint32
	unsettled    map[uint32]delivery // by delivery id
	outgoing     outgoing            // the message being written
	stalled      []*consumer         // those that wait for the window, or for that message
	awaitsSocket bool

	closed bool // all but an end is ignored
	ended  bool // our end has been written
}

func (c *connection) begin(f *frame) error {
	_, answers := f.fields.OptionalUint()
	s := &session{connection: c, channel: f.channel, nextIncoming: f.fields.MandatoryUint(), window: f.fields.MandatoryUint()}
	switch err := malformed("begin", &f.fields); {
	case err != nil:
		return err
	case f.channel > maxChannel:
		return fail(framingError, "channel %d is over channel-max", f.channel)
	case c.sessions[f.channel] != nil:
		return fail(illegalState, "channel %d has a session already", f.channel)
	case answers:
		return fail(illegalState, "the broker began no session")
	}
	s.handles, s.unsettled = make(map[uint32]*link), make(map[uint32]delivery)
	c.sessions[f.channel] = s
	c.inTurn(func() {
		w := s.frame(amqpdata.Begin)
		w.Ushort(s.channel)
		w.Uint(0)
		w.Uint(sessionWindow)
		w.Uint(sessionWindow)
		w.Uint(maxHandle)
		c.write(&w)
	})
	return nil
}

func (s *session) frame(kind amqpdata.Descriptor) frameWriter {
	return s.connection.frame(s.channel, kind)
}

// dispatch returns only the errors that end the connection.
func (s *session) dispatch(f *frame) error {
	switch {
	case f.kind == amqpdata.End:
		if f.fields.Next().IsNull() {
			s.leave()
		}
		s.end(nil)
		delete(s.sessions, s.channel)
	case s.closed:
	case f.kind == amqpdata.Transfer:
		return s.transfer(f)
	case f.kind == amqpdata.Disposition:
		return s.disposition(f)
	case f.kind == amqpdata.Flow:
		return s.flow(f)
	case f.kind == amqpdata.Attach:
		return s.attach(f)
	case f.kind == amqpdata.Detach:
		return s.detach(f)
	}
	return nil
}

// leave is consumer.leave for all.
func (s *session) leave() {
	for _, handle := range slices.Sorted(maps.Keys(s.handles)) {
		if c, ok := s.handles[handle].role.(*consumer); ok {
			c.leave()
		}
	}
}

// end detaches every link without closing it, so durable subscriptions stay.
func (s *session) end(cause error) {
	if s.closed {
		return
	}
	s.closed = true
	for _, handle := range slices.Sorted(maps.Keys(s.handles)) {
		s.handles[handle].release()
	}
	s.links -= len(s.handles)
	s.handles, s.stalled = nil, nil
	s.inTurn(func() {
		s.ended = true
		w := s.frame(amqpdata.End)
		writeError(&w.Writer, cause)
		s.write(&w)
	})
}

// link ends the session, and returns nil, if the handle names none.
func (s *session) link(handle uint32) *link {
	l := s.handles[handle]
	if l == nil {
		s.end(fail(unattachedHandle, "handle %d has no link", handle))
	}
	return l
}

// linkFlow is the part of a flow that concerns one link (2.7.4).
type linkFlow struct {
	deliveryCount uint32
	credit        uint32
	hasCredit     bool
	drain, echo   bool
	properties    amqpdata.Value
}

func (s *session) flow(f *frame) error {
	fields := &f.fields
	nextIncoming, window := fields.Uint(0), fields.MandatoryUint()
	fields.Skip(2)
	handle, forLink := fields.OptionalUint()
	flow := linkFlow{deliveryCount: fields.Uint(0)}
	flow.credit, flow.hasCredit = fields.OptionalUint()
	fields.Skip(1)
	flow.drain, flow.echo, flow.properties = fields.Bool(), fields.Bool(), fields.Next()
	if err := malformed("flow", fields); err != nil {
		return err
	}
	s.window = remaining(window, nextIncoming, s.nextOutgoing)
	s.resume()
	if !forLink {
		if flow.echo {
			s.inTurn(s.writeFlow)
		}
	} else if l := s.link(handle); l != nil && !l.released {
		l.role.flow(flow)
	}
	return nil
}

// remaining is what is left of a grant that the client made when it had seen fewer than have been sent.
func remaining(grant, seen, sent uint32) uint32 { return grant - min(grant, sent-seen) }

func (s *session) beginFlow() frameWriter {
	w := s.frame(amqpdata.Flow)
	w.Uint(s.nextIncoming)
	w.Uint(sessionWindow)
	w.Uint(s.nextOutgoing)
	w.Uint(sessionWindow)
	return w
}

func (s *session) writeFlow() {
	w := s.beginFlow()
	s.write(&w)
}

// resume goes on with what waited for the window. The links take turns at being first.
func (s *session) resume() {
	if s.writeOutgoing(); s.outgoing.from != nil || len(s.stalled) == 0 {
		return
	}
	stalled := append(s.stalled[1:], s.stalled[0])
	s.stalled = nil
	for _, c := range stalled {
		c.resume()
	}
}

// blocked reports whether no new message can start.
func (s *session) blocked() bool { return s.window == 0 || s.outgoing.from != nil }
