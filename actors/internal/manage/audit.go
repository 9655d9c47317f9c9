package manage

import (
	"bytes"
	"fmt"
	"slices"

	"actormq/actors/internal/catalog"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// Audit holds the group's counts to what its store really has, and lists the differences.
// It is for a group that has been idle for a few seconds, and reads all of its messages.
func (g Group) Audit() (differences []string, err error) {
	a := audit{store: g.state.Store, counts: g.counts(), messages: make(map[uint64]int64), references: make(map[uint64]int64)}
	a.diskBytes = a.counts.RetainedBytes + a.counts.ScheduledBytes + a.counts.NameBytes + a.counts.PreparedBytes
	if err := a.readMessages(); err != nil {
		return nil, err
	}
	var sessions catalog.Sessions
	for info := range g.Backlogs(AllBacklogs, nil) {
		if info.queue.Kind == record.SessionQueue {
			sessions.Count, sessions.Pending = sessions.Count+1, sessions.Pending+info.Pending
		}
		a.compare("the messages of "+info.Locate(), info.Pending, a.messages[info.queue.ID])
		delete(a.messages, info.queue.ID)
	}
	a.compare("stored sessions", a.counts.Sessions.Count, sessions.Count)
	a.compare("the messages of all stored sessions", a.counts.Sessions.Pending, sessions.Pending)
	a.compare("deleted queues that still have messages", 0, int64(len(a.messages)))
	if err := a.readShared(); err != nil {
		return nil, err
	}
	a.compare("the bytes on disk", a.counts.DiskBytes, a.diskBytes)
	a.findLeftovers(g.state)
	stale, err := g.state.AuditCatalog()
	if err != nil {
		return nil, err
	}
	for _, what := range stale {
		a.differences = append(a.differences, "the catalog differs from the store in "+what)
	}
	slices.Sort(a.differences)
	return a.differences, nil
}

type audit struct {
	store       *record.Store
	counts      state.Counts
	messages    map[uint64]int64 // by queue
	references  map[uint64]int64 // by shared message
	diskBytes   int64
	differences []string
}

func (a *audit) compare(what string, counted, found int64) {
	if counted != found {
		a.differences = append(a.differences, fmt.Sprintf("%s: %d expected, and %d found", what, counted, found))
	}
}

func (a *audit) readMessages() error {
	var last []byte
	return a.store.Each(keys.Message, func(stored persistence.Entry) error {
		if len(stored.Key) > keys.MessageKeyBytes {
			if last == nil || !bytes.HasPrefix(stored.Key, last) {
				a.compare("delivery counts that have outlived their message", 0, 1)
			}
			return nil
		}
		e := record.ReadEntry(0, stored.Value)
		if a.messages[keys.Number(stored.Key, 0)]++; e.Shared != 0 {
			a.references[e.Shared]++
		}
		a.diskBytes, last = a.diskBytes+e.DiskBytes(), stored.Key
		return nil
	})
}

func (a *audit) readShared() error {
	shared := int64(len(a.references))
	for _, expected := range []struct {
		what  string
		kind  keys.Kind
		count int64
	}{
		{"shared messages", keys.Shared, shared}, {"counts of references", keys.References, shared},
		{"changes to those counts that are not applied", keys.ReferenceLog, 0}, {"unfinished fan-outs", keys.FanOut, 0},
		{"scheduled messages", keys.Scheduled, a.counts.ScheduledCount}, {"retained messages", keys.Retained, int64(a.counts.Retained)},
		{"prepared branches", keys.Prepared, int64(a.counts.PreparedBranches)},
	} {
		var found int64
		if err := a.store.Each(expected.kind, func(persistence.Entry) error { found++; return nil }); err != nil {
			return err
		}
		a.compare(expected.what, expected.count, found)
	}
	return a.store.Each(keys.References, func(stored persistence.Entry) error {
		var count record.References
		count.Read(record.NewReader(stored.Value))
		a.compare("the references to a shared message", count.Count, a.references[keys.Number(stored.Key, 0)])
		a.diskBytes += count.Bytes
		return nil
	})
}

// findLeftovers looks for what was taken on behalf of work that is over, and was not given back.
func (a *audit) findLeftovers(g *state.Group) {
	counts := &a.counts
	a.compare("bytes of fan-outs in progress", 0, counts.FanOutBytes)
	if counts.PreparedBranches == 0 {
		a.compare("reserved bytes", 0, counts.ReservedBytes)
	}
	if counts.Connections+counts.Bridges > 0 {
		return
	}
	a.compare("XA branches that are open, with no connection", 0, int64(counts.Branches-counts.PreparedBranches))
	a.compare("blocked producers, with no connection", 0, int64(counts.BlockedProducers))
	a.compare("memory for sends, with no connection", 0, g.Memory.UsedFor(memory.Inbound))
	if counts.PreparedBranches == 0 {
		a.compare("memory for transactions, with no connection", 0, g.Memory.UsedFor(memory.Staged))
	}
}
