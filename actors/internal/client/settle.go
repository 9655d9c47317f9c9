package client

import (
	"slices"

	"actormq/actors/backlog"
	"actormq/actors/internal/state"
)

// Ack consumes deliveries. The removal joins the next commit; a later reply waits for it.
func (c *Consumer) Ack(span Span) {
	c.each(span, func(d *delivered) {
		c.traceSoon(d.id, d.link, d.slot.Pos, c.settlement())
		if c.forget(d); d.link != nil {
			d.link.consume(d.slot)
		}
	})
}

// each visits the unsettled deliveries of a span, after which there may be room for more.
func (c *Consumer) each(span Span, visit func(*delivered)) {
	c.unacked.each(span, visit)
	c.tidy()
}

func (c *Consumer) tidy() {
	c.unacked.tidy()
	c.markReady()
}

// forget ends a delivery on this side. The caller tells the link what became of it.
func (c *Consumer) forget(d *delivered) {
	c.unacked.free(d)
	c.unacked.holes++
	if d.link != nil {
		d.link.out--
	}
	if d.kept != nil && !c.closed {
		c.outbox.bytes -= d.kept.Bytes()
	}
	d.state, d.kept = settled, nil
}

// consume notes an acknowledgement, for the client's next Txn.
func (l *link) consume(slot backlog.Slot) {
	n := l.note()
	if n.consumed == nil { // acknowledgements tend to come in runs
		run := min(l.out+1, 64)
		n.consumed, n.Settled = make([]backlog.Slot, 0, run), slices.Grow(n.Settled, run)
	}
	n.consumed, l.consumer.client.unwritten = append(n.consumed, slot), true
	l.settle(slot)
}

// settle notes that a message's removal is submitted, or will be before the next report.
func (l *link) settle(slot backlog.Slot) {
	n := l.note()
	n.Settled = append(n.Settled, slot.Pos)
	l.touch()
}

// flushWrites submits the settlements gathered since the last flush, and then tells the queues.
func (w *writer) flushWrites() {
	w.client.flushTrace()
	reports, writes := w.reports, w.writes.Take()
	w.reports = nil
	if len(writes) > 0 || w.client.unwritten {
		w.client.unwritten = false
		w.write(func(tx *state.Txn) {
			for _, l := range reports {
				if n := l.news; n != nil && n.consumed != nil {
					l.Queue.Consume(tx, n.consumed...)
					n.consumed = nil
				}
			}
			for _, write := range writes {
				write(tx)
			}
		})
	}
	for _, l := range reports {
		l.report()
	}
	if clear(reports); w.reports == nil {
		w.reports = reports[:0]
	}
}

// report tells the queue's dispatcher what has happened since the last one.
func (l *link) report() {
	if l.listed = false; l.finished {
		return
	}
	if l.InFlight.Store(int32(l.out)); !l.attached {
		l.attach(nil)
	}
	if !l.closed && l.news == nil {
		return
	}
	news := &l.note().Report
	if l.news = nil; l.closed {
		if news.Close = !l.detached; news.Close {
			for _, lease := range l.leases() {
				news.Keep = append(news.Keep, lease.Pos)
			}
		}
		l.detached, l.finished, news.Finished = true, l.out == 0, l.out == 0
	}
	if !l.finished {
		l.Queue.Ref.Send(news)
		return
	}
	// In one step, so that a successor which starts after the letter does not wait for this link.
	l.consumer.client.group.Update(nil, func(tx *state.Txn) {
		if l.Finish(tx) {
			l.Queue.Ref.Send(news)
		}
	})
}
