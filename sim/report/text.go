// Package report shows a run's result: as a few lines of text, or as a page of charts.
package report

import (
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
	writeWarnings(&text, r.Warnings)
	writeViolation(&text, r)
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

func writeWarnings(text *strings.Builder, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintf(text, "Warning: %s.\n", warning)
	}
}

func writeViolation(text *strings.Builder, r *sim.Result) {
	v := r.Violation
	if v == nil {
		return
	}
	fmt.Fprintf(text, "\nFirst violation: %s.\n  %s\n", v.What, strings.Join(v.Story, "\n  "))
	if r.Shrunk != nil {
		fmt.Fprintf(text, "\nThis smaller scenario breaks the same promise, with --seed %d:\n\n%s", r.Shrunk.Seed, r.Shrunk.Text)
	}
	fmt.Fprintf(text, "\nReplay it with:\n  %s\n", r.Replay)
}
