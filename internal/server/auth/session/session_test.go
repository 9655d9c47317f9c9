package session

import (
	"fmt"
	"slices"
	"testing"
)

func TestAnEndWinsInAnyOrder(t *testing.T) {
	copies := []Session{{ID: "s", Expires: 100, Active: 1}, {ID: "s", Expires: 100, Active: 2, Ended: "logged out"}, {ID: "s", Expires: 100, Active: 3}}
	for i := range copies {
		var table Table
		table.Merge(0, slices.Concat(copies[i:], copies[:i])...)
		_, version := table.Since(0)
		table.Merge(0, copies...)
		if s, _ := table.Get("s"); s.Ended == "" {
			t.Errorf("order %d brings the session back", i)
		} else if changed, _ := table.Since(version); changed != nil {
			t.Errorf("order %d: nodes would pass %v around for ever", i, changed)
		}
	}
}

func TestANodeEndsOnlyWhatItHasUpheld(t *testing.T) {
	var table Table
	table.Merge(0, Session{ID: "s", Expires: 100})
	for i, verdict := range []string{"no such user yet", "", "deleted", "deleted"} {
		if ended := table.Review(0, func(Session) string { return verdict }); (ended != nil) != (i == 2) {
			t.Errorf("review %d ended %v", i, ended)
		}
	}
	table.Review(101+keptMillis, nil)
	table.Merge(101+keptMillis, Session{ID: "s", Expires: 100})
	if _, kept := table.Get("s"); kept {
		t.Error("an expired session is kept")
	}
}

func TestASessionThatIsRevokedAsItBeginsEnds(t *testing.T) {
	var table Table
	table.Begin(Session{ID: "s", Expires: 100})
	if ended := table.Review(0, func(Session) string { return "suspended" }); len(ended) != 1 {
		t.Errorf("the review ended %v", ended)
	}
}

func TestAFloodOfLoginsEndsOnlyItsOwn(t *testing.T) {
	var table Table
	table.Merge(0, Session{ID: "root", Name: "root"}, Session{ID: "colleague", Name: "g:colleague", Group: "g"})
	for i := range Most + 3 {
		table.Merge(0, Session{ID: fmt.Sprint(i), Name: fmt.Sprint("g:", i%100), Group: "g", Began: int64(i + 1)})
	}
	for _, id := range []string{"root", "colleague", fmt.Sprint(Most + 2)} {
		if _, kept := table.Get(id); !kept || len(table.rows) != Most {
			t.Errorf("%s is kept: %v, among %d", id, kept, len(table.rows))
		}
	}
}
