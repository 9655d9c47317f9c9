// Package topic is the actor of a topic. It runs its subscribers' selectors outside the group's lock, on an immutable
// copy of its route set. It writes nothing, so a batch that it fails on is simply routed again.
package topic

import (
	"actormq/actors/internal/state"
	"actormq/actors/mail"
)

// poisonCrashes is how many panics one message may cause before it is dead-lettered.
const poisonCrashes = 3

// actor is one incarnation.
type actor struct {
	group   *state.Group
	topic   *state.Topic
	routes  *state.Routes // nil if the set is too large to keep
	version uint64        // of the index, when it was looked up
	inHand  *state.Send
}

// New is state.Actors.Topic.
func New(g *state.Group, t *state.Topic) func() mail.Behavior {
	return func() mail.Behavior { return &actor{group: g, topic: t} }
}

// Start implements mail.Behavior.
func (a *actor) Start() { a.topic.Ref.AllowPassivation(true) }

// Receive implements mail.Behavior. Its only letter is a batch on its way to the disk.
func (a *actor) Receive(letter mail.Letter) {
	batch, g := letter.(*state.Batch), a.group
	if a.version != g.RoutesVersion() {
		g.View(func(v state.View) { a.routes, a.version = a.topic.LookUp(v) })
	}
	for s := range batch.Unrouted(a.topic, a.version) {
		a.inHand = s
		g.CrashIfAsked(s.Msg)
		batch.Route(s, a.routes)
	}
	a.inHand = nil
	batch.Forward()
}

// Flush implements mail.Behavior.
func (a *actor) Flush() {}

// Failed implements mail.FailureHandler.
func (a *actor) Failed(inHand mail.Letter) {
	batch, ok := inHand.(*state.Batch)
	if !ok {
		return
	}
	if a.inHand == nil { // the fault was not in the routing, and the batch's state is unknown
		batch.Lose()
		return
	}
	if batch.Crashes++; batch.Crashes >= poisonCrashes {
		a.inHand.Poison()
		batch.Crashes = 0
	}
	a.topic.Ref.Send(batch)
}
