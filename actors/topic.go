package actors

import (
	"actormq/actors/mail"
	"actormq/internal/message"
)

// maxRestingTopics is how many topics keep their counts while their actors rest.
const maxRestingTopics = 10_000

// topic is a topic that has been used lately. The group's lock guards its counts.
type topic struct {
	to                 message.Destination
	ref                *mail.Ref
	enqueued, dequeued int64
	created            bool // by an operator, so it stays listed
	forgotten          bool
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
	}
	return t
}

// forgetTopic drops a record. A parcel that still points at it is routed all the same.
func (g *Group) forgetTopic(t *topic) {
	if !t.forgotten {
		t.forgotten = true
		delete(g.topics, t.to)
	}
}

// topicActor does a topic's fan-out: it knows the subscribers, and runs their selectors.
// It writes nothing itself, so a parcel that it fails on is simply routed again.
type topicActor struct {
	group   *Group
	topic   *topic
	routing *routing
	version uint64 // of the index, when routing was looked up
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
		g.mu.Lock()
		a.routing, a.version = g.routingOf(a.topic.to), g.version.Load()
		g.mu.Unlock()
	}
	if p.version == 0 || a.version < p.version {
		p.version = a.version
	}
	for i, last := p.next, p.next; i < len(p.sends) && i <= last+lookAhead; i++ {
		if s := &p.sends[i]; s.topic == a.topic && s.routing == nil {
			if a.inHand = s; g.broker.DebugFaults {
				crashIfAsked(s.msg)
			}
			s.routing, last = a.routing.of(s.msg, p.from.name), i
		}
	}
	a.inHand = nil
	p.travel()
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
		a.inHand.poison, a.inHand.topic, p.strikes = true, nil, 0
	}
	a.topic.ref.Send(p)
}

// Rested implements mail.Sleeper.
func (a *topicActor) Rested() {
	g := a.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if t := a.topic; !t.created && (len(g.topics) > maxRestingTopics || t.to.IsTemporary() || len(t.to.Name) > tracedTextBytes) {
		g.forgetTopic(t)
	}
}
