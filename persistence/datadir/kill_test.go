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
	dir, random, model := t.TempDir(), rand.New(rand.NewPCG(1, 1)), storetest.Model{}
	var confirmed uint64
	for range 5 {
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestKills$")
		victim.Env = append(os.Environ(), victimVariable+"="+dir)
		out, err := victim.StdoutPipe()
		must(t, err)
		must(t, victim.Start())
		for lines, left := bufio.NewScanner(out), 20+random.IntN(250); lines.Scan(); left-- {
			if confirmed, err = strconv.ParseUint(lines.Text(), 10, 64); err != nil {
				t.Fatalf("the victim says %q", lines.Text())
			}
			if left == 0 {
				must(t, victim.Process.Kill())
			}
		}
		if err := victim.Wait(); victim.ProcessState.Exited() {
			t.Fatalf("the victim ended by itself: %v", err)
		}
		report, err := datadir.Verify(dir, nil)
		if must(t, err); len(report.Findings) > 0 {
			t.Fatal(report.Findings[0])
		}
	}
	h := storetest.Open(t, open(t, dir, small), 1)
	steps := stepsTaken(t, h)
	for step := range steps {
		model.Apply(stepBatch(step))
	}
	if storetest.Expect(t, h, model); steps < confirmed {
		t.Fatalf("%d steps were confirmed, and %d recovered", confirmed, steps)
	}
}
