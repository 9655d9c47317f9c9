package state

import (
	"cmp"
	"sync/atomic"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/catalog"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/mail"
	"actormq/internal/base/message"
	"actormq/persistence/keys"
)

// Queue is a run of stored messages, and what is known of it without reading them. It outlives the actor that dispatches it.
type Queue struct {
	*record.Identity
	Ref *mail.Ref
	// Subscriber feeds it from topics. It is nil in most named queues.
	Subscriber *Subscriber
	// These are its actor's.
	Inbox    Inbox
	InFlight atomic.Int64 // messages with consumers, as it last saw
	Retrying atomic.Int64 // those that wait for a retry

	attributes record.Attributes
	totals     record.Totals
	unstored   *backlog.Progress // that of a queue without a row, once it has any
	policy     *policy.Policy
	links      []*Link
	members    int                       // open links, and the stored sessions that share it
	pinned     map[backlog.Position]bool // acknowledged in a transaction prepared before this run
	names      nameCost                  // what its name and its will are charged
	plain      *Subscriber               // whose overflow it is

	lostAtRestart int64       // volatile messages of the last run, whose end is recorded when the totals are next stored
	wokenAt       uint64      // the serial of the message that is starting its actor, if it was empty before that
	usedAt        int64       // when a named one was last emptied, or left by a producer, or loaded
	newExpiry     int64       // the soonest among messages added since the last sweep began
	row           catalog.Row // 0 unless it is stored
	touch         int32       // 1 + its index among the queues of the Txn being built
	awaitedMoves  int32       // planned, and not yet made
	tooOld        bool        // its oldest message is past the policy's MaxAge
	shedding      bool        // its actor has been told that overflow has to give way
	deleted       bool
}

// QueueStatus is a queue as it stands.
type QueueStatus struct {
	record.Attributes
	record.Totals
	Policy  *policy.Policy
	Members int
	Deleted bool
}

// Status returns it.
func (q *Queue) Status(View) QueueStatus {
	return QueueStatus{q.attributes, q.totals, q.policy, q.members, q.deleted}
}

// Policy is the one in force for it.
func (q *Queue) Policy(View) *policy.Policy { return q.policy }

// Links returns those that are open, or still hold messages.
func (q *Queue) Links(View) []*Link { return q.links }

// Extent returns where its messages lie.
func (q *Queue) Extent(v View) record.Extent {
	x := record.Extent{Queue: q.Identity, Tail: q.totals.Tail, Heads: q.progress(v.g).Heads, StaleThrough: q.totals.StaleThrough, Count: q.totals.Count}
	if q.Ref == nil { // it was only peeked at
		x.Queue = new(*q.Identity)
	}
	return x
}

// createQueue makes and stores a queue. A session's queue shares the session's actor.
func (tx *Txn) createQueue(kind record.Kind, name, user string) *Queue {
	g := tx.g
	q := &Queue{Identity: &record.Identity{ID: tx.number(&g.counters.Queues), Kind: kind, Name: name}}
	if q.attributes = (record.Attributes{User: user, LastSeen: tx.Now}); kind.Lasts() {
		q.save(tx)
		q.row = g.catalog.Find(q.ID)
	} else {
		q.chargeNames(g)
		tx.batch.Put(keys.Of(keys.Dead, q.ID), record.Present) // so that a restart clears it
	}
	if g.register(q); kind == record.SessionQueue {
		g.subscribed++
		q.reviewIfActive()
	} else {
		q.Ref.Activate()
	}
	return q
}

// reviewIfActive spares a passive actor, which looks at everything when it starts.
func (q *Queue) reviewIfActive() {
	if q.Ref.Active() {
		q.Ref.Send(&Review{})
	}
}

// register gives a queue that was created or loaded its actor and its subscriber, and enters it in the tables.
func (g *Group) register(q *Queue) {
	g.queues[q.ID], *g.loaded.Reach(uint32(q.row)) = q, true
	actor := func(kind, folder string) *mail.Ref {
		return g.supervisor.Child(kind, folder, q.Name, g.Broker.Actors.Queue(g, q))
	}
	if !q.Kind.IsDestination() && q.Kind != record.OverflowQueue {
		q.Subscriber = &Subscriber{Queue: q, rank: q.ID, client: q.Name}
	}
	switch q.Kind {
	case record.NamedQueue:
		q.Ref, g.named[q.Name] = actor("queue", "queues"), q
		q.usedAt = g.Now()
		g.placeNamed(q)
	case record.TempQueue:
		q.Ref = actor("queue", "temp-queues")
	case record.SessionQueue:
		s := g.sessions[q.Name]
		if s == nil {
			s = g.newSession(q.Name)
			g.mayUnload(s)
		}
		q.Ref, s.queue = s.Ref, q
	case record.OverflowQueue:
		q.Ref, g.overflows = actor("subscription", "subscriptions"), append(g.overflows, q)
	case record.DurableQueue, record.SharedQueue:
		q.Ref, g.subscriptions[q.Name] = actor("subscription", "subscriptions"), q
		if q.isBridges() {
			g.bridges[q.Name] = q
		}
		for id := range g.catalog.Filters.Of(*q.Subscriber.list(g)) {
			q.Subscriber.client = g.catalog.Filters.Get(id).Client
		}
	}
	q.policy = g.policyFor(q)
}

