package bench

import (
	"io"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// BenchmarkTraceCost runs qos1 on two builds of the broker, of which one has no trace. It reports the medians of rounds that alternate.
// The runs are short, since a shared machine changes its pace from one minute to the next.
func BenchmarkTraceCost(b *testing.B) {
	build := func(linkerFlags string) string {
		binary := filepath.Join(b.TempDir(), "broker")
		if out, err := exec.CommandContext(b.Context(), "go", "build", "-ldflags", linkerFlags, "-o", binary, "actormq/cmd/broker").CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
		return binary
	}
	run := func(binary string) Figures {
		results, err := Run(b.Context(), Options{
			Binary: binary, Brokers: []string{Self}, Workloads: []string{"qos1"}, Runs: 1, Port: 24000, Scale: 1,
			Warmup: time.Second, Measure: time.Second, Progress: io.Discard,
		})
		if err != nil || results[0].Failed() {
			b.Fatal(results, err)
		}
		return results[0].Figures
	}
	traced, untraced := build(""), build("-X actormq/actors.untraced=yes")
	var ratios []Figures
	for b.Loop() {
		with, without, withoutAgain, withAgain := run(traced), run(untraced), run(untraced), run(traced)
		ratio := Figures{}
		for _, name := range []string{"per_s", "cpu_us"} {
			ratio[name] = (with[name] + withAgain[name]) / (without[name] + withoutAgain[name])
		}
		ratios = append(ratios, ratio)
	}
	medians := combine(ratios)
	b.ReportMetric(medians["per_s"], "rate-traced/untraced")
	b.ReportMetric(medians["cpu_us"], "cpu-traced/untraced")
}
