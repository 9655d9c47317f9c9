package supervisor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"actormq/actors/mail"
	"actormq/internal/base/host"
	"actormq/internal/base/host/seeded"
)

type note struct {
	mail.Stamp
	do func()
}

// doer does what its letters say.
type doer struct{ start func() }

func (d doer) Start()              { d.start() }
func (doer) Receive(l mail.Letter) { l.(*note).do() }
func (doer) Flush()                {}

func child(parent *mail.Ref, name string, start func()) *mail.Ref {
	return parent.Child("queue", "queues", name, func() mail.Behavior { return doer{start} })
}

func inspect(t *testing.T, tree *Tree, q Query) *Node {
	t.Helper()
	node, err := tree.Inspect(q)
	if err != nil {
		t.Fatal(err)
	}
	return node
}

func TestMailOutlivesFailuresOfTheActorAndItsSupervisor(t *testing.T) {
	for seed := range uint64(50) {
		h := seeded.New(seed)
		tree := Start(h, zap.NewNop())
		group := tree.Groups.Child("group", "", "g", nil)
		ref := child(group, "a/b", func() {})
		var got, want []int
		for i := range 30 {
			ref.Send(&note{do: func() { got = append(got, i) }})
			if want = append(want, i); i%10 == 3 {
				ref.Send(&mail.Crash{})
			} else if i%10 == 6 {
				group.Send(&mail.Crash{})
			}
			h.Step()
		}
		h.Run(time.Minute)
		node := inspect(t, tree, Query{Path: "/groups/g/queues/a/b"})
		if !slices.Equal(got, want) || node.Incarnation < 4 || node.LastFailure.Reason != "crashed on request" || !tree.Quiet() {
			t.Fatalf("seed %d: got %v from %+v", seed, got, node)
		}
	}
}

func TestBackoffGrowsToItsCap(t *testing.T) {
	h := seeded.New(1)
	var starts []time.Time
	child(Start(h, zap.NewNop()).Groups, "q", func() {
		starts = append(starts, h.Now())
		panic("cannot start")
	}).Activate()
	h.Run(time.Minute)
	n := len(starts)
	if first, last := starts[1].Sub(starts[0]), starts[n-1].Sub(starts[n-2]); first != firstBackoff || last != maxBackoff {
		t.Errorf("waited %s at first and %s at last", first, last)
	}
}

func TestIdleActorsAreBoundedInNumber(t *testing.T) {
	h := seeded.New(1)
	tree := Start(h, zap.NewNop())
	for i := range 5 * sweepAfterSpawns {
		var ref *mail.Ref
		ref = child(tree.Groups, fmt.Sprint(i), func() { ref.AllowPassivation(true) })
		ref.Activate()
		h.Run(0)
	}
	if active := len(tree.Groups.Children()); active > 2*sweepAfterSpawns+1 {
		t.Errorf("%d idle actors are active", active)
	}
	if h.Run(2 * sweepEvery); len(tree.Groups.Children()) > 0 {
		t.Error("idle actors are still active after two sweeps")
	}
}

func TestTheTreeIsPagedSearchedAndDrawn(t *testing.T) {
	h := seeded.New(1)
	tree := Start(h, zap.NewNop())
	for _, name := range []string{"c", "a", "b\x1b[2J"} {
		child(tree.Groups, name, func() {}).Activate()
	}
	h.Run(0)
	var text strings.Builder
	if err := inspect(t, tree, Query{Path: "/groups/queues", Offset: 1, Limit: 1}).Draw(&text); err != nil {
		t.Fatal(err)
	}
	if want := "/groups/queues\n├─ \"b\\x1b[2J\"  queue #1 idle mailbox=0\n└─ (2 more)\n"; text.String() != want {
		t.Errorf("drew\n%s", text.String())
	}
	if found := inspect(t, tree, Query{Search: "queues/c"}); found.ChildCount != 1 || found.Children[0].Children[0].ChildCount != 1 {
		t.Errorf("found %+v", found)
	}
	for _, path := range []string{"/", "/groups/queues", "/groups/queues/d"} {
		if err := tree.Crash(path); !errors.Is(err, ErrNoActor) {
			t.Errorf("crashing %s: %v", path, err)
		}
	}
}

func TestTheTreeAnswersWhileAnActorIsStuck(t *testing.T) {
	tree := Start(host.Real{}, zap.NewNop())
	defer tree.Stop()
	stuck, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	ref := child(tree.Groups, "q", func() {})
	ref.Send(&note{do: func() {
		close(stuck)
		<-release
	}})
	<-stuck
	ref.Send(&note{do: func() {}})
	if node := inspect(t, tree, Query{Path: "/groups/queues/q"}); node.State != "busy" || node.Mailbox != 1 {
		t.Errorf("got %+v", node)
	}
}
