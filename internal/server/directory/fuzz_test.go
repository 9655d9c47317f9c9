package directory

import (
	"errors"
	"testing"

	"go.uber.org/zap"

	"actormq/internal/base/host"
	"actormq/internal/server/config"
	"actormq/persistence"
	"actormq/persistence/memstore"
	"actormq/persistence/storetest"
)

// FuzzRecords holds that any stored group and user are reported as damage, or open, and open again, with the default group there.
func FuzzRecords(f *testing.F) {
	f.Add(`{"name":"acme","settings":{"quota":{"max_disk":7},"rules":[{"allow":["read"],"mqtt":"a/#"}]}}`, `{"user":{"role":"admin","suspended":true}}`)
	f.Add(`{"name":"acme","declared":true}`, `{"declared":true,"user":{}}`)
	f.Add(`{"deleted":true}`, `{"user":{"password_hash":"$7$1$AA$AA"}}`)
	f.Fuzz(func(t *testing.T, group, user string) {
		store := memstore.New(host.Real{})
		records := persistence.Batch{{Key: key(groupKind, 7, ""), Value: []byte(group)}, {Key: key(userKind, 7, "ann"), Value: []byte(user)}}
		storetest.Commit(t, must(store.Open(persistence.System)), records)
		for attempt := range 2 {
			d, err := Open(host.Real{}, store, config.Default(), zap.NewNop())
			if attempt == 0 && errors.Is(err, persistence.ErrDamaged) {
				return
			}
			want(t, err, nil)
			want(t, errorOf(d.Group(config.DefaultGroup)), nil)
			d.Close()
		}
	})
}
