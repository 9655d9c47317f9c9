package system

import (
	"fmt"
	"strings"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/fifo"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/state"
	"actormq/actors/mail"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
)

// An inquiry is a request to ActiveMQ's statistics plugin: a message to one of these names, with somewhere to reply to.
const (
	aboutBroker        = policy.StatisticsPrefix + "Broker"
	aboutDestinations  = policy.StatisticsPrefix + "Destination" // a name or a pattern follows
	aboutSubscriptions = policy.StatisticsPrefix + "Subscription"
	// endWithNull, in the name or as a property, asks for an empty answer after the last.
	endWithNull = aboutDestinations + ".List.End.With.Null"
)

// The bounds on the inquiries that wait, and on the answers to one.
const maxInquiries, maxAnswers = 1000, 10_000

type inquiry struct {
	mail.Stamp
	about       message.Destination
	replyTo     message.Destination
	correlation string
	endWithNull bool
}

// IsInquiry reports whether the message is one.
func IsInquiry(m *message.Message) bool {
	name := m.To.Name
	return policy.IsStatistics(m.To) && !m.Head().ReplyTo.IsZero() &&
		(strings.HasPrefix(name, aboutBroker) || strings.HasPrefix(name, aboutDestinations) || strings.HasPrefix(name, aboutSubscriptions))
}

// Inquiry reads one. The op hands it to the actor that answers.
func Inquiry(g *state.Group, m *message.Message, access policy.Access) (state.Op, error) {
	head := m.Head()
	if g.Inquiries.Load() >= maxInquiries {
		return nil, fmt.Errorf("%w: %d requests for statistics are waiting", errs.ErrQuota, maxInquiries)
	} else if err := g.Settings().CheckSendToOne(head.ReplyTo, access); err != nil {
		return nil, err
	} else if head.ReplyTo.Kind == message.Queue && !policy.Allows(access, policy.Create, head.ReplyTo) && !exists(g, head.ReplyTo) {
		return nil, fmt.Errorf("%w to create %s", errs.ErrDenied, head.ReplyTo)
	}
	q := &inquiry{about: m.To, replyTo: head.ReplyTo, correlation: head.CorrelationID}
	if _, q.endWithNull = head.Properties.Get(endWithNull); strings.Contains(m.To.Name, endWithNull) {
		q.about.Name, q.endWithNull = strings.Replace(m.To.Name, endWithNull, "", 1), true
	}
	return g.NotifyInquiries(q), nil
}

func exists(g *state.Group, queue message.Destination) (found bool) {
	g.View(func(v state.View) { found = v.Destination(queue) != nil })
	return found
}

// inquiries is the actor that answers them, one at a time.
type inquiries struct {
	worker
	waiting *fifo.Queue[*inquiry] // it passes from one incarnation to the next
}

// NewInquiries is state.Actors.Inquiries.
func NewInquiries(g *state.Group, ref *mail.Ref) func() mail.Behavior {
	waiting := new(fifo.Queue[*inquiry])
	return func() mail.Behavior {
		a := &inquiries{waiting: waiting}
		a.worker = worker{group: g, ref: ref, self: a}
		return a
	}
}

// Start implements mail.Behavior.
func (*inquiries) Start() {}

// Receive implements mail.Behavior.
func (a *inquiries) Receive(letter mail.Letter) {
	switch m := letter.(type) {
	case *state.Resume:
		a.resume(m)
	case *inquiry:
		a.waiting.Push(m)
		a.group.Inquiries.Add(1)
	}
}

// Flush implements mail.Behavior.
func (a *inquiries) Flush() {
	if a.busy || a.waiting.Len() == 0 {
		return
	}
	g, q := a.group, *a.waiting.First()
	a.waiting.Pop()
	g.Inquiries.Add(-1)
	var sends []state.Send
	for _, items := range q.answers(g) {
		m := &message.Message{To: q.replyTo, Kind: message.MapBody, Encoding: message.OpenWireData, Priority: message.DefaultPriority}
		m.Body, m.Edit().Type, m.Edit().CorrelationID = javadata.AppendMap(nil, items, javadata.ModifiedUTF8), "Advisory", q.correlation
		g.System.AssignID(m, g.Now())
		sends = append(sends, state.Send{Msg: m, NoWait: true, Metered: true})
	}
	g.System.Post(append(sends, state.Send{Done: a.await(func() {})})...)
}

func (q *inquiry) answers(g *state.Group) (all []message.Properties) {
	switch pattern, ok := strings.CutPrefix(q.about.Name, aboutDestinations); {
	case ok:
		all = destinationFigures(g, message.Destination{Kind: q.about.Kind, Name: strings.TrimPrefix(pattern, ".")})
		if q.endWithNull {
			all = append(all, nil)
		}
		return all
	case strings.HasPrefix(q.about.Name, aboutSubscriptions):
		return subscriptionFigures(g)
	}
	return []message.Properties{brokerFigures(g)}
}
