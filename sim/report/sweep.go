package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"actormq/internal/base/printable"
	"actormq/internal/base/rare"
	"actormq/sim"
	"actormq/sim/check"
)

// Sweep sums the results of many seeds.
type Sweep struct {
	Scenario string `json:"scenario"`
	Seeds    int    `json:"seeds"`
	Faults   int    `json:"faults"`
	check.Counts
	// Digest covers every seed's, in order.
	Digest       string      `json:"digest"`
	Verdict      sim.Verdict `json:"verdict"`
	FailedSeeds  []uint64    `json:"failed_seeds"`
	FirstFailure *sim.Result `json:"first_failure,omitempty"`
	// Failures has the first seed of each kind of violation.
	Failures []Failure `json:"failures,omitempty"`
	// Warnings are those that every seed gave.
	Warnings []string `json:"warnings,omitempty"`
	// Branches counts the passes through each of the broker's rare branches, in a simulation.
	Branches map[string]int64 `json:"branches,omitempty"`
}

// Failure is one kind of violation in a sweep.
type Failure struct {
	Seeds     int    `json:"seeds"`
	FirstSeed uint64 `json:"first_seed"`
	What      string `json:"what"` // in that seed

	rule string
}

// Add counts one more seed.
func (s *Sweep) Add(r *sim.Result) {
	if s.Seeds++; s.Seeds == 1 {
		s.Scenario, s.Verdict, s.FailedSeeds, s.Warnings = r.Scenario, sim.Pass, []uint64{}, slices.Clone(r.Warnings)
	}
	s.Warnings = slices.DeleteFunc(s.Warnings, func(warning string) bool { return !slices.Contains(r.Warnings, warning) })
	if s.Faults += r.Faults; r.Branches != nil {
		s.addBranches(r.Branches)
	}
	s.Counts.Add(r.Counts)
	s.Digest = fmt.Sprintf("%.8x", sha256.Sum256([]byte(s.Digest+r.Digest)))
	if r.Verdict == sim.Fail {
		s.Verdict, s.FailedSeeds, s.FirstFailure = sim.Fail, append(s.FailedSeeds, r.Seed), cmp.Or(s.FirstFailure, r)
		i := slices.IndexFunc(s.Failures, func(f Failure) bool { return f.rule == r.Violation.Rule })
		if i < 0 {
			i, s.Failures = len(s.Failures), append(s.Failures, Failure{FirstSeed: r.Seed, What: r.Violation.What, rule: r.Violation.Rule})
		}
		s.Failures[i].Seeds++
	}
}

func (s *Sweep) addBranches(counts *rare.Counts) {
	ofCluster, changed := counts[rare.Campaigned] > 0, counts[rare.MemberRemoved]+counts[rare.MoveBegun] > 0
	if s.Branches == nil {
		s.Branches = make(map[string]int64)
	}
	for branch, count := range counts {
		if branch := rare.Branch(branch); (ofCluster || !branch.OfCluster()) && (changed || !branch.OfChange()) {
			s.Branches[branch.String()] += count
		}
	}
}

func (s *Sweep) writeBranches(text *strings.Builder) {
	if s.Branches == nil {
		return
	}
	var never []string
	text.WriteString("Rare branches reached:\n")
	for _, branch := range slices.Sorted(maps.Keys(s.Branches)) {
		if s.Branches[branch] == 0 {
			never = append(never, branch)
		} else {
			fmt.Fprintf(text, "%10d  %s\n", s.Branches[branch], branch)
		}
	}
	if never != nil {
		fmt.Fprintf(text, "Never reached: %s.\n", strings.Join(never, "; "))
	}
}

// Text writes the sweep's verdict, with the first failure.
func (s *Sweep) Text(w io.Writer) error {
	const maxListed = 20
	var text strings.Builder
	fmt.Fprintf(&text, "%s, %d seeds: %d faults\n", s.Scenario, s.Seeds, s.Faults)
	s.writeBranches(&text)
	writeCounts(&text, s.Counts)
	fmt.Fprintf(&text, "%s  digest %s\n", strings.ToUpper(string(s.Verdict)), s.Digest)
	writeWarnings(&text, s.Warnings)
	if first := s.FirstFailure; first != nil {
		fmt.Fprintf(&text, "\n%d of the seeds failed, first %v\n", len(s.FailedSeeds), s.FailedSeeds[:min(len(s.FailedSeeds), maxListed)])
		for _, f := range s.Failures {
			fmt.Fprintf(&text, "  %d as seed %d: %.300s\n", f.Seeds, f.FirstSeed, f.What)
		}
		writeViolation(&text, first)
	}
	_, err := io.WriteString(w, printable.Lines(text.String()))
	return err
}
