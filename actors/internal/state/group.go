package state

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"actormq/actors/internal/memory"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/internal/refusal"
	"actormq/actors/internal/routing"
	"actormq/actors/internal/trace"
	"actormq/actors/mail"
	"actormq/internal/base/host"
	"actormq/internal/base/message"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// Broker is what the groups of one broker share.
type Broker struct {
	Name       string // as clients are told it; never empty
	Host       host.Host
	Store      persistence.Store
	Log        *zap.Logger
	Supervisor *mail.Ref // the parent of the groups' supervisors
	Actors     Actors
	// Run sets this run's message ids apart from all others.
	Run uint64
	// Started is when it began, in epoch ms.
	Started int64
	// Replicated says that another node may have taken a group over unawares. Then even a reply that rests on
	// no write has to wait for a Barrier.
	Replicated           bool
	NoTrace, DebugFaults bool
	// EagerActors is how many sessions, and how many topics, a group may have in use and still start each one's actor before it has work.
	EagerActors int

	Memory      memory.Pool
	Turns       routing.Turns
	RefusalLog  refusal.Logger
	FanOutSteps atomic.Uint64
	ids         atomic.Uint64
}

// Actors gives a group its actors, which this package cannot import. Each function is called once for
// an actor, and what it returns is called for each incarnation. Neither may take the lock.
type Actors struct {
	Topic   func(*Group, *Topic) func() mail.Behavior
	Queue   func(*Group, *Queue) func() mail.Behavior
	Session func(*Group, *Session) func() mail.Behavior
	// These are given their own address.
	Scheduler, Janitor, Stats, Inquiries func(*Group, *mail.Ref) func() mail.Behavior
}

// Config says which group to run.
type Config struct {
	Name     string
	ID       persistence.GroupID
	Instance string // what clients know it by as a broker
	Handle   persistence.Handle
	Settings policy.Settings
	Traffic  *Traffic
	// Failed is told, once, that the group can no longer be trusted. It must fence the
	// handle before it returns. It may be called under the lock.
	Failed func(Failure)
}

// Traffic counts what has crossed a group's sockets since the broker started.
type Traffic struct {
	BytesIn, BytesOut       atomic.Int64
	MessagesIn, MessagesOut atomic.Int64
	Logins                  atomic.Int64
	Refusals                refusal.History
}

// Group is one device group. Its methods are safe for concurrent use.
type Group struct {
	Name      string
	ID        persistence.GroupID
	Instance  string
	Broker    *Broker
	Log       *zap.Logger
	Host      host.Host // its tasks fail the group if they panic, and its timers end with it
	Store     *record.Store
	Memory    memory.Account
	Selectors routing.Selectors
	Trace     *trace.Trace
	Traffic   *Traffic
	// System sends on the broker's own behalf.
	System *Producer
	// These count the clients' requests that the scheduler, and the actor for inquiries, have yet to finish.
	JobRequests, Inquiries atomic.Int64

	handle   persistence.Handle
	settings atomic.Pointer[policy.Settings]
	// routesVersion rises whenever a filter comes or goes.
	routesVersion atomic.Uint64
	running

	mu sync.Mutex
	locked
}

// running is what runs for a group, and whether it still may.
type running struct {
	supervisor, scheduler, janitor, stats, inquiries *mail.Ref

	tasks    tasks
	onFailed func(Failure)
	down     atomic.Pointer[error] // what its clients are told
	failed   chan struct{}         // closed with it
	stopped  atomic.Bool
}

// locked is all that the lock guards.
type locked struct {
	tables
	connections connections
	disk        diskUse
	reserved    amounts // admitted to queues, and not yet stored
	retained    retained
	duplicates  duplicates
	xa          branches
	limits      limits
	flow        flow
	latest      latest
	advisories  advisories
	// producers counts, for each destination, those that clients have announced.
	producers map[message.Destination]int
	views     int
	// These are for the trace.
	deletions       map[uint64]*deletion
	consumersOpened uint64
	// resumedHandshake is the time of the latest that a session was resumed with, perhaps by a clock that is ahead of this one.
	resumedHandshake int64
}

