package stomp

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"actormq/actors"
)

const nackCause = "the consumer sent NACK"

// appendAckID appends what a STOMP 1.2 client names a delivery by: SUBSCRIPTION-TAG.
func appendAckID(b []byte, number uint64, tag actors.Tag) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(b, number, 10), '-'), uint64(tag), 10)
}

// unacked finds deliveries by message id, which is how STOMP 1.0 and 1.1 name them.
// An id may be out more than once, from the parts of a composite destination.
type unacked struct {
	tags         map[string][]actors.Tag
	added, swept int // since the last sweep, and left by it
}

func (u *unacked) add(messageID string, tag actors.Tag) {
	if u.tags == nil {
		u.tags = make(map[string][]actors.Tag)
	}
	u.tags[messageID] = append(u.tags[messageID], tag)
	u.added++
}

// find returns the delivery of this message that has gone longest without being named.
func (u *unacked) find(c *actors.Consumer, messageID string) (tag actors.Tag, ok bool) {
	if u.added > u.swept+64 {
		u.sweep(c)
	}
	tags := u.tags[messageID]
	i := slices.IndexFunc(tags, c.Holds)
	if i < 0 {
		return 0, false
	}
	tag = tags[i]
	u.tags[strings.Clone(messageID)] = append(tags[i+1:], tag) // a transaction may roll back, and name it again
	return tag, true
}

// sweep forgets what has been settled, which a cumulative ACK does without naming it.
func (u *unacked) sweep(c *actors.Consumer) {
	maps.DeleteFunc(u.tags, func(_ string, tags []actors.Tag) bool { return !slices.ContainsFunc(tags, c.Holds) })
	u.added, u.swept = 0, len(u.tags)
}

// settle takes an ACK or a NACK.
func (p *protocol) settle(f *frame) error {
	nack, idHeader := f.command == "NACK", "id"
	if nack && p.version == v10 {
		return errors.New("STOMP 1.0 has no NACK")
	}
	if p.version < v12 {
		idHeader = "message-id"
	}
	id, err := f.require(idHeader)
	if err != nil {
		return err
	}
	tx, err := p.transactionOf(f)
	if err != nil {
		return err
	}
	s, tag := p.findDelivery(id, f.get("subscription"))
	if s == nil {
		return p.refuseSettlement(f, fmt.Errorf("%s names %q, which is not waiting for one", f.command, id))
	}
	span := actors.One(tag)
	if s.mode == cumulativeAck {
		span = actors.Through(tag)
	}
	switch {
	case s.browser:
	case nack && tx != nil:
		tx.Nack(s.consumer, actors.One(tag), nackCause)
	case nack: // of one message in either mode, as in ActiveMQ
		s.consumer.Nack(actors.One(tag), nackCause)
	case tx != nil:
		tx.Ack(s.consumer, span)
	default:
		s.consumer.Ack(span)
	}
	p.confirm(f)
	return nil
}

// findDelivery returns a nil subscription if no delivery that is still unsettled has this id.
func (p *protocol) findDelivery(id, subscriptionID string) (*subscription, actors.Tag) {
	if p.version == v12 {
		first, second, _ := strings.Cut(id, "-")
		number, _ := strconv.ParseUint(first, 10, 64) // a mistake gives a number that is not in use
		tag, _ := strconv.ParseUint(second, 10, 64)
		if s := p.numbered[number]; s != nil && (s.browser || s.consumer.Holds(actors.Tag(tag))) {
			return s, actors.Tag(tag)
		}
		return nil, 0
	}
	candidates := []*subscription{p.subscriptions[subscriptionID]}
	if candidates[0] == nil {
		if subscriptionID != "" {
			return nil, 0
		}
		candidates = p.inOrder()
	}
	var browser *subscription
	for _, s := range candidates {
		if tag, ok := s.unacked.find(s.consumer, id); ok {
			return s, tag
		} else if s.browser {
			browser = s
		}
	}
	return browser, 0
}

// refuseSettlement keeps the connection where the specification allows it. ActiveMQ
// does, and clients written for it acknowledge twice, or after unsubscribing.
func (p *protocol) refuseSettlement(f *frame, cause error) error {
	if p.version == v12 {
		return cause
	}
	receipt := strings.Clone(f.get("receipt"))
	p.client.After(func() { p.writeError(cause, receipt) })
	return nil
}
