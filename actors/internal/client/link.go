package client

import (
	"fmt"
	"slices"

	"actormq/actors/backlog"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/queue"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
)

// link is the connection's side of a state.Link. Whoever holds a message's lease removes it: the
// connection writes its own acknowledgements, in order with its sends, and then tells the queue.
type link struct {
	state.Owned
	*state.Link
	consumer *Consumer

	browsed backlog.Position
	out     int    // leases that the consumer has delivered
	drain   uint64 // the number of the drain whose Dry handover is due, or 0

	news     *news // nil while there are none
	listed   bool  // among the client's reports
	attached bool
	starved  bool // its queue has more, and waits to be woken
	woken    bool
	dry      bool // its browse is over
	closed   bool
	detached bool // the queue has been told that it is closed
	finished bool // and that it holds nothing
}

// news is what has happened on a link since its last report.
type news struct {
	queue.Report
	consumed []backlog.Slot // to be removed from the store
}

// note returns the link's news, for adding to them.
func (l *link) note() *news {
	if l.news == nil {
		l.news = &news{Report: queue.Report{Link: l.Link}}
	}
	return l.news
}

// touch lists the link for the client's next flush.
func (l *link) touch() {
	if client := l.consumer.client; !l.listed {
		l.listed, client.reports = true, append(client.reports, l)
	}
}

// attach introduces the link to its queue's dispatcher or, given a successor, tells that what the link holds.
func (l *link) attach(successor *queue.Dispatcher) {
	if l.finished {
		return // its last report is on its way
	}
	letter := &queue.Attach{Link: l.Link, Credit: &l.consumer.credit.shared, Answers: successor, Browsed: l.browsed, Closed: l.detached || l.dry}
	if letter.Returns = l.Returns.Load(); l.news != nil {
		letter.Returns -= int64(len(l.news.Returned))
	}
	if successor != nil {
		letter.Leases = l.leases()
		if l.starved = false; l.drain != 0 || l.news != nil {
			l.note().Drain = l.drain
		}
		l.answered()
		l.touch()
		l.consumer.markReady()
	}
	l.attached = true
	l.Queue.Ref.Send(letter)
}

// leases lists the messages that the link has.
func (l *link) leases() (leases []queue.Lease) {
	c := l.consumer
	if l.out == 0 && c.outbox.waiting.Len() == 0 || c.spec.Browse {
		return nil
	}
	for i := range c.unacked.all {
		if d := &c.unacked.all[i]; d.link == l && d.state != settled {
			leases = append(leases, queue.Lease{Pos: d.slot.Pos, Group: d.group})
		}
	}
	for _, w := range c.outbox.waiting.All() {
		if w.link == l {
			leases = append(leases, queue.Lease{Pos: w.Pos, Group: w.Bond()})
		}
	}
	return leases
}

// answered notes that the link is no longer waiting for its queue to use the credit.
func (l *link) answered() {
	if l.woken {
		l.woken = false
		l.consumer.credit.woken--
	}
}

// endDrain ends the link's part in a drain or a browse.
func (l *link) endDrain() {
	if c := l.consumer; l.drain != 0 || c.spec.Browse && !l.dry {
		l.drain, l.dry = 0, c.spec.Browse
		c.credit.undrained--
	}
}

func (l *link) close() {
	l.closed, l.starved = true, false
	l.answered()
	l.endDrain()
	l.touch()
}

// queueDeleted ends the link. A lasting queue comes back, empty, for a consumer that named it.
func (l *link) queueDeleted() {
	if l.closed {
		return
	}
	c, q := l.consumer, l.Queue
	c.unlink(l.Link)
	named := slices.ContainsFunc(c.spec.Filters, func(f record.Filter) bool { return f.To == q.Destination() })
	switch {
	case c.client.phase >= closing, q.Kind == record.OverflowQueue, q.Kind == record.NamedQueue && (!named || c.spec.Browse):
	case q.Kind == record.NamedQueue:
		c.client.write(func(tx *state.Txn) {
			l.Relink(tx)
			c.takeUp(tx)
		})
	case c.onEnded != nil:
		c.onEnded(fmt.Errorf("%w: %s was deleted", errs.ErrNotFound, q))
	default:
		c.client.wire.Close(fmt.Errorf("%w: %s was deleted", errs.ErrEvicted, q))
	}
}