func (g *Group) policyFor(q *Queue) *policy.Policy {
	switch settings := g.Settings(); {
	case len(settings.Policies) == 0:
		return policy.Default
	case q.Kind.IsDestination():
		return settings.ForQueue(q.Name)
	case q.Kind == record.OverflowQueue:
		return settings.ForOverflow(q.plain.topics(g))
	case q.Kind == record.SessionQueue:
		return settings.ForSubscriber(q.Name, q.Subscriber.topics(g))
	default:
		return settings.ForShared(q.Name, q.Subscriber.topics(g))
	}
}

func (g *Group) choosePolicy(q *Queue) {
	chosen := g.policyFor(q)
	if chosen.LimitsEntry() != q.policy.LimitsEntry() {
		g.limitedVersion++
	}
	if *chosen != *q.policy {
		q.tooOld = false
		q.Ref.Send(&Review{})
	}
	q.policy = chosen
}

func (q *Queue) save(tx *Txn) {
	if q.Kind.Lasts() && !q.deleted {
		tx.store(keys.Of(keys.Queue, q.ID), record.EncodeQueue(q.Identity, &q.attributes))
		q.chargeNames(tx.g)
	}
}

// saveTotals stores the queue's totals.
func (q *Queue) saveTotals(tx *Txn) {
	if q.recordLost(tx); q.Kind.Lasts() && !q.deleted {
		tx.arena.reserve(record.TotalsBytes)
		key := tx.arena.key(keys.Totals, q.ID)
		tx.store(key, tx.arena.cut(q.totals.Append(tx.arena)))
	}
}

func (q *Queue) recordLost(tx *Txn) {
	if q.lostAtRestart > 0 {
		tx.recordMany(q.String(), backlog.Stale, q.lostAtRestart, "")
		q.lostAtRestart = 0
	}
}

// chargeNames brings what the queue's record is charged up to date.
func (q *Queue) chargeNames(g *Group) {
	g.charge(q.names, -1)
	q.names = q.costOfNames()
	g.charge(q.names, +1)
}

func (q *Queue) costOfNames() nameCost {
	switch cost := costOfName(q.Name).plus(costOfWill(q.attributes.Will)); {
	case q.deleted:
		return nameCost{}
	case q.Kind.Lasts():
		return cost
	default:
		return cost.onlyInMemory()
	}
}

// forgetBytes takes the queue's messages off the group's account.
func (q *Queue) forgetBytes(g *Group) {
	g.disk.count(q, -q.totals.Bytes, -q.totals.Saved)
	q.totals.Bytes, q.totals.Saved = 0, 0
}

// namedQueue returns the lasting queue with this name, making it if need be. The caller has seen to its admission.
func (tx *Txn) namedQueue(name string) *Queue {
	q := tx.g.named[name]
	if q == nil {
		q = tx.createQueue(record.NamedQueue, name, "")
		for _, p := range tx.g.queuePatterns.Match(nil, name) {
			p.consumer.Endpoint.Mailbox.Send(&Offer{Consumer: p.consumer, Queue: q, Selector: p.filter.Selector})
		}
		if tx.g.adviseDestination(q.Destination(), true); tx.g.Settings().IsPattern(q.Destination()) {
			tx.g.offerWildcard(q)
		}
	}
	return q
}

// expectAt makes the queue, if it is one, of a message that comes later and cannot be refused then.
func (tx *Txn) expectAt(to message.Destination) {
	if to.Kind == message.Queue {
		tx.namedQueue(to.Name)
	}
}

// EnsureQueue returns the lasting queue with this name, and makes it if the quotas allow.
func (tx *Txn) EnsureQueue(name string) (*Queue, error) {
	if g := tx.g; g.named[name] == nil {
		if err := cmp.Or(g.limits.mayCreate(message.QueueNamed(name), nil), g.limits.roomForRecords(costOfName(name))); err != nil {
			return nil, err
		}
	}
	return tx.namedQueue(name), nil
}

