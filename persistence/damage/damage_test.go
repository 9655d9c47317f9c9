package damage_test

import (
	"fmt"
	"testing"

	"actormq/persistence"
	"actormq/persistence/damage"
	"actormq/persistence/keys"
)

func TestNameGroupLeavesATopicsNameAsItIs(t *testing.T) {
	text := damage.Record(1<<31, keys.Named(keys.Of(keys.Retained), "all in group 7")) + ", unless it had been consumed"
	got := damage.NameGroup(text, func(group persistence.GroupID) string { return fmt.Sprintf("%#x", group) })
	if want := `the retained message of topic "all in group 7" in 0x80000000, unless it had been consumed`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
