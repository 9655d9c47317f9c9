package actors

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/internal/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// Recount makes a group's totals and counters agree with the records that a repair could save.
// Lost messages are counted and recorded as removed, and messages whose box was lost get a queue.
// It returns the batch that does so, and a line for the operator on each box that it changes.
// The group must not be running.
func Recount(store persistence.Handle, now time.Time) (persistence.Batch, []string, error) {
	r := recount{store: store, now: now.UnixMilli(), boxes: map[uint64]*tally{}, references: map[uint64]int64{}}
	if err := r.read(); err != nil {
		return nil, nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(r.boxes)) {
		r.counters.boxes = max(r.counters.boxes, id)
		r.settle(r.boxes[id])
	}
	if err := r.settleShared(); err != nil {
		return nil, nil, err
	}
	r.batch.Put(keys.Of(keys.Group), r.counters.append(nil))
	return r.batch, r.notes, nil
}

type recount struct {
	store    persistence.Handle
	now      int64
	counters counters
	boxes    map[uint64]*tally
	// references counts, for each shared message, the copies that were found.
	references map[uint64]int64
	batch      persistence.Batch
	notes      []string
}

// tally is a box as its records claim it to be, and as its messages show it to be.
type tally struct {
	box
	found totals
}

func (r *recount) box(key []byte) *tally {
	id := keys.Number(key, 0)
	if r.boxes[id] == nil {
		r.boxes[id] = &tally{box: box{id: id}}
	}
	return r.boxes[id]
}

