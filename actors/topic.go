package actors

import (
	"actormq/actors/mail"
	"actormq/internal/message"
)

// maxRestingTopics is how many topics keep their counts while their actors rest.
const maxRestingTopics = 10_000

// What a topic's record and its running actor take, beside the name and the routing.
const (
	topicBytes      = 400
	topicActorBytes = 1500
)

// topic is a topic that has been used lately. The group's lock guards its counts.
type topic struct {
	to                 message.Destination
	ref                *mail.Ref
	enqueued, dequeued int64
	actorBytes         int64 // charged while its actor is in use
	created            bool  // by an operator, so it stays listed
	forgotten          bool
}

// count notes a message and its copies. The topic may be nil.
func (t *topic) count(copies int) {
	if t != nil {
		t.enqueued++
		t.dequeued += int64(copies)
	}
}

// topic returns the record for a name, making it if need be.
func (g *Group) topic(to message.Destination) *topic {
	t := g.topics[to]
	if t == nil {
		t = &topic{to: to}
		folder := "topics"
		if to.IsTemporary() {
			folder = "temp-topics"
		}
		t.ref = g.ref.Child("topic", folder, to.Name, func() mail.Behavior { return &topicActor{group: g, topic: t} })
		g.topics[to] = t
		g.memory.add(cached, topicBytes+int64(len(to.Name)))
	}
	return t
}

// useTopic returns a topic's record, and whether its actor is to route a message. While the caches are
// full there is no new record and no new actor, and the message is routed as it is written.
func (g *Group) useTopic(to message.Destination) (t *topic, visit bool) {
	if t = g.topics[to]; t != nil && t.actorBytes > 0 {
		return t, true
	}
	if !g.memory.roomToCache() {
		return t, false
	}
	t = g.topic(to)
	g.chargeTopic(t, topicActorBytes)
	return t, true
}

func (g *Group) chargeTopic(t *topic, actorBytes int64) {
	if !t.forgotten {
		g.memory.add(cached, actorBytes-t.actorBytes)
		t.actorBytes = actorBytes
	}
}

// forgetTopic drops a record. A parcel that still points at it is routed all the same.
func (g *Group) forgetTopic(t *topic) {
	if !t.forgotten {
		g.chargeTopic(t, 0)
		g.memory.add(cached, -topicBytes-int64(len(t.to.Name)))
		t.forgotten = true
		delete(g.topics, t.to)
	}
}

// topicActor does a topic's fan-out: it knows the subscribers, and runs their selectors.
// It writes nothing itself, so a parcel that it fails on is simply routed again.
type topicActor struct {
	group   *Group
	topic   *topic
	routing *routing // nil if it is too large to keep
	version uint64   // of the index, when routing was looked up
	inHand  *send
}

// lookAhead is how far past its last message in a parcel a topic looks for another.
const lookAhead = 64

// Start implements mail.Behavior.
func (a *topicActor) Start() { a.topic.ref.MayRest(true) }

// Receive implements mail.Behavior.
func (a *topicActor) Receive(letter mail.Letter) {
	p, g := letter.(*parcel), a.group
	if a.version != g.version.Load() {
		g.view(a.lookUp)
	}
	if p.version == 0 || a.version < p.version {
		p.version = a.version
	}
	for i, last := p.next, p.next; i < len(p.sends) && i <= last+lookAhead; i++ {
		if s := &p.sends[i]; s.topic == a.topic && s.visit {
			a.inHand = s
			a.route(p, s)
			s.visit, last = false, i
		}
	}
	a.inHand = nil
	p.travel()
}

func (a *topicActor) lookUp() {
	g, bytes := a.group, int64(topicActorBytes)
	a.routing, a.version = g.routingOf(a.topic.to), g.version.Load()
	if a.routing.wide() || len(a.routing.routes) > 1 && !g.memory.roomToCache() {
		a.routing = nil
	} else {
		bytes += a.routing.bytes()
	}
	g.chargeTopic(a.topic, bytes)
}

// route notes a send's subscribers on it. One that it leaves without is routed as it is written.
func (a *topicActor) route(p *parcel, s *send) {
	const maxNarrowedRoutes = 16_384
	if a.group.broker.DebugFaults {
		crashIfAsked(s.msg)
	}
	if a.routing == nil || p.routes > maxNarrowedRoutes {
		return
	}
	if s.routing = a.group.narrow(a.routing, s.msg, p.from.name); s.routing != a.routing {
		p.routes += len(s.routing.routes)
	}
}

// Flush implements mail.Behavior.
func (a *topicActor) Flush() {}

// Failed implements mail.Mourner.
func (a *topicActor) Failed(inHand mail.Letter) {
	p, ok := inHand.(*parcel)
	if !ok {
		return
	}
	if a.inHand == nil { // the fault was not in the fan-out, and the parcel's state is unknown
		p.from.fail(ErrInternal)
		return
	}
	if p.strikes++; p.strikes >= poisonStrikes {
		a.inHand.poison, a.inHand.visit, p.strikes = true, false, 0
	}
	a.topic.ref.Send(p)
}

// Rested implements mail.Sleeper.
func (a *topicActor) Rested() {
	g := a.group
	g.mu.Lock()
	defer g.unlock()
	g.chargeTopic(a.topic, 0)
	if t := a.topic; !t.created && (len(g.topics) > maxRestingTopics || !g.memory.roomToCache() || t.to.IsTemporary() || len(t.to.Name) > tracedTextBytes) {
		g.forgetTopic(t)
	}
}
