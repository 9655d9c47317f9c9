package directory

import (
	"testing"

	"actormq/internal/base/host"
	"actormq/internal/server/config"
	"actormq/persistence/memstore"
	"actormq/persistence/storetest"
)

func TestDeletedGroupIsClearedPastDamage(t *testing.T) {
	store := memstore.New(host.Real{})
	d := open(t, store, config.Default())
	id := must(d.CreateGroup("acme", none)).ID
	storetest.Commit(t, storetest.Open(t, store, id), storetest.Batch("m1=a", "m2=b", "m3=c"))
	store.Damage(id, []byte("m2"))
	want(t, d.DeleteGroup("acme"), nil)
	d.sweeping.Wait(host.Real{})
	storetest.Expect(t, storetest.Open(t, store, id), storetest.Model{})
}
