package openwire

import (
	"cmp"
	"errors"
	"slices"

	"actormq/actors"
	"actormq/connectors/openwire/codec"
)

// errUnmatched dooms a transaction: committing it would send its results and leave its input in the queue.
var errUnmatched = errors.New("it acknowledged a message that its consumer no longer holds")

func (p *protocol) acknowledge(ack *codec.MessageAck) error {
	key := endpointOf(ack.Consumer)
	c := p.consumers[key]
	var span actors.Span
	var matched bool
	if c != nil {
		span, matched = c.ledger.resolve(ack, p.firstSequence, c.Holds)
		defer c.ledger.prune(c.Holds)
	} else if w := p.watcher(key); w != nil {
		w.credit += int(ack.Count)
		return nil
	}
	consumes := ack.Kind == codec.AckStandard || ack.Kind == codec.AckIndividual || ack.Kind == codec.AckUnmatched
	if consumes && ack.Transaction.Kind != 0 && (c == nil || !c.browser) {
		tx, err := p.transaction(ack.Transaction)
		if err == nil && matched {
			tx.Ack(c.Consumer, span)
		} else if err == nil {
			_ = tx.Fail(errUnmatched) // the commit will say so
		}
		return err
	}
	switch {
	case !matched: // after a failover, or a repeat; if the message is still there, it comes again
	case c.browser:
		c.Ack(actors.Through(span.Last))
	case consumes:
		c.Ack(span)
	case ack.Kind == codec.AckDelivered:
		c.Received(actors.Through(span.Last))
	case ack.Kind == codec.AckPoison:
		c.Reject(span, cmp.Or(ack.Cause.Text, ack.Cause.Class, "the consumer rejected it"))
	case ack.Kind == codec.AckExpired:
		c.Expire(span)
	case ack.Kind == codec.AckRedelivered:
		c.countRollback(span)
	}
	return nil
}

// countRollback counts the deliveries that the client makes from its own buffer. The client reports a
// rollback only of a message that it takes for redelivered: from the second on, unless it came as such.
func (c *consumer) countRollback(span actors.Span) {
	entries := c.ledger.within(span)
	for i := range entries {
		if e := &entries[i]; e.cameRedelivered {
			e.cameRedelivered = false
		} else {
			c.Redelivered(actors.One(e.tag))
		}
	}
}

// ledger translates message ids into a consumer's tags.
type ledger struct {
	entries []entry    // in order of dispatch; some may be settled
	swept   int        // how many the last sweep left
	seen    actors.Tag // the latest that the application is known to have had
}

type entry struct {
	producer                 codec.ID
	sequence, brokerSequence int64
	tag                      actors.Tag
	cameRedelivered          bool
}

func (e *entry) is(id *codec.MessageID) bool {
	return e.sequence == id.Sequence && e.producer == id.Producer
}

func (l *ledger) add(id codec.MessageID, d *actors.Delivery) {
	l.entries = append(l.entries, entry{id.Producer, id.Sequence, id.BrokerSequence, d.Tag, d.Earlier > 0})
}

// from returns the entries that have this broker sequence or a later one.
func (l *ledger) from(brokerSequence int64) []entry {
	i, _ := slices.BinarySearchFunc(l.entries, brokerSequence, func(e entry, n int64) int { return cmp.Compare(e.brokerSequence, n) })
	return l.entries[i:]
}

func (l *ledger) within(span actors.Span) []entry {
	byTag := func(e entry, tag actors.Tag) int { return cmp.Compare(e.tag, tag) }
	first, _ := slices.BinarySearchFunc(l.entries, span.First, byTag)
	count, _ := slices.BinarySearchFunc(l.entries[first:], span.Last+1, byTag)
	return l.entries[first : first+count]
}

// resolve finds the deliveries that an acknowledgement means.
//
// A broker sequence from this connection picks one exactly, even among copies with the same id. After a
// failover, the client still names messages as its earlier connection dispatched them. Those are looked for
// by id, and the range must hold the stated count, or it would take in messages that the application has not had.
func (l *ledger) resolve(ack *codec.MessageAck, firstSequence int64, holds func(actors.Tag) bool) (span actors.Span, ok bool) {
	exact := true
	find := func(id *codec.MessageID, orNext bool) actors.Tag {
		if id.BrokerSequence >= firstSequence {
			if rest := l.from(id.BrokerSequence); len(rest) > 0 && (orNext || rest[0].is(id)) {
				return rest[0].tag
			}
			return 0
		}
		exact = false
		if i := slices.IndexFunc(l.entries, func(e entry) bool { return e.is(id) && holds(e.tag) }); i >= 0 {
			return l.entries[i].tag
		}
		return 0
	}
	switch span = actors.Through(find(&ack.Last, false)); {
	case ack.Kind == codec.AckIndividual:
		span.First = span.Last
	case ack.First.Producer.Kind != 0 && ack.Kind != codec.AckDelivered:
		span.First = find(&ack.First, true)
	}
	if span.First == 0 || span.First > span.Last {
		return span, false
	}
	if !exact && ack.Kind != codec.AckDelivered && span.First != span.Last {
		count := 0
		for _, e := range l.within(span) {
			if holds(e.tag) {
				count++
			}
		}
		if count != int(ack.Count) {
			return span, false
		}
	}
	if ack.Kind != codec.AckExpired { // the client finds those in its buffer, ahead of the application
		l.seen = max(l.seen, span.Last)
	}
	return span, true
}

// prune forgets settled deliveries: at once from the front, and elsewhere when the ledger has doubled.
func (l *ledger) prune(holds func(actors.Tag) bool) {
	for len(l.entries) > 0 && !holds(l.entries[0].tag) {
		l.entries[0], l.entries = entry{}, l.entries[1:]
	}
	if len(l.entries) == 0 {
		l.entries, l.swept = nil, 0
	} else if len(l.entries) > 2*l.swept+64 {
		l.entries = slices.DeleteFunc(l.entries, func(e entry) bool { return !holds(e.tag) })
		l.swept = len(l.entries)
	}
}

// lastSeen says which deliveries count as made, given RemoveInfo's number. That is
// the latest handed over, which after a rollback is not the furthest.
func (l *ledger) lastSeen(lastDelivered int64) actors.Tag {
	later := l.from(lastDelivered + 1)
	if lastDelivered == codec.UnknownSequence || lastDelivered == 0 || len(later) == 0 {
		return actors.AllSeen
	}
	return max(l.seen, later[0].tag-1)
}
