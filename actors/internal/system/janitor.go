package system

import (
	"errors"
	"maps"
	"slices"

	"go.uber.org/zap"

	"actormq/actors/internal/fifo"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/actors/mail"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// The janitor clears at most this much in one batch.
const (
	clearPageCount = 4096
	clearPageBytes = 4 << 20
	// A record of the reference log takes a few bytes for each count that has to be read.
	foldPageBytes = 8 << 10
)

// janitor is the actor that gives space back: the records of deleted queues, shared messages that no copy
// refers to any more, and retained ones that have expired. Its list of work is stored, so a crash loses none.
type janitor struct {
	worker
	*janitorLineage
	from []byte // where the last page of the first one's messages ended
	look bool
	// It takes the kinds of work in turn.
	folding, sweptLast bool
}

// janitorLineage passes from one incarnation to the next.
type janitorLineage struct {
	dead fifo.Queue[uint64]
	sweeping
}

// NewJanitor is state.Actors.Janitor.
func NewJanitor(g *state.Group, ref *mail.Ref) func() mail.Behavior {
	lineage := new(janitorLineage)
	return func() mail.Behavior {
		j := &janitor{janitorLineage: lineage}
		j.worker = worker{group: g, ref: ref, self: j}
		return j
	}
}

// Start implements mail.Behavior.
func (j *janitor) Start() { j.look = true }

// Receive implements mail.Behavior.
func (j *janitor) Receive(letter mail.Letter) {
	switch m := letter.(type) {
	case *state.Resume:
		j.resume(m)
	case *state.Clear:
		j.dead.Push(m.Queue)
	case *state.Review:
		j.alarm.Clear()
	}
	j.look = true
}

// Flush implements mail.Behavior.
func (j *janitor) Flush() {
	if j.look && !j.busy {
		j.look = false
		var after, through uint64
		j.group.View(func(v state.View) { after, through = v.Unfolded() })
		idle := after >= through && j.dead.Len() == 0
		if j.sweptLast = (idle || !j.sweptLast) && j.sweepIsDue(); j.sweptLast {
			j.sweepPage()
		} else if j.folding = after < through && (!j.folding || j.dead.Len() == 0); j.folding {
			j.fold(after, through)
		} else if j.dead.Len() > 0 {
			j.clear(*j.dead.First())
		}
	}
	j.ref.AllowPassivation(!j.busy)
}

// clear deletes a page of a deleted queue's messages or, after the last, all else of it.
func (j *janitor) clear(id uint64) {
	store, remains := j.group.Store, state.Remains{Queue: id}
	messages := persistence.Range{Prefix: keys.Of(keys.Message, id), From: j.from, Limit: clearPageCount, MaxBytes: clearPageBytes, PastDamage: true}
	j.read(func() (err error) {
		if remains.Records, err = store.Scan(messages); err == nil && len(remains.Records) == 0 {
			remains.Last = true
			remains.Records, err = store.Scan(persistence.Range{Prefix: keys.Of(keys.Handshake, id), PastDamage: true}) // at most two for each packet id
		} else if err == nil {
			remains.Trace(j.group)
		}
		return err
	}, func() {
		if j.group.Update(nil, remains.Apply); remains.Last {
			j.dead.Pop()
			j.from = nil
		} else {
			j.from = persistence.After(remains.Records[len(remains.Records)-1].Key)
		}
	})
}

// fold applies the oldest records of the reference log to the counts, and deletes the shared messages that have
// none left. Only the janitor changes a count, and a reference is only ever added while another is held.
func (j *janitor) fold(after, through uint64) {
	fold := state.Fold{Through: through}
	j.read(func() error { return j.readFold(after, &fold) }, func() { j.group.Update(nil, fold.Apply) })
}

func (j *janitor) readFold(after uint64, fold *state.Fold) error {
	g := j.group
	log, err := g.Store.Scan(persistence.Range{Prefix: keys.Of(keys.ReferenceLog), From: keys.Of(keys.ReferenceLog, after+1), Limit: clearPageCount, MaxBytes: foldPageBytes, PastDamage: true})
	if err != nil {
		return err
	}
	uncounted, err := g.Store.Get(record.UncountedKey)
	if fold.Damaged = errors.Is(err, persistence.ErrDamaged); err != nil && !fold.Damaged {
		return err
	}
	fold.Uncounted = record.NewReader(uncounted).Uint()
	deltas := make(map[uint64]int64)
	for _, stored := range log {
		fold.Log, fold.Through = append(fold.Log, stored.Key), keys.Number(stored.Key, 0)
		fold.Damaged = fold.Damaged || stored.Value == nil
		record.SumReferenceChanges(deltas, stored.Value)
	}
	if fold.Damaged {
		g.Log.Error("changes to the counts of shared messages are lost, so the present ones are kept until the store is repaired")
	}
	for _, id := range slices.Sorted(maps.Keys(deltas)) {
		value, err := g.Store.Get(keys.Of(keys.References, id))
		if err != nil && !errors.Is(err, persistence.ErrDamaged) {
			return err
		}
		count, r := state.SharedCount{ID: id}, record.NewReader(value)
		if count.Read(r); r.Err() != nil {
			g.Log.Error("a shared message's count cannot be read, so it is kept until the store is repaired", zap.Uint64("id", id), zap.Error(err))
			continue
		}
		count.Count += deltas[id]
		fold.Counts = append(fold.Counts, count)
	}
	return nil
}
