package queue

import (
	"slices"

	"actormq/actors/backlog"
	"actormq/actors/internal/state"
)

func (d *Dispatcher) attach(m *Attach) {
	l := m.Link
	if _, known := d.consumers[l]; known || l.Queue != d.queue || d.awaited[l] && m.Answers != d {
		return
	}
	delete(d.awaited, l)
	spec := l.Consumer.Spec
	c := &consumer{group: d.group, link: l, credit: m.Credit, heard: m.Returns}
	c.Consumer = backlog.Consumer{ID: l.ID, Credit: c, Exclusive: spec.Exclusive, Priority: spec.Priority, Browser: spec.Browse}
	if l.Selector != nil || d.group.Broker.DebugFaults {
		c.Filter = c
	}
	d.wide = l.Consumer.Wide.Load() && (d.wide || len(d.consumers) == 0)
	d.consumers[l] = c
	d.backlog.Attach(&c.Consumer)
	if m.Closed {
		d.backlog.Close(&c.Consumer, nil)
	} else if spec.Browse && m.Browsed != 0 {
		c.ResumeBrowse(m.Browsed)
	}
	for _, lease := range m.Leases {
		d.backlog.Hold(&c.Consumer, lease.Pos, lease.Group)
	}
}

func (d *Dispatcher) report(m *Report) {
	c := d.consumers[m.Link]
	if c == nil { // it is for a predecessor; the answer to our Reattach will cover it
		if m.Finished {
			delete(d.awaited, m.Link)
		}
		return
	}
	for _, pos := range m.Settled {
		d.backlog.Settle(pos)
	}
	d.takeBack(c, m.Returned)
	if m.Wake {
		c.Wake()
	}
	if m.Drain != 0 {
		c.drain = m.Drain
		c.Drain()
	}
	if m.Finished {
		d.backlog.Detach(&c.Consumer)
		delete(d.consumers, m.Link)
	} else if m.Close {
		d.backlog.Close(&c.Consumer, m.Keep)
	}
}

func (d *Dispatcher) takeBack(c *consumer, messages []Return) {
	var exhausted []uint64
	for _, r := range messages {
		var notBefore int64
		switch {
		case r.Declined != backlog.Kept:
			d.backlog.Decline(&c.Consumer, r.Slot, r.Declined)
			continue
		case d.exhausts(r.Slot):
			exhausted = append(exhausted, r.Slot.Pos.Serial())
		case r.Retry:
			notBefore = d.group.Now() + d.policy.Backoff(int(r.Slot.Returns)).Milliseconds()
		}
		d.backlog.Return(&c.Consumer, r.Slot, notBefore)
	}
	c.heard += int64(len(messages))
	d.giveUpOn(exhausted)
}

func (d *Dispatcher) exhausts(slot backlog.Slot) bool {
	return d.policy.MaxDeliveries > 0 && int(slot.Returns) >= d.policy.MaxDeliveries
}

// giveUpOn dead-letters messages that have come back for the last time, even if no consumer is left to ask for them.
func (d *Dispatcher) giveUpOn(serials []uint64) {
	if len(serials) == 0 {
		return
	}
	job := backlog.Job{First: slices.Min(serials), Last: slices.Max(serials), PageCount: len(serials)}
	job.Visit = func(e *backlog.Entry, _ bool) (backlog.Reason, backlog.Next) {
		if d.exhausts(e.Slot) {
			return backlog.Exhausted, backlog.NextMessage
		}
		return backlog.Kept, backlog.NextMessage
	}
	d.begin(&Task{Queue: d.queue, Job: job})
}

func (d *Dispatcher) unpin(m *state.Unpin) {
	for i := 0; i < len(m.Slots) && m.Queue == d.queue; i++ {
		if slot := m.Slots[i]; m.Committed {
			d.backlog.Settle(slot.Pos)
		} else {
			slot.Returns++
			d.backlog.Return(nil, slot, 0)
		}
	}
}
