package trace

import (
	"testing"

	"actormq/internal/base/message"
)

func TestARunTakesOnlyItsProducersNextMessage(t *testing.T) {
	id := func(run, producer, sequence uint64) message.ID {
		return message.ID{Run: run, Producer: producer, Sequence: sequence}
	}
	run := Run{id(1, 2, 3), 1}
	if run.Extend(Run{id(1, 2, 3), 1}) || run.Extend(Run{id(1, 2, 5), 1}) || run.Extend(Run{id(1, 9, 4), 1}) || run.Extend(Run{id(9, 2, 4), 1}) || !run.Extend(Run{id(1, 2, 4), 1}) || run.Count != 2 {
		t.Errorf("got %+v", run)
	}
}

func TestRunsAreToldAsTheirLatestSteps(t *testing.T) {
	trace, _ := open(256 << 20)
	trace.Unconfirmed(10, []Run{{message.ID{Sequence: 1}, 5}}, 1, "a")
	trace.Unconfirmed(20, []Run{{message.ID{Sequence: 6}, MaxCopies - 2}}, 1, "a")
	s := trace.Snapshot(30, func(read func()) { read() })
	if len(s.Unconfirmed) != MaxCopies || s.Since != 11 {
		t.Fatalf("got %d steps, since %d", len(s.Unconfirmed), s.Since)
	}
	for i, step := range s.Unconfirmed {
		if step.Event.ID.Sequence != uint64(i+4) || (step.At == 10) != (i < 2) {
			t.Fatalf("step %d is %+v", i, step)
		}
	}
}
