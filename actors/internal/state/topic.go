package state

import (
	"fmt"
	"slices"
	"time"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
	"actormq/actors/mail"
	"actormq/internal/base/message"
)

// Routes is the subscribers of one topic.
type Routes = routing.Set[*Subscriber]

// Route is one of them.
type Route = routing.Route[*Subscriber]

const (
	// maxTopics may have a record at once. Messages to others are routed all the same, and are not counted.
	maxTopics = 32_768
	// maxPassiveTopics is how many keep their counts while nobody sends to them.
	maxPassiveTopics = 10_000
	// A topic is passive after one to two sweeps without a message.
	sweepTopicsEvery = 30 * time.Second
)

// What a topic's record and its running actor take, beside the name and the routing.
const (
	topicBytes      = 200
	topicActorBytes = 1700
)

// topics are those that have been used lately, or were created by an operator.
type topics struct {
	byName map[message.Destination]*Topic
	active []*Topic
	// patterns rises whenever a filter with a wildcard comes or goes, which outdates every topic's routes.
	patterns uint64
}

// Topic is a topic's counts, and its route set.
type Topic struct {
	To message.Destination
	// Ref is nil until the topic has needed its actor.
	Ref *mail.Ref

	routes  *Routes // nil unless they are cached
	version uint64  // see versionIn, as it was when they were looked up

	enqueued, dequeued int64
	hasActor           bool // it is charged for one
	active, used       bool // it is listed as such; it has had a message since the last sweep
	created, forgotten bool
	wildcard           bool // clients send to it although it is a pattern
}

// TopicCounts returns how many messages a topic has had, and how many copies were made of them.
func (v View) TopicCounts(to message.Destination) (enqueued, dequeued int64, known bool) {
	if t := v.g.topics.byName[to]; t != nil {
		return t.enqueued, t.dequeued, true
	}
	return 0, 0, false
}

// Routes looks a topic's subscribers up.
func (v View) Routes(to message.Destination) *Routes { return v.g.index.LookUp(to) }

// SurveyRoutes is Routes for an operator. It pushes no set out of the cache that sends use.
func (v View) SurveyRoutes(to message.Destination) *Routes { return v.g.index.Survey(to) }

// RoutesVersion rises whenever a subscription comes or goes. It is never 0.
func (g *Group) RoutesVersion() uint64 { return g.routesVersion.Load() + 1 }

// invalidateRoutes is told of a filter that has come, changed or gone. A literal one concerns only its own topic.
func (g *Group) invalidateRoutes(f *record.Filter) {
	if f.Share != "" {
		return
	}
	g.routesVersion.Add(1)
	if g.index.Changed(f.To); f.To.IsPattern() {
		g.topics.patterns++
	} else if t := g.topics.byName[f.To]; t != nil {
		t.cache(g, nil)
	}
}

// cached returns the route set that the topic has, if that is up to date. The topic may be nil.
func (t *Topic) cached(g *Group) *Routes {
	if t == nil || t.version != t.versionIn(g) {
		return nil
	}
	return t.routes
}

// versionIn rises whenever a filter with another name than the topic's may have changed its routes.
func (t *Topic) versionIn(g *Group) uint64 {
	if t.wildcard {
		return g.RoutesVersion()
	}
	return g.topics.patterns
}

// lookUp returns the subscribers of a topic whose record may be nil.
func (t *Topic) lookUp(g *Group, to message.Destination) *Routes {
	routes := t.cached(g)
	if routes == nil {
		routes = g.index.LookUp(to)
		// Many topics are used only once.
		if t != nil && t.active && (t.enqueued > 0 || routes.HasSelectors()) && !routes.Wide() && (len(routes.Routes) <= 1 || g.Memory.RoomToCache()) {
			t.cache(g, routes)
		}
	}
	return routes
}

func (t *Topic) cache(g *Group, routes *Routes) {
	if t.routes != nil {
		g.Memory.Add(memory.Cached, -t.routes.Bytes())
	}
	if t.routes, t.version = routes, t.versionIn(g); routes != nil {
		g.Memory.Add(memory.Cached, routes.Bytes())
	}
}

// LookUp is for a topic's actor. The set is nil if it is too large to keep.
func (t *Topic) LookUp(v View) (routes *Routes, version uint64) {
	t.lookUp(v.g, t.To)
	return t.cached(v.g), v.g.RoutesVersion()
}

// count notes a message and its copies. The topic may be nil.
func (t *Topic) count(copies int) {
	if t != nil {
		t.enqueued++
		t.dequeued += int64(copies)
	}
}

// topic returns the record for a name, making it if need be.
func (g *Group) topic(to message.Destination) *Topic {
	t := g.topics.byName[to]
	if t == nil {
		t = &Topic{To: to, wildcard: to.IsPattern()}
		if to.Kind == message.Topic {
			g.adviseDestination(to, true)
		}
		g.topics.byName[to] = t
		g.Memory.Add(memory.Cached, topicBytes+int64(len(to.Name)))
	}
	return t
}

