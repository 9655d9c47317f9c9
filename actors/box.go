package actors

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/mail"
	"actormq/internal/message"
	"actormq/persistence/keys"
)

// boxKind says whose box it is. The values are stored.
type boxKind uint8

const (
	queueBox     boxKind = 1 + iota
	durableBox           // a subscription that lasts until it is deleted
	sharedBox            // a subscription that lasts while it has members
	sessionBox           // a persistent MQTT session
	tempQueueBox         // gone at a restart
	spillBox             // what a slow plain subscriber is owed; gone at a restart
)

func (k boxKind) isQueue() bool { return k == queueBox || k == tempQueueBox }
func (k boxKind) lasts() bool   { return k < tempQueueBox }

// box is a run of stored messages, and what is known of it without reading them.
// It outlives the actor that keeps it. Unless a field says otherwise, the group's lock guards it.
type box struct {
	boxRecord
	id  uint64
	ref *mail.Ref

	totals       totals
	progress     backlog.Progress
	policy       *Policy
	subscriber   *subscriber               // what feeds it from topics; nil in most queues
	plain        *subscriber               // whose overflow it is
	reserved     amount                    // admitted, and not yet stored
	names        nameCost                  // what its name and its will are charged
	shedding     bool                      // its actor has been told that overflow has to give way
	links        []*link                   // its consumers
	members      int                       // open links, and the stored sessions that share it
	pinned       map[backlog.Position]bool // acknowledged in a transaction prepared before this run
	staleThrough uint64                    // volatile messages up to this serial are from before this run
	newExpiry    int64                     // the soonest among messages added since the last sweep began
	tooOld       bool                      // its oldest message is past the policy's MaxAge
	deleted      bool
	touch        int // 1 + its index among the boxes of the change being built

	inbox inbox
	out   atomic.Int64 // messages with consumers, as its actor last saw
	// These belong to the box's actor, from one incarnation to the next.
	alarm       alarm
	strikes     map[backlog.Position]int // the panics that messages have caused
	windowBytes int64                    // its part of the group's
}

// boxRecord is what is stored about a box itself.
type boxRecord struct {
	kind     boxKind
	name     string
	user     string // who may resume it
	paused   bool
	online   bool  // it had a consumer when this was written
	lastSeen int64 // when it last had one, or was made
	// For a session:
	expiry  time.Duration
	will    *message.Message // waiting for its delay
	willDue int64
}

// totals is stored with every batch that adds to a box or takes from it.
type totals struct {
	backlog.Tail
	count, bytes                 int64
	volatileCount, volatileBytes int64
	saved, volatileSaved         int64 // how much of those bytes is in shared messages
	consumed, expired, dropped   int64
	deadLettered                 int64
	nextExpiry                   int64 // no message expires before this; 0 if none does
	hasStale                     bool  // volatile messages of an earlier run are still stored
}

// inbox passes committed messages to the box's actor. Past a bound it passes
// only the tail, and the actor finds the rest in the store.
type inbox struct {
	mu       sync.Mutex
	entries  []backlog.Entry
	bytes    int
	tail     backlog.Tail
	review   bool
	signaled bool
}

const inboxBytes = 8 << 20

// arrive tells the box's actor of committed messages. A resting one is woken only if it has to act.
func (b *box) arrive(t *touched, shrink uint) {
	if !t.review && !b.ref.Awake() {
		return
	}
	in := &b.inbox
	in.mu.Lock()
	switch {
	case in.bytes >= inboxBytes>>shrink:
	case in.entries == nil:
		in.entries, in.bytes = t.added, t.bytes
	default:
		in.entries, in.bytes = append(in.entries, t.added...), in.bytes+t.bytes
	}
	first := !in.signaled
	in.tail, in.review, in.signaled = t.tail, in.review || t.review, true
	in.mu.Unlock()
	if first {
		b.ref.Send(&nudge{})
	}
}

func (in *inbox) take() (entries []backlog.Entry, tail backlog.Tail, review bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	entries, tail, review = in.entries, in.tail, in.review
	in.entries, in.bytes, in.review, in.signaled = nil, 0, false, false
	return entries, tail, review
}

// destination names a queue's box.
func (b *box) destination() message.Destination {
	if b.kind == tempQueueBox {
		return message.Destination{Kind: message.TempQueue, Name: b.name}
	}
	return message.QueueNamed(b.name)
}

// String names the box in errors and in the trace.
func (b *box) String() string {
	switch b.kind {
	case queueBox, tempQueueBox:
		return b.destination().String()
	case sessionBox:
		return "session://" + b.name
	default:
		return "subscription://" + b.name
	}
}

// createBox makes and stores a box. A session's box shares the session's actor.
func (c *change) createBox(kind boxKind, name, user string) *box {
	g := c.group
	g.counters.boxes++
	c.countersChanged = true
	b := g.register(g.counters.boxes, boxRecord{kind: kind, name: name, user: user, lastSeen: c.now})
	if kind.lasts() {
		c.saveBox(b)
	} else {
		c.batch.Put(keys.Of(keys.Dead, b.id), []byte{1}) // so that a restart clears it
	}
	if kind != sessionBox {
		b.ref.Wake()
	}
	return b
}