// New returns an empty group, for Load.
func New(b *Broker, c Config) *Group {
	g := &Group{
		Name: c.Name, ID: c.ID, Instance: c.Instance, Broker: b, Log: b.Log.With(zap.String("group", c.Name)),
		Selectors: routing.NewSelectors(b.Turns), Traffic: c.Traffic, handle: c.Handle,
	}
	g.tasks.Host, g.tasks.group, g.Host = b.Host, g, &g.tasks
	g.Store, g.System = record.NewStore(c.Handle, g.Log), g.NewProducer("broker")
	g.onFailed, g.failed = c.Failed, make(chan struct{})
	if g.Memory.Open(&b.Memory); !b.NoTrace {
		g.Trace = trace.New(&g.Memory, b.Host.Now().UnixMilli())
	}
	g.setSettings(c.Settings)
	g.supervisor = b.Supervisor.Child("group", "", c.Name, nil)
	g.scheduler, g.janitor, g.stats = g.child("scheduler", b.Actors.Scheduler), g.child("janitor", b.Actors.Janitor), g.child("stats", b.Actors.Stats)
	g.inquiries = g.child("inquiries", b.Actors.Inquiries)

	g.makeTables()
	g.limits.g, g.flow.g = g, g
	g.connections.endpoints = make(map[uint64]*Endpoint)
	g.retained.names, g.retained.readsAhead = &g.catalog.Retained, make(map[string]bool)
	g.duplicates.ids.kind, g.duplicates.sends.kind, g.duplicates.refusals.kind = keys.SeenID, keys.SeenSend, keys.SeenRefusal
	g.xa.byXid, g.xa.seen.kind = make(map[string]*branch), keys.SeenXid
	return g
}

func (g *Group) child(name string, actor func(*Group, *mail.Ref) func() mail.Behavior) *mail.Ref {
	var incarnate func() mail.Behavior
	ref := g.supervisor.Child(name, "", name, func() mail.Behavior { return incarnate() })
	incarnate = actor(g, ref)
	return ref
}

// View is the right to read a group's state. It is valid only during the call that it is given to.
type View struct{ g *Group }

// View runs look under the lock.
func (g *Group) View(look func(View)) {
	g.mu.Lock()
	defer g.unlock()
	g.views++
	look(View{g})
}

// withLock is for changes that store nothing, and that a failed group needs too.
func (g *Group) withLock(change func()) {
	g.mu.Lock()
	defer g.unlock()
	change()
}

// Update runs build under the lock, and submits its batch. done, which may be nil, runs
// after the sync, on the store's goroutine. In a group that has failed, only done runs.
func (g *Group) Update(done func(error), build func(*Txn)) {
	g.mu.Lock()
	defer g.unlock()
	if err := g.Err(); err != nil {
		if done != nil {
			g.Host.Go(func() { done(err) })
		}
		return
	}
	tx := g.begin()
	build(tx)
	tx.seal()
	tx.submit(done)
}

// Barrier calls done, on the store's goroutine, once all earlier batches are on disk.
func (g *Group) Barrier(done func(error)) { g.handle.Barrier(done) }

// Read runs work where it may block on the disk, once all earlier batches are there.
func (g *Group) Read(work func(error)) {
	g.handle.Barrier(func(err error) { g.tasks.read(func() { work(err) }) })
}

// ReadNow is Read for what is known to be on disk already.
func (g *Group) ReadNow(work func()) { g.tasks.read(work) }

// Now is the time in epoch ms.
func (g *Group) Now() int64 { return g.tasks.Now().UnixMilli() }

// NewID returns a number that nothing else in this run of the broker has.
func (g *Group) NewID() uint64 { return g.Broker.ids.Add(1) }

// Settings returns what is in force. The caller must not change it.
func (g *Group) Settings() *policy.Settings { return g.settings.Load() }

func (g *Group) setSettings(settings policy.Settings) {
	g.settings.Store(settings.Compile())
	g.Memory.SetQuota(cmp.Or(settings.Quota.MemoryBytes, policy.DefaultMemoryBytes))
}

// Configure puts new settings in force.
func (tx *Txn) Configure(settings policy.Settings) {
	g, before := tx.g, tx.g.Settings()
	g.setSettings(settings)
	g.wildcards = nil
	for _, q := range sortedByID(g.queues) {
		if g.choosePolicy(q); q.Kind == record.NamedQueue {
			g.placeNamed(q)
		}
	}
	if tx.freed = true; !slices.Equal(before.Policies, settings.Policies) || !before.DeclaresSameSubscribers(g.Settings()) {
		g.limitedVersion++
		g.deadlines.replanAll(tx, before)
	}
	g.latest.fit(g)
	tx.makeDeclared()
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
