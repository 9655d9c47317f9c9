package journal_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/faultdisk"
	"actormq/persistence/journal"
	"actormq/persistence/keys"
	"actormq/persistence/memstore"
	"actormq/persistence/storetest"
)

// stuckState keeps checkpoints waiting until its channel is closed, and then ends them with err.
type stuckState struct {
	*memstore.State
	free chan struct{}
	err  error
}

func (s *stuckState) Apply(writes []commit.Write, mark commit.Mark) error {
	if <-s.free; s.err != nil {
		return s.err
	}
	return s.State.Apply(writes, mark)
}

func TestSlowCheckpointsHoldUpOnlyTheGroupThatWritesMost(t *testing.T) {
	const batches = 200
	for name, outcome := range map[string]error{"they end": nil, "they fail": errors.New("input/output error")} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				state := &stuckState{State: memstore.NewState(), free: make(chan struct{}), err: outcome}
				store, err := journal.Open(faultdisk.New(1, 256<<10), state, commit.Options{Host: storetest.BubbleHost{}})
				if err != nil {
					t.Fatal(err)
				}
				flood, quiet, model := storetest.Open(t, store, 1), storetest.Open(t, store, 2), storetest.Model{}
				var answered atomic.Int64
				for i := range uint64(batches) {
					batch := persistence.Batch{{Key: keys.Of(keys.Message, i, 0), Value: storetest.Noise(i, 10_000)}}
					model.Apply(batch)
					flood.Submit(batch, func(persistence.Index, error) { answered.Add(1) })
					synctest.Wait()
				}
				held := answered.Load()
				for range 25 {
					storetest.Commit(t, quiet, storetest.Batch("k=v"))
				}
				if synctest.Wait(); held == batches || answered.Load() != held {
					t.Fatalf("of the flood's %d batches, %d and then %d were answered", batches, held, answered.Load())
				}

				close(state.free)
				if err := storetest.Barrier(flood); !errors.Is(err, outcome) || answered.Load() != batches {
					t.Fatalf("%d batches were answered, and a barrier with %v", answered.Load(), err)
				}
				if outcome == nil {
					storetest.Expect(t, flood, model)
				}
				if err := store.Close(); !errors.Is(err, outcome) {
					t.Fatal(err)
				}
			})
		})
	}
}
