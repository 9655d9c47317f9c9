package swarm

import (
	"bytes"
	"testing"
)

func TestEverySeedDrawsAValidScenarioOfItsOwn(t *testing.T) {
	for seed := range uint64(500) {
		n := []Nodes{Single, Single, Mixed, Changing}[seed%4]
		if _, err := n.Scenario(seed); err != nil {
			t.Fatalf("%v\n%s", err, n.Text(seed))
		}
		if !bytes.Equal(n.Text(seed), n.Text(seed)) || bytes.Equal(n.Text(seed), n.Text(seed+1)) {
			t.Fatalf("seed %d does not decide its scenario", seed)
		}
	}
}
