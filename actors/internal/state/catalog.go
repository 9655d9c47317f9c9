package state

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
	"actormq/internal/base/message"
)

// catalog is the tables that loading rebuilds: all that a group keeps but its messages.
type catalog struct {
	counters      record.Counters
	queues        map[uint64]*Queue // of every kind
	named         map[string]*Queue // those of record.NamedQueue
	subscriptions map[string]*Queue // the durable and the shared ones
	overflows     []*Queue
	sessions      map[string]*Session
	temporaries   map[message.Destination]*temporary
	topics        map[message.Destination]*Topic
	index         routing.Index[*Subscriber]
	queuePatterns message.Tree[*queuePattern]
	subscribed    int // counts against Quota.Subscriptions
}

func newCatalog() catalog {
	return catalog{
		queues:        make(map[uint64]*Queue),
		named:         make(map[string]*Queue),
		subscriptions: make(map[string]*Queue),
		sessions:      make(map[string]*Session),
		temporaries:   make(map[message.Destination]*temporary),
		topics:        make(map[message.Destination]*Topic),
	}
}

// Destination returns the queue that clients name so, temporary or not, or nil.
func (v View) Destination(to message.Destination) *Queue {
	if to.Kind == message.Queue {
		return v.g.named[to.Name]
	}
	if t := v.g.temporaries[to]; t != nil {
		return t.queue
	}
	return nil
}

// QueueAt finds a queue by what its String gives, or a named one by its bare name.
func (v View) QueueAt(address string) (q *Queue, err error) {
	g, to := v.g, message.ParseDestination(address, message.Queue)
	if id, ok := strings.CutPrefix(address, "session://"); ok {
		if s := g.sessions[id]; s != nil {
			q = s.queue
		}
	} else if name, ok := strings.CutPrefix(address, "subscription://"); ok {
		id, _ := strconv.ParseUint(name[strings.LastIndexByte(name, '/')+1:], 10, 64) // an overflow's name ends in its id
		if q = cmp.Or(g.subscriptions[name], g.queues[id]); q != nil && q.String() != address {
			q = nil
		}
	} else if !to.IsQueue() {
		return nil, fmt.Errorf("%w: a topic holds no messages; its subscribers do", errs.ErrInvalid)
	} else {
		q, address = v.Destination(to), to.String()
	}
	if q == nil {
		return nil, fmt.Errorf("%w: group %s has no %s", errs.ErrNotFound, g.Name, address)
	}
	return q, nil
}

// Counts is what a group keeps count of as a whole.
type Counts struct {
	record.Counters
	Connections, Destinations, Subscriptions int
	Queues, Topics, Retained                 int
	Branches, PreparedBranches               int
	BlockedProducers, RetainedReplays        int
	// SteppedFanOuts is 0 or 1, and FanOutBytes the memory of the copies that are not yet synced.
	SteppedFanOuts int
	FanOutBytes    int64
	// DiskBytes is the live bytes of all kinds, and the others are parts of it.
	DiskBytes, RetainedBytes, PreparedBytes, NameBytes int64
	// ReservedBytes have been admitted, and are not yet stored.
	ReservedBytes int64
}

// Counts returns them.
func (v View) Counts() Counts {
	g := v.g
	counts := Counts{
		Counters: g.counters, Connections: len(g.connections.endpoints), Destinations: g.destinations(), Subscriptions: g.subscribed,
		Queues: len(g.queues), Topics: len(g.topics), Retained: len(g.retained.sizes), BlockedProducers: g.flow.blocked(),
		DiskBytes: g.disk.bytes, RetainedBytes: g.retained.bytes, NameBytes: g.disk.names, ReservedBytes: g.disk.reserved,
		Branches: len(g.xa.byXid), RetainedReplays: g.retained.replaying, FanOutBytes: g.flow.writingWork,
	}
	if g.flow.fanOut != nil {
		counts.SteppedFanOuts = 1
	}
	for _, b := range g.xa.byXid {
		if b.stored {
			counts.PreparedBranches, counts.PreparedBytes = counts.PreparedBranches+1, counts.PreparedBytes+b.storedBytes
		}
	}
	return counts
}

func (g *Group) destinations() int { return len(g.named) + len(g.temporaries) + len(g.retained.sizes) }

// catalogBytes estimates the memory of the group's tables.
func (g *Group) catalogBytes() int64 {
	const perQueue, perFilter, perRetained, perConnection, perSighting = 1000, 250, 100, 10_000, 150
	sightings := len(g.duplicates.ids.byID) + len(g.duplicates.sends.byID) + len(g.xa.seen.byID)
	return g.index.CachedBytes() + int64(perQueue*len(g.queues)+perFilter*g.subscribed+
		perRetained*len(g.retained.sizes)+perConnection*len(g.connections.endpoints)+perSighting*sightings)
}