func (r *recount) read() error {
	n := &r.counters
	for _, part := range []struct {
		kind keys.Kind
		read func(key []byte, value *pack.Reader)
	}{
		{keys.Group, func(_ []byte, value *pack.Reader) {
			n.read(value)
			n.scheduledCount, n.scheduledBytes = 0, 0
		}},
		{keys.Box, func(key []byte, value *pack.Reader) { r.box(key).read(value) }},
		{keys.Totals, func(key []byte, value *pack.Reader) { r.box(key).totals.read(value) }},
		{keys.Dead, func(key []byte, _ *pack.Reader) { r.box(key).deleted = true }},
		// A number that any record bears must not be given out again.
		{keys.Progress, func(key []byte, _ *pack.Reader) { r.box(key) }},
		{keys.Filter, func(key []byte, _ *pack.Reader) { r.box(key) }},
		{keys.Mark, func(key []byte, _ *pack.Reader) { r.box(key) }},
		{keys.Body, func(key []byte, _ *pack.Reader) { n.shared = max(n.shared, keys.Number(key, 0)) }},
		{keys.Replay, func(key []byte, _ *pack.Reader) { n.replays = max(n.replays, keys.Number(key, 1)) }},
		{keys.ReferenceLog, func(key []byte, _ *pack.Reader) { r.batch.Delete(key) }},
		{keys.FanOut, func(_ []byte, value *pack.Reader) {
			var f fanOutRecord
			f.read(value)
			n.fanOuts, n.shared = max(n.fanOuts, f.number), max(n.shared, f.first+f.count-1)
			for i := f.next; i < f.count; i++ {
				r.references[f.first+i]++
			}
		}},
		{keys.Scheduled, func(key []byte, value *pack.Reader) {
			n.schedules = max(n.schedules, keys.Number(key, 1))
			readSchedule(value)
			if m := message.Read(value); value.Err() == nil {
				n.scheduledCount, n.scheduledBytes = n.scheduledCount+1, n.scheduledBytes+int64(m.Size())
			}
		}},
	} {
		err := persistence.Each(r.store, keys.Of(part.kind), func(entry persistence.Entry) error {
			part.read(entry.Key, newRecordReader(entry.Value))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return persistence.Each(r.store, keys.Of(keys.Message), r.readMessage)
}

func (r *recount) readMessage(record persistence.Entry) error {
	b, pos := r.box(record.Key), backlog.Position(keys.Number(record.Key, 1))
	t := &b.found
	t.Serial, t.Lanes = max(t.Serial, pos.Serial()), t.Lanes|1<<pos.Lane()
	if len(record.Key) > keys.MessageKeyBytes {
		return nil
	}
	e := readEntry(pos, record.Value)
	t.count, t.bytes, t.saved = t.count+1, t.bytes+int64(e.Size), t.saved+int64(e.Saved)
	if e.Volatile {
		t.volatileCount, t.volatileBytes, t.volatileSaved = t.volatileCount+1, t.volatileBytes+int64(e.Size), t.volatileSaved+int64(e.Saved)
	}
	if e.Msg != nil {
		t.nextExpiry = sooner(t.nextExpiry, e.Msg.Expires)
	} else {
		t.nextExpiry = 1 // its shared message says, so the next sweep finds out
	}
	if e.Shared == 0 {
		return nil
	}
	r.counters.shared = max(r.counters.shared, e.Shared)
	if r.references[e.Shared]++; e.Saved > 0 {
		return nil
	}
	body, err := r.store.Get(keys.Of(keys.Body, e.Shared))
	if body != nil { // of format 1, and yet to be migrated
		r.batch.Put(keys.Of(keys.BodyUse, e.Shared, b.id), []byte{1})
	}
	return err
}

// settleShared gives each shared message the count that was found, and deletes those that nothing refers to.
func (r *recount) settleShared() error {
	err := persistence.Each(r.store, keys.Of(keys.References), func(record persistence.Entry) error {
		r.batch.Delete(record.Key)
		return nil
	})
	if r.counters.sharedBytes = 0; err != nil {
		return err
	}
	return persistence.Each(r.store, keys.Of(keys.Shared), func(record persistence.Entry) error {
		id, m := keys.Number(record.Key, 0), message.Read(newRecordReader(record.Value))
		if r.counters.shared = max(r.counters.shared, id); r.references[id] == 0 {
			r.batch.Delete(record.Key)
			return nil
		}
		var bytes int64
		if !m.To.IsZero() { // else it is a body of format 1, which its copies count in full
			bytes = int64(m.Size())
		}
		r.counters.sharedBytes += bytes
		r.batch.Put(keys.Of(keys.References, id), appendReferences(nil, r.references[id], bytes))
		return nil
	})
}

func (r *recount) settle(b *tally) {
	claimed, t := b.totals, b.found
	switch {
	case b.deleted || b.kind == 0 && t.count == 0:
		return
	case b.kind == 0:
		b.boxRecord = boxRecord{kind: queueBox, name: fmt.Sprint("Recovered.", b.id), lastSeen: r.now}
		r.batch.Put(keys.Of(keys.Box, b.id), b.append(nil))
		r.notes = append(r.notes, fmt.Sprintf("box %d lost its name: its %d messages are in %s", b.id, t.count, &b.box))
	}
	t.Serial, t.Lanes = max(t.Serial, claimed.Serial), t.Lanes|claimed.Lanes
	t.consumed, t.expired, t.dropped, t.deadLettered = claimed.consumed, claimed.expired, claimed.dropped, claimed.deadLettered

	switch lost := (claimed.count - claimed.volatileCount) - (t.count - t.volatileCount); {
	case lost > 0:
		t.dropped += lost
		r.counters.removed[backlog.Damaged] += lost
		r.counters.removals++
		removal := removalRecord{reason: backlog.Damaged, from: b.String(), cause: "lost to damage on the disk", at: r.now, count: lost}
		r.batch.Put(keys.Of(keys.Removal, r.counters.removals%storedRemovals), removal.append(nil))
		r.notes = append(r.notes, fmt.Sprintf("%s (box %d) lost %d of its %d messages", &b.box, b.id, lost, claimed.count))
	case lost < 0:
		r.notes = append(r.notes, fmt.Sprintf("%s (box %d) holds %d more messages than it had counted; they may be repeats", &b.box, b.id, -lost))
	}
	r.batch.Put(keys.Of(keys.Totals, b.id), t.append(nil))
	// What has gone out may be among what was lost, so every message is flagged, and none is passed over.
	r.batch.Put(keys.Of(keys.Progress, b.id), appendProgress(nil, &backlog.Progress{Reserved: t.Serial}))
}
