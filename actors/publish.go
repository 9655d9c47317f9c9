package actors

import (
	"errors"
	"fmt"

	"actormq/internal/message"
)

// A client's credit: it may have this much sent and not yet committed.
const (
	creditBytes = 1 << 20
	// While its sends are held at a limit it is read further, so that acknowledgements
	// and pings behind them still arrive.
	heldCreditBytes = 16 << 20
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
	// Mark, if not 0, is set in the same batch as the message.
	Mark Mark
	// Origin and Sequence identify the sends of a producer that may repeat them after reconnecting.
	// A Sequence no higher than an accepted one is confirmed and not stored. Transactions ignore them.
	Origin   string
	Sequence uint64
}

// Publish sends a message. Any refusal, even of a bad name, comes through Done.
func (c *Client) Publish(request Send) {
	if c.state != connected {
		return
	}
	s := c.prepare(request.Msg, nil)
	if request.Origin != "" || request.Mark != 0 {
		extras := s.extras()
		extras.origin, extras.sequence = request.Origin, request.Sequence
		if mark := request.Mark; mark != 0 && extras.also == nil {
			extras.also = func(ch *change) { c.writeMark(ch, mark, true) }
		}
	}
	s.done, s.quiet = request.Done, request.OnlyErrors
	if len(request.Also) > MaxDestinations {
		s.err, request.Also = errTooManyDestinations, nil
	}
	var body *source
	if len(request.Also) > 0 && len(request.Msg.Body) >= 1<<10 {
		body = &source{msg: request.Msg}
		s.extras().bodyOf = body
	}
	if c.login.CannotRefuse && errors.Is(s.err, ErrDenied) && c.group.settings.Load().DropDenied {
		s.extras().denied, s.err = s.err, nil
	}
	c.enqueue(s)
	for _, to := range request.Also {
		part := c.prepare(request.Msg, &to)
		part.joined, part.extras().bodyOf = true, body
		part.extras().origin, part.sequence = request.Origin, request.Sequence
		c.enqueue(part)
	}
}

var errTooManyDestinations = fmt.Errorf("%w: a composite destination may have %d parts", ErrBadName, MaxDestinations)

// prepare checks a new message or, given another destination, a copy of one already prepared.
func (c *Client) prepare(m *message.Message, copyTo *message.Destination) send {
	if copyTo != nil {
		m = m.Clone()
		m.To = *copyTo
	} else {
		c.producer.stamp(m, c.clock())
		c.sent++
		c.nameSender(m)
	}
	s := send{msg: m}
	// Most clients send to one name again and again. Rights may change, so they are always asked.
	if access := c.login.Access; m.To != c.checked || m.To.IsZero() || !allows(access, Write, m.To) {
		if s.err = checkSend(m.To, access); s.err != nil {
			return s
		}
		c.checked = m.To
	}
	if m.To == schedulerManagement {
		s = c.manageJobs(m)
	} else if m.Headers != nil {
		var plan *schedule
		if plan, s.err = scheduleOf(m, c.clock()); plan != nil {
			s.extras().schedule = plan
		}
	}
	return s
}

// nameSender sees to it that a message's user id is the broker's word, or absent.
func (c *Client) nameSender(m *message.Message) {
	if h := m.Headers; h != nil {
		h.UserID = ""
		h.Properties.Delete("JMSXUserID")
	}
	if user := c.login.User; user != "" && c.group.settings.Load().SetUserID {
		m.Edit().UserID = user
	}
}

func (s *send) extras() *sendExtras {
	if s.sendExtras == nil || s.sendExtras == &noExtras {
		s.sendExtras = new(sendExtras)
	}
	return s.sendExtras
}

// bridgeStates are the system topics that clients may send to: a Mosquitto bridge reports itself there, and has its will there.
const bridgeStates = "$SYS.broker.connection.*.state"

func checkSend(to message.Destination, access Access) error {
	if err := to.Check(); err != nil {
		return fmt.Errorf("%w: %w", ErrBadName, err)
	}
	if _, virtual := virtualTopicOf(to.Name); to.IsPattern() && (!virtual || !to.IsQueue()) {
		return fmt.Errorf("%w: cannot send to the pattern %s", ErrBadName, to)
	}
	if to.Kind == message.Topic && isSystemTopic(to.Name) && !message.Matches(bridgeStates, to.Name) || !allows(access, Write, to) {
		return fmt.Errorf("%w to send to %s", ErrDenied, to)
	}
	return nil
}

// CheckSend says why the client could not send to a destination, for protocols that announce producers.
func (c *Client) CheckSend(to message.Destination) error { return checkSend(to, c.login.Access) }

func (c *Client) enqueue(s send) {
	if c.open == nil {
		c.open = &parcel{from: c.producer, sends: make([]send, 0, max(c.lastSize, 1))}
	}
	c.open.add(s)
}

// After calls done, perhaps at once, when all that the client has asked for so far is on disk:
// sends, acknowledgements, marks and subscriptions. It is how a connector times a reply.
func (c *Client) After(done func()) {
	switch {
	case c.state != connected || c.group.err() != nil:
	case c.idle() && c.acksSynced():
		done()
	default:
		c.enqueue(send{done: func(err error) {
			if err != nil {
				c.wire.Close(err)
			} else {
				done()
			}
		}})
	}
}

