package record

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"actormq/actors/backlog"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// Recount makes a group's totals and counters agree with the records that a repair could save.
// Lost messages are counted and recorded as removed, and messages whose queue was lost get a queue.
// It returns the batch that does so, and a line for the operator on each queue that it changes.
// The group must not be running.
func Recount(store persistence.Handle, now time.Time) (persistence.Batch, []string, error) {
	r := recount{store: store, now: now.UnixMilli(), queues: map[uint64]*tally{}, references: map[uint64]int64{}}
	if err := r.read(); err != nil {
		return nil, nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(r.queues)) {
		r.counters.Queues = max(r.counters.Queues, id)
		r.settle(r.queues[id])
	}
	if err := r.settleShared(); err != nil {
		return nil, nil, err
	}
	r.batch.Put(keys.Of(keys.Group), r.counters.Encode())
	return r.batch, r.notes, nil
}

type recount struct {
	store    persistence.Handle
	now      int64
	counters Counters
	queues   map[uint64]*tally
	// references counts, for each shared message, the copies that were found.
	references map[uint64]int64
	batch      persistence.Batch
	notes      []string
}

// tally is a queue as its records claim it to be, and as its messages show it to be.
type tally struct {
	Identity
	deleted        bool
	claimed, found Totals
}

func (r *recount) queue(key []byte) *tally {
	id := keys.Number(key, 0)
	if r.queues[id] == nil {
		r.queues[id] = &tally{Identity: Identity{ID: id}}
	}
	return r.queues[id]
}

