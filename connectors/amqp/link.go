package amqp

import (
	"cmp"
	"errors"
	"time"

	"actormq/actors"
	"actormq/internal/base/body/amqpdata"
	"actormq/internal/base/message"
)

// The values of the settle modes that change what the broker does (2.8.2, 2.8.3).
const (
	senderSettles       = 1
	senderMixed         = 2
	receiverSettlesLast = 1
)

// link is what a producer and a consumer have in common.
type link struct {
	*session
	role          role
	handle        uint32
	deliveryCount uint32
	credit        uint32
	temporary     message.Destination // the dynamic node that it made

	attached bool // our attach has been written
	released bool // it has let go of all that it held, and its frames are ignored
	detached bool // our detach has been written
}

// role is a producer or a consumer.
type role interface {
	// open does what the attach asks for, and returns the terminus that stands at the broker's end.
	open(*attach) (terminus, error)
	// start runs once the attach has been answered.
	start()
	flow(linkFlow)
	// stop lets go of what the link holds.
	stop()
}

// attach is the performative (2.7.3). Its values point into the input.
type attach struct {
	name                     string
	receives                 bool // the client does
	senderMode, receiverMode uint32
	source, target           amqpdata.Value
	maxMessageBytes          int
	desired, properties      amqpdata.Value
}

func (s *session) attach(f *frame) error {
	fields := &f.fields
	a, l := attach{name: fields.Text()}, &link{session: s, handle: fields.MandatoryUint()}
	a.receives, a.senderMode, a.receiverMode = fields.Bool(), fields.Uint(senderMixed), fields.Uint(0)
	a.source, a.target = fields.Next(), fields.Next()
	fields.Skip(2)
	initialCount := fields.Uint(0)
	a.maxMessageBytes = fields.Size()
	fields.Skip(1)
	a.desired, a.properties = fields.Next(), fields.Next()
	switch err := malformed("attach", fields); {
	case err != nil:
		return err
	case l.handle > maxHandle:
		return fail(framingError, "handle %d is over handle-max", l.handle)
	case s.handles[l.handle] != nil:
		s.end(fail(handleInUse, "handle %d has a link already", l.handle))
		return nil
	case s.links >= maxLinks:
		s.end(fail(limitExceeded, "a connection may have %d links", maxLinks))
		return nil
	}
	if a.receives {
		l.role = &consumer{link: l}
	} else {
		l.role, l.deliveryCount = &producer{link: l}, initialCount
	}
	return l.answer(&a)
}

// answer refuses a link as 2.6.3 has it: an attach without a terminus, and then a detach.
func (l *link) answer(a *attach) error {
	ours, refusal := l.role.open(a)
	if l.awaitsRelease(refusal) {
		return errLater
	}
	l.handles[l.handle] = l
	l.links++
	if refusal != nil {
		request := actors.Sending
		if a.receives {
			request = actors.Subscribing
		}
		ours, refusal = terminus{}, l.client.Refused(request, ours.destination(), refusal)
	}
	reply := l.attachFrame(a, &ours)
	if len(reply) > l.frameBytes {
		return fail(frameSizeTooSmall, "the answer to an attach takes %d bytes", len(reply))
	}
	l.inTurn(func() {
		l.conn.Out, l.attached = append(l.conn.Out, reply...), true
		if refusal == nil && !l.released {
			l.role.start()
		}
	})
	if refusal != nil {
		l.fail(refusal)
	}
	return nil
}

func (l *link) attachFrame(a *attach, ours *terminus) []byte {
	w := beginFrame(nil, l.channel, amqpdata.Attach)
	w.String(a.name)
	w.Uint(l.handle)
	w.Bool(!a.receives)
	w.Ubyte(uint8(min(a.senderMode, senderMixed)))
	w.Ubyte(uint8(min(a.receiverMode, receiverSettlesLast)))
	if a.receives {
		ours.write(&w.Writer)
		w.Copy(a.target)
		w.Skip(2)
		w.Uint(0)
		w.Ulong(uint64(a.maxMessageBytes))
	} else {
		w.Copy(a.source)
		ours.write(&w.Writer)
		w.Skip(3)
		w.Ulong(uint64(cmp.Or(l.client.Limits().MessageBytes, message.MaxBytes)))
	}
	return w.finish(0)
}

// createTemporary makes a dynamic node, which ends with the link.
func (l *link) createTemporary(t *terminus) error {
	to := message.Destination{Kind: message.TempQueue, Name: l.client.NewTemporaryName()}
	if t.kind == message.Topic || t.kind == message.TempTopic {
		to.Kind = message.TempTopic
	}
	if err := l.client.CreateTemporary(to); err != nil {
		return err
	}
	l.temporary, t.address, t.kind = to, to.String(), to.Kind
	return nil
}

// A subscription may be held by a connection whose end has yet to be noticed, so it is asked for again for a while.
const (
	inUseRetries = 50
	inUsePause   = 20 * time.Millisecond
)

// errLater says that the frame has had no effect yet, and is to be read again.
var errLater = errors.New("the frame has to wait")

// awaitsRelease reports whether a request that came to this is to be tried again, and then pauses reading.
func (c *connection) awaitsRelease(err error) bool {
	if !errors.Is(err, actors.ErrInUse) || c.retries == inUseRetries {
		c.retries = 0
		return false
	}
	c.retries++
	c.conn.PauseFor(inUsePause)
	return true
}

func (s *session) detach(f *frame) error {
	handle, closed, failed := f.fields.MandatoryUint(), f.fields.Bool(), !f.fields.Next().IsNull()
	if err := malformed("detach", &f.fields); err != nil {
		return err
	}
	l := s.link(handle)
	if l == nil {
		return nil
	}
	c, receives := l.role.(*consumer)
	if receives && closed && !l.released {
		c.unsubscribing = true
	}
	if receives && !failed {
		c.leave()
	}
	var err error
	if l.release(); receives && c.unsubscribing {
		if err = c.unsubscribe(); s.awaitsRelease(err) {
			return errLater
		}
	}
	delete(s.handles, handle)
	s.links--
	l.writeDetach(closed, err)
	return nil
}

func (l *link) release() {
	if l.released {
		return
	}
	l.released = true
	l.role.stop()
	if !l.temporary.IsZero() {
		_ = l.client.DeleteTemporary(l.temporary) // an operator may have been first
	}
}

// fail ends the link from the broker's side. Its handle stays in use until the client has answered.
func (l *link) fail(cause error) {
	if l.released {
		return
	}
	l.release()
	if p, ok := l.role.(*producer); ok && p.unconfirmed > 0 {
		p.failure = cause // the client is first told what became of its earlier messages
		return
	}
	l.writeDetach(true, cause)
}

func (l *link) writeDetach(closed bool, cause error) {
	if l.closesFor(cause) {
		return
	}
	l.inTurn(func() {
		if !l.speaks() {
			return
		}
		l.detached = true
		w := l.frame(amqpdata.Detach)
		w.Uint(l.handle)
		w.Bool(closed)
		writeError(&w.Writer, cause)
		l.write(&w)
	})
}

// speaks reports whether the client knows the link to be attached.
func (l *link) speaks() bool { return l.attached && !l.detached && !l.ended && l.phase != over }

func (l *link) writeFlow(drained bool) {
	if !l.speaks() {
		return
	}
	w := l.beginFlow()
	w.Uint(l.handle)
	w.Uint(l.deliveryCount)
	w.Uint(l.credit)
	w.Null()
	w.Bool(drained)
	l.write(&w)
}
