package replicated

import (
	"bytes"

	"actormq/internal/base/pack"
	"actormq/persistence/commit"
)

// ForBackup reports whether records of a snapshot of the local store belong in a backup, which is a single node's.
// It returns ErrIncomplete if they show that the snapshot was taken in the middle of a copy.
func ForBackup(w commit.Write) (bool, error) {
	if !Reserved(w.Group) {
		return true, nil
	}
	for _, entry := range w.Batch {
		if w.Group == nodeGroup || !bytes.Equal(entry.Key, replicaKey) {
			continue
		}
		var record replicaRecord
		if record.read(pack.NewReader(entry.Value)); record.unsound {
			return false, ErrIncomplete
		}
	}
	return false, nil
}
