package layout

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"actormq/persistence"
)

// world is a layout whose shards do at once what it says.
type world struct {
	*testing.T
	*Layout
	zones         map[string]string
	down, drained []string
	moves         int
}

func newWorld(t *testing.T, replicas int, zones ...string) *world {
	w := &world{T: t, zones: map[string]string{}}
	var nodes []Node
	for i, zone := range zones {
		nodes = append(nodes, Node{Name: fmt.Sprintf("n%02d", i), Address: fmt.Sprint("h:", i), Zone: zone})
		w.zones[nodes[i].Name] = zone
	}
	w.Layout = New(nodes, 16, replicas, 1, "")
	w.settle()
	return w
}

func unzoned(nodes int) []string { return make([]string, nodes) }

func (w *world) facts() *Facts {
	f := &Facts{Nodes: map[string]NodeFacts{}}
	for _, name := range without(w.Names(), w.down...) {
		f.Nodes[name] = NodeFacts{Zone: w.zones[name], Format: 1, Drained: slices.Contains(w.drained, name), Address: "its:1"}
	}
	for _, p := range w.Shards {
		var facts ShardFacts
		if up := without(slices.Clone(p.Homes), w.down...); 2*len(up) > len(p.Homes) {
			facts = ShardFacts{Leader: up[0], Placed: w.Version, Handover: w.Move.Number, Cleared: w.Move.Number, Logs: map[string]Log{}}
			for _, node := range up {
				facts.Logs[node] = Log{Handover: w.Move.Number}
			}
		}
		f.Shards = append(f.Shards, facts)
	}
	return f
}

func (w *world) edit(edit func(*Layout, *Facts) error) (err error) {
	w.Helper()
	f, before := w.facts(), w.Layout
	if w.Layout, err = w.Next(func(l *Layout) error { return edit(l, f) }); w.Check() != nil {
		w.Fatalf("%+v", w.Layout)
	}
	for shard, p := range w.Shards {
		w.moves += len(without(slices.Clone(p.Homes), before.Shards[shard].Homes...))
	}
	return err
}

func (w *world) settle() {
	w.Helper()
	for range 100 {
		before := w.Layout
		_ = w.edit(func(l *Layout, f *Facts) error { l.Plan(f); return nil })
		if w.Layout == before {
			return
		}
	}
	w.Fatalf("the plan does not end: %+v", w.Layout)
}

func (w *world) add(name, zone string) error {
	w.zones[name] = zone
	return w.edit(func(l *Layout, f *Facts) error { return l.Add(name, name+":1", f) })
}

func (w *world) remove(name string) error {
	return w.edit(func(l *Layout, f *Facts) error { return l.Remove(name, f) })
}

func (w *world) refused(err error, words string) {
	w.Helper()
	if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), words) {
		w.Fatalf("got %v, want a refusal that says %q", err, words)
	}
}

func (w *world) spread(count func(node string) int) int {
	var counts []int
	for _, name := range w.Names() {
		counts = append(counts, count(name))
	}
	return slices.Max(counts) - slices.Min(counts)
}

func (w *world) firsts(node string) (shards int) {
	for _, p := range w.Shards[1:] {
		if p.Homes[0] == node {
			shards++
		}
	}
	return shards
}

func TestEachNewNodeTakesItsShareAndNothingElseMoves(t *testing.T) {
	w := newWorld(t, 3, unzoned(3)...)
	for nodes := 4; nodes <= 15; nodes++ {
		name := fmt.Sprint("x", nodes)
		w.moves = 0
		_ = w.add(name, "")
		if w.settle(); w.spread(w.load) > 1 || w.spread(w.firsts) > 2 || w.moves > w.load(name)+2 {
			t.Fatalf("with %d nodes, after %d moves: %+v", nodes, w.moves, w.Shards)
		}
	}
}

func TestEveryShardIsInAsManyZonesAsThereAreWhateverComesAndGoes(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		zone := func() string { return string(rune('a' + random.IntN(4))) }
		w := newWorld(t, []int{3, 5}[seed%2], zone(), zone(), zone())
		for step := range 12 {
			if names := w.Names(); len(names) > 3 && random.IntN(3) == 0 {
				_ = w.remove(names[random.IntN(len(names))])
			} else {
				_ = w.add(fmt.Sprint("x", step), zone())
			}
			w.settle()
			zonesOf := func(nodes []string) int {
				zones := map[string]bool{}
				for _, node := range nodes {
					zones[w.zones[node]] = true
				}
				return len(zones)
			}
			for shard, p := range w.Shards {
				if !w.AtRest() || len(p.Homes) != min(w.Replicas, len(w.Nodes)) || zonesOf(p.Homes) != min(len(p.Homes), zonesOf(w.Names())) {
					t.Fatalf("seed %d, step %d: shard %d is on %v, of %+v", seed, step, shard, p.Homes, w.Nodes)
				}
			}
		}
	}
}

