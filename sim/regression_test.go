package sim

import "testing"

// Each test here is a bug that the simulator found. A seed would stop meeting it at the next
// change of timing, so each has a scenario that meets it in most seeds.

func TestAPowerCutRepeatsNothingToAQoS0Subscription(t *testing.T) {
	sweepFile(t, "qos0-subscription.yaml", 4)
}

func TestNoSuccessorOvertakesAHeldCommit(t *testing.T) { sweepFile(t, "held-commits.yaml", 2) }
