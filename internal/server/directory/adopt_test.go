package directory

import (
	"testing"

	"actormq/internal/base/host"
	"actormq/internal/server/config"
	"actormq/persistence"
	"actormq/persistence/memstore"
	"actormq/persistence/storetest"
)

func TestAGroupThatLostItsRecordKeepsItsID(t *testing.T) {
	store := memstore.New(host.Real{})
	system, stored := storetest.Open(t, store, persistence.System), []persistence.GroupID{persistence.System, DefaultID, 7}
	for _, adopted := range []int{1, 0} {
		batch, notes, err := Adopt(system, stored)
		if err != nil || len(notes) != adopted {
			t.Fatalf("adopted %q, %v; want %d", notes, err, adopted)
		}
		storetest.Commit(t, system, batch)
	}
	d := open(t, store, config.Default())
	if g := must(d.Group("recovered-7")); g.ID != 7 || !g.record.Settings.Suspended || d.newGroup("next").ID != 8 {
		t.Fatalf("the group has id %d and settings %+v, and the last id is %d", g.ID, g.record.Settings, d.lastID)
	}
}