func TestARemovalThatWouldCostAMajorityIsRefusedWithTheReason(t *testing.T) {
	w := newWorld(t, 3, unzoned(3)...)
	w.drained = []string{"n02"}
	w.refused(w.remove("n01"), "down or drained: n02")
	w.refused(w.add("n01", ""), "is up at its:1")
	w.down, w.drained = []string{"n02"}, nil
	w.refused(w.remove("n01"), "without n01, shard 0 would have no majority, while these are down or drained: n02")
	w.down = []string{"n01", "n02"}
	w.refused(w.remove("n02"), "shard 0 has no leader")
	w.down = []string{"n02", "x"}
	_ = w.add("x", "")
	w.refused(w.remove("n02"), "no node can take shard 0 from n02, while these are down or drained: x")
	if err := errors.Join(w.remove("x"), w.remove("n02"), w.remove("n02")); err != nil {
		t.Fatal(err)
	}
	w.refused(w.remove("n01"), "still being removed")
	w.settle()
	_ = w.remove("n01")
	w.settle()
	w.refused(w.remove("n00"), "the last node")
	if again, mistyped := w.remove("n01"), w.remove("N01"); again != nil || !errors.Is(mistyped, ErrUnknown) {
		t.Fatal(again, mistyped)
	}
}

func TestANodeMayStopOnlyIfEachOfItsShardsKeepsAMajority(t *testing.T) {
	for _, c := range []struct {
		nodes, replicas, lacking int
		refusal                  string
	}{{3, 3, 0, ""}, {3, 3, 1, "catching up: n01"}, {2, 3, 0, "fewer than three"}, {5, 5, 1, ""}, {5, 5, 2, "no majority"}, {5, 3, 1, "no majority"}} {
		w := newWorld(t, c.replicas, unzoned(c.nodes)...)
		err := w.CheckStop("n00", func(node string, _ Shard) bool { return !slices.Contains(w.Names()[1:1+c.lacking], node) })
		if c.refusal != "" {
			w.refused(err, c.refusal)
		} else if err != nil {
			t.Fatal(c, err)
		}
	}
}

func TestANumberIsUsedAgainOnlyAfterAllOthers(t *testing.T) {
	w := newWorld(t, 3, unzoned(3)...)
	w.down = []string{"x"}
	for i := range MaxNodes {
		_ = w.add("x", "")
		if got, want := w.Node("x").Number, 4+i%(MaxNodes-3); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
		_ = w.remove("x")
		w.settle()
	}
}

func TestAPinnedShardStaysWithItsLeaderUntilThatIsRemoved(t *testing.T) {
	w := newWorld(t, 3, unzoned(3)...)
	for shard := range Shard(12) {
		_ = w.edit(func(l *Layout, _ *Facts) error { return l.Pin(1+shard, "n02") })
	}
	for i := range 5 {
		_ = w.add(fmt.Sprint("x", i), "")
	}
	if w.settle(); w.firsts("n02") < 12 {
		t.Fatalf("%+v", w.Shards)
	}
	_ = w.remove("n02")
	if w.settle(); slices.ContainsFunc(w.Shards, func(p Placement) bool { return p.Pinned }) {
		t.Fatalf("%+v", w.Shards)
	}
}

func TestAMovedGroupIsFoundUnderItsAliasAndNoOtherID(t *testing.T) {
	w, random := newWorld(t, 3, unzoned(3)...), rand.New(rand.NewPCG(1, 1))
	move := func(group persistence.GroupID, to Shard) error {
		return w.edit(func(l *Layout, _ *Facts) error { return l.MoveGroup(group, to) })
	}
	for range 200 {
		group, to := persistence.GroupID(1+random.IntN(20)), Shard(1+random.IntN(16))
		former := w.StoredAs(group)
		if err := errors.Join(move(group, to), move(group, to)); err != nil {
			t.Fatal(err)
		} else if w.Move.Number != 0 {
			w.refused(move(group+1, to), "one at a time")
		}
		w.settle()
		found, inUse := w.GroupStoredAs(w.StoredAs(group))
		if _, stillUsed := w.GroupStoredAs(former); w.ShardOf(group) != to || !inUse || found != group || stillUsed != (former == w.StoredAs(group)) {
			t.Fatalf("group %d, to shard %d: %v", group, to, w.Aliases)
		}
	}
	for _, none := range []Shard{0, 17, -1} {
		if err := move(1, none); !errors.Is(err, ErrUnknown) {
			t.Fatal(none, err)
		}
	}
}

func TestDeletedGroupsGiveUpTheirAliasesOnlyOnceThereIsNoRoom(t *testing.T) {
	l := newWorld(t, 3, unzoned(3)...).Layout
	for group := range persistence.GroupID(maxAliases) {
		if l.ForgetDeleted(func(persistence.GroupID) bool { return false }); len(l.Aliases) != int(group) {
			t.Fatalf("%d of %d are left", len(l.Aliases), group)
		}
		l.storeAs(1+group, firstAlias+group)
	}
	if l.ForgetDeleted(func(group persistence.GroupID) bool { return group <= 10 }); len(l.Aliases) != 10 {
		t.Fatalf("%d are left", len(l.Aliases))
	}
}
