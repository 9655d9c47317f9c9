package memstore_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"actormq/internal/host"
	"actormq/persistence"
	"actormq/persistence/memstore"
	"actormq/persistence/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(*testing.T) func() persistence.Store {
		state := memstore.NewState()
		return func() persistence.Store { return memstore.Open(host.Real{}, state) }
	})
}

func TestHeldSyncIsNeitherConfirmedNorVisible(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memstore.New(storetest.BubbleHost{})
		h := storetest.Open(t, store, 1)
		store.HoldSyncs()
		done := make(chan error, 1)
		h.Submit(storetest.Batch("k=v"), func(_ persistence.Index, err error) { done <- err })
		synctest.Wait()
		if len(done) > 0 || !store.Held() {
			t.Fatal("the sync was not held")
		}
		storetest.Expect(t, h, storetest.Model{})
		store.ReleaseSyncs()
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		storetest.Expect(t, h, storetest.Model{"k": []byte("v")})
	})
}

func TestOnlyWaitersCauseSyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memstore.New(storetest.BubbleHost{})
		h := storetest.Open(t, store, 1)
		for range 100 {
			h.Submit(storetest.Batch("k"), nil)
			<-time.After(3 * time.Millisecond)
			storetest.Commit(t, h, storetest.Batch("k=v"))
			if err := storetest.Barrier(h); err != nil {
				t.Fatal(err)
			}
		}
		if store.Syncs() != 100 {
			t.Fatalf("100 confirmed writes took %d syncs", store.Syncs())
		}
		h.Submit(storetest.Batch("k"), nil)
		<-time.After(10 * time.Millisecond)
		storetest.Expect(t, h, storetest.Model{})
	})
}

func TestNothingIsConfirmedAfterAFailedSync(t *testing.T) {
	store, broken := memstore.New(host.Real{}), errors.New("input/output error")
	h := storetest.Open(t, store, 1)
	storetest.Commit(t, h, storetest.Batch("kept=1"))
	store.FailSyncs(broken)
	_, first := storetest.Try(h, storetest.Batch("lost=1"))
	store.FailSyncs(nil)
	_, later := storetest.Try(storetest.Open(t, store, 2), storetest.Batch("lost=2"))
	for i, err := range []error{first, later, storetest.Barrier(h), store.Close()} {
		if !errors.Is(err, broken) {
			t.Errorf("outcome %d: %v", i, err)
		}
	}
	storetest.Expect(t, storetest.Open(t, store.Crash(), 1), storetest.Model{"kept": []byte("1")})
}
