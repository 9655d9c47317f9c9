package openwire

import (
	"cmp"
	"errors"

	"actormq/actors"
	"actormq/connectors/openwire/codec"
)

func (p *protocol) acknowledge(ack *codec.MessageAck) error {
	key := endpointOf(ack.Consumer)
	c := p.consumers[key]
	consumes := ack.Kind == codec.AckStandard || ack.Kind == codec.AckIndividual || ack.Kind == codec.AckUnmatched
	span, mismatch := actors.Span{}, errStale
	if c != nil {
		span, mismatch = c.ledger.resolve(ack)
		defer c.ledger.prune()
		if consumes {
			c.noteMode(ack)
		}
	} else if w := p.watcher(key); w != nil {
		w.credit += int(ack.Count)
		return nil
	}
	switch {
	case consumes && ack.Transaction.Kind != 0 && (c == nil || !c.browser):
		tx, err := p.transaction(ack.Transaction)
		if err == nil && mismatch == nil {
			tx.Ack(c.Consumer, span)
		} else if err == nil { // committing would send its results and leave its input in the queue
			_ = tx.Fail(mismatch) // the commit will say so
		}
		return err
	case errors.Is(mismatch, errStale):
	case mismatch != nil:
		return mismatch
	case c.browser:
		c.Ack(actors.Through(span.Last))
	case consumes:
		c.Ack(span)
	case ack.Kind == codec.AckDelivered:
		c.Received(actors.Through(span.Last))
	case ack.Kind == codec.AckPoison:
		if c.ledger.drop(span); !c.suppress(ack, span) {
			c.Reject(span, cmp.Or(ack.Cause.String(), "the consumer rejected it"))
		}
	case ack.Kind == codec.AckExpired:
		c.ledger.drop(span)
		c.Expire(span)
	case ack.Kind == codec.AckRedelivered:
		c.countRollback(span)
	}
	return nil
}

// countRollback counts the deliveries that the client makes from its own buffer. The first delivery is
// counted apart from these, so the report of its rollback is passed over. An older client leaves that one out,
// unless the message came as redelivered.
func (c *consumer) countRollback(span actors.Span) {
	entries := c.ledger.within(span)
	for i := range entries {
		if e := &entries[i]; !e.rolledBack && (e.cameRedelivered || c.protocol.reportsFirstRollback) {
			e.rolledBack = true
		} else {
			c.Redelivered(actors.One(e.tag))
		}
	}
}
