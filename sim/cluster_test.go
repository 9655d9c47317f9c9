package sim

import (
	"runtime"
	"slices"
	"testing"

	"actormq/internal/base/rare"
	"actormq/sim/scenario"
	"actormq/sim/swarm"
)

func TestTheSwarmPassesOnClustersAndReachesTheirRareBranches(t *testing.T) {
	if underRace {
		sweepSwarm(t, swarm.Mixed, 4)
		return
	}
	seldom := []rare.Branch{rare.LogDiscarded, rare.DoubtGivenUp, rare.ElectionForced, rare.VoteWithheld}
	for branch, count := range sweepSwarm(t, swarm.Mixed, 60) {
		if count == 0 && rare.Branch(branch).OfCluster() && !rare.Branch(branch).OfChange() && !slices.Contains(seldom, rare.Branch(branch)) {
			t.Errorf("no seed reached this: %s", rare.Branch(branch))
		}
	}
}

func TestTheSwarmPassesWhileAnOperatorChangesTheCluster(t *testing.T) {
	if underRace {
		sweepSwarm(t, swarm.Changing, 2)
		return
	}
	reached := sweepSwarm(t, swarm.Changing, 30)
	for _, branch := range []rare.Branch{rare.MemberRemoved, rare.Vacated, rare.MoveBegun, rare.GroupReleased} {
		if reached[branch] == 0 {
			t.Errorf("no seed reached this: %s", branch)
		}
	}
}

func TestFifteenNodesOutliveAZoneAndTheirChanges(t *testing.T) {
	if !underRace { // it would show the detector nothing that three nodes do not
		sweepFile(t, "fifteen-nodes.yaml", 1)
	}
}

func TestAClusterSeedGivesOneHistoryOnOneCoreAndOnTwo(t *testing.T) {
	digests := func(cores int) (all []string) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		for _, nodes := range []swarm.Nodes{swarm.Mixed, swarm.Changing} {
			if err := Sweep(t.Context(), Options{Scenario: nodes.Scenario, Seed: 1}, 2, func(r *Result) { all = append(all, r.Digest) }); err != nil {
				t.Fatal(err)
			}
		}
		return all
	}
	if one, two := digests(1), digests(2); !slices.Equal(one, two) {
		t.Errorf("got %v, and then %v", one, two)
	}
}

func TestAClustersFailureIsShrunk(t *testing.T) {
	const text = `
duration: 1s
nodes: 3
shards: 1
groups: [{backends: [{name: till, protocol: stomp, publish: [{queue: orders, every: 20ms}], subscribe: [{queue: orders}]}]}]
faults: [{kind: partition, at: 500ms, for: 100ms}]
`
	whole, err := scenario.Parse("whole", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	tamper := replacing("xyzabc", "xyZabc")
	shrunk, err := shrink(t.Context(), []byte(text), run(t, Options{Scenario: Always(whole), Seed: 1, tamper: tamper}), tamper)
	if err != nil {
		t.Fatal(err)
	}
	small, err := scenario.Parse("small", []byte(shrunk.Text))
	if err != nil {
		t.Fatal(err)
	}
	if again := run(t, Options{Scenario: Always(small), Seed: shrunk.Seed, tamper: tamper}); again.Verdict != Fail || len(small.Faults) > 0 {
		t.Errorf("got %s from\n%s", again.Verdict, shrunk.Text)
	}
}

func BenchmarkClusterSeed(b *testing.B) {
	b.ReportAllocs()
	for options := (Options{Scenario: swarm.Mixed.Scenario}); b.Loop(); options.Seed++ {
		run(b, options)
	}
}
