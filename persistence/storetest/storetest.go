// Package storetest holds the conformance suite that every persistence.Store passes,
// and helpers for tests that use a store.
package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"actormq/persistence"
	"actormq/persistence/keys"
)

// Disk makes an empty place to store things, and returns a function that opens the store
// in it. The suite closes each store before it opens the next.
type Disk func(t *testing.T) (open func() persistence.Store)

// Run checks the contract of persistence.Store.
func Run(t *testing.T, disk Disk) {
	for name, check := range map[string]func(*fixture){
		"writes apply in order":         writesApplyInOrder,
		"groups are apart":              groupsAreApart,
		"reads match a model":           readsMatchModel,
		"callbacks keep order":          callbacksKeepOrder,
		"a lazy batch commits itself":   lazyBatchCommitsItself,
		"a new epoch fences the old":    newEpochFencesOld,
		"a bad batch ends its handle":   badBatchEndsHandle,
		"a failure is told once":        failureIsToldOnce,
		"close commits and refuses":     closeCommitsAndRefuses,
		"a long batch is seen whole":    longBatchIsSeenWhole,
		"a large value survives":        largeValueSurvives,
		"a flood lets others through":   floodLetsOthersThrough,
		"a queue is read while it runs": queueIsReadWhileItRuns,
	} {
		t.Run(name, func(t *testing.T) {
			f := &fixture{T: t, open: disk(t)}
			f.store = f.open()
			defer func() { f.close() }()
			check(f)
		})
	}
}

type fixture struct {
	*testing.T
	open  func() persistence.Store
	store persistence.Store
}

func (f *fixture) group(id persistence.GroupID) persistence.Handle { return Open(f, f.store, id) }

func (f *fixture) close() {
	if err := f.store.Close(); err != nil {
		f.Errorf("close: %v", err)
	}
}

func (f *fixture) restart() {
	f.close()
	f.store = f.open()
}

func writesApplyInOrder(f *fixture) {
	h := f.group(1)
	first := Commit(f, h, Batch("a=1", "b=1", "a=2", "b", "c", "c=3", "never"))
	Commit(f, h, nil)
	want := Model{"a": []byte("2"), "c": []byte("3")}
	Expect(f, h, want)
	f.restart()
	h = f.group(1)
	Expect(f, h, want)
	if next := Commit(f, h, Batch("a")); next <= first {
		f.Fatalf("index %d follows %d", next, first)
	}
}

func groupsAreApart(f *fixture) {
	ids := []persistence.GroupID{persistence.System, 1, 255, 256, 1<<32 - 1}
	for _, id := range ids {
		Commit(f, f.group(id), Batch(fmt.Sprint("k=", id), fmt.Sprint("\xff=", id)))
	}
	Commit(f, f.group(2), Batch("k"))
	f.restart()
	for _, id := range ids {
		Expect(f, f.group(id), Model{"k": fmt.Append(nil, id), "\xff": fmt.Append(nil, id)})
	}
	Expect(f, f.group(2), Model{})
}

func readsMatchModel(f *fixture) {
	random, model, h := rand.New(rand.NewPCG(1, 2)), Model{}, f.group(7)
	for step := range 300 {
		batch := RandomBatch(random)
		model.Apply(batch)
		Commit(f, h, batch)
		if step%100 == 50 {
			f.restart()
			h = f.group(7)
		}
		for range 4 {
			key := RandomKey(random)
			if got, err := h.Get(key); err != nil || !bytes.Equal(got, model[string(key)]) {
				f.Fatalf("step %d: Get(%q) = %.20q, %v; want %.20q", step, key, got, err, model[string(key)])
			}
			r := persistence.Range{Prefix: key[:random.IntN(len(key)+1)], Limit: random.IntN(6), MaxBytes: random.IntN(3) * 400}
			if random.IntN(2) == 0 {
				r.From = RandomKey(random)
			}
			got, err := h.Scan(r)
			same := func(a, b persistence.Entry) bool { return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) }
			if want := model.Scan(r); err != nil || !slices.EqualFunc(got, want, same) {
				f.Fatalf("step %d: Scan(%+v) = %.18q, %v; want %.18q", step, r, got, err, want)
			}
		}
	}
	Expect(f, h, model)
}

