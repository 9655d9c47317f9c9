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
	return childOf("queue", parent, name, start)
}

func childOf(kind string, parent *mail.Ref, name string, start func()) *mail.Ref {
	return parent.Child(kind, "queues", name, func() mail.Behavior { return doer{start} })
}

// eachWeight runs a test for a kind of actor that has a process, and for a light one.
func eachWeight(t *testing.T, test func(t *testing.T, kind string)) {
	for _, kind := range []string{"queue", "connection"} {
		t.Run(kind, func(t *testing.T) { test(t, kind) })
	}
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
	eachWeight(t, func(t *testing.T, kind string) {
		for seed := range uint64(50) {
			h := seeded.New(seed)
			tree := Start(h, zap.NewNop())
			group := tree.Groups.Child("group", "", "g", nil)
			ref := childOf(kind, group, "a/b", func() {})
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
	})
}

func TestBackoffGrowsToItsCap(t *testing.T) {
	eachWeight(t, func(t *testing.T, kind string) {
		h := seeded.New(1)
		var starts []time.Time
		childOf(kind, Start(h, zap.NewNop()).Groups, "q", func() {
			starts = append(starts, h.Now())
			panic("cannot start")
		}).Activate()
		h.Run(time.Minute)
		n := len(starts)
		if first, last := starts[1].Sub(starts[0]), starts[n-1].Sub(starts[n-2]); first != firstBackoff || last != maxBackoff {
			t.Errorf("waited %s at first and %s at last", first, last)
		}
	})
}

func TestIdleActorsAreBoundedInNumber(t *testing.T) {
	eachWeight(t, func(t *testing.T, kind string) {
		h := seeded.New(1)
		tree := Start(h, zap.NewNop())
		for i := range 5 * sweepAfterSpawns {
			var ref *mail.Ref
			ref = childOf(kind, tree.Groups, fmt.Sprint(i), func() { ref.AllowPassivation(true) })
			ref.Activate()
			h.Run(0)
		}
		if active := len(tree.Groups.Children()); active > 2*sweepAfterSpawns+sweepAfterSpawns/4 {
			t.Errorf("%d idle actors are active", active)
		}
		if h.Run(2 * sweepEvery); len(tree.Groups.Children()) > 0 {
			t.Error("idle actors are still active after two sweeps")
		}
	})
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

func TestARetiredSupervisorTakesItsChildrenAlong(t *testing.T) {
	eachWeight(t, func(t *testing.T, kind string) {
		for seed := range uint64(50) {
			h := seeded.New(seed)
			group := Start(h, zap.NewNop()).Groups.Child("group", "", "g", nil)
			refs := []*mail.Ref{childOf(kind, group, "early", func() {}), childOf(kind, group, "late", func() {})}
			refs[0].Activate()
			h.Run(0)
			group.Retire()
			for range seed % 5 {
				h.Step()
			}
			refs[1].Activate()
			h.Run(0)
			for _, ref := range refs {
				ref.Send(&note{do: func() { t.Errorf("seed %d: %s still reads its mail", seed, ref.Name) }})
			}
			h.Run(time.Minute)
		}
	})
}

func TestNoLetterIsLostOrPassedWhileAnActorComesAndGoes(t *testing.T) {
	eachWeight(t, func(t *testing.T, kind string) {
		tree := Start(host.Real{}, zap.NewNop())
		defer tree.Stop()
		ref := childOf(kind, tree.Groups, "q", func() {})
		const letters = 5000
		got, done := 0, make(chan struct{}, letters)
		for i := range letters {
			ref.Send(&note{do: func() {
				if got++; got != i+1 {
					t.Errorf("letter %d came as number %d", i+1, got)
				}
				ref.Passivate()
				done <- struct{}{}
			}})
			if i%2 == 1 {
				<-done
				<-done
			}
		}
		if listed := len(tree.Groups.Children()); listed > 1 {
			t.Errorf("the actor is listed %d times", listed)
		}
	})
}
