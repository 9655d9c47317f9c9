package commit_test

import (
	"slices"
	"testing"
	"testing/synctest"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/storetest"
)

// slowEngine's reads say whose they are, and end when they are let.
type slowEngine struct {
	commit.Engine
	started chan persistence.GroupID
	finish  chan struct{}
}

func (slowEngine) Applied() persistence.Index { return 0 }

func (e slowEngine) Get(group persistence.GroupID, _ []byte) ([]byte, error) {
	e.started <- group
	<-e.finish
	return nil, nil
}

func TestReadsAreBoundedAndGroupsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := slowEngine{started: make(chan persistence.GroupID, 1000), finish: make(chan struct{})}
		store := commit.New(engine, commit.Options{Host: storetest.BubbleHost{}})
		read := func(group persistence.GroupID, times int) {
			h := storetest.Open(t, store, group)
			for range times {
				go func() { _, _ = h.Get(nil) }()
			}
			synctest.Wait()
		}
		if read(1, 100); len(engine.started) != commit.MostReads/2 {
			t.Fatalf("one group has %d reads under way", len(engine.started))
		}
		read(2, 100)
		if read(3, 1); len(engine.started) != commit.MostReads {
			t.Fatalf("%d reads are under way", len(engine.started))
		}
		var order []persistence.GroupID
		for range 201 {
			order = append(order, <-engine.started)
			engine.finish <- struct{}{}
			if synctest.Wait(); len(engine.started) > commit.MostReads {
				t.Fatalf("%d reads are under way", len(engine.started))
			}
		}
		if place := slices.Index(order, 3); place > commit.MostReads+2 {
			t.Fatalf("the quiet group's read came after %d others", place)
		}
	})
}