// useTopic returns the record of a message's topic, and whether its actor is to route the message. While the
// caches are full there is no new record and no new actor, and the message is routed as it is written.
func (g *Group) useTopic(m *message.Message) (t *Topic, visit bool) {
	if t = g.noteTopic(m.To); t == nil {
		return nil, false
	}
	visit = g.asksFor(m, CrashProperty) || g.catalog.Filters.HasSelectors() && !m.To.IsPattern() && t.lookUp(g, m.To).HasSelectors() && t.cached(g) != nil
	return t, visit && t.affordActor(g)
}

// noteTopic returns the record of a topic that is being used, or nil if there is no room for one.
func (g *Group) noteTopic(to message.Destination) *Topic {
	t := g.topics.byName[to]
	if t == nil {
		if len(g.topics.byName) >= maxTopics || !g.Memory.RoomToCache() {
			return nil
		}
		t = g.topic(to)
	}
	if !t.used {
		t.use(g)
	}
	return t
}

// use notes a topic's first message since the last sweep.
func (t *Topic) use(g *Group) {
	all := &g.topics
	if t.used = true; !t.active {
		if t.active, all.active = true, append(all.active, t); len(all.active) == 1 {
			g.Host.AfterFunc(sweepTopicsEvery, g.sweepTopics)
		}
	}
	if len(all.active) <= g.Broker.EagerActors && t.affordActor(g) {
		t.Ref.Activate()
	}
}

// affordActor gives the topic an actor's address, and charges for that actor, if there is room.
func (t *Topic) affordActor(g *Group) bool {
	if t.hasActor || !g.Memory.RoomToCache() {
		return t.hasActor
	}
	if folder := "topics"; t.Ref == nil {
		if t.To.IsTemporary() {
			folder = "temp-topics"
		}
		t.Ref = g.supervisor.Child("topic", folder, t.To.Name, g.Broker.Actors.Topic(g, t))
	}
	t.hasActor = true
	g.Memory.Add(memory.Cached, topicActorBytes)
	return true
}

// sweepTopics has those that nobody has sent to since the last sweep give their memory back.
func (g *Group) sweepTopics() {
	g.Update(nil, func(*Txn) {
		all := &g.topics
		all.active = slices.DeleteFunc(all.active, func(t *Topic) bool {
			if !t.used {
				t.passivate(g)
			}
			t.used = false
			return !t.active
		})
		if g.index.Forget(); len(all.active) > 0 {
			g.Host.AfterFunc(sweepTopicsEvery, g.sweepTopics)
		}
	})
}

func (t *Topic) passivate(g *Group) {
	t.release(g)
	if !t.created && (len(g.topics.byName) > maxPassiveTopics || !g.Memory.RoomToCache() || t.To.IsTemporary() || len(t.To.Name) > freeNameBytes) {
		t.forget(g)
	}
}

// release gives up all but the counts. Its actor's supervisor stops that.
func (t *Topic) release(g *Group) {
	if t.cache(g, nil); t.hasActor {
		g.Memory.Add(memory.Cached, -topicActorBytes)
	}
	t.active, t.hasActor = false, false
}

// forget drops the record. A batch that still points at it is routed all the same.
func (t *Topic) forget(g *Group) {
	if !t.forgotten {
		t.release(g)
		g.Memory.Add(memory.Cached, -topicBytes-int64(len(t.To.Name)))
		t.forgotten = true
		delete(g.topics.byName, t.To)
	}
}

// CreateTopic keeps a topic listed while nobody uses it.
func (tx *Txn) CreateTopic(name string) error {
	g, to := tx.g, message.TopicNamed(name)
	switch t := g.topics.byName[to]; {
	case t != nil && t.created:
		return fmt.Errorf("the name %s is %w", to, errs.ErrInUse)
	case t == nil && len(g.topics.byName) >= 2*maxPassiveTopics:
		return fmt.Errorf("%w: the group lists %d topics", errs.ErrQuota, len(g.topics.byName))
	case len(name) > freeNameBytes && !g.Memory.RoomToCache():
		return fmt.Errorf("%w: the group has no memory for more topics with long names", errs.ErrQuota)
	}
	if err := g.limits.roomForRecords(costOfName(name)); err != nil {
		return err
	}
	tx.keepTopic(to)
	return nil
}

func (tx *Txn) keepTopic(to message.Destination) {
	tx.g.topic(to).created = true
	tx.batch.Put(record.TopicKey(to.Name), record.EncodeTopic(to.Name))
}

// DeleteTopic forgets a topic's counts, and reports whether it had any.
func (tx *Txn) DeleteTopic(name string) bool {
	t := tx.g.topics.byName[message.TopicNamed(name)]
	if t != nil {
		t.forget(tx.g)
		tx.batch.Delete(record.TopicKey(name))
		tx.g.latest.forget(tx.g, t.To)
		tx.g.adviseDestination(t.To, false)
	}
	return t != nil
}
