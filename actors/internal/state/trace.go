package state

import (
	"maps"
	"slices"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
	"actormq/persistence/keys"
)

// What the trace is told that takes more than a line, and what it asks.

// TraceSnapshot returns the recent events.
func (g *Group) TraceSnapshot() trace.Snapshot { return g.Trace.Snapshot(g.Now(), g.withLock) }

// PreparedSends returns the messages that wait for the end of an XA branch.
func (v View) PreparedSends() (sends []*message.Message) {
	for _, xid := range slices.Sorted(maps.Keys(v.g.xa.byXid)) {
		if b := v.g.xa.byXid[xid]; b.stored {
			for i := range b.sends {
				sends = append(sends, b.sends[i].Msg)
			}
		}
	}
	return sends
}

// Place is that of the consumer's copies that no queue has.
func (c *Consumer) Place() trace.Place { return trace.Place{Number: c.place} }

// TraceSend notes a send that ends before it reaches a Txn.
func (g *Group) TraceSend(m *message.Message, client string, kind trace.SendKind, cause string) {
	g.withLock(func() { g.Trace.Send(g.Now(), m, client, kind, cause) })
}

// trace notes that the work's sends have ended with it. The caller holds the lock.
func (w *work) trace(g *Group, kind trace.SendKind, cause string) {
	now := g.Now()
	for i := range w.sends {
		if s := &w.sends[i]; s.forwarding != forwarded {
			g.Trace.Send(now, s.Msg, w.sender, kind, cause)
		}
	}
}

// traceRemoval notes a removal that is also stored, if there is room for that.
func (tx *Txn) traceRemoval(place trace.Place, x record.Removal) {
	if t := tx.g.Trace; t != nil {
		t.Step(tx.Now, trace.Step{ID: x.ID, Place: place, Kind: trace.Removed, Reason: x.Reason, Removal: trace.Note(x)})
	}
}

// The record of a deleted queue has only the number of its messages. The janitor reads them as it clears
// them, and tells the trace which they were: within these bounds for each queue, and for this many queues at once.
const (
	maxNamedRemains, maxNamedRemainsBytes = 1000, 16 << 20
	maxDeletions                          = 4096
)

// deletion is that of a queue whose messages the janitor has yet to clear.
type deletion struct {
	queue        *record.Identity
	at           int64
	cause        string
	staleThrough uint64
	named        Amount // so far; it is the janitor's
}

// traceDeletion notes the end of a queue that has messages.
func (q *Queue) traceDeletion(tx *Txn, why string) {
	g := tx.g
	if g.Trace == nil {
		return
	}
	note := trace.Note(record.Removal{Reason: backlog.Deleted, From: q.String(), Cause: why, Count: q.totals.Count})
	g.Trace.Step(tx.Now, trace.Step{Place: trace.Place{Queue: q.Identity}, Kind: trace.QueueDeleted, Reason: backlog.Deleted, Removal: note})
	if g.deletions == nil {
		g.deletions = make(map[uint64]*deletion)
	}
	if len(g.deletions) < maxDeletions && len(q.Name) <= record.MaxTextBytes {
		g.deletions[q.ID] = &deletion{queue: q.Identity, at: tx.Now, cause: note.Cause, staleThrough: q.totals.StaleThrough}
	}
}

// Trace tells the trace which messages the records are. It blocks on the disk.
func (r *Remains) Trace(g *Group) {
	var d *deletion
	var named Amount
	g.withLock(func() {
		if d = g.deletions[r.Queue]; d != nil {
			named = d.named
		}
	})
	if d == nil {
		return
	}
	for _, stored := range r.Records {
		if keys.Kind(stored.Key[0]) != keys.Message || len(stored.Key) != keys.MessageKeyBytes || named.Count >= maxNamedRemains {
			continue
		}
		e := record.ReadEntry(backlog.Position(keys.Number(stored.Key, 1)), stored.Value)
		if e.Stub && e.Shared != 0 && named.Bytes < maxNamedRemainsBytes {
			e.Msg, _ = g.Store.Shared(e.Shared, e.Size) // one that cannot be read goes unnamed
			named.Bytes += int64(e.Size)
		}
		if e.Msg == nil || e.Volatile && e.Pos.Serial() <= d.staleThrough {
			continue
		}
		x := record.RemovalOf(d.queue.String(), e.Msg, backlog.Deleted)
		x.Cause, named.Count = d.cause, named.Count+1
		g.Trace.Failure(d.at, trace.Step{ID: x.ID, Place: trace.In(d.queue, e.Pos), Kind: trace.QueueDeleted, Reason: x.Reason, Removal: trace.Note(x)})
	}
	g.withLock(func() { d.named = named })
}
