package state

import (
	"slices"

	"actormq/actors/internal/catalog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
)

// A run begins from the catalog alone, however that was built. It reads every row once, and stores nothing for each session:
// what the end of the last run means for one is worked out when its row is read, by readRow.

// legacy is what inherit leaves for the group's first Txn.
type legacy struct {
	queues   []*Queue        // all but those of sessions
	members  []record.Filter // of shared subscriptions
	stats    bool            // some filter may match the statistics
	newStart bool            // the counters have one more
}

// inherit counts what the catalog holds, and loads the queues that are never cold.
func (g *Group) inherit() (l legacy) {
	c := &g.catalog
	for id := routing.FilterID(1); id < c.Filters.End(); id++ {
		if c.Filters.Has(id) {
			f := c.Filters.Borrow(id).Filter
			g.charge(costOfFilter(&f), +1)
			g.advisories.watch(f.To, +1)
			if l.stats = l.stats || mayMatchStats(f.To); f.Share != "" {
				l.members = append(l.members, c.Filters.Get(id).Filter)
			}
		}
	}
	g.subscribed, g.disk.bytes = c.Filters.Len(), g.disk.bytes+c.Retained.Bytes()
	for topic := range c.Retained.From("") {
		g.charge(costOfName(topic).onlyInMemory(), +1)
	}
	now, starts := g.Now(), starts{all: g.counters.Starts}
	var online []catalog.Row
	for row := catalog.Row(1); row < c.End(); row++ {
		if c.ID(row) == 0 {
			continue
		}
		c.Inherit(row)
		q := g.borrow(row)
		g.charge(q.costOfNames(), +1)
		switch g.disk.count(q, q.totals.Bytes, q.totals.Saved); {
		case q.Kind != record.SessionQueue:
			l.queues = append(l.queues, g.loadQueue(row))
			continue
		case q.attributes.Online:
			online, starts.next = append(online, row), max(starts.next, now, q.attributes.LastSeen+1)
		default:
			starts.note(q.attributes.LastSeen)
			q.plan(View{g}, now)
		}
		g.subscribed++
	}
	g.setStarts(starts.needed())
	l.newStart = len(online) > 0
	for _, row := range online {
		g.borrow(row).plan(View{g}, now)
	}
	return l
}

// starts works out record.Counters.Starts for a new run.
type starts struct {
	all  []int64
	used []int64
	next int64 // this run's, or 0 if no session needs it
}

// note is told when an offline session was last seen. If that is at one of the starts, its record may rest on that.
func (s *starts) note(lastSeen int64) {
	if _, found := slices.BinarySearch(s.all, lastSeen); found {
		if at, known := slices.BinarySearch(s.used, lastSeen); !known {
			s.used = slices.Insert(s.used, at, lastSeen)
		}
	}
}

func (s *starts) needed() []int64 {
	if s.next != 0 {
		return append(s.used, s.next)
	}
	return s.used
}

// settle starts the actors of the queues that are never cold, and gives shared subscriptions their stored members.
func (l *legacy) settle(tx *Txn) {
	tx.countersChanged = tx.countersChanged || l.newStart
	for _, q := range l.queues {
		if q.lostAtRestart > 0 {
			tx.touch(q)
		}
		if _, stored := tx.g.catalog.Queue(q.row); stored.Online || q.Kind == record.SharedQueue {
			q.attributes.Online, q.attributes.LastSeen = false, tx.Now
			q.save(tx)
		}
		q.Ref.Activate()
	}
	for i := range l.members {
		joinShare(tx, &l.members[i])
	}
	if tx.g.catalog.Retained.Expiry != 0 {
		tx.g.janitor.Send(&Nudge{})
	}
	if l.stats {
		tx.g.stats.Send(&Nudge{})
	}
}