// AfterAcks is After without waiting for sends, which may be held at a limit.
// It is for replies that need no place in line, such as that to a ping.
func (c *Client) AfterAcks(done func()) {
	switch {
	case c.state != connected || c.group.err() != nil:
	case c.acksSynced() && !c.syncing && len(c.afterAcks) == 0:
		done()
	default:
		c.afterAcks = append(c.afterAcks, done)
	}
}

func (c *Client) acksSynced() bool {
	return c.synced == c.written && !c.awaitsRead() && len(c.writes) == 0 && !c.unwritten
}

// awaitsRead reports whether sends and replies have to wait for a read. They wait for retained
// messages so that the first page of those is in line before anything sent after the subscription is confirmed.
func (c *Client) awaitsRead() bool { return c.lookups.len() > 0 || c.replaying > 0 }

// idle reports whether every send so far has been finished and answered.
func (c *Client) idle() bool {
	return c.open == nil && len(c.parked) == 0 && c.producer.pendingBytes.Load() == 0
}

// Settled reports whether a subscription made or ended now would come after all of the client's
// sends. If not, Flush is called again when that may have changed. Sends held at a limit do not count.
func (c *Client) Settled() bool {
	return c.await(func() bool { return c.idle() || c.producer.held.Load() })
}

// HasCredit reports whether more input may be read. If not, Flush is called again when that may have changed.
func (c *Client) HasCredit() bool {
	const maxWaitingReplies = 4096
	return len(c.afterAcks) < maxWaitingReplies && c.lookups.len() < maxWaitingReplies && c.await(func() bool {
		pending, limit := c.producer.pendingBytes.Load()+c.parkedBytes, int64(creditBytes)
		if c.producer.held.Load() {
			limit = heldCreditBytes
		}
		if m := &c.group.memory; m.uses[inbound].Load() > m.limit()/4 && m.pressure() == atLimit {
			limit = 1
		}
		if c.open != nil {
			pending += c.open.bytes
		}
		return pending < limit
	})
}

// Awaiting says whether the connection is still waiting on Settled or HasCredit.
func (c *Client) Awaiting(waiting bool) {
	if !waiting && c.state < parting && c.producer.watched.Load() {
		c.producer.watched.Store(false)
	}
}

// launch sends the gathered parcel on its way, behind the settlements that came before it.
func (c *Client) launch() {
	if c.now = 0; c.sent > 0 {
		c.group.Traffic.MessagesIn.Add(c.sent)
		c.published.Add(c.sent)
		c.sent = 0
	}
	if p := c.open; p != nil {
		c.open, c.lastSize = nil, min(len(p.sends), 512)
		if !c.awaitsRead() && len(c.parked) == 0 {
			c.launchOne(p)
			return
		}
		c.parked, c.parkedBytes = append(c.parked, p), c.parkedBytes+p.bytes
	}
	if !c.awaitsRead() {
		for _, p := range c.parked {
			c.launchOne(p)
		}
		c.parked, c.parkedBytes = nil, 0
	}
}

func (c *Client) launchOne(p *parcel) {
	if c.synced != c.written {
		p.covers = c.written
	}
	c.producer.launch(p)
}

// confirm runs the callbacks of a finished parcel.
func (c *Client) confirm(p *parcel) {
	defer c.producer.pendingBytes.Add(-p.bytes) // even if a callback panics, or the client could never leave
	if p.replies && !p.failed {
		c.synced = max(c.synced, p.covers)
	}
	for i := range p.sends {
		if s := &p.sends[i]; s.done != nil && (!s.quiet || s.err != nil) && c.state == connected {
			s.done(s.err)
		}
	}
}

// sync serves AfterAcks.
func (c *Client) sync() {
	if len(c.afterAcks) == 0 || c.syncing || c.lookups.len() > 0 {
		return
	}
	waiting, covers := c.afterAcks, c.written
	c.afterAcks, c.syncing = nil, true
	c.group.store.Barrier(func(err error) {
		c.later(func() {
			if err != nil {
				c.wire.Close(storeFailed(err))
			}
			c.synced, c.syncing = max(c.synced, covers), false
			for _, done := range waiting {
				if c.state == connected {
					done()
				}
			}
		})
	})
}

// write makes a change now, on the client's behalf. Later replies wait for its sync.
func (c *Client) write(build func(*change)) {
	c.group.update(nil, func(ch *change) {
		if build(ch); len(ch.batch) > 0 || ch.countersChanged {
			c.written++
		}
	})
}

// try is write for a change that may be refused. build must change nothing if it fails.
func (c *Client) try(build func(*change) error) error {
	err := errGroupFailed
	c.write(func(ch *change) { err = build(ch) })
	return err
}

// flushWrites submits the settlements gathered since the last flush, and then tells the boxes.
func (c *Client) flushWrites() {
	reports, writes := c.reports, c.writes
	c.reports, c.writes = nil, nil
	if len(writes) > 0 || c.unwritten {
		c.unwritten = false
		c.write(func(ch *change) {
			for _, l := range reports {
				l.writeConsumed(ch)
			}
			for _, write := range writes {
				write(ch)
			}
		})
	}
	for _, l := range reports {
		l.report()
	}
	if clear(reports); c.reports == nil {
		c.reports = reports[:0]
	}
}
