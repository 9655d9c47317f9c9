package backlog

import "slices"

// exclusive returns the consumer that gets all messages, if there is one.
func (b *Backlog) exclusive() *Consumer {
	if i := slices.IndexFunc(b.consumers, func(c *Consumer) bool { return (c.Exclusive || b.Rules.Exclusive) && !c.Browser }); i >= 0 {
		return b.consumers[i]
	}
	return nil
}

func (b *Backlog) stopped() bool { return b.Rules.Paused || len(b.delayed) >= maxDelayed }

// dispatch serves the views in turn, a message at a time, until none can go on.
func (b *Backlog) dispatch(exclusive *Consumer, now int64) {
	var few [4]*view
	active := few[:0]
	for i := range b.views {
		v := b.views[(b.turn+i)%len(b.views)]
		for _, l := range v.lanes {
			l.blocked = 0
		}
		if v.browsing || !b.stopped() {
			active = append(active, v)
		}
	}
	for len(active) > 0 {
		active = slices.DeleteFunc(active, func(v *view) bool { return !b.serve(v, exclusive, now) })
	}
}

// handOver tells each consumer what this step has come to for it.
func (b *Backlog) handOver(exclusive *Consumer) {
	for _, c := range b.consumers {
		h := Handover{To: c, Entries: c.outbox, Starved: c.starved && !c.told}
		if c.Browser {
			h.Dry = !c.ended && b.exhausted(c.view)
		} else if c.draining {
			h.Dry = b.stopped() || exclusive != nil && exclusive != c || b.exhausted(c.view)
		}
		// While the disk may yet bring it something, the credit is left for this Backlog.
		answered := c.woken && (c.readAnswer || b.reading == nil && b.saving == 0)
		if answered || h.Dry || h.Starved || len(h.Entries) > 0 {
			h.Woken = c.woken
			b.effects.Handovers = append(b.effects.Handovers, h)
			c.outbox, c.told, c.woken = nil, c.starved, false
			c.draining, c.ended = c.draining && !h.Dry, c.ended || h.Dry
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
	declined := b.declined[e.Pos]
	if declined.by != nil && !b.anyoneLeftFor(&e, declined.by, exclusive) {
		b.remove(e, declined.reason, nil)
		return true
	}
	turn := v.pick(exclusive, declined.by)
	if turn < 0 && declined.by != nil {
		l.blocked++
		return true
	}
	if turn < 0 || !b.mayGoOut(e.Pos.Serial()) {
		return false
	}
	head := e.Msg.Head()
	c, group := v.consumers[turn], GroupKey(head.GroupID)
	var owner *Consumer
	switch {
	case exclusive != nil || declined.by != nil:
	case group != 0:
		owner = b.groups.owner(group)
		e.FirstOfGroup = owner == nil
	case b.Rules.StickBy != NoAffinity:
		e.Bucket = b.Rules.StickBy.bucketOf(e.Msg)
		owner = v.sticky[e.Bucket]
	}
	if owner != nil {
		if c = owner; owner.view != v || !owner.hasCredit() {
			l.blocked++
			return true
		}
	}
	if !c.hand(e, len(l.ready)) {
		return true
	}
	if owner == nil {
		v.turn = turn + 1
	}
	if e.FirstOfGroup {
		b.groups.assign(group, c)
	} else if e.Bucket != 0 && owner == nil {
		v.stick(e.Bucket, c)
	}
	if group != 0 && head.GroupSequence < 0 {
		delete(b.groups, group)
	}
	b.leases[e.Pos] = lease{holder: c, bucket: e.Bucket}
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
	if fit && (!c.hasCredit() || !c.hand(e, len(l.ready))) {
		return false
	}
	l.drop(e.Pos)
	return true
}

// hand puts a message in the consumer's outbox, unless its credit has gone. ready is a hint of how many may follow.
func (c *Consumer) hand(e Entry, ready int) bool {
	const longestRun = 256
	if c.starved = !c.Credit.Take(e.Size); c.starved {
		return false
	}
	if c.outbox == nil {
		c.outbox = make([]Entry, 0, min(ready/len(c.view.consumers)+1, ready, max(2*c.lastRun, 1), longestRun))
	}
	c.outbox = append(c.outbox, e)
	c.lastRun = len(c.outbox)
	return true
}

// unfit says why a message must not be delivered.
func (b *Backlog) unfit(e *Entry, now int64) Reason {
	switch {
	case b.Rules.Poisoned[e.Pos]:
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
func (v *view) pick(exclusive *Consumer, declined []*Consumer) int {
	best := -1
	for i := range v.consumers {
		at := (v.turn + i) % len(v.consumers)
		c := v.consumers[at]
		eligible := (exclusive == nil || exclusive == c) && !slices.Contains(declined, c)
		if eligible && (best < 0 || c.Priority > v.consumers[best].Priority) && c.hasCredit() {
			if best = at; !v.ranked {
				break
			}
		}
	}
	return best
}
