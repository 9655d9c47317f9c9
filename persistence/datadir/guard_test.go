package datadir_test

import (
	"errors"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"actormq/internal/base/host"
	"actormq/persistence"
	"actormq/persistence/datadir"
	"actormq/persistence/keys"
	"actormq/persistence/storetest"
)

const bodyBytes = 4000

// fillUp sends messages to a box as a broker would, until Room says no, and returns how many.
func fillUp(t *testing.T, store *datadir.Store, box uint64) (n uint64) {
	h := storetest.Open(t, store, 1)
	for ; store.Room() == nil; n += 100 {
		storetest.Commit(t, h, messages(box, n, n+100, bodyBytes))
	}
	if err := store.Room(); err != nil && !errors.Is(err, persistence.ErrFull) {
		t.Fatal(err)
	}
	return n
}

// drain reads and deletes a box's n messages.
func drain(t *testing.T, store *datadir.Store, box, n uint64) {
	h := storetest.Open(t, store, 1)
	for next := uint64(0); next < n; {
		page, err := h.Scan(persistence.Range{Prefix: keys.Of(keys.Message, box), From: keys.Of(keys.Message, box, next), Limit: 100})
		must(t, err)
		got, want := storetest.Model{}, storetest.Model{}
		got.Apply(page)
		if want.Apply(messages(box, next, next+100, bodyBytes)); !got.Equal(want) {
			t.Fatalf("the messages from %d on are not as they were stored", next)
		}
		storetest.Commit(t, h, messages(box, next, next+100, 0))
		next += 100
	}
}

func TestLimitWarnsThenHoldsThenResumes(t *testing.T) {
	t.Parallel()
	const limit = 64 << 20
	core, logs := observer.New(zap.InfoLevel)
	store := open(t, t.TempDir(), datadir.Options{Logger: zap.New(core), Guard: datadir.Guard{MaxBytes: limit}})
	n := fillUp(t, store, 1)
	if n*bodyBytes < limit/2 || n*bodyBytes > limit {
		t.Fatalf("a limit of %d let %d bytes in", limit, n*bodyBytes)
	}
	for _, alarm := range []datadir.Alarm{datadir.AlarmWarning, datadir.AlarmCritical, datadir.AlarmFull} {
		storetest.Eventually(t, "the log has the alarm "+alarm.String(), func() bool { return logs.FilterField(zap.Stringer("alarm", alarm)).Len() > 0 })
	}
	drain(t, store, 1, n)
	storetest.Eventually(t, "the space is back", func() bool { return store.Room() == nil && store.Stats().AllocatedBytes < limit/2 })
}

func TestMinFreeKeepsMessagesOutButNotDeletes(t *testing.T) {
	t.Parallel()
	store := open(t, t.TempDir(), datadir.Options{Guard: datadir.Guard{MinFreeBytes: 1 << 60, MaxBytes: 512 << 20}})
	if err := store.Room(); !errors.Is(err, persistence.ErrFull) || store.Stats().Alarm != datadir.AlarmFull {
		t.Fatalf("room: %v", err)
	}
	storetest.Commit(t, storetest.Open(t, store, 1), storetest.Batch("acknowledged"))
}

func TestRoomForALargeBatchCountsItAndThoseAllowedBefore(t *testing.T) {
	t.Parallel()
	store := open(t, t.TempDir(), datadir.Options{Host: frozen{}, Guard: datadir.Guard{MaxBytes: 64 << 20}})
	for _, ask := range []struct {
		bytes int64
		want  error
	}{{60 << 20, persistence.ErrFull}, {30 << 20, nil}, {30 << 20, persistence.ErrFull}, {1000, nil}, {0, nil}} {
		if err := store.RoomFor(ask.bytes); !errors.Is(err, ask.want) {
			t.Fatalf("room for %d bytes: %v, want %v", ask.bytes, err, ask.want)
		}
	}
}

// frozen is a host whose clock stands still.
type frozen struct{ host.Real }

func (frozen) Now() time.Time { return time.Unix(1e9, 0) }

func TestOverdraftIsGrantedOnAFullDiskUntilItIsUsed(t *testing.T) {
	t.Parallel()
	const limit, overdraft = 64 << 20, 4 << 20
	store := open(t, t.TempDir(), datadir.Options{Guard: datadir.Guard{MaxBytes: limit}})
	fillUp(t, store, 1)
	h, n := storetest.Open(t, store, 1), uint64(0)
	for ; store.RoomFor(-overdraft) == nil && n*bodyBytes < limit; n += 10 {
		storetest.Commit(t, h, messages(2, n, n+10, bodyBytes))
	}
	if n*bodyBytes < overdraft/2 || n*bodyBytes > limit/2 {
		t.Fatalf("an overdraft of %d let %d bytes in", overdraft, n*bodyBytes)
	}
}
