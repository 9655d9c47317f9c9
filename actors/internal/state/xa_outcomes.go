package state

import (
	"maps"
	"slices"

	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// maxSeenXids bounds what a group remembers of branches: a record for each, and one for each of its producers.
const maxSeenXids = 131_072

// outcome is what is remembered of an xid. The values are stored.
type outcome uint64

const (
	// unrepeatable is a branch that may have had acknowledgements, or work from several connections. If it is
	// begun again, it was cut off, and a replay of one connection's sends would commit only a part of it.
	unrepeatable outcome = 1 + iota
	rolledBack
	committed
)

func xidFingerprint(xid, origin string) record.Fingerprint {
	return record.FingerprintOf(message.Destination{Name: xid}, origin)
}

func (xa *branches) outcomeOf(xid string) outcome {
	return outcome(xa.seen.number(xidFingerprint(xid, "")))
}

func (xa *branches) noteOutcome(tx *Txn, xid string, was outcome) {
	xa.seen.note(tx, maxSeenXids, xidFingerprint(xid, ""), uint64(was))
}

func (xa *branches) clearUnrepeatable(tx *Txn, xid string) {
	if xa.outcomeOf(xid) == unrepeatable {
		xa.seen.forget(tx, xidFingerprint(xid, ""))
	}
}

// noteSends remembers how far each producer got in a branch. That tells a replay from a new use of the same xid.
func (xa *branches) noteSends(tx *Txn, xid string, sequences map[string]uint64) {
	for _, origin := range slices.Sorted(maps.Keys(sequences)) {
		xa.seen.note(tx, maxSeenXids, xidFingerprint(xid, origin), sequences[origin])
	}
}

// BranchHas reports whether a send is one that the branch with this xid has already stored.
func (v View) BranchHas(xid, origin string, sequence uint64) bool {
	return origin != "" && v.g.xa.seen.has(xidFingerprint(xid, origin), sequence)
}
