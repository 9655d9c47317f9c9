package client

import (
	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
)

// What a consumer tells the trace. The ends of stored copies that are not consumed are told by their queues.

// place is that of a copy. The link is nil if no queue has it.
func (c *Consumer) place(l *link, pos backlog.Position) trace.Place {
	if l == nil {
		return c.shared.Place()
	}
	return trace.In(l.Queue.Identity, pos)
}

// step begins the account of a copy that no queue has, behind the steps that came before it.
func (c *Consumer) step(id message.ID, kind trace.StepKind) trace.Step {
	c.client.flushTrace()
	return trace.Step{ID: id, Place: c.shared.Place(), Client: c.client.Name(), Kind: kind}
}

func (c *Consumer) trace(id message.ID, l *link, pos backlog.Position, kind trace.StepKind) {
	c.traceSoon(id, l, pos, kind)
	c.client.flushTrace()
}

// traceSoon is for the steps of every message. They are noted at the end of the pump or the flush, before their queue hears of them.
func (c *Consumer) traceSoon(id message.ID, l *link, pos backlog.Position, kind trace.StepKind) {
	if client := c.client; !c.spec.Browse && client.group.Trace != nil && client.steps.Add(id, c.place(l, pos), kind) {
		client.flushTrace()
	}
}

func (c *Client) flushTrace() {
	if !c.steps.Empty() {
		c.group.Trace.Flush(c.clock(), &c.steps, c.Name())
	}
}

// settlement is the kind of step that an acknowledgement is.
func (c *Consumer) settlement() trace.StepKind {
	if c.client.endpoint.Login.Bridge != "" {
		return trace.Bridged
	}
	return trace.Settled
}

func (c *Consumer) traceStep(d *delivered, kind trace.StepKind) {
	c.trace(d.id, d.link, d.slot.Pos, kind)
}

// traceSent notes a message that has gone out. Those that need no acknowledgement and have no queue are the most numerous, and go as runs.
func (c *Consumer) traceSent(w *waiting, answer Answer) {
	switch {
	case answer == Held:
		c.traceSoon(w.Msg.ID, w.link, w.Pos, trace.Delivered)
	case w.link != nil || w.Msg.Persistent:
		c.traceSoon(w.Msg.ID, w.link, w.Pos, trace.Unconfirmed)
	default:
		c.traceRun(trace.Run{First: w.Msg.ID, Count: 1})
	}
}

func (c *Consumer) traceRun(run trace.Run) {
	round := c.client.round
	if last := len(round.unconfirmed) - 1; last >= 0 && round.unconfirmed[last].Extend(run) {
		return
	}
	if round.unconfirmed = append(round.unconfirmed, run); len(round.unconfirmed) == maxUnconfirmedRuns {
		c.traceUnconfirmed()
	}
}

const maxUnconfirmedRuns = 256

func (c *Consumer) traceUnconfirmed() {
	if client := c.client; len(client.round.unconfirmed) > 0 {
		client.group.Trace.Unconfirmed(client.clock(), client.round.unconfirmed, c.shared.Place().Number, client.Name())
		client.round.unconfirmed = client.round.unconfirmed[:0]
	}
}

// traceLoss notes the end of a delivery that no queue has, and that was not consumed.
func (c *Consumer) traceLoss(d *delivered, kind trace.StepKind, reason backlog.Reason, cause string) {
	if client := c.client; !c.spec.Browse && client.group.Trace != nil {
		s, x := c.step(d.id, kind), record.Removal{Reason: reason, Cause: cause}
		if d.topic != "" {
			x.To = message.TopicNamed(d.topic).String()
		}
		s.Reason, s.Removal = reason, trace.Note(x)
		client.group.Trace.Failure(client.clock(), s)
	}
}

// traceUnsent notes the end of a copy that no queue has, and that has not gone out. Only a persistent one is a failure.
func (c *Consumer) traceUnsent(m *message.Message, kind trace.StepKind, reason backlog.Reason) {
	client, s := c.client, c.step(m.ID, kind)
	if s.Reason = reason; m.Persistent && reason != backlog.Denied && client.group.Trace != nil {
		s.Removal = trace.Note(record.RemovalOf("", m, reason))
		client.group.Trace.Failure(client.clock(), s)
	} else {
		client.group.Trace.Step(client.clock(), s)
	}
}

// abandon gives up copies that were on their way to a consumer which has closed.
func (c *Consumer) abandon(copies *state.Copies) {
	for _, unsent := range copies.Items {
		c.traceUnsent(unsent.Msg, trace.Abandoned, backlog.Kept)
	}
	c.repay(copies, len(copies.Items))
}

// abandonOutbox is abandon for all that is left once the consumer has no links.
func (c *Consumer) abandonOutbox() {
	o := &c.outbox
	for _, copies := range o.direct.All() {
		c.abandon(copies)
	}
	for _, kept := range o.released.All() {
		c.traceUnsent(kept.Msg, trace.Abandoned, backlog.Kept)
	}
	for _, w := range o.waiting.All() {
		if w.link == nil {
			c.traceUnsent(w.Msg, trace.Abandoned, backlog.Kept)
		}
	}
}
