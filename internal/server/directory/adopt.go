package directory

import (
	"fmt"
	"slices"

	"actormq/internal/server/config"
	"actormq/persistence"
)

// Adopt gives a record to each of the groups whose own was lost to damage, so that its messages can
// be reached and its id is never given to another. Such a group is suspended, since its rules were
// lost with its name. It returns the batch for persistence.System, and a line for the operator on each.
func Adopt(system persistence.Handle, stored []persistence.GroupID) (persistence.Batch, []string, error) {
	known := []persistence.GroupID{persistence.System, DefaultID}
	err := each(system, groupKind, func(id persistence.GroupID, _ string, _ groupRecord) { known = append(known, id) })
	if err != nil {
		return nil, nil, err
	}
	var c change
	var notes []string
	for _, id := range stored {
		if !slices.Contains(known, id) {
			name := fmt.Sprint("recovered-", id)
			put(&c, key(groupKind, id, ""), groupRecord{Name: name, Settings: config.Group{Suspended: true}})
			notes = append(notes, fmt.Sprintf("group %d lost its name and settings: it is now the suspended group %s", id, name))
		}
	}
	return c.batch, notes, c.err
}
