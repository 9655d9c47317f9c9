package openwire

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"actormq/actors"
	"actormq/connectors/openwire/codec"
)

// ledger translates message ids into a consumer's tags.
type ledger struct {
	entries []entry // in order of dispatch; some may be settled
	holds   func(actors.Tag) bool
	// firstSequence is the lowest broker sequence of this connection.
	firstSequence int64
	// stored says that an acknowledgement removes a message that could otherwise come again.
	stored bool
	swept  int        // how many the last sweep left
	seen   actors.Tag // the latest that the application is known to have had
}

type entry struct {
	producer                 codec.ID
	sequence, brokerSequence int64
	tag                      actors.Tag
	cameRedelivered          bool
	rolledBack               bool // the rollback of its first delivery has been reported
	cameAgain                bool // some consumer may have had it before
	dropped                  bool // the client has let go of it, and counts it in no range
	suppressed               bool // it did so as a duplicate, and the broker has yet to act on that
}

func (e *entry) is(id *codec.MessageID) bool {
	return e.sequence == id.Sequence && e.producer == id.Producer
}

func (l *ledger) add(id codec.MessageID, d *actors.Delivery) {
	l.entries = append(l.entries, entry{
		producer: id.Producer, sequence: id.Sequence, brokerSequence: id.BrokerSequence, tag: d.Tag,
		cameRedelivered: d.Earlier > 0, cameAgain: d.Earlier > 0 || d.Returned,
	})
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

// errStale is for an acknowledgement of nothing that the consumer holds: a repeat, or one from before a failover.
// If the message is still there, it comes again.
var errStale = errors.New("it acknowledged a message that its consumer no longer holds")

// resolve finds the deliveries that an acknowledgement means.
//
// A broker sequence from this connection picks one exactly, even among copies with the same id. After a
// failover, the client still names messages as its earlier connection dispatched them. Those are looked for
// by id, and the range must hold the stated count, or it would take in messages that the application has not had.
func (l *ledger) resolve(ack *codec.MessageAck) (span actors.Span, err error) {
	span = actors.Through(l.find(&ack.Last, false))
	exact := ack.Last.BrokerSequence >= l.firstSequence
	switch {
	case ack.Kind == codec.AckIndividual:
		span.First = span.Last
	case ack.First.Producer.Kind != 0 && ack.Kind != codec.AckDelivered:
		span.First, exact = l.find(&ack.First, true), exact && ack.First.BrokerSequence >= l.firstSequence
		if exact && l.checks(ack) && ack.First.BrokerSequence > ack.Last.BrokerSequence {
			return span, unmatched(ack, "the first was dispatched after the last")
		}
	}
	switch {
	case span.First == 0 || span.First > span.Last:
		return span, errStale
	case span.First == span.Last || ack.Kind == codec.AckDelivered:
	case !exact && l.count(span) != int(ack.Count):
		return span, errStale
	case exact && l.checks(ack):
		// A client that sorts by priority names ranges in its own order. In a transaction it may count some twice.
		strict := ack.Kind == codec.AckStandard && ack.Transaction.Kind == 0
		if count := l.count(span); count > int(ack.Count) || strict && count < int(ack.Count) {
			return span, unmatched(ack, fmt.Sprintf("that range holds %d", count))
		}
	}
	if ack.Kind != codec.AckExpired { // the client finds those in its buffer, ahead of the application
		l.seen = max(l.seen, span.Last)
	}
	return span, nil
}

// checks reports whether a wrong range would remove a message that the application has not had.
func (l *ledger) checks(ack *codec.MessageAck) bool {
	return l.stored && (ack.Kind == codec.AckStandard || ack.Kind == codec.AckPoison)
}

func unmatched(ack *codec.MessageAck, why string) error {
	return fmt.Errorf("%w: Unmatched acknowledge of %d messages up to %.200s: %s", actors.ErrInvalid, ack.Count, ack.Last, why)
}

// find returns a delivery's tag, or 0. With orNext, one that is settled stands for the next that is not.
func (l *ledger) find(id *codec.MessageID, orNext bool) actors.Tag {
	if id.BrokerSequence >= l.firstSequence {
		if rest := l.from(id.BrokerSequence); len(rest) > 0 && (orNext || rest[0].is(id)) {
			return rest[0].tag
		}
	} else if i := slices.IndexFunc(l.entries, func(e entry) bool { return e.is(id) && l.holds(e.tag) }); i >= 0 {
		return l.entries[i].tag
	}
	return 0
}

// count is how many of these deliveries the client still has.
func (l *ledger) count(span actors.Span) (count int) {
	for _, e := range l.within(span) {
		if !e.dropped && l.holds(e.tag) {
			count++
		}
	}
	return count
}

func (l *ledger) drop(span actors.Span) {
	for i, entries := 0, l.within(span); i < len(entries); i++ {
		entries[i].dropped = true
	}
}

// prune forgets settled deliveries: at once from the front, and elsewhere when the ledger has doubled.
func (l *ledger) prune() {
	for len(l.entries) > 0 && !l.holds(l.entries[0].tag) {
		l.entries[0], l.entries = entry{}, l.entries[1:]
	}
	if len(l.entries) == 0 {
		l.entries, l.swept = nil, 0
	} else if len(l.entries) > 2*l.swept+64 {
		l.entries = slices.DeleteFunc(l.entries, func(e entry) bool { return !l.holds(e.tag) })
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
