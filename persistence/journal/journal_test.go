package journal_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"actormq/internal/base/host"
	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/faultdisk"
	"actormq/persistence/journal"
	"actormq/persistence/keys"
	"actormq/persistence/memstore"
	"actormq/persistence/storetest"
)

const smallFile = 32 << 10

func start(t testing.TB, disk *faultdisk.Disk, h host.Host) *journal.Store {
	t.Helper()
	store, err := disk.Start(commit.Options{Host: h})
	if err != nil {
		t.Fatalf("start: %v", err)
	}
	return store
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() persistence.Store {
		disk := faultdisk.New(1, smallFile)
		return func() persistence.Store { return start(t, disk, host.Real{}) }
	})
}

// stepper is a host whose tasks run one at a time, in an order that a seed decides. Its clock stands still.
type stepper struct {
	random *rand.Rand
	tasks  []func()
}

type timer struct{ stopped bool }

func (t *timer) Stop() bool { t.stopped = true; return true }

func (s *stepper) Now() time.Time { return time.Unix(1, 0) }

func (s *stepper) Go(f func()) { s.tasks = append(s.tasks, f) }

// AfterFunc fires one timer in four, at any moment.
func (s *stepper) AfterFunc(_ time.Duration, f func()) host.Timer {
	t := &timer{stopped: s.random.IntN(4) > 0}
	s.Go(func() {
		if !t.stopped {
			f()
		}
	})
	return t
}

func (s *stepper) step() {
	i := s.random.IntN(len(s.tasks))
	f := s.tasks[i]
	s.tasks = append(s.tasks[:i], s.tasks[i+1:]...)
	f()
}

// history is a group's content after each batch that was submitted.
type history struct {
	models    []storetest.Model
	confirmed int
}

// run writes until it has done so n times, or the power is cut.
func (hist *history) run(t *testing.T, disk *faultdisk.Disk, seed uint64, n int) {
	random := rand.New(rand.NewPCG(seed, 1))
	tasks, dead := &stepper{random: random}, false
	store, err := disk.Start(commit.Options{Host: tasks, BeforeSync: tasks.Go, Fatal: func(error) { dead = true }})
	if errors.Is(err, faultdisk.ErrPowerCut) {
		return
	} else if err != nil {
		t.Fatalf("start: %v", err)
	}
	h := storetest.Open(t, store, 1)
	hist.settle(t, storetest.Read(t, h))
	for !dead && hist.confirmed < n {
		if len(tasks.tasks) > 0 && (len(hist.models) > n || random.IntN(4) > 0) {
			tasks.step()
			continue
		}
		batch := storetest.RandomBatch(random)
		if random.IntN(12) == 0 {
			batch.Put([]byte("larger than a file"), storetest.Noise(random.Uint64(), smallFile+random.IntN(smallFile)))
		}
		model, number := maps.Clone(hist.models[len(hist.models)-1]), len(hist.models)
		model.Apply(batch)
		hist.models = append(hist.models, model)
		h.Submit(batch, func(_ persistence.Index, err error) {
			if err == nil {
				hist.confirmed = number
			}
		})
	}
	if !dead && seed%2 == 0 {
		if err := store.Close(); err != nil && !errors.Is(err, faultdisk.ErrPowerCut) {
			t.Fatal(err)
		}
	}
}

// settle checks that what was recovered is the outcome of whole batches, the confirmed ones included.
func (hist *history) settle(t *testing.T, recovered storetest.Model) {
	for _, model := range hist.models[hist.confirmed:] {
		if model.Equal(recovered) {
			*hist = history{models: []storetest.Model{model}}
			return
		}
	}
	t.Fatalf("recovered %d keys, which no batch from the confirmed %d to the submitted %d left", len(recovered), hist.confirmed, len(hist.models)-1)
}

