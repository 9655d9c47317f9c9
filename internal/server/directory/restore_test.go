package directory

import (
	"testing"

	"actormq/internal/base/host"
	"actormq/internal/server/config"
	"actormq/persistence"
	"actormq/persistence/memstore"
)

// beginRestore reads the directory's own records, as its backup would have them now.
func beginRestore(t *testing.T, d *Directory, from, name string) *Restore {
	saved, r := must(d.records.Scan(persistence.Range{})), must(d.BeginRestore(from, name, true))
	want(t, r.Read(saved), nil)
	return r
}

func TestAGroupWhoseRulesMayHaveBeenInAFileIsRestoredSuspendedWhereTheFileHasNone(t *testing.T) {
	for _, c := range []struct {
		from, name string
		suspended  bool
	}{{"acme", "copy", true}, {"acme", "default", true}, {"default", "copy", true}, {"acme", "acme", false}, {"default", "default", false}, {"made", "copy", false}} {
		d := open(t, memstore.New(host.Real{}), declaring(nil))
		must(d.CreateGroup("made", none))
		must(d.ChangeGroup("default", []byte(`{"quota": {"max_connections": 4}}`)))
		if g := must(beginRestore(t, d, c.from, c.name).Finish()); g.State().Suspended != c.suspended {
			t.Errorf("%+v: got %+v", c, g.State())
		}
	}
}

func TestARestoreUndoesNothingThatAnotherOperatorDidMeanwhile(t *testing.T) {
	d := open(t, memstore.New(host.Real{}), declaring(map[string]config.User{"ann": {}}))
	must(d.AddUser("acme", "bob", none))
	r := beginRestore(t, d, "acme", "acme")
	must(d.ChangeUser("acme", "ann", suspend))
	must(d.ChangeUser("acme", "bob", suspend))
	if g := must(r.Finish()); !g.User("ann").Suspended || !g.User("bob").Suspended {
		t.Errorf("%+v, %+v", g.User("ann"), g.User("bob"))
	}

	must(d.CreateGroup("made", none))
	r = beginRestore(t, d, "made", "made")
	want(t, d.DeleteGroup("made"), nil)
	must(d.CreateGroup("made", none))
	want(t, errorOf(r.Finish()), ErrConflict)
}
