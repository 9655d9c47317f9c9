package state

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"actormq/actors/internal/catalog"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
	"actormq/actors/internal/slab"
	"actormq/internal/base/message"
	"actormq/persistence"
)

// tables are all that a group keeps but its messages: the catalog, and the objects of what is in use.
type tables struct {
	counters record.Counters
	// catalog also has the filters that are not stored: those of plain subscribers, and of virtual topics.
	catalog   catalog.Catalog
	index     routing.Index[*Subscriber]
	deadlines deadlines

	queues        map[uint64]*Queue // of every kind, but for those of cold sessions
	loaded        slab.Array[bool]  // by row, whether its queue is among those: a walk asks a million times
	named         map[string]*Queue // those of record.NamedQueue
	wildcards     []*Queue          // those of them that clients have made by sending to a pattern
	subscriptions map[string]*Queue // the durable and the shared ones
	bridges       map[string]*Queue // among those
	overflows     []*Queue
	sessions      map[string]*Session // those that are not cold
	hasHandshakes bool                // some session may have one stored; if none has, a login need not look
	idle          idleSessions
	peeked        peeked
	temporaries   map[message.Destination]*temporary
	topics        topics
	queuePatterns message.Tree[*queuePattern]
	subscribed    int // counts against Quota.Subscriptions
	// limitedVersion rises whenever some subscriber may have come under a policy that limits entry, or left one.
	limitedVersion uint64
}

func (t *tables) makeTables() {
	t.index = routing.NewIndex[*Subscriber](&t.catalog.Filters)
	t.bridges = make(map[string]*Queue)
	t.queues, t.named, t.subscriptions = make(map[uint64]*Queue), make(map[string]*Queue), make(map[string]*Queue)
	t.sessions, t.temporaries = make(map[string]*Session), make(map[message.Destination]*temporary)
	t.deadlines.paused, t.idle.planned = true, true // no timer may run beside the load
	t.topics.byName = make(map[message.Destination]*Topic)
}

// store adds one of the catalog's records to the batch, or with no value its deletion.
func (tx *Txn) store(key, value []byte) {
	if err := tx.g.catalog.Apply(key, value); err != nil {
		panic(err)
	}
	tx.batch = append(tx.batch, persistence.Entry{Key: key, Value: value})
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

// Matching lists the queues, or the topics in use, that a name or a pattern covers.
func (v View) Matching(pattern message.Destination) []message.Destination {
	if !pattern.IsPattern() {
		if v.Destination(pattern) == nil && v.g.topics.byName[pattern] == nil {
			return nil
		}
		return []message.Destination{pattern}
	}
	return slices.DeleteFunc(v.g.destinationsOf(familyOfKind[pattern.Kind]), func(to message.Destination) bool { return !message.Matches(pattern.Name, to.Name) })
}

// QueueAt finds a queue by what its String gives, or a named one by its bare name.
func (v View) QueueAt(address string) (q *Queue, err error) {
	g, to := v.g, message.ParseDestination(address, message.Queue)
	if id, ok := strings.CutPrefix(address, "session://"); ok {
		q = g.sessionQueue(id)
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
	Bridges                                  int // connected, and not among Connections
	Queues, Topics, Retained                 int // the queues are those that last
	LoadedSessions                           int
	Views                                    int // how often Group.View has taken the lock
	Sessions                                 catalog.Sessions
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
		Counters: g.counters, Connections: g.connections.clients(), Bridges: g.connections.bridges, Destinations: g.destinations(), Subscriptions: g.subscribed,
		Queues: g.catalog.Len(), Topics: len(g.topics.byName), Retained: g.catalog.Retained.Len(), LoadedSessions: len(g.sessions), BlockedProducers: g.flow.blocked(),
		DiskBytes: g.disk.bytes, RetainedBytes: g.catalog.Retained.Bytes(), NameBytes: g.disk.names, ReservedBytes: g.disk.reserved,
		Branches: len(g.xa.byXid), RetainedReplays: g.retained.replaying, FanOutBytes: g.flow.writingWork, Views: g.views, Sessions: g.catalog.Sessions(),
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

func (g *Group) destinations() int {
	return len(g.named) + len(g.temporaries) + g.retained.topics()
}

// catalogBytes estimates the memory of the group's tables.
func (g *Group) catalogBytes() int64 {
	const perQueue, perSubscriber, perConnection, perSighting = 1000, 100, 10_000, 150
	sightings := len(g.duplicates.ids.byID) + len(g.duplicates.sends.byID) + len(g.duplicates.refusals.byID) + len(g.xa.seen.byID)
	return g.index.CachedBytes() + g.catalog.Footprint() +
		int64(perQueue*len(g.queues)+perSubscriber*(g.subscribed-g.catalog.Filters.Len())+perConnection*len(g.connections.endpoints)+perSighting*sightings)
}