// Pause stops or resumes its deliveries.
func (q *Queue) Pause(tx *Txn, paused bool) {
	q.attributes.Paused = paused
	q.save(tx)
	q.Ref.Send(&Review{})
}

// Delete removes the queue at once, and leaves its messages to the janitor.
func (q *Queue) Delete(tx *Txn, why string) {
	g := tx.g
	if q.deleted {
		return
	}
	if q.recordLost(tx); q.totals.Count > 0 && q.Kind != record.OverflowQueue {
		tx.recordMany(q.String(), backlog.Deleted, q.totals.Count, why)
	}
	if q.totals.Count > 0 {
		q.traceDeletion(tx, why)
	}
	if q.Subscriber != nil {
		q.Subscriber.removeAll(tx)
	}
	q.deleted, tx.freed = true, true
	q.forgetBytes(g)
	q.chargeNames(g)
	delete(g.queues, q.ID)
	switch q.Kind {
	case record.NamedQueue:
		delete(g.named, q.Name)
		g.wildcards = without(g.wildcards, q)
		g.adviseDestination(q.Destination(), false)
	case record.DurableQueue, record.SharedQueue:
		delete(g.subscriptions, q.Name)
	case record.SessionQueue:
		g.sessions[q.Name].queue = nil
		g.deadlines.heap.Set(uint32(q.row), 0)
		g.subscribed--
	case record.OverflowQueue:
		g.overflows = without(g.overflows, q)
	case record.TempQueue:
	}
	for _, l := range q.links {
		l.Consumer.Endpoint.Mailbox.Send(&QueueDeleted{Link: l})
	}
	if q.row = 0; q.Kind == record.SessionQueue {
		q.reviewIfActive()
	} else {
		q.Ref.Send(&Retire{})
	}
	for _, kind := range [...]keys.Kind{keys.Queue, keys.Totals, keys.Progress} {
		tx.store(keys.Of(kind, q.ID), nil)
	}
	tx.batch.Put(keys.Of(keys.Dead, q.ID), record.Present)
	tx.afterCommit = append(tx.afterCommit, envelope{g.janitor, &Clear{Queue: q.ID}})
	if q.Kind == record.NamedQueue && g.Settings().Declares(q.Destination()) {
		tx.namedQueue(q.Name)
	} else if q.isBridges() {
		tx.bridgeDeleted(q)
	}
}

// join counts one more member.
func (q *Queue) join(tx *Txn) {
	if q.members++; q.members == 1 && q.Kind != record.SessionQueue {
		q.attributes.Online = true
		q.save(tx)
	}
}

// part undoes join. A shared subscription ends with its last member.
func (q *Queue) part(tx *Txn) {
	if q.members--; q.members > 0 || q.Kind == record.SessionQueue || q.deleted {
		return
	}
	if q.Kind == record.SharedQueue && tx.Draining() == nil {
		q.Delete(tx, "its last member left")
		return
	}
	q.attributes.Online, q.attributes.LastSeen = false, tx.Now
	q.save(tx)
	if q.policy.AbandonAfter > 0 {
		q.Ref.Send(&Review{})
	}
}

// noteUse starts anew the time after which an idle queue is deleted.
func (q *Queue) noteUse(tx *Txn) {
	if q.usedAt = tx.Now; q.policy.DeleteAfterIdle > 0 && len(q.links) == 0 && !q.deleted {
		q.Ref.Send(&Review{})
	}
}

// idleEndsAt is EndsAt for a named queue.
func (q *Queue) idleEndsAt(g *Group) int64 {
	if q.policy.DeleteAfterIdle == 0 || q.totals.Count > 0 || len(q.links) > 0 || q.awaitedMoves > 0 || g.producers[q.Destination()] > 0 {
		return 0
	}
	return q.usedAt + q.policy.DeleteAfterIdle.Milliseconds()
}

// orphanGrace is how long a shared subscription waits for its members after a restart.
const orphanGrace = 5 * time.Minute

// EndsAt returns when a queue that nobody is using is to be deleted, or 0.
func (q *Queue) EndsAt(v View) (at int64) {
	a := &q.attributes
	if q.Kind == record.NamedQueue {
		return q.idleEndsAt(v.g)
	}
	if a.Online || q.Kind.IsDestination() || q.Kind == record.OverflowQueue {
		return 0
	}
	if q.policy.AbandonAfter > 0 {
		at = a.LastSeen + q.policy.AbandonAfter.Milliseconds()
	}
	if q.Kind == record.SharedQueue {
		at = record.Sooner(at, a.LastSeen+orphanGrace.Milliseconds())
	}
	if q.Kind == record.SessionQueue && a.Expiry != Forever {
		at = record.Sooner(at, a.LastSeen+a.Expiry.Milliseconds())
	}
	return at
}
