package commit

import (
	"actormq/persistence"
	"actormq/persistence/keys"
)

// State is the long-term home of entries, behind a journal.
type State interface {
	// Mark returns the mark of the last Apply.
	Mark() Mark
	// Apply durably makes the writes, and then records the mark. A crash may leave only some
	// of them made. Each batch is sorted by key, and no key occurs twice. The bytes are only lent.
	Apply(writes []Write, mark Mark) error
	// Snapshot returns the state as it is now.
	Snapshot() Snapshot
	Close() error
}

// Mark says how much of the journal a state holds.
type Mark struct {
	Segment uint64            // this segment and all before it
	Applied persistence.Index // the last batch in that segment
}

// Snapshot reads one moment's entries until it is released.
// A scan stops short of its limits only at the end of its range.
type Snapshot interface {
	Reader
	// Groups lists the groups that may hold entries, in rising order.
	Groups() ([]persistence.GroupID, error)
	Release()
}

// StemBytes is the length of the stem of a message's key.
const StemBytes = keys.MessageKeyBytes - 1

// Stem returns what a key shares with the keys that are kept beside it. Up to 256 messages
// that follow each other in a queue share a stem, as do entries of a log; any other key is its own. Stems sort as their keys do.
func Stem(key []byte) []byte {
	if len(key) > StemBytes && (keys.Kind(key[0]) == keys.Message || keys.Kind(key[0]) == keys.LogEntry) {
		return key[:StemBytes]
	}
	return key
}
