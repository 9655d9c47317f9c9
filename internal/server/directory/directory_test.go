package directory

import (
	"errors"
	"strings"
	"testing"

	"go.uber.org/zap"

	"actormq/internal/base/host"
	"actormq/internal/server/config"
	"actormq/persistence"
	"actormq/persistence/memstore"
	"actormq/persistence/storetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func want(t *testing.T, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
}

func open(t *testing.T, store persistence.Store, file *config.Config) *Directory {
	d := must(Open(host.Real{}, store, file, zap.NewNop()))
	t.Cleanup(d.Close)
	return d
}

func declaring(users map[string]config.User) *config.Config {
	file := config.Default()
	file.Groups["acme"] = config.Declared{Group: config.Group{Quota: config.Quota{Disk: 7}}, Users: users}
	return file
}

var (
	none    = []byte(`{}`)
	suspend = []byte(`{"suspended": true}`)
	resume  = []byte(`{"suspended": false}`)
)

func TestChangesSurviveACrashAndPasswordsAreStoredHashed(t *testing.T) {
	store := memstore.New(host.Real{})
	d := open(t, store, config.Default())
	if !d.Empty() || must(d.Group("default")).ID != DefaultID {
		t.Fatal("a new directory should hold only the default group")
	}
	id := must(d.CreateGroup("acme", []byte(`{"quota": {"max_disk": "2MB"}}`))).ID
	must(d.ChangeGroup("acme", []byte(`{"quota": {"max_connections": 3}}`)))
	must(d.ChangeGroup("default", []byte(`{"quota": {"max_connections": 4}}`)))
	must(d.AddUser("acme", "alice", []byte(`{"password": "first", "role": "admin"}`)))
	must(d.ChangeUser("acme", "alice", []byte(`{"password": "second"}`)))
	must(d.AddUser("acme", "bob", none))
	want(t, d.DeleteUser("acme", "bob"), nil)

	d = open(t, store.Crash(), config.Default())
	g := must(d.Group("acme"))
	alice := g.User("alice")
	if g.ID != id || g.State().Quota != (config.Quota{Disk: 2 << 20, Connections: 3}) || g.UserCount() != 1 || d.Empty() {
		t.Fatalf("%+v", g.State())
	}
	if alice.Role != config.RoleAdmin || !alice.Checker.Accepts([]byte("second")) || must(d.Group("default")).State().Quota.Connections != 4 {
		t.Fatalf("%+v", alice)
	}
	for key, value := range storetest.Read(t, d.records) {
		if strings.Contains(string(value), "second") {
			t.Fatalf("%q holds the password", key)
		}
	}
}

func TestRefusedChangesChangeNothing(t *testing.T) {
	store := memstore.New(host.Real{})
	d := open(t, store, config.Default())
	g := must(d.CreateGroup("acme", none))
	must(d.AddUser("acme", "alice", none))
	want(t, errorOf(d.CreateGroup("acme", none)), ErrConflict)
	want(t, errorOf(d.CreateGroup("a:b", none)), ErrInvalid)
	want(t, errorOf(d.ChangeGroup("acme", []byte(`{"suspended": true, "when_full": "panic"}`))), ErrInvalid)
	want(t, errorOf(d.AddUser("acme", "alice", none)), ErrConflict)
	want(t, errorOf(d.AddUser("acme", "bob", []byte(`{"password": ""}`))), ErrInvalid)
	want(t, errorOf(d.AddUser("globex", "alice", none)), ErrNotFound)
	want(t, errorOf(d.ChangeUser("acme", "bob", none)), ErrNotFound)
	want(t, d.DeleteGroup("default"), ErrConflict)
	store.FailSyncs(persistence.ErrDamaged)
	want(t, errorOf(d.ChangeGroup("acme", suspend)), persistence.ErrDamaged)
	if g.State().Suspended || g.UserCount() != 1 {
		t.Fatalf("%+v", g.State())
	}
}

func TestDeletedGroupIsClearedAndItsIDIsNeverReused(t *testing.T) {
	store := memstore.New(host.Real{})
	d := open(t, store, config.Default())
	old := must(d.CreateGroup("acme", none))
	must(d.AddUser("acme", "alice", none))
	storetest.Commit(t, storetest.Open(t, store, old.ID), storetest.Batch("m1=a", "m2=b"))
	want(t, d.DeleteGroup("acme"), nil)
	d.Close() // perhaps before the messages are gone

	store = store.Crash()
	d = open(t, store, config.Default())
	d.sweeping.Wait(host.Real{})
	storetest.Expect(t, storetest.Open(t, store, old.ID), storetest.Model{})
	d = open(t, store, config.Default())
	if g := must(d.CreateGroup("acme", none)); g.ID <= old.ID || g.UserCount() != 0 || !old.State().Suspended {
		t.Fatalf("id %d after %d, with %d users", g.ID, old.ID, g.UserCount())
	}
}

func TestWhatTheFileDeclaresCanOnlyBeSuspended(t *testing.T) {
	store := memstore.New(host.Real{})
	file := declaring(map[string]config.User{"alice": {Secret: config.Secret{Password: "x"}}, "barred": {Suspended: true}})
	d := open(t, store, file)
	want(t, errorOf(d.ChangeGroup("acme", []byte(`{"quota": {"max_disk": 8}}`))), ErrConflict)
	want(t, errorOf(d.ChangeUser("acme", "alice", []byte(`{"password": "y"}`))), ErrConflict)
	want(t, errorOf(d.ChangeUser("acme", "barred", resume)), ErrConflict)
	want(t, d.DeleteUser("acme", "alice"), ErrConflict)
	want(t, d.DeleteGroup("acme"), ErrConflict)
	must(d.ChangeGroup("acme", suspend))
	must(d.ChangeUser("acme", "alice", suspend))

	d = open(t, store.Crash(), file)
	g := must(d.Group("acme"))
	if !g.State().Suspended || !g.User("alice").Suspended {
		t.Fatal("the suspensions were forgotten")
	}
	if must(d.ChangeUser("acme", "alice", resume)).Suspended || must(d.ChangeGroup("acme", resume)).State().Suspended {
		t.Fatal("still suspended")
	}
}

func TestReloadKeepsIDsAndPasswordsAndDeletesNoMessages(t *testing.T) {
	d := open(t, memstore.New(host.Real{}), config.Default())
	g := must(d.CreateGroup("acme", none))
	must(d.AddUser("acme", "alice", []byte(`{"password": "from the API"}`)))
	users := map[string]config.User{"alice": {Secret: config.Secret{Password: "from the file"}}}
	want(t, d.Declare(declaring(users)), nil)
	checker := g.User("alice").Checker
	want(t, d.Declare(declaring(users)), nil)
	if g.User("alice").Checker != checker || !checker.Remembers([]byte("from the file")) || g.State().Quota.Disk != 7 {
		t.Fatalf("%+v", g.State())
	}
	want(t, d.Declare(config.Default()), nil)
	if state := g.State(); state.Origin != Removed || !state.Suspended || g.User("alice") != nil {
		t.Fatalf("after removal: %+v, %+v", state, g.User("alice"))
	}
	want(t, errorOf(d.ChangeGroup("acme", resume)), ErrConflict)
	want(t, d.Declare(declaring(nil)), nil)
	if must(d.Group("acme")) != g || g.State().Suspended {
		t.Fatal("the group did not come back")
	}
}
