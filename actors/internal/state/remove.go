package state

import (
	"slices"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
	"actormq/persistence/keys"
)

// Consume removes messages that a consumer has acknowledged.
func (q *Queue) Consume(tx *Txn, slots ...backlog.Slot) {
	if len(slots) > 1 {
		tx.batch = slices.Grow(tx.batch, len(slots)+1)
	}
	tx.arena.reserve(len(slots)*keys.MessageKeyBytes + record.TotalsBytes)
	for _, slot := range slots {
		if q.remove(tx, slot) {
			q.totals.Consumed++
		}
	}
}

// remove takes a message out of the queue, unless the queue is gone.
// The caller holds the message's lease, so no message is removed twice.
func (q *Queue) remove(tx *Txn, slot backlog.Slot) bool {
	if q.deleted {
		return false
	}
	tx.touch(q)
	tx.count(q, slot, -1)
	tx.erase(q.ID, slot)
	tx.freed = true
	return true
}

// erase deletes a message's records.
func (tx *Txn) erase(queue uint64, slot backlog.Slot) {
	tx.batch.Delete(tx.arena.key(keys.Message, queue, uint64(slot.Pos)))
	if slot.Returns > 0 || slot.Returned {
		tx.batch.Delete(record.ReturnsKey(queue, slot.Pos))
	}
	if slot.Shared != 0 {
		tx.shared.refer(slot.Shared, -1)
	}
}

// Discard removes a message by a rule, in one batch with its dead letter, if the rule
// makes one, and with the record of why. cause is a consumer's own words, if it gave any.
func (q *Queue) Discard(tx *Txn, e *backlog.Entry, reason backlog.Reason, cause string) {
	if reason == backlog.Stale && !q.deleted { // it left the totals at start-up
		tx.erase(q.ID, e.Slot)
		return
	}
	if !q.remove(tx, e.Slot) {
		return
	}
	if e.Msg == nil {
		q.totals.Dropped++
		tx.recordMany(q.String(), reason, 1, cause)
		return
	}
	if reason == backlog.Expired {
		q.totals.Expired++
		tx.g.adviseFailure(expiredAdvisory, e.Msg)
	}
	movedTo := ""
	if q.deadLetters(e.Msg, reason) {
		movedTo = deadLetter(tx, q, e, reason, cause)
	}
	if movedTo != "" {
		q.totals.DeadLettered++
	} else if reason != backlog.Expired {
		q.totals.Dropped++
	}
	if reason == backlog.Poison && movedTo == "" {
		tx.batch.Put(keys.Of(keys.Damaged, q.ID, uint64(e.Pos)), record.AppendEntry(nil, &backlog.Entry{Msg: e.Msg}, nil))
	}
	tx.recordAt(trace.In(q.Identity, e.Pos), q.String(), e.Msg, reason, cause, movedTo)
}

// CountRemoval counts a message that a rule removed, and stores no record of it.
func (tx *Txn) CountRemoval(reason backlog.Reason) { tx.g.counters.Removed[reason]++ }

// record counts and stores the removal of one message. movedTo is the queue that has it now, if any.
func (tx *Txn) record(from string, m *message.Message, reason backlog.Reason, cause, movedTo string) {
	tx.recordAt(trace.Place{}, from, m, reason, cause, movedTo)
}

// recordAt is record for one copy.
func (tx *Txn) recordAt(place trace.Place, from string, m *message.Message, reason backlog.Reason, cause, movedTo string) {
	x := record.RemovalOf(from, m, reason)
	x.Cause, x.MovedTo = cause, movedTo
	tx.CountRemoval(reason)
	tx.traceRemoval(place, x)
	tx.storeRemoval(x, 1)
}

// recordMany counts and stores a removal of messages that were not read one by one.
func (tx *Txn) recordMany(from string, reason backlog.Reason, count int64, cause string) {
	tx.g.counters.Removed[reason] += count
	tx.storeRemoval(record.Removal{Reason: reason, From: from, Cause: cause}, count)
}

func (tx *Txn) storeRemoval(x record.Removal, count int64) {
	if g := tx.g; g.counters.Removals < record.StoredRemovals && g.limits.roomOnDisk(-overdraftBytes/2) != nil {
		tx.countersChanged = true
		return // it would replace no older record, and removals must go on when the disk is full
	}
	x.At, x.Count = tx.Now, count
	tx.batch.Put(record.RemovalKey(tx.number(&tx.g.counters.Removals)), x.Encode())
}

// number gives out the next of one of the group's counters.
func (tx *Txn) number(counter *uint64) uint64 {
	*counter++
	tx.countersChanged = true
	return *counter
}