func callbacksKeepOrder(f *fixture) {
	h := f.group(1)
	var (
		mu    sync.Mutex // held across each call: a callback run inside one would deadlock
		order []int
		last  persistence.Index
		all   sync.WaitGroup
	)
	note := func(i int, err error) {
		defer all.Done()
		mu.Lock()
		defer mu.Unlock()
		if order = append(order, i); err != nil {
			f.Errorf("call %d: %v", i, err)
		}
	}
	for i := range 300 {
		all.Add(1)
		mu.Lock()
		if i%3 == 0 {
			h.Barrier(func(err error) { note(i, err) })
		} else {
			h.Submit(Batch(fmt.Sprint(i, "=v")), func(index persistence.Index, err error) {
				if index <= last {
					f.Errorf("index %d follows %d", index, last)
				}
				last = index
				h.Submit(Batch("inner=v"), nil)
				note(i, err)
			})
		}
		mu.Unlock()
	}
	all.Wait()
	if !slices.IsSorted(order) {
		f.Fatalf("callbacks ran in the order %v", order)
	}
}

// Eventually waits until a condition holds, or ends the test.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	tick, deadline := time.NewTicker(2*time.Millisecond), time.After(time.Minute)
	defer tick.Stop()
	for !holds() {
		select {
		case <-tick.C:
		case <-deadline:
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func lazyBatchCommitsItself(f *fixture) {
	h := f.group(1)
	for _, value := range []string{"1", "2"} {
		h.Submit(Batch("k="+value), nil)
		Eventually(f, "the batch is committed", func() bool { return string(Read(f, h)["k"]) == value })
	}
}

func newEpochFencesOld(f *fixture) {
	old := f.group(1)
	old.Submit(Batch("before=1"), nil)
	h := f.group(1)
	old.Submit(Batch("after=1"), nil)
	if _, err := Try(old, Batch("after=2")); !errors.Is(err, persistence.ErrStale) {
		f.Fatalf("a write through the old handle: %v", err)
	}
	if err := Barrier(old); !errors.Is(err, persistence.ErrStale) {
		f.Fatalf("a barrier on the old handle: %v", err)
	}
	if err := Barrier(h); err != nil {
		f.Fatal(err)
	}
	Expect(f, h, Model{"before": []byte("1")})
}

func badBatchEndsHandle(f *fixture) {
	h, longest := f.group(1), string(bytes.Repeat([]byte{'k'}, persistence.MaxKeyBytes))
	Commit(f, h, Batch(longest+"=1"))
	h.Submit(Batch("a=1", longest+"k=1"), nil)
	if _, err := Try(h, Batch("b=1")); err == nil {
		f.Fatal("a write after a failed one was confirmed")
	}
	h = f.group(1)
	Commit(f, h, Batch("c=1"))
	Expect(f, h, Model{longest: []byte("1"), "c": []byte("1")})
}

func failureIsToldOnce(f *fixture) {
	var mu sync.Mutex // held across each call: a callback run inside one would deadlock
	told := make(chan error, 10)
	tell := func(err error) {
		mu.Lock()
		defer mu.Unlock()
		told <- err
	}
	h := f.group(1)
	mu.Lock()
	h.OnFailure(tell)
	h.Submit(Batch("a=1"), nil)
	h.Submit(Batch(string(make([]byte, persistence.MaxKeyBytes+1))), nil)
	h.Submit(Batch("b=1"), nil)
	mu.Unlock()
	if first, later := <-told, Barrier(h); first == nil || !errors.Is(later, first) || len(told) > 0 {
		f.Fatalf("told of %v and %d more; a barrier gets %v", first, len(told), later)
	}

	stale := f.group(1)
	Expect(f, f.group(1), Model{"a": []byte("1")})
	stale.Submit(Batch("c=1"), nil)
	_ = Barrier(stale) // fails, and only then is anybody listening
	mu.Lock()
	stale.OnFailure(tell)
	mu.Unlock()
	if err := <-told; !errors.Is(err, persistence.ErrStale) {
		f.Fatalf("a late listener is told of %v", err)
	}
}

func closeCommitsAndRefuses(f *fixture) {
	h := f.group(1)
	h.Submit(Batch("lazy=1"), nil)
	f.close()
	_, submitErr := Try(h, Batch("late=1"))
	_, openErr := f.store.Open(1)
	_, getErr := h.Get([]byte("lazy"))
	_, scanErr := h.Scan(persistence.Range{})
	for i, err := range []error{submitErr, Barrier(h), openErr, getErr, scanErr} {
		if !errors.Is(err, persistence.ErrClosed) {
			f.Errorf("call %d after Close: %v", i, err)
		}
	}
	f.restart()
	Expect(f, f.group(1), Model{"lazy": []byte("1")})
}

func longBatchIsSeenWhole(f *fixture) {
	const n = 100_000
	h, model := f.group(1), Model{}
	var batch persistence.Batch
	for i := range uint64(n) {
		batch.Put(keys.Of(keys.Message, 1, i), Noise(i, 40))
	}
	model.Apply(batch)
	h.Submit(batch, nil)
	Eventually(f, "the batch is committed", func() bool {
		first, _ := h.Get(keys.Of(keys.Message, 1, 0))
		last, _ := h.Get(keys.Of(keys.Message, 1, n-1))
		if first != nil && last == nil {
			f.Fatal("half a batch is visible")
		}
		return last != nil
	})
	f.restart()
	Expect(f, f.group(1), model)
}

func largeValueSurvives(f *fixture) {
	want := Model{"large": Noise(1, 20<<20+3), "small": []byte("1")}
	Commit(f, f.group(1), persistence.Batch{{Key: []byte("large"), Value: want["large"]}, {Key: []byte("small"), Value: want["small"]}})
	f.restart()
	Expect(f, f.group(1), want)
	Commit(f, f.group(1), Batch("large=now small"))
	f.restart()
	want["large"] = []byte("now small")
	Expect(f, f.group(1), want)
}

func floodLetsOthersThrough(f *fixture) {
	flood, quiet, value := f.group(1), f.group(2), Noise(1, 256<<10)
	indexes := make(chan persistence.Index, 2)
	var quietIndex persistence.Index
	// Submitting from a callback queues it all while the writer is busy.
	flood.Submit(Batch("k=1"), func(persistence.Index, error) {
		for range 40 {
			flood.Submit(persistence.Batch{{Key: []byte("k"), Value: value}}, nil)
		}
		flood.Submit(Batch("k"), func(i persistence.Index, _ error) { indexes <- i })
		quiet.Submit(Batch("k=1"), func(i persistence.Index, _ error) { quietIndex = i; indexes <- i })
	})
	if first, last := <-indexes, <-indexes; first != quietIndex || last-first < 30 {
		f.Fatalf("the quiet group's batch has index %d; the flood ended at %d", quietIndex, max(first, last))
	}
}

func queueIsReadWhileItRuns(f *fixture) {
	const n = 4000
	h := f.group(1)
	var producer sync.WaitGroup
	defer producer.Wait()
	producer.Go(func() {
		for i := uint64(0); i < n; {
			var batch persistence.Batch
			for range 50 {
				batch.Put(keys.Of(keys.Message, 1, i), Noise(i, 500))
				i++
			}
			if _, err := Try(h, batch); err != nil {
				f.Error(err)
			}
		}
	})
	next := uint64(0)
	Eventually(f, "the queue is drained", func() bool {
		page, err := h.Scan(persistence.Range{Prefix: keys.Of(keys.Message, 1), From: keys.Of(keys.Message, 1, next), Limit: 37})
		if err != nil {
			f.Fatal(err)
		}
		var acks persistence.Batch
		for _, entry := range page {
			if keys.Number(entry.Key, 1) != next || !bytes.Equal(entry.Value, Noise(next, 500)) {
				f.Fatalf("read %s, want message %d", keys.Describe(entry.Key), next)
			}
			acks.Delete(entry.Key)
			next++
		}
		h.Submit(acks, nil)
		return next == n
	})
	f.restart()
	Expect(f, f.group(1), Model{})
}
