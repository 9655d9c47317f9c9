package directory

import (
	"reflect"
	"strings"
	"testing"

	"actormq/internal/base/host"
	"actormq/internal/server/config"
	"actormq/internal/server/password"
	"actormq/persistence/memstore"
)

const someACL = "topic read news\nuser ann\ntopic write a/%u\npattern readwrite devices/%u/#\n"

func TestImportedFilesReplaceTheLastAndSurviveACrash(t *testing.T) {
	store := memstore.New(host.Real{})
	d := open(t, store, config.Default())
	g, first, second := must(d.CreateGroup("acme", none)), string(password.New("first")), string(password.New("second"))
	must(d.AddUser("acme", "ann", []byte(`{"role": "admin"}`)))
	must(d.AddUser("acme", "own", []byte(`{"password": "own"}`)))
	done := must(d.Import("acme", Files{Passwords: new("ann:" + first + "\r\nbob:" + first + "\r\ncat:" + first), ACL: new(someACL)}))
	if done != (Imported{Added: 2, Changed: 1, ACLRules: 3}) {
		t.Errorf("got %+v", done)
	}
	must(d.ChangeUser("acme", "bob", suspend))
	must(d.ChangeUser("acme", "cat", suspend))
	must(d.ChangeGroup("acme", []byte(`{"quota": {"max_connections": 3}}`)))
	checker := g.User("ann").Checker
	done = must(d.Import("acme", Files{Passwords: new("ann:" + first + "\nbob:" + second)}))
	if done != (Imported{Changed: 1, Removed: 1, ACLRules: 3}) || g.User("ann").Checker != checker {
		t.Errorf("got %+v", done)
	}

	d = open(t, store.Crash(), config.Default())
	g = must(d.Group("acme"))
	if ann, bob := g.User("ann"), g.User("bob"); ann.Role != config.RoleAdmin || !bob.Suspended || !bob.Checker.Accepts([]byte("second")) || g.User("cat") != nil || g.User("own") == nil {
		t.Errorf("the users are %+v", g.Users())
	}
	if state := g.State(); !reflect.DeepEqual(state.ACL, must(config.ParseACL(someACL))) || state.OnDenied != config.Drop {
		t.Errorf("the state is %+v", state)
	}
	must(d.Import("acme", Files{ACL: new("")}))
	if must(open(t, store.Crash(), config.Default()).Group("acme")).State().ACL == nil {
		t.Error("an empty ACL file has turned into none, which allows everything")
	}
}

func TestARefusedImportChangesNothing(t *testing.T) {
	d := open(t, memstore.New(host.Real{}), declaring(map[string]config.User{"ann": {}}))
	g, hash := must(d.CreateGroup("made", none)), string(password.New("p"))
	must(d.AddUser("made", "own", []byte(`{"password": "own"}`)))
	for _, c := range []struct {
		group string
		files Files
		kind  error
		says  string
	}{
		{"made", Files{}, ErrInvalid, "nothing to import"},
		{"made", Files{ACL: new(someACL), RemoveACL: true}, ErrInvalid, "not both"},
		{"made", Files{ACL: new("# rules\ntopic reed x"), Passwords: new("ann:" + hash)}, ErrInvalid, "the ACL file:2:"},
		{"made", Files{ACL: new(someACL), Passwords: new("ann:" + hash + "\nbob:hunter2")}, ErrInvalid, "the password file:2:"},
		{"made", Files{ACL: new(someACL), Passwords: new("ann:" + hash + "\nown:" + hash)}, ErrConflict, "already has a password"},
		{"acme", Files{ACL: new(someACL)}, ErrConflict, "declared"},
		{"acme", Files{Passwords: new("ann:" + hash)}, ErrConflict, "declared"},
		{"none", Files{ACL: new(someACL)}, ErrNotFound, "none"},
	} {
		_, err := d.Import(c.group, c.files)
		if want(t, err, c.kind); !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "hunter2") || g.UserCount() != 1 || g.State().ACL != nil {
			t.Errorf("got %v, and %d users", err, g.UserCount())
		}
	}
	must(d.Import("made", Files{ACL: new(someACL)}))
	if must(d.Import("made", Files{RemoveACL: true})); g.State().ACL != nil || g.State().OnDenied != "" {
		t.Errorf("the state is %+v", g.State())
	}
}

func TestAnImportDoesNotBringBackAPasswordThatWasChanged(t *testing.T) {
	d := open(t, memstore.New(host.Real{}), config.Default())
	g, files := must(d.CreateGroup("acme", none)), Files{Passwords: new("ann:" + string(password.New("leaked")))}
	must(d.Import("acme", files))
	must(d.ChangeUser("acme", "ann", []byte(`{"password": "new"}`)))
	if _, err := d.Import("acme", files); err == nil || g.User("ann").Checker.Accepts([]byte("leaked")) {
		t.Errorf("the import gave %v", err)
	}
}
