package state

import (
	"cmp"
	"sync/atomic"
	"time"

	"actormq/actors/backlog"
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
	// These are its actor's. Loading sets the alarm of one that has yet to start.
	Inbox    Inbox
	Alarm    Alarm
	InFlight atomic.Int64 // messages with consumers, as it last saw

	attributes record.Attributes
	totals     record.Totals
	progress   backlog.Progress
	policy     *policy.Policy
	links      []*Link
	members    int                       // open links, and the stored sessions that share it
	pinned     map[backlog.Position]bool // acknowledged in a transaction prepared before this run
	reserved   Amount                    // admitted, and not yet stored
	names      nameCost                  // what its name and its will are charged
	plain      *Subscriber               // whose overflow it is

	staleThrough uint64 // volatile messages up to this serial are from before this run
	newExpiry    int64  // the soonest among messages added since the last sweep began
	touch        int    // 1 + its index among the queues of the Txn being built
	tooOld       bool   // its oldest message is past the policy's MaxAge
	shedding     bool   // its actor has been told that overflow has to give way
	deleted      bool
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
func (q *Queue) Extent(View) record.Extent {
	return record.Extent{Queue: q.Identity, Tail: q.totals.Tail, Heads: q.progress.Heads, StaleThrough: q.staleThrough, Count: q.totals.Count}
}

// createQueue makes and stores a queue. A session's queue shares the session's actor.
func (tx *Txn) createQueue(kind record.Kind, name, user string) *Queue {
	id := record.Identity{ID: tx.number(&tx.g.counters.Queues), Kind: kind, Name: name}
	q := tx.g.register(&id, record.Attributes{User: user, LastSeen: tx.Now})
	if kind.Lasts() {
		q.save(tx)
	} else {
		tx.batch.Put(keys.Of(keys.Dead, q.ID), record.Present) // so that a restart clears it
	}
	if kind != record.SessionQueue {
		q.Ref.Activate()
	}
	return q
}

// register enters a queue in the catalog.
func (g *Group) register(id *record.Identity, attributes record.Attributes) *Queue {
	q := &Queue{Identity: id, attributes: attributes}
	g.queues[q.ID] = q
	q.chargeNames(g)
	actor := func(kind, folder string) *mail.Ref {
		return g.supervisor.Child(kind, folder, q.Name, g.Broker.Actors.Queue(g, q))
	}
	if !q.Kind.IsDestination() && q.Kind != record.OverflowQueue {
		q.Subscriber = &Subscriber{Queue: q, rank: q.ID, client: q.Name}
	}
	switch q.Kind {
	case record.NamedQueue:
		q.Ref, g.named[q.Name] = actor("queue", "queues"), q
		if topic, ok := policy.VirtualTopicOf(q.Name); ok {
			q.Subscriber = &Subscriber{Queue: q, rank: q.ID}
			q.Subscriber.add(g, record.Filter{To: topic})
		}
	case record.TempQueue:
		q.Ref = actor("queue", "temp-queues")
	case record.SessionQueue:
		s := g.session(q.Name)
		q.Ref, s.queue = s.Ref, q
		g.subscribed++
	case record.OverflowQueue:
		q.Ref, g.overflows = actor("subscription", "subscriptions"), append(g.overflows, q)
	case record.DurableQueue, record.SharedQueue:
		q.Ref, g.subscriptions[q.Name] = actor("subscription", "subscriptions"), q
	}
	q.policy = g.policyFor(q)
	return q
}

func (g *Group) policyFor(q *Queue) *policy.Policy {
	switch settings := g.Settings(); {
	case len(settings.Policies) == 0:
		return policy.Default
	case q.Kind.IsDestination():
		return settings.ForQueue(q.Name)
	case q.Kind == record.OverflowQueue:
		return settings.ForOverflow(q.plain.topics)
	default:
		return settings.ForSubscriber(q.Name, q.Subscriber.topics)
	}
}

func (g *Group) choosePolicy(q *Queue) {
	chosen := g.policyFor(q)
	if *chosen != *q.policy {
		q.tooOld = false
		q.Ref.Send(&Review{})
	}
	q.policy = chosen
}

func (q *Queue) save(tx *Txn) {
	if q.Kind.Lasts() && !q.deleted {
		tx.batch.Put(keys.Of(keys.Queue, q.ID), record.EncodeQueue(q.Identity, &q.attributes))
		q.chargeNames(tx.g)
	}
}

// chargeNames brings what the queue's record is charged up to date.
func (q *Queue) chargeNames(g *Group) {
	g.charge(q.names, -1)
	switch q.names = costOfName(q.Name).plus(costOfWill(q.attributes.Will)); {
	case q.deleted:
		q.names = nameCost{}
	case !q.Kind.Lasts():
		q.names = q.names.onlyInMemory()
	}
	g.charge(q.names, +1)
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
	if q.totals.Count > 0 && q.Kind != record.OverflowQueue {
		tx.recordMany(q.String(), backlog.Deleted, q.totals.Count, why)
	}
	if q.Subscriber != nil {
		q.Subscriber.removeAll(tx)
	}
	q.deleted, tx.freed = true, true
	q.forgetBytes(g)
	q.chargeNames(g)
	delete(g.queues, q.ID)
	var last mail.Letter = &Retire{}
	switch q.Kind {
	case record.NamedQueue:
		delete(g.named, q.Name)
	case record.DurableQueue, record.SharedQueue:
		delete(g.subscriptions, q.Name)
	case record.SessionQueue:
		g.sessions[q.Name].queue, last = nil, &Review{}
		g.subscribed--
	case record.OverflowQueue:
		g.overflows = without(g.overflows, q)
	case record.TempQueue:
	}
	for _, l := range q.links {
		l.Consumer.Endpoint.Mailbox.Send(&QueueDeleted{Link: l})
	}
	q.Ref.Send(last)
	for _, kind := range [...]keys.Kind{keys.Queue, keys.Totals, keys.Progress} {
		tx.batch.Delete(keys.Of(kind, q.ID))
	}
	tx.batch.Put(keys.Of(keys.Dead, q.ID), record.Present)
	tx.afterCommit = append(tx.afterCommit, envelope{g.janitor, &Clear{Queue: q.ID}})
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

// orphanGrace is how long a shared subscription waits for its members after a restart.
const orphanGrace = 5 * time.Minute

// EndsAt returns when a queue that nobody is using is to be deleted, or 0.
func (q *Queue) EndsAt(View) (at int64) {
	a := &q.attributes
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
