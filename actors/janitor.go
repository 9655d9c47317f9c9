package actors

import (
	"actormq/actors/backlog"
	"actormq/actors/mail"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// The janitor clears at most this much in one batch.
const (
	clearPageCount = 4096
	clearPageBytes = 4 << 20
)

// janitor is the actor that gives space back: the records of deleted boxes, and shared
// bodies that no box uses any more. Its list of work is stored, so a crash loses none.
type janitor struct {
	group  *Group
	busy   bool
	nudged bool
	from   []byte // where the last page of the first dead box's messages ended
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
		j.nudged, j.busy = false, true
		g.mu.Lock()
		defer g.mu.Unlock()
		if len(g.dead) > 0 {
			id := g.dead[0]
			j.step(func() (func(*change), error) { return j.clearBox(id) })
		} else {
			j.step(j.clearBodies)
		}
	}
	g.janitor.MayRest(!j.busy)
}

// step looks for work on the disk, does it, and looks again until there is none.
func (j *janitor) step(find func() (func(*change), error)) {
	g := j.group
	g.read(func(err error) {
		var work func(*change)
		if err == nil {
			work, err = find()
		}
		g.janitor.Send(&resume{actor: j, work: func() {
			if err != nil {
				panic(err)
			}
			if j.busy = false; work != nil {
				g.update(nil, work)
				j.nudged = true
			}
		}})
	})
}

func (j *janitor) clearBox(id uint64) (func(*change), error) {
	g := j.group
	page, err := g.store.Scan(persistence.Range{Prefix: keys.Of(keys.Message, id), From: j.from, Limit: clearPageCount, MaxBytes: clearPageBytes})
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
	marks, err := g.store.Scan(persistence.Range{Prefix: keys.Of(keys.Mark, id)}) // at most two for each packet id
	return func(c *change) {
		for _, mark := range marks {
			c.batch.Delete(mark.Key)
		}
		c.batch.Delete(keys.Of(keys.Dead, id))
		g.dead, j.from = without(g.dead, id), nil
	}, err
}

// clearBodies deletes the bodies whose last user has let go. No use is ever added to a stored body.
func (j *janitor) clearBodies() (func(*change), error) {
	store := j.group.store
	freed, err := store.Scan(persistence.Range{Prefix: keys.Of(keys.BodyFreed), Limit: clearPageCount})
	if err != nil || len(freed) == 0 {
		return nil, err
	}
	var batch persistence.Batch
	var checked uint64
	for _, mark := range freed {
		batch.Delete(mark.Key)
		if body := keys.Number(mark.Key, 0); body != checked {
			uses, err := store.Scan(persistence.Range{Prefix: keys.Of(keys.BodyUse, body), Limit: 1})
			if err != nil {
				return nil, err
			}
			if checked = body; len(uses) == 0 {
				batch.Delete(keys.Of(keys.Body, body))
			}
		}
	}
	return func(c *change) { c.batch = batch }, nil
}
