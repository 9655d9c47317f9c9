// Package actors is the broker's core: every delivery rule, for every protocol, once.
//
// This package is only its front. A Broker opens groups, a connection talks to its Group through a Client, and
// operators use the Group's other methods. The parts are under internal/, and docs/architecture.md has a map of them.
package actors

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"actormq/actors/internal/queue"
	"actormq/actors/internal/refusal"
	"actormq/actors/internal/routing"
	"actormq/actors/internal/session"
	"actormq/actors/internal/state"
	"actormq/actors/internal/system"
	"actormq/actors/internal/topic"
	"actormq/actors/mail"
	"actormq/internal/base/host"
	"actormq/persistence"
)

// Options are what a Broker runs on.
type Options struct {
	// Name is what the broker calls itself to clients; empty for DefaultName.
	Name  string
	Host  host.Host
	Store persistence.Store
	Log   *zap.Logger
	// Supervisor is the parent of the groups' supervisors.
	Supervisor *mail.Ref
	// NoTrace turns off the window of recent events. Removals are recorded all the same.
	NoTrace bool
	// DebugFaults makes a message with the property CrashProperty panic the actor that handles it.
	DebugFaults bool
	// MemoryBytes bounds what all groups together hold in memory; 0 for no bound.
	MemoryBytes int64
	// Cluster is nil unless the Store is replicated.
	Cluster *Cluster
}

// DefaultName is the name of a broker that has been given none.
const DefaultName = "ActorMQ"

// Cluster is what a Broker has to know of the one that it is a node of. It asks only once it opens a group.
type Cluster struct {
	// Node sets this node's message ids apart from the others'.
	Node func() uint8
	// Name is the same on every node.
	Name func() string
}

// Under Options.DebugFaults, a message with one of these properties causes a panic.
const (
	CrashProperty      = state.CrashProperty      // in the topic, queue or subscription that handles it
	GroupCrashProperty = state.GroupCrashProperty // in its group, under the lock and half stored
)

// eagerActors keeps a small group's tree of actors complete, and spares its messages the wait for an actor to start.
const eagerActors = 256

// Broker is the set of open groups. Its methods are safe for concurrent use.
type Broker struct {
	Options
	shared   state.Broker
	numbered sync.Once // shared.Run, with the node
	standbys standbys
	strays   refusal.History

	mu     sync.Mutex
	groups map[string]*slot
}

// slot is an open group's place, which outlasts its failures. The broker's mutex guards it.
type slot struct {
	name     string
	id       persistence.GroupID
	settings atomic.Pointer[Settings] // the latest, which the group takes under its own lock
	traffic  *Traffic
	group    *Group // nil during an outage
	outage   Outage
	started  time.Time // of the group
	streak   int       // failures with no calm spell between
}

// Outage is a group that is not running, because it failed or could not be loaded. The broker keeps trying to load it.
type Outage struct {
	Group string
	Since time.Time
	Cause error
	// Attempts counts the loads that have failed. It is 0 while the first is under way.
	Attempts int
}

// untraced is set with the linker's -X, for a build against which the trace's cost is measured.
var untraced string

// NewBroker returns a broker with no groups.
func NewBroker(options Options) *Broker {
	now := options.Host.Now().UnixMilli()
	b := &Broker{Options: options, groups: make(map[string]*slot), shared: state.Broker{
		Name: cmp.Or(options.Name, DefaultName), Host: options.Host, Store: options.Store, Log: options.Log, Supervisor: options.Supervisor,
		Run: uint64(now), Started: now, NoTrace: options.NoTrace || untraced != "", DebugFaults: options.DebugFaults, Turns: routing.NewTurns(),
		EagerActors: eagerActors,
		Actors: state.Actors{
			Topic: topic.New, Queue: queue.New, Session: session.New,
			Scheduler: system.NewScheduler, Janitor: system.NewJanitor, Stats: system.NewStats, Inquiries: system.NewInquiries,
		},
	}}
	b.shared.Memory.Bound = options.MemoryBytes
	b.shared.Replicated = options.Cluster != nil
	return b
}

// OpenGroup loads a group from the store and starts its actors. It blocks on the disk. If it fails, the broker
// keeps trying until CloseGroup. A group that fails later is loaded again, as another Group: ask Group for it each time.
// One whose store says persistence.ErrDeposed is closed instead.
func (b *Broker) OpenGroup(name string, id persistence.GroupID, settings Settings) (*Group, error) {
	if c := b.Cluster; c != nil {
		b.numbered.Do(func() { b.shared.Run = b.shared.Run<<8 | uint64(c.Node()) })
	}
	s := &slot{name: name, id: id, traffic: new(Traffic)}
	s.settings.Store(&settings)
	b.mu.Lock()
	_, taken := b.groups[name]
	if !taken {
		b.groups[name] = s
	}
	b.mu.Unlock()
	if taken {
		return nil, fmt.Errorf("group %q is %w", name, ErrInUse)
	}
	g, err := b.load(s)
	if err != nil {
		return nil, fmt.Errorf("group %q: %w", name, err)
	}
	return g, nil
}

// Configure puts new settings in force for a group, running or not, and reports whether it is open.
func (b *Broker) Configure(name string, settings Settings) bool {
	b.mu.Lock()
	s := b.groups[name]
	if s == nil {
		b.mu.Unlock()
		return false
	}
	g := s.group
	s.settings.Store(&settings)
	b.mu.Unlock()
	if g != nil && g.settingsAreStale() {
		g.takeSettings()
	}
	return true
}

// CloseGroup stops a group's actors, or the attempts to load it. Drain it first. Its data stays.
func (b *Broker) CloseGroup(name string) {
	b.mu.Lock()
	var g *Group
	if s := b.groups[name]; s != nil {
		g, s.group = s.group, nil
		delete(b.groups, name)
	}
	b.mu.Unlock()
	if g != nil {
		g.state.Stop()
	}
}

// IsOpen reports whether a group is, be it running or not.
func (b *Broker) IsOpen(name string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.groups[name] != nil
}

// Group returns the running group with this name, or nil.
func (b *Broker) Group(name string) *Group {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s := b.groups[name]; s != nil {
		return s.group
	}
	return nil
}

// Groups returns the running groups, by name.
func (b *Broker) Groups() (groups []*Group) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.groups {
		if s.group != nil {
			groups = append(groups, s.group)
		}
	}
	slices.SortFunc(groups, func(a, b *Group) int { return strings.Compare(a.Name, b.Name) })
	return groups
}

// WideFanOuts rises while any group writes a fan-out in steps.
func (b *Broker) WideFanOuts() uint64 { return b.shared.FanOutSteps.Load() }

// Outages lists the groups that are not running, by name.
func (b *Broker) Outages() (outages []Outage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.groups {
		if s.group == nil && s.outage.Cause != nil {
			outages = append(outages, s.outage)
		}
	}
	slices.SortFunc(outages, func(a, b Outage) int { return strings.Compare(a.Group, b.Group) })
	return outages
}
