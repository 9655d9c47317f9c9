package state

import (
	"fmt"
	"iter"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
	"actormq/actors/mail"
	"actormq/internal/base/message"
)

// Routes is the subscribers of one topic.
type Routes = routing.Set[*Subscriber]

// maxPassiveTopics is how many topics keep their counts while their actors are passive.
const maxPassiveTopics = 10_000

// What a topic's record and its running actor take, beside the name and the routing.
const (
	topicBytes      = 400
	topicActorBytes = 1500
)

// Topic is one that has been used lately, or was created by an operator.
type Topic struct {
	To  message.Destination
	Ref *mail.Ref

	enqueued, dequeued int64
	actorBytes         int64 // charged while its actor is in use
	created            bool
	forgotten          bool
}

// TopicCounts returns how many messages a topic has had, and how many copies were made of them.
func (v View) TopicCounts(to message.Destination) (enqueued, dequeued int64, known bool) {
	if t := v.g.topics[to]; t != nil {
		return t.enqueued, t.dequeued, true
	}
	return 0, 0, false
}

// Routes looks a topic's subscribers up.
func (v View) Routes(to message.Destination) *Routes { return v.g.index.LookUp(to) }

// RoutesVersion rises whenever a subscription comes or goes.
func (g *Group) RoutesVersion() uint64 { return g.index.Version() }

// LookUp is for a topic's actor, which is charged for the set. That is nil if it is too large to keep.
func (t *Topic) LookUp(v View) (routes *Routes, version uint64) {
	g, bytes := v.g, int64(topicActorBytes)
	if routes = v.Routes(t.To); routes.Wide() || len(routes.Routes) > 1 && !g.Memory.RoomToCache() {
		routes = nil
	} else {
		bytes += routes.Bytes()
	}
	t.charge(g, bytes)
	return routes, g.RoutesVersion()
}

// Unrouted yields the sends of a batch that this topic has to route now. Each counts as done once the loop's body has run.
func (b *Batch) Unrouted(t *Topic, version uint64) iter.Seq[*Send] {
	const lookAhead = 64 // past its last message, for another
	return func(yield func(*Send) bool) {
		if b.version == 0 || version < b.version {
			b.version = version
		}
		for i, last := b.next, b.next; i < len(b.sends) && i <= last+lookAhead; i++ {
			if s := &b.sends[i]; s.topic == t && s.visit {
				if !yield(s) {
					return
				}
				s.visit, last = false, i
			}
		}
	}
}

// Route notes on a send those of its topic's subscribers that want it. One that is left without is routed as it is written.
func (b *Batch) Route(s *Send, all *Routes) {
	const maxNarrowed = 16_384
	if all == nil || b.narrowed > maxNarrowed {
		return
	}
	if s.routes = all.Narrow(s.Msg, b.From.Name, &b.From.group.Selectors); s.routes != all {
		b.narrowed += len(s.routes.Routes)
	}
}

// Poison has a send dead-lettered, and not routed.
func (s *Send) Poison() { s.poison, s.visit = true, false }

// count notes a message and its copies. The topic may be nil.
func (t *Topic) count(copies int) {
	if t != nil {
		t.enqueued++
		t.dequeued += int64(copies)
	}
}

// topic returns the record for a name, making it if need be.
func (g *Group) topic(to message.Destination) *Topic {
	t := g.topics[to]
	if t == nil {
		t = &Topic{To: to}
		folder := "topics"
		if to.IsTemporary() {
			folder = "temp-topics"
		}
		t.Ref = g.supervisor.Child("topic", folder, to.Name, g.Broker.Actors.Topic(g, t))
		g.topics[to] = t
		g.Memory.Add(memory.Cached, topicBytes+int64(len(to.Name)))
	}
	return t
}

// useTopic returns a topic's record, and whether its actor is to route a message. While the caches are
// full there is no new record and no new actor, and the message is routed as it is written.
func (g *Group) useTopic(to message.Destination) (t *Topic, visit bool) {
	if t = g.topics[to]; t != nil && t.actorBytes > 0 {
		return t, true
	}
	if !g.Memory.RoomToCache() {
		return t, false
	}
	t = g.topic(to)
	t.charge(g, topicActorBytes)
	return t, true
}

func (t *Topic) charge(g *Group, actorBytes int64) {
	if !t.forgotten {
		g.Memory.Add(memory.Cached, actorBytes-t.actorBytes)
		t.actorBytes = actorBytes
	}
}

// forget drops the record. A batch that still points at it is routed all the same.
func (t *Topic) forget(g *Group) {
	if !t.forgotten {
		t.charge(g, 0)
		g.Memory.Add(memory.Cached, -topicBytes-int64(len(t.To.Name)))
		t.forgotten = true
		delete(g.topics, t.To)
	}
}

// Passivated is told when the topic's actor has stopped for being idle.
func (t *Topic) Passivated(tx *Txn) {
	g := tx.g
	t.charge(g, 0)
	if !t.created && (len(g.topics) > maxPassiveTopics || !g.Memory.RoomToCache() || t.To.IsTemporary() || len(t.To.Name) > freeNameBytes) {
		t.forget(g)
	}
}

// CreateTopic keeps a topic listed while nobody uses it.
func (tx *Txn) CreateTopic(name string) error {
	g, to := tx.g, message.TopicNamed(name)
	switch t := g.topics[to]; {
	case t != nil && t.created:
		return fmt.Errorf("the name %s is %w", to, errs.ErrInUse)
	case t == nil && len(g.topics) >= 2*maxPassiveTopics:
		return fmt.Errorf("%w: the group lists %d topics", errs.ErrQuota, len(g.topics))
	case len(name) > freeNameBytes && !g.Memory.RoomToCache():
		return fmt.Errorf("%w: the group has no memory for more topics with long names", errs.ErrQuota)
	}
	if err := g.limits.roomForRecords(costOfName(name)); err != nil {
		return err
	}
	g.topic(to).created = true
	tx.batch.Put(record.TopicKey(name), record.EncodeTopic(name))
	return nil
}

// DeleteTopic forgets a topic's counts, and reports whether it had any.
func (tx *Txn) DeleteTopic(name string) bool {
	t := tx.g.topics[message.TopicNamed(name)]
	if t != nil {
		t.forget(tx.g)
		tx.batch.Delete(record.TopicKey(name))
	}
	return t != nil
}
