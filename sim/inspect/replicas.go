package inspect

import (
	"bytes"
	"slices"

	"actormq/persistence"
	"actormq/persistence/damage"
	"actormq/persistence/replicated"
	"actormq/sim/history"
)

// replica is all that a node had of a shard once it had applied some entry.
type replica struct {
	node    string
	records map[persistence.GroupID][]persistence.Entry // by the id that they are stored under
}

type position struct {
	shard   replicated.Shard
	applied uint64
}

// CompareReplica holds a node's replica of a shard to any other that was seen at the same entry, and reports whether it could
// read it. Its records must not be ahead of that entry, as they may be after a start or a pull. The groups' ids are below groups.
func (in *Inspector) CompareReplica(node string, store *replicated.Store, shard replicated.Shard, applied uint64, groups int) bool {
	own, l := replica{node, map[persistence.GroupID][]persistence.Entry{}}, store.Layout()
	for group := range persistence.GroupID(groups) {
		if l.ShardOf(group) != shard {
			continue
		}
		reader, err := store.Replica(group)
		if err == nil {
			own.records[l.StoredAs(group)], err = reader.Scan(group, persistence.Range{})
		}
		if err != nil {
			return false
		}
	}
	other, seen := in.replicas[position{shard, applied}]
	if !seen {
		in.replicas[position{shard, applied}] = own
		return true
	}
	for group := range persistence.GroupID(groups) {
		ours, held := own.records[l.StoredAs(group)]
		theirs, alsoHeld := other.records[l.StoredAs(group)] // by their layout it may be in another shard
		if key := firstDifference(ours, theirs); held && alsoHeld && key != nil {
			in.Find(history.Diverged, "%s and %s had both applied entry %d of shard %d, and differed in %s", other.node, node, applied, shard, damage.Record(group, key))
		}
	}
	return true
}

// firstDifference returns a key, or nil.
func firstDifference(a, b []persistence.Entry) []byte {
	for ; len(a) > 0 && len(b) > 0; a, b = a[1:], b[1:] {
		if !bytes.Equal(a[0].Key, b[0].Key) || !bytes.Equal(a[0].Value, b[0].Value) {
			return slices.MinFunc([][]byte{a[0].Key, b[0].Key}, bytes.Compare)
		}
	}
	if rest := slices.Concat(a, b); len(rest) > 0 {
		return rest[0].Key
	}
	return nil
}