func (r *recount) read() error {
	n := &r.counters
	for _, part := range []struct {
		kind keys.Kind
		read func(key []byte, value *pack.Reader)
	}{
		{keys.Group, func(_ []byte, value *pack.Reader) {
			n.Read(value)
			n.ScheduledCount, n.ScheduledBytes = 0, 0
		}},
		{keys.Queue, func(key []byte, value *pack.Reader) { r.queue(key).Identity, _ = ReadQueue(keys.Number(key, 0), value) }},
		{keys.Totals, func(key []byte, value *pack.Reader) { r.queue(key).claimed.Read(value) }},
		{keys.Dead, func(key []byte, _ *pack.Reader) { r.queue(key).deleted = true }},
		// A number that any record bears must not be given out again.
		{keys.Progress, func(key []byte, _ *pack.Reader) { r.queue(key) }},
		{keys.Filter, func(key []byte, _ *pack.Reader) { r.queue(key) }},
		{keys.Handshake, func(key []byte, _ *pack.Reader) { r.queue(key) }},
		{keys.Body, func(key []byte, _ *pack.Reader) { n.Shared = max(n.Shared, keys.Number(key, 0)) }},
		{keys.Replay, func(key []byte, _ *pack.Reader) { n.Replays = max(n.Replays, keys.Number(key, 1)) }},
		{keys.ReferenceLog, func(key []byte, _ *pack.Reader) { r.batch.Delete(key) }},
		{keys.FanOut, func(_ []byte, value *pack.Reader) {
			var f FanOut
			f.Read(value)
			n.FanOuts, n.Shared = max(n.FanOuts, f.Number), max(n.Shared, f.First+f.Count-1)
			for i := f.Next; i < f.Count; i++ {
				r.references[f.First+i]++
			}
		}},
		{keys.Scheduled, func(key []byte, value *pack.Reader) {
			n.Schedules = max(n.Schedules, keys.Number(key, 1))
			if _, m := readJob(value); value.Err() == nil {
				n.ScheduledCount, n.ScheduledBytes = n.ScheduledCount+1, n.ScheduledBytes+int64(m.Size())
			}
		}},
	} {
		err := persistence.Each(r.store, keys.Of(part.kind), func(entry persistence.Entry) error {
			part.read(entry.Key, NewReader(entry.Value))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return persistence.Each(r.store, keys.Of(keys.Message), r.readMessage)
}

func (r *recount) readMessage(record persistence.Entry) error {
	b, pos := r.queue(record.Key), backlog.Position(keys.Number(record.Key, 1))
	t := &b.found
	t.Serial, t.Lanes = max(t.Serial, pos.Serial()), t.Lanes|1<<pos.Lane()
	if len(record.Key) > keys.MessageKeyBytes {
		return nil
	}
	e := ReadEntry(pos, record.Value)
	t.Count, t.Bytes, t.Saved = t.Count+1, t.Bytes+int64(e.Size), t.Saved+int64(e.Saved)
	if e.Volatile {
		t.VolatileCount, t.VolatileBytes, t.VolatileSaved = t.VolatileCount+1, t.VolatileBytes+int64(e.Size), t.VolatileSaved+int64(e.Saved)
	}
	switch {
	case e.Failure != nil: // a dead letter never expires
	case e.Msg != nil:
		t.NextExpiry = Sooner(t.NextExpiry, e.Msg.Expires)
	default:
		t.NextExpiry = 1 // its shared message says, so the next sweep finds out
	}
	if e.Shared == 0 {
		return nil
	}
	r.counters.Shared = max(r.counters.Shared, e.Shared)
	if r.references[e.Shared]++; e.Saved > 0 {
		return nil
	}
	body, err := r.store.Get(keys.Of(keys.Body, e.Shared))
	if body != nil { // of format 1, and yet to be migrated
		r.batch.Put(keys.Of(keys.BodyUse, e.Shared, b.ID), []byte{1})
	}
	return err
}

// settleShared gives each shared message the count that was found, and deletes those that nothing refers to.
func (r *recount) settleShared() error {
	err := persistence.Each(r.store, keys.Of(keys.References), func(record persistence.Entry) error {
		r.batch.Delete(record.Key)
		return nil
	})
	r.batch.Delete(UncountedKey)
	if r.counters.SharedBytes = 0; err != nil {
		return err
	}
	return persistence.Each(r.store, keys.Of(keys.Shared), func(record persistence.Entry) error {
		id, m := keys.Number(record.Key, 0), message.Read(NewReader(record.Value))
		if r.counters.Shared = max(r.counters.Shared, id); r.references[id] == 0 {
			r.batch.Delete(record.Key)
			return nil
		}
		var bytes int64
		if !m.To.IsZero() { // else it is a body of format 1, which its copies count in full
			bytes = int64(m.Size())
		}
		r.counters.SharedBytes += bytes
		r.batch.Put(keys.Of(keys.References, id), References{r.references[id], bytes}.Encode())
		return nil
	})
}

func (r *recount) settle(b *tally) {
	claimed, t := b.claimed, b.found
	switch {
	case b.deleted || b.Kind == 0 && t.Count == 0:
		return
	case b.Kind == 0:
		b.Kind, b.Name = NamedQueue, fmt.Sprint("Recovered.", b.ID)
		r.batch.Put(keys.Of(keys.Queue, b.ID), EncodeQueue(&b.Identity, &Attributes{LastSeen: r.now}))
		r.notes = append(r.notes, fmt.Sprintf("box %d lost its name: its %d messages are in %s", b.ID, t.Count, b))
	}
	t.Serial, t.Lanes = max(t.Serial, claimed.Serial), t.Lanes|claimed.Lanes
	t.Consumed, t.Expired, t.Dropped, t.DeadLettered = claimed.Consumed, claimed.Expired, claimed.Dropped, claimed.DeadLettered

	switch lost := (claimed.Count - claimed.VolatileCount) - (t.Count - t.VolatileCount); {
	case lost > 0:
		t.Dropped += lost
		r.counters.Removed[backlog.Damaged] += lost
		r.counters.Removals++
		removal := Removal{Reason: backlog.Damaged, From: b.String(), Cause: "lost to damage on the disk", At: r.now, Count: lost}
		r.batch.Put(RemovalKey(r.counters.Removals), removal.Encode())
		r.notes = append(r.notes, fmt.Sprintf("%s (box %d) lost %d of its %d messages", b, b.ID, lost, claimed.Count))
	case lost < 0:
		r.notes = append(r.notes, fmt.Sprintf("%s (box %d) holds %d more messages than it had counted; they may be repeats", b, b.ID, -lost))
	}
	r.batch.Put(keys.Of(keys.Totals, b.ID), t.Append(nil))
	// What has gone out may be among what was lost, so every message is flagged, and none is passed over.
	r.batch.Put(keys.Of(keys.Progress, b.ID), EncodeProgress(&backlog.Progress{Reserved: t.Serial}))
}
