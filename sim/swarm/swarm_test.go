package swarm

import (
	"bytes"
	"testing"
)

func TestEverySeedDrawsAValidScenarioOfItsOwn(t *testing.T) {
	for seed := range uint64(500) {
		if _, err := Scenario(seed); err != nil {
			t.Fatalf("%v\n%s", err, Text(seed))
		}
		if !bytes.Equal(Text(seed), Text(seed)) || bytes.Equal(Text(seed), Text(seed+1)) {
			t.Fatalf("seed %d does not decide its scenario", seed)
		}
	}
}
