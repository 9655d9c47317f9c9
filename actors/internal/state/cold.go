package state

import (
	"slices"
	"time"

	"actormq/actors/internal/catalog"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
	"actormq/internal/base/message"
)

// Every lasting queue has a row in the catalog, which each Txn keeps up to date. A stored session that nobody is using
// is cold: it has nothing else. Its Session, Queue and Subscriber are loaded from the row when they are needed, and are simply
// dropped afterwards. So a pointer to one of them is good only under the lock, or while Session.inUse says that it stays.

const (
	// unloadEvery is how long an unused session stays loaded, at most.
	unloadEvery = time.Second
	// mostIdle of them are unloaded at once, without waiting for that.
	mostIdle = 2048
)

// idleSessions are the loaded sessions that may have fallen out of use.
type idleSessions struct {
	listed  []*Session
	kept    int // of those, by the last pass
	planned bool
}

// queue returns the one with this id, loading it if need be, or nil.
func (g *Group) queue(id uint64) *Queue {
	if q := g.queues[id]; q != nil {
		return q
	}
	if row := g.catalog.Find(id); row != 0 {
		return g.loadQueue(row)
	}
	return nil
}

// Queue returns the one with this id, or nil.
func (v View) Queue(id uint64) *Queue { return v.g.queue(id) }

func (g *Group) loadQueue(row catalog.Row) *Queue {
	q := &Queue{Identity: new(record.Identity)}
	g.readRow(q, row)
	q.names = q.costOfNames()
	g.register(q)
	return q
}

// readRow fills in a queue's records, as they stand now that the run which wrote them may have ended.
func (g *Group) readRow(q *Queue, row catalog.Row) {
	*q.Identity, q.attributes = g.catalog.Queue(row)
	g.completeRow(q, row)
}

// completeRow is the rest of readRow, for a queue that has its own record.
func (g *Group) completeRow(q *Queue, row catalog.Row) {
	var inherited bool
	q.row = row
	if q.totals, inherited = g.catalog.Totals(row); inherited {
		q.lostAtRestart = q.totals.Restart()
	}
	if a := &q.attributes; a.Online {
		a.LastSeen, a.Online = g.endOfRun(a.LastSeen)
	}
}

// endOfRun returns when a queue went offline that was stored as online since this time. It is online still if that was in this run.
func (g *Group) endOfRun(since int64) (lastSeen int64, online bool) {
	if next, _ := slices.BinarySearch(g.counters.Starts, since+1); next < len(g.counters.Starts) {
		return g.counters.Starts[next], false
	}
	return since, true
}

// peeked stands in for the objects of a cold session.
type peeked struct {
	queue      Queue
	identity   record.Identity
	subscriber Subscriber
}

// peek returns a row's queue for reading, without loading it. A cold one has no actor or policy, and is valid until the next peek.
func (g *Group) peek(row catalog.Row) *Queue {
	if q := g.queues[g.catalog.ID(row)]; q != nil {
		return q
	}
	p := &g.peeked
	p.identity, p.queue.attributes = g.catalog.Queue(row)
	return p.complete(g, row)
}

// borrow is peek for a cold queue and a reader that keeps none of its texts.
func (g *Group) borrow(row catalog.Row) *Queue {
	p := &g.peeked
	g.catalog.Borrow(row, &p.identity, &p.queue.attributes)
	return p.complete(g, row)
}

func (p *peeked) complete(g *Group, row catalog.Row) *Queue {
	q := &p.queue
	q.Identity, q.Subscriber, q.policy = &p.identity, &p.subscriber, policy.Default
	g.completeRow(q, row)
	p.subscriber.Queue, p.subscriber.rank, p.subscriber.client = q, q.ID, q.Name
	return q
}

// sessionPolicy returns the policy that some settings give the stored session in a row.
func (g *Group) sessionPolicy(settings *policy.Settings, row catalog.Row) *policy.Policy {
	table, list := &g.catalog.Filters, *g.catalog.List(row)
	return settings.ForSubscriber(g.catalog.Name(row), func(yield func(message.Destination) bool) {
		table.Of(list)(func(id routing.FilterID) bool { return yield(table.Peek(id)) })
	})
}

// Peek returns the queue with this id, or nil, only to be read and only until the next Peek.
func (v View) Peek(id uint64) *Queue {
	if row := v.g.catalog.Find(id); row != 0 {
		return v.g.peek(row)
	}
	return v.g.queues[id]
}

// PeekSession is Peek for the stored session with this client id.
func (v View) PeekSession(clientID string) *Queue {
	if row := v.g.catalog.Session(clientID); row != 0 {
		return v.g.peek(row)
	}
	return nil
}

// mayUnload lists a session that has just been loaded, or has lost a user.
func (g *Group) mayUnload(s *Session) {
	if !s.listed {
		s.listed, g.idle.listed = true, append(g.idle.listed, s)
	}
	if !g.idle.planned {
		g.planUnloading()
	}
}

func (g *Group) planUnloading() {
	if g.idle.planned = len(g.idle.listed) > 0; g.idle.planned {
		g.Host.AfterFunc(unloadEvery, func() {
			g.Update(nil, func(tx *Txn) {
				tx.unloadIdle()
				g.planUnloading()
			})
		})
	}
}

func (i *idleSessions) tooMany() bool { return len(i.listed) >= mostIdle+2*i.kept }

// unloadIdle drops the listed sessions that are not in use. The Txn must have done with all queues.
func (tx *Txn) unloadIdle() {
	g, listed := tx.g, tx.g.idle.listed
	g.idle.listed = nil
	for _, s := range listed {
		switch s.listed = false; {
		case s.unloaded || s.connections > 0 || s.Ref.Active(): // it is listed again when that ends
		case s.inUse(tx.Now):
			g.mayUnload(s)
		default:
			s.unload(tx)
		}
	}
	g.idle.kept = len(g.idle.listed)
}

// inUse reports whether a session with neither a connection nor an actor has state that its row lacks.
func (s *Session) inUse(now int64) bool {
	if c := s.contest; c != nil && (c.publishingWill || now-c.TakenOverAt < FlapWindowMillis) {
		return true
	}
	q := s.queue
	return q != nil && (q.awaitedMoves > 0 || q.tooOld || len(q.links)+len(q.pinned)+len(q.Subscriber.replays) > 0)
}

func (s *Session) unload(tx *Txn) {
	if q := s.queue; q != nil {
		if s := q.Subscriber; s.unrecordedSlow > 0 || s.unrecordedOverLimit > 0 {
			q.saveTotals(tx)
		}
		delete(tx.g.queues, q.ID)
		*tx.g.loaded.At(uint32(q.row)) = false
	}
	s.unloaded = true
	delete(tx.g.sessions, s.ID)
}