// register enters a box in the group's tables.
func (g *Group) register(id uint64, record boxRecord) *box {
	b := &box{id: id, boxRecord: record}
	g.boxes[id] = b
	g.chargeNames(b)
	keep := func() mail.Behavior { return &keeper{group: g, box: b} }
	if !b.kind.isQueue() && b.kind != spillBox {
		b.subscriber = &subscriber{box: b, rank: id, client: b.name}
	}
	switch b.kind {
	case queueBox:
		b.ref, g.queues[b.name] = g.ref.Child("queue", "queues", b.name, keep), b
		if topic, ok := virtualTopicOf(b.name); ok {
			b.subscriber = &subscriber{box: b, rank: id}
			g.addFilter(b.subscriber, Filter{To: topic})
		}
	case tempQueueBox:
		b.ref = g.ref.Child("queue", "temp-queues", b.name, keep)
	case sessionBox:
		s := g.session(b.name)
		b.ref, s.box = s.ref, b
		g.subscribed++
	case spillBox:
		b.ref, g.spills = g.ref.Child("subscription", "subscriptions", b.name, keep), append(g.spills, b)
	default:
		b.ref, g.subscriptions[b.name] = g.ref.Child("subscription", "subscriptions", b.name, keep), b
	}
	b.policy = g.settings.Load().policyFor(b)
	return b
}

// virtualTopicOf returns the topic that feeds the queue Consumer.APP.VirtualTopic.T.
func virtualTopicOf(queue string) (message.Destination, bool) {
	rest, isConsumer := strings.CutPrefix(queue, "Consumer.")
	app, topic, _ := strings.Cut(rest, ".")
	return message.TopicNamed(topic), isConsumer && app != "*" && strings.HasPrefix(topic, "VirtualTopic.") && !tooDeep(topic)
}

func (g *Group) choosePolicy(b *box) {
	policy := g.settings.Load().policyFor(b)
	if changed := *policy != *b.policy; changed {
		b.tooOld = false
		b.ref.Send(&review{})
	}
	b.policy = policy
}

func (c *change) saveBox(b *box) {
	if b.kind.lasts() && !b.deleted {
		c.batch.Put(keys.Of(keys.Box, b.id), b.append(nil))
		c.group.chargeNames(b)
	}
}

// chargeNames brings what the box's record is charged up to date.
func (g *Group) chargeNames(b *box) {
	g.charge(b.names, -1)
	switch b.names = costOfName(b.name).plus(costOfWill(b.will)); {
	case b.deleted:
		b.names = nameCost{}
	case !b.kind.lasts():
		b.names = b.names.onlyInMemory()
	}
	g.charge(b.names, +1)
}

// queue returns the lasting queue with this name, making it if need be.
func (c *change) queue(name string) *box {
	g := c.group
	b := g.queues[name]
	if b == nil {
		b = c.createBox(queueBox, name, "")
		for _, p := range g.queuePatterns.Match(nil, name) {
			p.consumer.client.ref.Send(&offer{consumer: p.consumer, box: b, filter: p.filter})
		}
	}
	return b
}

// deleteBox removes a box at once, and leaves its messages to the janitor.
func (c *change) deleteBox(b *box, why string) {
	g := c.group
	if b.deleted {
		return
	}
	if b.totals.count > 0 && b.kind != spillBox {
		c.recordMany(b.String(), backlog.Deleted, b.totals.count, why)
	}
	if b.subscriber != nil {
		c.removeFilters(b.subscriber)
	}
	b.deleted, c.freed = true, true
	g.forgetBytes(b)
	g.chargeNames(b)
	delete(g.boxes, b.id)
	switch b.kind {
	case queueBox:
		delete(g.queues, b.name)
	case durableBox, sharedBox:
		delete(g.subscriptions, b.name)
	case sessionBox:
		g.sessions[b.name].box = nil
		g.subscribed--
	case spillBox:
		g.spills = without(g.spills, b)
	case tempQueueBox:
	}
	for _, l := range b.links {
		l.consumer.client.ref.Send(&boxDeleted{link: l})
	}
	if b.kind == sessionBox {
		b.ref.Send(&review{})
	} else {
		b.ref.Send(&retire{})
	}
	for _, kind := range [...]keys.Kind{keys.Box, keys.Totals, keys.Progress} {
		c.batch.Delete(keys.Of(kind, b.id))
	}
	c.batch.Put(keys.Of(keys.Dead, b.id), []byte{1})
	g.dead, c.litter = append(g.dead, b.id), true
}

// join counts one more member of a box.
func (c *change) join(b *box) {
	if b.members++; b.members == 1 && b.kind != sessionBox {
		b.online = true
		c.saveBox(b)
	}
}

// part undoes join. A shared subscription ends with its last member.
func (c *change) part(b *box) {
	if b.members--; b.members > 0 || b.kind == sessionBox || b.deleted {
		return
	}
	if b.kind == sharedBox && c.group.closing == nil {
		c.deleteBox(b, "its last member left")
		return
	}
	b.online, b.lastSeen = false, c.now
	c.saveBox(b)
	if b.policy.AbandonAfter > 0 {
		b.ref.Send(&review{})
	}
}

// orphanGrace is how long a shared subscription waits for its members after a restart.
const orphanGrace = 5 * time.Minute

// endsAt returns when a box that nobody is using is to be deleted, or 0.
func (b *box) endsAt() (at int64) {
	if b.online || b.kind.isQueue() || b.kind == spillBox {
		return 0
	}
	if b.policy.AbandonAfter > 0 {
		at = b.lastSeen + b.policy.AbandonAfter.Milliseconds()
	}
	if b.kind == sharedBox {
		at = sooner(at, b.lastSeen+orphanGrace.Milliseconds())
	}
	if b.kind == sessionBox && b.expiry != Forever {
		at = sooner(at, b.lastSeen+b.expiry.Milliseconds())
	}
	return at
}
