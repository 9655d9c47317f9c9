package sim

import (
	"slices"
	"strings"
	"testing"

	"actormq/internal/base/rare"
	"actormq/sim/scenario"
	"actormq/sim/swarm"
)

// swarmSeeds is the fixed range that every change must pass.
const swarmSeeds = 300

func sweepSwarm(t *testing.T, nodes swarm.Nodes, seeds uint64) (reached rare.Counts) {
	if err := Sweep(t.Context(), Options{Scenario: nodes.Scenario, Seed: 1}, seeds, func(r *Result) {
		for branch, count := range r.Branches {
			reached[branch] += count
		}
		if v := r.Violation; v != nil {
			t.Errorf("seed %d of the swarm: %s\n%s", r.Seed, v.What, strings.Join(v.Story, "\n"))
		}
	}); err != nil {
		t.Fatal(err)
	}
	return reached
}

func TestTheSwarmPassesAndReachesRareBranches(t *testing.T) {
	if underRace { // a seed has one thread, so more of them would show the detector nothing new
		sweepSwarm(t, swarm.Single, 20)
		return
	}
	seldom := []rare.Branch{rare.FanOutResumed, rare.BranchBusy, rare.OverflowShed, rare.ReplayPaged, rare.ReplayResumed, rare.ReplayPassed}
	for branch, count := range sweepSwarm(t, swarm.Single, swarmSeeds) {
		if count == 0 && !rare.Branch(branch).OfCluster() && !slices.Contains(seldom, rare.Branch(branch)) {
			t.Errorf("no seed reached this: %s", rare.Branch(branch))
		}
	}
}

func TestASwarmSeedAlwaysGivesOneHistory(t *testing.T) {
	last := uint64(1040)
	if underRace {
		last = 1004
	}
	digests := func() (all []string) {
		if err := Sweep(t.Context(), Options{Scenario: swarm.Scenario, Seed: 1001}, last, func(r *Result) { all = append(all, r.Digest) }); err != nil {
			t.Fatal(err)
		}
		return all
	}
	if first, second := digests(), digests(); !slices.Equal(first, second) {
		t.Errorf("got\n%v\nand then\n%v", first, second)
	}
}

func TestAFailureIsShrunkToWhatCausesIt(t *testing.T) {
	text, err := scenario.Text("reconnect-storm")
	if err != nil {
		t.Fatal(err)
	}
	tamper := replacing("xyzabc", "xyZabc")
	failed := run(t, Options{Scenario: Always(load(t, "reconnect-storm")), Seed: 1, tamper: tamper})
	shrunk, err := shrink(t.Context(), text, failed, tamper)
	if err != nil {
		t.Fatal(err)
	}
	small, err := scenario.Parse("small", []byte(shrunk.Text))
	if err != nil {
		t.Fatal(err)
	}
	again := run(t, Options{Scenario: Always(small), Seed: shrunk.Seed, tamper: tamper})
	if again.Verdict != Fail || again.Violation.Rule != failed.Violation.Rule || again.Clients > 2 || len(small.Faults) > 0 {
		t.Errorf("got %s with %d clients from\n%s", again.Verdict, again.Clients, shrunk.Text)
	}
}

func BenchmarkSwarmSeed(b *testing.B) {
	b.ReportAllocs()
	for options := (Options{Scenario: swarm.Scenario}); b.Loop(); options.Seed++ {
		run(b, options)
	}
}
