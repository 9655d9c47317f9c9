package backlog

import "slices"

// dispatch serves the views in turn, a message at a time, until none can go on.
func (b *Backlog) dispatch(now int64) {
	var exclusive *Consumer
	if i := slices.IndexFunc(b.consumers, func(c *Consumer) bool { return c.Exclusive && !c.Browser }); i >= 0 {
		exclusive = b.consumers[i]
	}
	stopped := b.Rules.Paused || len(b.delayed) >= maxDelayed
	var few [4]*view
	active := few[:0]
	for i := range b.views {
		v := b.views[(b.turn+i)%len(b.views)]
		for _, l := range v.lanes {
			l.blocked = 0
		}
		if v.browsing || !stopped {
			active = append(active, v)
		}
	}
	for len(active) > 0 {
		active = slices.DeleteFunc(active, func(v *view) bool { return !b.serve(v, exclusive, now) })
	}
	for _, c := range b.consumers {
		var dry bool
		if c.Browser {
			dry = !c.ended && b.exhausted(c.view)
			c.ended = c.ended || dry
		} else if c.draining {
			dry = stopped || exclusive != nil && exclusive != c || c.Sent.Count >= c.limit.Count || b.exhausted(c.view)
		}
		if dry {
			c.limit, c.draining = Credit{}, false
		}
		if dry || len(c.outbox) > 0 {
			b.effects.Handovers = append(b.effects.Handovers, Handover{c, c.outbox, dry})
			c.outbox = nil
		}
	}
}

// exhausted reports whether the view has nothing to give, and can get nothing from the store.
func (b *Backlog) exhausted(v *view) bool {
	return !slices.ContainsFunc(v.lanes, func(l *lane) bool {
		return l.blocked < len(l.ready) || b.behind(v, l) && b.hasRoom(l)
	})
}

// serve deals with the view's next message, and reports whether there was one to deal with.
func (b *Backlog) serve(v *view, exclusive *Consumer, now int64) bool {
	l := b.nextLane(v)
	if l == nil {
		return false
	}
	e := l.ready[l.blocked]
	b.InHand = e.Pos
	reason := b.unfit(&e, now)
	if v.browsing {
		return b.show(v.consumers[0], l, e, reason == Kept || reason == Exhausted)
	}
	if reason != Kept {
		b.remove(e, reason, nil)
		return true
	}
	turn := v.pick(exclusive)
	if turn < 0 || !b.mayGoOut(e.Pos.Serial()) {
		return false
	}
	c := v.consumers[turn]
	head := e.Msg.Head()
	group := GroupKey(head.GroupID)
	switch owner := b.groups.owner(group); {
	case group == 0 || exclusive != nil:
		v.turn = turn + 1
	case owner == nil:
		b.groups.assign(group, c)
		v.turn, e.FirstOfGroup = turn+1, true
	case owner.view != v || !owner.hasCredit():
		l.blocked++
		return true
	default:
		c = owner
	}
	if group != 0 && head.GroupSequence < 0 {
		delete(b.groups, group)
	}
	c.hand(e, len(l.ready))
	b.leases[e.Pos] = lease{holder: c}
	b.withdraw(e.Pos)
	if b.reading != nil {
		b.reading.forget(e.Pos)
	}
	return true
}

// nextLane returns the lane that holds the view's next message. It is nil
// also while a better lane may have one in the store.
func (b *Backlog) nextLane(v *view) *lane {
	for _, l := range v.lanes {
		if l.blocked < len(l.ready) {
			return l
		}
		if b.behind(v, l) && b.hasRoom(l) {
			break
		}
	}
	return nil
}

// show gives a browser its copy, or passes over a message that would not be delivered.
func (b *Backlog) show(c *Consumer, l *lane, e Entry, fit bool) bool {
	if fit {
		if !c.hasCredit() {
			return false
		}
		c.hand(e, len(l.ready))
	}
	l.drop(e.Pos)
	return true
}

// hand puts a message in the consumer's outbox. ready is a hint of how many may follow.
func (c *Consumer) hand(e Entry, ready int) {
	if c.outbox == nil {
		share := ready/len(c.view.consumers) + 1
		c.outbox = make([]Entry, 0, min(uint64(min(share, ready)), c.limit.Count-c.Sent.Count))
	}
	c.outbox = append(c.outbox, e)
	c.Sent.Count++
	c.Sent.Bytes += uint64(e.Size)
}

// unfit says why a message must not be delivered.
func (b *Backlog) unfit(e *Entry, now int64) Reason {
	switch {
	case e.Pos == b.Rules.Poisoned:
		return Poison
	case e.Expired(now):
		return Expired
	case b.Rules.MaxDeliveries > 0 && int(e.Returns) >= b.Rules.MaxDeliveries:
		return Exhausted
	}
	return Kept
}

// pick returns the index of the next consumer in turn among those of the highest
// priority that have credit, or -1.
func (v *view) pick(exclusive *Consumer) int {
	best := -1
	for i := range v.consumers {
		at := (v.turn + i) % len(v.consumers)
		c := v.consumers[at]
		if c.hasCredit() && (exclusive == nil || exclusive == c) && (best < 0 || c.Priority > v.consumers[best].Priority) {
			if best = at; !v.ranked {
				break
			}
		}
	}
	return best
}
