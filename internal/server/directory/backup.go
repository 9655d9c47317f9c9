package directory

import (
	"encoding/binary"

	"actormq/persistence"
)

// This file reads the records of persistence.System where no Directory has them: in a snapshot, a backup or a stopped node's folder.

// Listed is a group that exists.
type Listed struct {
	ID   persistence.GroupID
	Name string
}

// List returns the groups that have their record in a page.
func List(page persistence.Batch) (groups []Listed, _ error) {
	for _, entry := range page {
		if len(entry.Key) == 0 || entry.Key[0] != groupKind {
			continue
		}
		record, err := decode[groupRecord](entry)
		if err != nil {
			return groups, err
		} else if !record.Deleted {
			groups = append(groups, Listed{idIn(entry.Key), record.Name})
		}
	}
	return groups, nil
}

// ListedIn reports whether a group still exists, by the records that get reads.
func (g Listed) ListedIn(get func(persistence.GroupID, []byte) ([]byte, error)) (bool, error) {
	entry := persistence.Entry{Key: key(groupKind, g.ID, "")}
	var err error
	if entry.Value, err = get(persistence.System, entry.Key); entry.Value == nil {
		return false, err
	}
	listed, err := List(persistence.Batch{entry})
	return listed != nil, err
}

// RecordsOf returns those in a page that are a group's own, or its users'.
func RecordsOf(id persistence.GroupID, page persistence.Batch) (picked persistence.Batch) {
	for _, entry := range page {
		if len(entry.Key) >= idKeyBytes && idIn(entry.Key) == id {
			picked = append(picked, entry)
		}
	}
	return picked
}

func idIn(key []byte) persistence.GroupID {
	return persistence.GroupID(binary.BigEndian.Uint32(key[1:]))
}
