package actors

import (
	"maps"
	"slices"

	"go.uber.org/zap"

	"actormq/actors/backlog"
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

// janitor is the actor that gives space back: the records of deleted boxes, and shared messages
// that no copy refers to any more. Its list of work is stored, so a crash loses none.
type janitor struct {
	group   *Group
	busy    bool
	nudged  bool
	folding bool   // it takes the two kinds of work in turn
	from    []byte // where the last page of the first dead box's messages ended
}

// Start implements mail.Behavior.
func (j *janitor) Start() { j.nudged = true }

// Receive implements mail.Behavior.
func (j *janitor) Receive(letter mail.Letter) {
	if m, ok := letter.(*resume); !ok {
		j.nudged = true
	} else if m.actor == j {
		m.work()
	}
}

// Flush implements mail.Behavior.
func (j *janitor) Flush() {
	g := j.group
	if j.nudged && !j.busy {
		j.nudged = false
		g.view(func() {
			folded, logged := g.folded, g.counters.logged
			if j.folding = folded < logged && (!j.folding || len(g.dead) == 0); j.folding {
				j.step(func() (func(*change), error) { return j.fold(folded, logged) })
			} else if len(g.dead) > 0 {
				id := g.dead[0]
				j.step(func() (func(*change), error) { return j.clearBox(id) })
			}
		})
	}
	g.janitor.MayRest(!j.busy)
}

// step looks for work on the disk, does it, and looks again.
func (j *janitor) step(find func() (func(*change), error)) {
	g := j.group
	j.busy = true
	g.read(func(err error) {
		var work func(*change)
		if err == nil {
			work, err = find()
		}
		g.janitor.Send(&resume{actor: j, work: func() {
			if err != nil {
				panic(err)
			}
			g.update(nil, work)
			j.busy, j.nudged = false, true
		}})
	})
}

func (j *janitor) clearBox(id uint64) (func(*change), error) {
	g := j.group
	page, err := g.store.Scan(persistence.Range{Prefix: keys.Of(keys.Message, id), From: j.from, Limit: clearPageCount, MaxBytes: clearPageBytes, PastDamage: true})
	if err != nil {
		return nil, err
	}
	if len(page) > 0 {
		return func(c *change) {
			for _, record := range page {
				if len(record.Key) == keys.MessageKeyBytes {
					c.erase(id, readEntry(backlog.Position(keys.Number(record.Key, 1)), record.Value).Slot)
				} else {
					c.batch.Delete(record.Key)
				}
			}
			j.from = persistence.After(page[len(page)-1].Key)
		}, nil
	}
	marks, err := g.store.Scan(persistence.Range{Prefix: keys.Of(keys.Mark, id), PastDamage: true}) // at most two for each packet id
	return func(c *change) {
		for _, mark := range marks {
			c.batch.Delete(mark.Key)
		}
		c.batch.Delete(keys.Of(keys.Dead, id))
		g.dead, j.from = without(g.dead, id), nil
	}, err
}

// fold applies the oldest records of the reference log to the counts, and deletes the shared messages that have
// none left. Only the janitor changes a count, and a reference is only ever added while another is held.
func (j *janitor) fold(folded, logged uint64) (func(*change), error) {
	g := j.group
	log, err := g.store.Scan(persistence.Range{Prefix: keys.Of(keys.ReferenceLog), From: keys.Of(keys.ReferenceLog, folded+1), Limit: clearPageCount, MaxBytes: foldPageBytes})
	if err != nil {
		return nil, err
	}
	var batch persistence.Batch
	deltas := make(map[uint64]int64)
	for _, record := range log {
		batch.Delete(record.Key)
		for r := newRecordReader(record.Value); r.More(); {
			deltas[r.Uint()] += r.Int()
		}
	}
	if folded = logged; len(log) > 0 {
		folded = keys.Number(log[len(log)-1].Key, 0)
	}
	var freedBytes int64
	for _, id := range slices.Sorted(maps.Keys(deltas)) {
		key := keys.Of(keys.References, id)
		value, err := g.store.Get(key)
		var count, bytes int64
		r := newRecordReader(value)
		if readInts(r, &count, &bytes); r.Err() != nil {
			g.log.Error("a shared message's count cannot be read, so it is kept until the store is repaired", zap.Uint64("id", id), zap.Error(err))
		} else if count += deltas[id]; count > 0 {
			batch.Put(key, appendReferences(nil, count, bytes))
		} else {
			batch.Delete(key)
			batch.Delete(keys.Of(keys.Shared, id))
			freedBytes += bytes
		}
	}
	return func(c *change) {
		c.batch, g.folded, c.freed, c.countersChanged = batch, folded, true, true
		g.counters.sharedBytes -= freedBytes
		g.diskBytes -= freedBytes
	}, nil
}
