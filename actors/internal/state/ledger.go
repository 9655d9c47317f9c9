package state

import (
	"cmp"

	"actormq/actors/internal/record"
)

// One action may remove millions of messages, and must not push all else out of the stored removals.
const (
	// Its first records are of one message each.
	singleRecords = 1000
	// Up to here, a record is of one sender's messages with consecutive ids; then the runs may have gaps.
	exactRecords = 2000
	// Past this, the messages of further senders are only counted.
	maxRecords = 3000
)

// ledger records the removals of one operator's action, each in the batch that makes it.
type ledger struct {
	records int
	runs    map[runKey]*run
}

// runKey is zero for the record that only counts.
type runKey struct{ sender, movedTo string }

// run is a stored record that still grows.
type run struct {
	record.Removal
	number      uint64 // among the group's removals
	first, last uint64
	// Where it was last put, so that one batch holds it once.
	tx    *Txn
	index int
}

func (l *ledger) enter(tx *Txn, x record.Removal) {
	g := tx.g
	g.counters.Removed[x.Reason]++
	if tx.countersChanged = true; l.records < singleRecords {
		l.records++
		tx.storeRemoval(x, 1)
		return
	}
	id := cmp.Or(x.SenderID, x.ID.String())
	sender, sequence := record.SplitID(id)
	key := runKey{sender, x.MovedTo}
	if sender == "" || l.runs[key] == nil && l.records >= maxRecords {
		key, x.MovedTo = runKey{}, ""
	}
	r := l.runs[key]
	gap := r != nil && key.sender != "" && sequence != r.last+1 && l.records < exactRecords
	if r == nil || gap || g.counters.Removals-r.number >= record.StoredRemovals {
		g.counters.Removals++
		r = &run{number: g.counters.Removals, first: sequence, last: sequence}
		r.Removal = record.Removal{Reason: x.Reason, From: x.From, To: x.To, Cause: x.Cause, MovedTo: x.MovedTo}
		if l.records++; l.runs == nil {
			l.runs = make(map[runKey]*run)
		}
		l.runs[key] = r
	}
	if key.sender != "" && sequence <= r.first {
		r.first, r.SenderID = sequence, id
	}
	if key.sender != "" && sequence >= r.last {
		r.last, r.LastID = sequence, id
	}
	if r.At, r.Count = tx.Now, r.Count+1; r.To != x.To {
		r.To = ""
	}
	r.put(tx)
}

func (r *run) put(tx *Txn) {
	if r.tx == tx {
		tx.batch[r.index].Value = r.Encode()
		return
	}
	r.tx, r.index = tx, len(tx.batch)
	tx.batch.Put(record.RemovalKey(r.number), r.Encode())
}
