// Package actors holds the broker's delivery rules, for every protocol.
//
// A connection actor talks to its Group through a Client. Its sends travel as a parcel
// from topic actor to topic actor, and are then written as one batch. Queues, durable
// subscriptions and sessions each keep a box of stored messages, and an actor that hands
// them out by the rules of package backlog. docs/architecture.md follows one message.
package actors

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"actormq/actors/mail"
	"actormq/internal/host"
	"actormq/persistence"
)

// Options are what a Broker runs on.
type Options struct {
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
}

// CrashProperty marks a poison message under Options.DebugFaults.
const CrashProperty = "ActorMQCrash"

// Broker is the set of open groups. Its methods are safe for concurrent use.
type Broker struct {
	Options
	run       uint64 // sets this run's message ids apart from all others
	producers atomic.Uint64

	mu     sync.Mutex
	groups map[string]*Group
}

// NewBroker returns a broker with no groups.
func NewBroker(options Options) *Broker {
	return &Broker{Options: options, run: uint64(options.Host.Now().UnixMilli()), groups: make(map[string]*Group)}
}

// OpenGroup loads a group from the store and starts its actors. It blocks on the disk.
func (b *Broker) OpenGroup(name string, id persistence.GroupID, settings Settings) (*Group, error) {
	if b.Group(name) != nil {
		return nil, fmt.Errorf("group %q is %w", name, ErrInUse)
	}
	handle, err := b.Store.Open(id)
	if err != nil {
		return nil, fmt.Errorf("group %q: %w", name, err)
	}
	g := newGroup(b, name, id, handle, settings)
	if err := g.load(); err != nil {
		return nil, fmt.Errorf("group %q: %w", name, err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.groups[name] = g
	return g, nil
}

// Group returns the open group with this name, or nil.
func (b *Broker) Group(name string) *Group {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.groups[name]
}

// Groups returns the open groups, by name.
func (b *Broker) Groups() []*Group {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.SortedFunc(maps.Values(b.groups), func(a, b *Group) int { return strings.Compare(a.Name, b.Name) })
}
