package state

import (
	"fmt"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// What is sent to a pattern of queues waits in a queue with that name, as in ActiveMQ. Any consumer of a queue that it covers may take from it.

// maxWildcardQueues bounds those, since each new consumer looks at them all.
const maxWildcardQueues = 256

// linkWildcards joins the consumer to those that overlap one of its filters.
func (c *Consumer) linkWildcards(tx *Txn, f record.Filter) {
	for _, q := range tx.g.wildcards {
		if reaches(q, f) && c.MayRead(q) {
			c.Link(tx, q, f)
		}
	}
}

// offerWildcard tells the consumers that are there of a new one.
func (g *Group) offerWildcard(q *Queue) {
	for _, e := range sortedByID(g.connections.endpoints) {
		for _, c := range e.consumers {
			for _, f := range c.Spec.Filters {
				if reaches(q, f) && !c.Spec.Browse {
					e.Mailbox.Send(&Offer{Consumer: c, Queue: q, Selector: f.Selector})
				}
			}
		}
	}
}

func reaches(wildcard *Queue, f record.Filter) bool {
	return f.To.Kind == message.Queue && message.Overlaps(wildcard.Name, f.To.Name)
}

// A send to a pattern of topics looks at every filter of the group, under the lock. These bound that for a Txn, and for one unit.
const scannedInTxn, scannedInUnit = 1 << 16, 1 << 24

var errScansTooMuch = fmt.Errorf("%w: too many sends to a wildcard at once, for a group with so many subscriptions", errs.ErrQuota)

// scanFor counts what it will take to find a send's subscribers.
func (a *admission) scanFor(s *Send) error {
	if s.topic.cached(a.g) != nil || !s.Msg.To.IsPattern() {
		return nil
	}
	before := a.scanned
	switch a.scanned += a.g.catalog.Filters.Len(); {
	case a.behind != nil && a.behind.scanned+a.scanned > scannedInTxn:
		return errTxnFull
	case before > scannedInUnit && s.Exempt != Promised:
		return errScansTooMuch
	}
	return nil
}