func TestPowerCutAtEveryStep(t *testing.T) {
	for seed := range uint64(3) {
		whole := faultdisk.New(seed, smallFile)
		before := whole.Steps()
		(&history{models: []storetest.Model{{}}}).run(t, whole, seed, 50)
		if whole.Mark().Segment < 6 {
			t.Fatalf("seed %d: only %d segments were recycled", seed, whole.Mark().Segment)
		}
		for step := 1; step <= whole.Steps()-before; step++ {
			t.Run(fmt.Sprintf("seed %d step %d", seed, step), func(t *testing.T) {
				disk, hist := faultdisk.New(seed<<16+uint64(step), smallFile), &history{models: []storetest.Model{{}}}
				// The later cuts fall in recovery, or soon after it.
				for life, cut := range []int{step, 1 + step%7, 1 + step%23, 1 << 30} {
					disk.CutAt(cut)
					hist.run(t, disk, seed+uint64(life*step), []int{50, 10, 10, 0}[life])
					disk.Cut()
				}
			})
		}
	}
}

func TestPromptlyDeletedKeysNeverReachTheState(t *testing.T) {
	disk, state := faultdisk.New(1, 256<<10), &countingState{State: memstore.NewState()}
	synctest.Test(t, func(t *testing.T) {
		store, err := journal.Open(disk, state, commit.Options{Host: storetest.BubbleHost{}})
		if err != nil {
			t.Fatal(err)
		}
		h := storetest.Open(t, store, 1)
		for i := range uint64(1000) {
			key := keys.Of(keys.Message, 1, i)
			storetest.Commit(t, h, persistence.Batch{{Key: key, Value: []byte("body")}})
			synctest.Wait() // a checkpoint that is late takes the next segment at once
			h.Submit(persistence.Batch{{Key: key}}, nil)
		}
		storetest.Commit(t, h, storetest.Batch("stays=1"))
		<-time.After(5 * time.Second)
		synctest.Wait()
		if state.puts != 1 || state.Mark().Applied != 2001 || state.Mark().Segment < 10 {
			t.Fatalf("the state took %d puts, and is at %+v", state.puts, state.Mark())
		}
	})
}

type countingState struct {
	*memstore.State
	puts int
}

func (s *countingState) Apply(writes []commit.Write, mark commit.Mark) error {
	for _, w := range writes {
		for _, entry := range w.Batch {
			s.puts += min(len(entry.Value), 1)
		}
	}
	return s.State.Apply(writes, mark)
}

func TestSnapshotOutlivesItsSegments(t *testing.T) {
	store := start(t, faultdisk.New(1, smallFile), host.Real{})
	random, h, want := rand.New(rand.NewPCG(1, 1)), storetest.Open(t, store, 3), storetest.Model{}
	for range 40 {
		batch := storetest.RandomBatch(random)
		want.Apply(batch)
		storetest.Commit(t, h, batch)
	}
	snapshot := store.Snapshot()
	defer snapshot.Release()
	for range 100 {
		storetest.Commit(t, h, storetest.RandomBatch(random))
	}
	got := storetest.Model{}
	err := snapshot.Each(3, func(page persistence.Batch) error { got.Apply(page); return nil })
	if err != nil || !got.Equal(want) || snapshot.Applied != 40 {
		t.Fatalf("the snapshot has %d keys at index %d (%v), want %d at 40", len(got), snapshot.Applied, err, len(want))
	}
	for key, value := range want {
		if got, err := snapshot.Get(3, []byte(key)); err != nil || string(got) != string(value) {
			t.Fatalf("the snapshot has %q under %q (%v), want %q", got, key, err, value)
		}
	}
}

func TestScanCrossesALongRunOfDeletes(t *testing.T) {
	const n = 40_000
	disk := faultdisk.New(1, 4<<20)
	var puts, deletes persistence.Batch
	for i := range uint64(n) {
		puts.Put(keys.Of(keys.Message, 1, i), []byte{1})
		deletes.Delete(keys.Of(keys.Message, 1, i))
	}
	store := start(t, disk, host.Real{})
	storetest.Commit(t, storetest.Open(t, store, 1), puts)
	if err := store.Close(); err != nil {
		t.Fatal(err)
	}
	h := storetest.Open(t, start(t, disk, host.Real{}), 1)
	storetest.Commit(t, h, deletes[:n-1])
	page, err := h.Scan(persistence.Range{Prefix: keys.Of(keys.Message, 1), Limit: 2})
	if err != nil || len(page) != 1 || keys.Number(page[0].Key, 1) != n-1 {
		t.Fatalf("read %q, %v; want the last message", page, err)
	}
}
