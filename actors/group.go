package actors

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"actormq/actors/mail"
	"actormq/internal/message"
	"actormq/persistence"
)

// Group is one device group: its names, its quota and its part of the store.
// Its exported methods are safe for concurrent use.
//
// Its lock orders the group's writes. Whoever holds it numbers messages, counts them and
// submits the batch, so the counts, the store and every box agree on one order.
// Nothing that blocks runs under it.
type Group struct {
	Name string
	ID   persistence.GroupID

	broker    *Broker
	slot      *slot
	started   time.Time
	host      *tasks
	log       *zap.Logger
	store     persistence.Handle
	ref       *mail.Ref
	scheduler *mail.Ref
	janitor   *mail.Ref
	system    *producer // sends on the broker's own behalf
	scheduled *producer // sends what has fallen due
	trace     trace
	settings  atomic.Pointer[Settings]
	// version counts changes to the subscription index.
	version   atomic.Uint64
	memory    memory
	records   recordCache
	selecting turns
	failure   atomic.Pointer[failure]
	failed    chan struct{} // closed with it
	// Traffic is counted by the connections.
	Traffic *Traffic

	mu            sync.Mutex
	counters      counters
	diskBytes     int64 // live bytes of all kinds
	reservedBytes int64 // admitted, and not yet stored
	overflowBytes int64 // the sizes of the messages in spills
	wantedBytes   int64 // the most that a send has waited for them to give up
	spills        []*box
	folded        uint64 // the janitor has folded the reference log up to here
	writingWork   int64  // of the fan-outs in batches that are not yet synced
	fanOut        *fanOut
	lastWide      lastWide
	announcing    bool // the wills and presence events of the last run's clients are yet to be published
	clients       map[uint64]*Client
	sessions      map[string]*session
	boxes         map[uint64]*box
	queues        map[string]*box // the lasting ones
	subscriptions map[string]*box
	temporaries   map[message.Destination]*temporary
	topics        map[message.Destination]*topic
	index         message.Tree[*filter]
	tempIndex     message.Tree[*filter]
	queuePatterns message.Tree[*queuePattern]
	subscribed    int // counts against Quota.Subscriptions
	tempWatchers  []*Client
	departures    ring[departure]
	retained      map[string]int32 // sizes, by topic
	retainedBytes int64
	replays       message.Tree[*replay]
	replaying     int             // their number
	readsAhead    map[string]bool // retained messages being read for them out of turn; false once it has changed
	seenIDs       window
	seenSends     window
	seenXids      window
	branches      map[string]*branch
	dead          []uint64 // boxes for the janitor
	nextDue       int64    // of the scheduled messages, as far as the scheduler has been told
	jobRequests   []*jobRequest
	waiting       waitingParcels
	rates         rates
	figures       figures
	closing       error // why it takes no more clients
	onClosed      []func()
}

// Traffic counts what has crossed a group's sockets since the broker started.
type Traffic struct {
	BytesIn, BytesOut       atomic.Int64
	MessagesIn, MessagesOut atomic.Int64
	Logins                  atomic.Int64
}

func newGroup(b *Broker, s *slot, store persistence.Handle) *Group {
	g := &Group{
		Name: s.name, ID: s.id, Traffic: s.traffic, broker: b, slot: s, log: b.Log.With(zap.String("group", s.name)), store: store,
		selecting: newGroupTurns(), failed: make(chan struct{}),
		ref:           b.Supervisor.Child("group", "", s.name, nil),
		clients:       make(map[uint64]*Client),
		sessions:      make(map[string]*session),
		boxes:         make(map[uint64]*box),
		queues:        make(map[string]*box),
		subscriptions: make(map[string]*box),
		temporaries:   make(map[message.Destination]*temporary),
		topics:        make(map[message.Destination]*topic),
		retained:      make(map[string]int32),
		readsAhead:    make(map[string]bool),
		branches:      make(map[string]*branch),
	}
	g.host = &tasks{Host: b.Host, group: g}
	g.memory.open(&b.memory)
	g.setSettings(s.settings)
	g.version.Store(1)
	g.trace.off, g.trace.memory = b.NoTrace, &g.memory
	g.system, g.scheduled = g.newProducer(nil, "broker"), g.newProducer(nil, "broker")
	g.scheduler = g.ref.Child("scheduler", "", "scheduler", func() mail.Behavior { return &scheduler{group: g} })
	g.janitor = g.ref.Child("janitor", "", "janitor", func() mail.Behavior { return &janitor{group: g} })
	return g
}

func (g *Group) now() int64 { return g.host.Now().UnixMilli() }

func (g *Group) setSettings(settings Settings) {
	g.settings.Store(&settings)
	g.memory.setQuota(settings.Quota.MemoryBytes)
}

// Settings returns what is in force. The caller must not change its policies.
func (g *Group) Settings() Settings { return *g.settings.Load() }

// Configure puts new settings in force, without disturbing any client.
func (g *Group) Configure(settings Settings) {
	defer g.contain()
	g.broker.mu.Lock()
	g.slot.settings = settings
	g.broker.mu.Unlock()
	g.update(nil, func(c *change) {
		g.setSettings(settings)
		for _, b := range sortedByID(g.boxes) {
			g.choosePolicy(b)
		}
		c.freed = true
	})
}

// Evict closes the connections that pick chooses, for this cause, and returns their number.
// pick runs under the group's lock.
func (g *Group) Evict(cause error, pick func(*Login) bool) (count int) {
	g.mu.Lock()
	defer g.unlock()
	for _, c := range sortedByID(g.clients) {
		if pick(&c.login) {
			c.evict(cause)
			count++
		}
	}
	return count
}

// Drain refuses new clients and closes the present ones, for this cause.
// It calls done when the last has left, with all that it had sent committed.
func (g *Group) Drain(cause error, done func()) {
	g.view(func() {
		g.closing, g.onClosed = cause, append(g.onClosed, done)
		g.checkDrained()
	})
	g.Evict(cause, func(*Login) bool { return true })
}

func (g *Group) checkDrained() {
	if len(g.clients) == 0 {
		for _, done := range g.onClosed {
			g.store.Barrier(func(error) { done() })
		}
		g.onClosed = nil
	}
}

// Close is Broker.CloseGroup.
func (g *Group) Close() {
	if g.broker.Group(g.Name) == g {
		g.broker.CloseGroup(g.Name)
	}
}

// stop ends the group's actors and timers.
func (g *Group) stop() {
	g.ref.Retire()
	g.host.stop()
	g.memory.close()
}

// read runs work where it may block on the disk, once all earlier writes are committed.
func (g *Group) read(work func(error)) {
	g.store.Barrier(func(err error) { g.host.read(func() { work(err) }) })
}

// sortedByID lists a map's values in an order that is the same in every run.
func sortedByID[T any](byID map[uint64]T) []T {
	values := make([]T, 0, len(byID))
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		values = append(values, byID[id])
	}
	return values
}

// without removes the first item that equals the given one.
func without[T comparable](items []T, item T) []T {
	if i := slices.Index(items, item); i >= 0 {
		return slices.Delete(items, i, i+1)
	}
	return items
}

// sooner returns the earlier of two times, where 0 stands for never.
func sooner(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
