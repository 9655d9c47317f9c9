// Package report shows a run's result: as a few lines of text, or as a page of charts.
package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"time"

	"actormq/internal/base/printable"
	"actormq/sim"
	"actormq/sim/check"
)

// Text writes a run's verdict and, if it failed, the first violation and how to replay it.
func Text(w io.Writer, r *sim.Result) error {
	var text strings.Builder
	h := r.History
	fmt.Fprintf(&text, "%s, seed %d, %s\n", r.Scenario, r.Seed, where(r))
	fmt.Fprintf(&text, "  %d clients for %s: %d faults, %d logins\n", r.Clients, rounded(h.Calm-h.Began), r.Faults, r.Connections)
	writeCounts(&text, r.Counts)
	fmt.Fprintf(&text, "%s  digest %s\n", strings.ToUpper(string(r.Verdict)), r.Digest)
	writeViolation(&text, r.Violation, r.Replay)
	_, err := io.WriteString(w, printable.Lines(text.String()))
	return err
}

func where(r *sim.Result) string {
	if r.Target == nil {
		return "simulated"
	}
	return "against " + strings.Join(r.Target, " and ")
}

func rounded(d time.Duration) string {
	text := d.Round(time.Second).String()
	switch {
	case d < 10*time.Millisecond:
		return d.Round(100 * time.Microsecond).String()
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	case strings.HasSuffix(text, "h0m0s"):
		return strings.TrimSuffix(text, "0m0s")
	case strings.HasSuffix(text, "m0s"):
		return strings.TrimSuffix(text, "0s")
	}
	return text
}

func writeCounts(text *strings.Builder, counts check.Counts) {
	traffic, violations := counts.Tallies()
	for _, line := range [][]check.Tally{traffic, violations} {
		for _, tally := range line {
			fmt.Fprintf(text, "  %s=%d", tally.Name, *tally.Count)
		}
		text.WriteByte('\n')
	}
}

func writeViolation(text *strings.Builder, v *check.Violation, replay string) {
	if v != nil {
		fmt.Fprintf(text, "\nFirst violation: %s.\n  %s\n\nReplay it with:\n  %s\n", v.What, strings.Join(v.Story, "\n  "), replay)
	}
}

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
}

// Add counts one more seed.
func (s *Sweep) Add(r *sim.Result) {
	if s.Seeds++; s.Seeds == 1 {
		s.Scenario, s.Verdict, s.FailedSeeds = r.Scenario, sim.Pass, []uint64{}
	}
	s.Faults += r.Faults
	s.Counts.Add(r.Counts)
	s.Digest = fmt.Sprintf("%.8x", sha256.Sum256([]byte(s.Digest+r.Digest)))
	if r.Verdict == sim.Fail {
		s.Verdict, s.FailedSeeds, s.FirstFailure = sim.Fail, append(s.FailedSeeds, r.Seed), cmp.Or(s.FirstFailure, r)
	}
}

// Text writes the sweep's verdict, with the first failure.
func (s *Sweep) Text(w io.Writer) error {
	const maxListed = 20
	var text strings.Builder
	fmt.Fprintf(&text, "%s, %d seeds: %d faults\n", s.Scenario, s.Seeds, s.Faults)
	writeCounts(&text, s.Counts)
	fmt.Fprintf(&text, "%s  digest %s\n", strings.ToUpper(string(s.Verdict)), s.Digest)
	if first := s.FirstFailure; first != nil {
		fmt.Fprintf(&text, "\n%d of the seeds failed, first %v\n", len(s.FailedSeeds), s.FailedSeeds[:min(len(s.FailedSeeds), maxListed)])
		writeViolation(&text, first.Violation, first.Replay)
	}
	_, err := io.WriteString(w, printable.Lines(text.String()))
	return err
}
