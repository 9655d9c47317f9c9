package amqp

import "actormq/internal/base/body/amqpdata"

// send is a delivery from the client that is owed its outcome.
type send struct {
	from    *producer
	id      uint32
	settled bool // the client wants none
}

// acceptance is a run of accepted deliveries, which one disposition will confirm.
type acceptance struct {
	send
	last uint32
}

// confirm takes the outcome of the oldest unconfirmed send. A stored message has been synced by now.
func (c *connection) confirm(err error) {
	s := c.sends[c.nextSend]
	if c.nextSend++; 2*c.nextSend >= len(c.sends) {
		left := copy(c.sends, c.sends[c.nextSend:])
		clear(c.sends[left:])
		c.sends, c.nextSend = c.sends[:left], 0
	}
	switch run := &c.acceptance; {
	case err != nil:
		s.refuse(err)
	case s.settled:
	case run.from == s.from && run.last+1 == s.id && s.id != 0:
		run.last = s.id
	default:
		c.writeAcceptance()
		*run = acceptance{s, s.id}
	}
	s.from.confirmed()
}

func (p *producer) confirmed() {
	if p.unconfirmed--; p.unconfirmed == 0 && p.failure != nil {
		p.writeDetach(true, p.failure)
	}
	p.renewCredit()
}

func (c *connection) writeAcceptance() {
	if run := c.acceptance; run.from != nil {
		c.acceptance = acceptance{}
		run.answerThrough(run.last, func(w *amqpdata.Writer) { writeOutcome(w, nil) })
	}
}

// refuse rejects the delivery. The only way to tell of a settled one is to end its link.
func (s send) refuse(cause error) {
	switch {
	case s.from.closesFor(cause):
	case s.settled:
		s.from.fail(cause)
	default:
		s.answer(func(w *amqpdata.Writer) { writeOutcome(w, cause) })
	}
}

func (s send) answer(writeState func(*amqpdata.Writer)) { s.answerThrough(s.id, writeState) }

func (s send) answerThrough(last uint32, writeState func(*amqpdata.Writer)) {
	p := s.from
	if s.settled || !p.speaks() {
		return
	}
	w := p.beginDisposition(true, s.id, last, !p.settlesLast)
	writeState(&w.Writer)
	p.write(&w)
}

func (s *session) beginDisposition(asReceiver bool, first, last uint32, settled bool) frameWriter {
	w := s.frame(amqpdata.Disposition)
	w.Bool(asReceiver)
	w.Uint(first)
	w.Uint(last)
	w.Bool(settled)
	return w
}

// writeOutcome writes accepted for nil, and rejected for an error.
func writeOutcome(w *amqpdata.Writer, err error) {
	if err == nil {
		w.Close(w.Fields(amqpdata.Accepted))
		return
	}
	fields := w.Fields(amqpdata.Rejected)
	writeError(w, err)
	w.Close(fields)
}
