package state

import (
	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// The janitor reads the disk outside the lock, and applies its findings here.

// Unfolded returns the range of the reference log that has yet to be folded into the counts.
func (v View) Unfolded() (after, through uint64) { return v.g.disk.folded, v.g.counters.Logged }

// Fold is a part of the reference log, with what it comes to.
type Fold struct {
	Through uint64
	Log     [][]byte // its keys
	Counts  []SharedCount
	// Uncounted is as in record.UncountedKey, and Damaged says that this part has a lost record.
	Uncounted uint64
	Damaged   bool
}

// SharedCount is a shared message's new count. At 0 the message is deleted.
type SharedCount struct {
	ID uint64
	record.References
}

// Apply stores the outcome.
func (f *Fold) Apply(tx *Txn) {
	g := tx.g
	for _, key := range f.Log {
		tx.batch.Delete(key)
	}
	if f.Damaged {
		f.Uncounted = g.counters.Shared
		tx.batch.Put(record.UncountedKey, record.EncodeUncounted(f.Uncounted))
	}
	for _, c := range f.Counts {
		if key := keys.Of(keys.References, c.ID); c.Count > 0 || c.ID <= f.Uncounted {
			tx.batch.Put(key, c.Encode())
		} else {
			tx.batch.Delete(key)
			tx.batch.Delete(keys.Of(keys.Shared, c.ID))
			g.Store.ForgetShared(c.ID)
			g.counters.SharedBytes -= c.Bytes
			g.disk.bytes -= c.Bytes
		}
	}
	g.disk.folded, tx.freed, tx.countersChanged = f.Through, true, true
}

// Remains are records of a deleted queue.
type Remains struct {
	Queue   uint64
	Records []persistence.Entry
	Last    bool // there are no more
}

// Apply deletes them.
func (r *Remains) Apply(tx *Txn) {
	for _, stored := range r.Records {
		if keys.Kind(stored.Key[0]) == keys.Message && len(stored.Key) == keys.MessageKeyBytes {
			tx.erase(r.Queue, record.ReadEntry(backlog.Position(keys.Number(stored.Key, 1)), stored.Value).Slot)
		} else {
			tx.batch.Delete(stored.Key)
		}
	}
	if r.Last {
		delete(tx.g.deletions, r.Queue)
		tx.batch.Delete(keys.Of(keys.Dead, r.Queue))
	}
}
