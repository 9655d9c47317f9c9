package sim

import "testing"

// Each test here is a bug that the simulator found. A seed would stop meeting it at the next
// change of timing, so each has a scenario that meets it in most seeds.

func sweepFile(t *testing.T, file string, seeds uint64) {
	t.Helper()
	options := Options{Scenario: load(t, "testdata/"+file), Seed: 1}
	if err := Sweep(t.Context(), options, seeds, func(r *Result) { mustPass(t, r) }); err != nil {
		t.Fatal(err)
	}
}

func TestAPowerCutRepeatsNothingToAQoS0Subscription(t *testing.T) {
	sweepFile(t, "qos0-subscription.yaml", 4)
}
