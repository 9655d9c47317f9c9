package actors

import (
	"cmp"
	"strconv"
	"strings"

	"actormq/persistence/keys"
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
	removalRecord
	number      uint64 // among the group's removals
	first, last uint64
	// Where it was last put, so that one batch holds it once.
	change *change
	index  int
}

// splitID parts an id of the shape that JMS and this broker give, SENDER:SEQUENCE. Any other gives "".
func splitID(id string) (sender string, sequence uint64) {
	end := strings.LastIndexByte(id, ':') + 1
	sequence, err := strconv.ParseUint(id[end:], 10, 64)
	if err != nil || len(id) > tracedTextBytes {
		return "", 0
	}
	return id[:end], sequence
}

func (l *ledger) enter(c *change, x removalRecord) {
	g := c.group
	g.counters.removed[x.reason]++
	if c.countersChanged = true; l.records < singleRecords {
		l.records++
		c.storeRemoval(x, 1)
		return
	}
	id := cmp.Or(x.senderID, x.id.String())
	sender, sequence := splitID(id)
	key := runKey{sender, x.movedTo}
	if sender == "" || l.runs[key] == nil && l.records >= maxRecords {
		key, x.movedTo = runKey{}, ""
	}
	r := l.runs[key]
	gap := r != nil && key.sender != "" && sequence != r.last+1 && l.records < exactRecords
	if r == nil || gap || g.counters.removals-r.number >= storedRemovals {
		g.counters.removals++
		r = &run{number: g.counters.removals, first: sequence, last: sequence}
		r.removalRecord = removalRecord{reason: x.reason, from: x.from, to: x.to, cause: x.cause, movedTo: x.movedTo}
		if l.records++; l.runs == nil {
			l.runs = make(map[runKey]*run)
		}
		l.runs[key] = r
	}
	if key.sender != "" && sequence <= r.first {
		r.first, r.senderID = sequence, id
	}
	if key.sender != "" && sequence >= r.last {
		r.last, r.lastID = sequence, id
	}
	if r.at, r.count = c.now, r.count+1; r.to != x.to {
		r.to = ""
	}
	r.put(c)
}

func (r *run) put(c *change) {
	if r.change == c {
		entry := &c.batch[r.index]
		entry.Value = r.append(entry.Value[:0])
		return
	}
	r.change, r.index = c, len(c.batch)
	c.batch.Put(keys.Of(keys.Removal, r.number%storedRemovals), r.append(nil))
}

// covers reports whether an id lies within a run's record, and whether the run has no gaps.
func (x *removalRecord) covers(id string) (within, certain bool) {
	sender, first := splitID(x.senderID)
	_, last := splitID(x.lastID)
	from, sequence := splitID(id)
	within = x.lastID != "" && from == sender && first <= sequence && sequence <= last
	return within, last-first+1 == uint64(x.count) || sequence == first || sequence == last
}
