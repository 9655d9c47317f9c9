package storetest

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"actormq/internal/base/host"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// BubbleHost is the host for a testing/synctest bubble. Its tasks are new goroutines,
// where those of host.Real may run on one from outside the bubble.
type BubbleHost struct{ host.Real }

// Go implements host.Host.
func (BubbleHost) Go(f func()) { go f() }

// Open opens a group, or ends the test.
func Open(t testing.TB, store persistence.Store, group persistence.GroupID) persistence.Handle {
	t.Helper()
	h, err := store.Open(group)
	if err != nil {
		t.Fatalf("open group %d: %v", group, err)
	}
	return h
}

// Try submits a batch and waits for its outcome.
func Try(h persistence.Handle, batch persistence.Batch) (index persistence.Index, err error) {
	done := make(chan struct{})
	h.Submit(batch, func(i persistence.Index, e error) {
		index, err = i, e
		close(done)
	})
	<-done
	return index, err
}

// Commit submits a batch and waits for its sync, or ends the test.
func Commit(t testing.TB, h persistence.Handle, batch persistence.Batch) persistence.Index {
	t.Helper()
	index, err := Try(h, batch)
	if err != nil {
		t.Fatalf("commit: %v", err)
	}
	return index
}

// Barrier waits for all that was submitted.
func Barrier(h persistence.Handle) error {
	done := make(chan error, 1)
	h.Barrier(func(err error) { done <- err })
	return <-done
}

// Batch builds a batch from writes such as "key=value", and "key" for a delete.
func Batch(writes ...string) persistence.Batch {
	var batch persistence.Batch
	for _, write := range writes {
		if key, value, put := strings.Cut(write, "="); put {
			batch.Put([]byte(key), []byte(value))
		} else {
			batch.Delete([]byte(key))
		}
	}
	return batch
}

// Noise returns n bytes that depend only on the seed.
func Noise(seed uint64, n int) []byte {
	random := rand.NewPCG(seed, 0)
	b := make([]byte, n+7)
	for i := 0; i < n; i += 8 {
		binary.LittleEndian.PutUint64(b[i:], random.Uint64())
	}
	return b[:n:n]
}

// Model is what a group should hold.
type Model map[string][]byte

// Apply makes a batch's writes.
func (m Model) Apply(batch persistence.Batch) {
	for _, entry := range batch {
		if len(entry.Value) == 0 {
			delete(m, string(entry.Key))
		} else {
			m[string(entry.Key)] = entry.Value
		}
	}
}

// Scan returns what a store must return for the range.
func (m Model) Scan(r persistence.Range) []persistence.Entry {
	var entries []persistence.Entry
	total := 0
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if !strings.HasPrefix(key, string(r.Prefix)) || key < string(r.From) {
			continue
		}
		entries = append(entries, persistence.Entry{Key: []byte(key), Value: m[key]})
		total += len(m[key])
		if len(entries) == r.Limit || r.MaxBytes > 0 && total >= r.MaxBytes {
			break
		}
	}
	return entries
}

// Equal reports whether two models hold the same.
func (m Model) Equal(other Model) bool { return maps.EqualFunc(m, other, bytes.Equal) }

// Read returns all that a group holds.
func Read(t testing.TB, h persistence.Handle) Model {
	t.Helper()
	m := Model{}
	err := persistence.Each(h, nil, func(entry persistence.Entry) error {
		m[string(entry.Key)] = entry.Value
		return nil
	})
	if err != nil {
		t.Fatalf("scan: %v", err)
	}
	return m
}

// Expect ends the test unless the group holds exactly what the model does.
func Expect(t testing.TB, h persistence.Handle, want Model) {
	t.Helper()
	got := Read(t, h)
	for key, value := range want {
		if !bytes.Equal(got[key], value) {
			t.Fatalf("key %q holds %.20q (%d bytes), want %.20q (%d bytes)", key, got[key], len(got[key]), value, len(value))
		}
	}
	if len(got) != len(want) {
		t.Fatalf("the group holds %d keys, want %d", len(got), len(want))
	}
}

// RandomBatch returns a few writes to a small set of keys, so that batches collide:
// runs of numbered keys as queues have them, and short names that are each other's prefixes.
func RandomBatch(random *rand.Rand) persistence.Batch {
	var batch persistence.Batch
	for range 1 + random.IntN(12) {
		key := RandomKey(random)
		switch random.IntN(10) {
		case 0, 1, 2, 3:
			batch.Delete(key)
		case 4:
			batch.Put(key, Noise(random.Uint64(), 1+random.IntN(6000)))
		default:
			batch.Put(key, Noise(random.Uint64(), 1+random.IntN(300)))
		}
	}
	return batch
}

// RandomKey returns one of the keys that RandomBatch writes.
func RandomKey(random *rand.Rand) []byte {
	if random.IntN(3) > 0 {
		key := keys.Of(keys.Message, random.Uint64N(3), 240+random.Uint64N(32))
		if random.IntN(8) == 0 {
			key = append(key, 1)
		}
		return key
	}
	key := make([]byte, 1+random.IntN(3))
	for i := range key {
		key[i] = "\x00am\xff"[random.IntN(4)]
	}
	return key
}
