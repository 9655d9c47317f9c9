package datadir_test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"actormq/persistence"
	"actormq/persistence/datadir"
	"actormq/persistence/keys"
	"actormq/persistence/storetest"
)

const (
	victimVariable = "DATADIR_TEST_VICTIM"
	// A step sends stepMessages, and consumes all but one of those sent stepsBehind earlier.
	stepMessages = 50
	stepsBehind  = 100
)

var stepKey = keys.Of(keys.Totals, 1)

func stepBatch(step uint64) persistence.Batch {
	batch := messages(1, step*stepMessages, (step+1)*stepMessages, 500+int(step%5)*2500)
	if step >= stepsBehind {
		old := (step - stepsBehind) * stepMessages
		batch = append(batch, messages(1, old+1, old+stepMessages, 0)...)
	}
	return append(batch, persistence.Entry{Key: stepKey, Value: fmt.Append(nil, step+1)})
}

func stepsTaken(t *testing.T, h persistence.Handle) uint64 {
	value, err := h.Get(stepKey)
	must(t, err)
	steps, _ := strconv.ParseUint(string(value), 10, 64) // none at first
	return steps
}

// TestKills kills a process that keeps checkpoints and sweeps busy, again and again.
func TestKills(t *testing.T) {
	if dir := os.Getenv(victimVariable); dir != "" {
		h := storetest.Open(t, open(t, dir, small), 1)
		for step := stepsTaken(t, h); ; step++ {
			storetest.Commit(t, h, stepBatch(step))
			fmt.Println(step + 1) // a broken pipe ends it, should the test die first
		}
	}
	t.Parallel()
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	var confirmed uint64
	for range 5 {
		confirmed = runVictim(t, dir, 20+random.IntN(250), func() {})
		expectNoDamage(t, dir)
	}
	expectSteps(t, dir, confirmed)
}

// runVictim lets a victim take some steps, calls strike and kills it. It returns the last confirmed step.
func runVictim(t *testing.T, dir string, steps int, strike func()) (confirmed uint64) {
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestKills$")
	victim.Env = append(os.Environ(), victimVariable+"="+dir)
	out, err := victim.StdoutPipe()
	must(t, err)
	must(t, victim.Start())
	for lines := bufio.NewScanner(out); lines.Scan(); steps-- {
		if step, err := strconv.ParseUint(lines.Text(), 10, 64); err == nil {
			confirmed = step
		} else if steps >= 0 {
			t.Fatalf("the victim says %q", lines.Text())
		}
		if steps == 0 {
			strike()
			must(t, victim.Process.Kill())
		}
	}
	if err := victim.Wait(); steps >= 0 {
		t.Fatalf("the victim ended by itself: %v", err)
	}
	return confirmed
}

func expectNoDamage(t *testing.T, dir string) {
	report, err := datadir.Verify(dir, nil)
	if must(t, err); len(report.Findings) > 0 {
		t.Fatal(report.Findings[0])
	}
}

func expectSteps(t *testing.T, dir string, confirmed uint64) {
	store, model := open(t, dir, small), storetest.Model{}
	h := storetest.Open(t, store, 1)
	steps := stepsTaken(t, h)
	for step := range steps {
		model.Apply(stepBatch(step))
	}
	if storetest.Expect(t, h, model); steps < confirmed || store.Stats().Damage != "" {
		t.Fatalf("%d steps were confirmed, and %d recovered; damage: %q", confirmed, steps, store.Stats().Damage)
	}
}
