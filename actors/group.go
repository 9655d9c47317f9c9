package actors

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"actormq/actors/mail"
	"actormq/internal/host"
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
	host      host.Host
	log       *zap.Logger
	store     persistence.Handle
	ref       *mail.Ref
	scheduler *mail.Ref
	janitor   *mail.Ref
	system    *producer // sends on the broker's own behalf
	trace     trace
	settings  atomic.Pointer[Settings]
	// version counts changes to the subscription index.
	version atomic.Uint64
	// Each of these is bounded by the memory quota.
	owedBytes    atomic.Int64 // waiting for plain subscribers
	inboundBytes atomic.Int64 // sent and not yet committed
	stagedBytes  atomic.Int64 // in open transactions and half-read frames
	windowBytes  atomic.Int64 // in the windows of boxes
	// Traffic is counted by the connections.
	Traffic Traffic

	mu            sync.Mutex
	counters      counters
	diskBytes     int64 // live bytes of all kinds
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
	seenIDs       window
	seenSends     window
	branches      map[string]*Tx // open XA branches
	prepared      map[string]*prepared
	dead          []uint64 // boxes for the janitor
	nextDue       int64    // of the scheduled messages, as far as the scheduler has been told
	jobRequests   []*jobRequest
	held          heldParcels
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

func newGroup(b *Broker, name string, id persistence.GroupID, store persistence.Handle, settings Settings) *Group {
	g := &Group{
		Name: name, ID: id, broker: b, host: b.Host, log: b.Log.With(zap.String("group", name)), store: store,
		ref:           b.Supervisor.Child("group", "", name, nil),
		clients:       make(map[uint64]*Client),
		sessions:      make(map[string]*session),
		boxes:         make(map[uint64]*box),
		queues:        make(map[string]*box),
		subscriptions: make(map[string]*box),
		temporaries:   make(map[message.Destination]*temporary),
		topics:        make(map[message.Destination]*topic),
		retained:      make(map[string]int32),
		branches:      make(map[string]*Tx),
		prepared:      make(map[string]*prepared),
	}
	g.settings.Store(&settings)
	g.version.Store(1)
	g.trace.off = b.NoTrace
	g.system = g.newProducer(nil, "broker")
	g.scheduler = g.ref.Child("scheduler", "", "scheduler", func() mail.Behavior { return &scheduler{group: g} })
	g.janitor = g.ref.Child("janitor", "", "janitor", func() mail.Behavior { return &janitor{group: g} })
	return g
}

func (g *Group) now() int64 { return g.host.Now().UnixMilli() }

func (g *Group) memoryQuota() int64 {
	return cmp.Or(g.settings.Load().Quota.MemoryBytes, DefaultMemoryBytes)
}

// stage accounts for memory that a client makes the broker hold; a negative n gives it back.
func (g *Group) stage(n int64) error {
	if quota := g.memoryQuota(); g.stagedBytes.Add(n) > quota && n > 0 {
		g.stagedBytes.Add(-n)
		return fmt.Errorf("%w: the group's open transactions and large messages may take %d bytes of memory", ErrQuota, quota)
	}
	return nil
}

// Settings returns what is in force. The caller must not change its policies.
func (g *Group) Settings() Settings { return *g.settings.Load() }

// Configure puts new settings in force, without disturbing any client.
func (g *Group) Configure(settings Settings) {
	g.update(nil, func(c *change) {
		g.settings.Store(&settings)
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
	defer g.mu.Unlock()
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
	g.mu.Lock()
	g.closing, g.onClosed = cause, append(g.onClosed, done)
	g.checkDrained()
	g.mu.Unlock()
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

// Close stops the actors of a drained group, and removes it from the broker. Its data stays.
func (g *Group) Close() {
	g.ref.Retire()
	g.broker.mu.Lock()
	defer g.broker.mu.Unlock()
	if g.broker.groups[g.Name] == g {
		delete(g.broker.groups, g.Name)
	}
}

// read runs work where it may block on the disk, once all earlier writes are committed.
func (g *Group) read(work func(error)) {
	g.store.Barrier(func(err error) { g.host.Go(func() { work(err) }) })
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
