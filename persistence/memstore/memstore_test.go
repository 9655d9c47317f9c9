package memstore_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"actormq/internal/base/host"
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

func TestCapacityIsKeptAsOnADisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const mib = 1 << 20
		store := memstore.New(storetest.BubbleHost{})
		store.SetCapacity(5 * mib)
		h := storetest.Open(t, store, 1)
		ask := func(bytes int64, want error) {
			t.Helper()
			if err := store.RoomFor(bytes); !errors.Is(err, want) {
				t.Fatalf("room for %d bytes: %v, want %v", bytes, err, want)
			}
		}
		ask(3*mib, persistence.ErrFull)
		ask(2*mib, nil)
		ask(2*mib, persistence.ErrFull)
		<-time.After(time.Second)
		ask(2*mib, nil)
		for key := range byte(6) {
			storetest.Commit(t, h, persistence.Batch{{Key: []byte{key}, Value: make([]byte, mib-2)}})
		}
		ask(0, persistence.ErrFull)
		ask(-mib/2, persistence.ErrFull)
		ask(-mib, nil)
		storetest.Commit(t, h, storetest.Batch("\x00", "\x01"))
		ask(mib, persistence.ErrFull)
		ask(mib/2, nil)
		if _, err := storetest.Try(h, persistence.Batch{{Key: []byte("k"), Value: make([]byte, mib)}}); !errors.Is(err, persistence.ErrFull) {
			t.Fatalf("a batch that does not fit: %v", err)
		}
	})
}

func TestDamagedRecordCanOnlyBeDeleted(t *testing.T) {
	store := memstore.New(host.Real{})
	h := storetest.Open(t, store, 1)
	storetest.Commit(t, h, storetest.Batch("a=1", "b=2", "c=3"))
	store.Damage(1, []byte("b"))
	_, getErr := h.Get([]byte("b"))
	if _, err := h.Scan(persistence.Range{}); !errors.Is(err, persistence.ErrDamaged) || !errors.Is(getErr, persistence.ErrDamaged) {
		t.Fatalf("a scan: %v; a get: %v", err, getErr)
	}
	if page, err := h.Scan(persistence.Range{PastDamage: true}); err != nil || len(page) != 3 || page[1].Value != nil {
		t.Fatalf("a scan past the damage: %q, %v", page, err)
	}
	storetest.Commit(t, h, storetest.Batch("b"))
	storetest.Expect(t, h, storetest.Model{"a": []byte("1"), "c": []byte("3")})
}
