package importer

import (
	"bytes"
	"fmt"

	"actormq/actors/internal/record"
	"actormq/internal/base/host"
	"actormq/internal/base/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

const (
	// batchBytes keeps a batch under persistence.LargeBytes, unless one message is large.
	batchBytes = 512 << 10
	// Reading goes on while the store has this much to sync, in so many batches.
	mostUnsyncedBytes   = 4 << 20
	mostUnsyncedBatches = 16
)

// writer gathers batches, and keeps a few on their way to the disk.
type writer struct {
	host   host.Host
	store  persistence.Store
	handle persistence.Handle

	pending       persistence.Batch
	pendingBytes  int
	unsynced      []int // the batches' sizes
	unsyncedBytes int
	outcomes      chan error
}

func newWriter(target Target) (*writer, error) {
	handle, err := target.Store.Open(target.Group)
	if err == nil {
		err = record.Migrate(handle)
	}
	return &writer{host: target.Host, store: target.Store, handle: handle, outcomes: make(chan error, mostUnsyncedBatches)}, err
}

// read reports whether there is such a record.
func (w *writer) read(key []byte, read func(*pack.Reader)) (bool, error) {
	value, err := w.handle.Get(key)
	if value == nil || err != nil {
		return false, err
	}
	r := record.NewReader(value)
	if read(r); r.Err() != nil {
		return false, fmt.Errorf("%w: cannot read %s", persistence.ErrDamaged, keys.Describe(key))
	}
	return true, nil
}

// put adds a record to the batch or, with no value, its deletion.
func (w *writer) put(key, value []byte) {
	w.pending, w.pendingBytes = append(w.pending, persistence.Entry{Key: key, Value: value}), w.pendingBytes+len(key)+len(value)
}

// submit hands the batch to the store, if the disk has room for it.
func (w *writer) submit() error {
	if err := w.await(mostUnsyncedBytes); err != nil {
		return err
	}
	if err := w.store.RoomFor(int64(w.pendingBytes)); err != nil {
		return err
	}
	w.send()
	return nil
}

// commit waits for the batch. It is for deletions, which a full disk still takes.
func (w *writer) commit() error {
	if err := w.await(0); err != nil || len(w.pending) == 0 {
		return err
	}
	w.send()
	return w.await(0)
}

func (w *writer) send() {
	w.unsynced, w.unsyncedBytes = append(w.unsynced, w.pendingBytes), w.unsyncedBytes+w.pendingBytes
	w.handle.Submit(w.pending, func(_ persistence.Index, err error) { w.outcomes <- err })
	w.pending, w.pendingBytes = make(persistence.Batch, 0, len(w.pending)), 0
}

// await returns once at most so many bytes are unsynced, and there is room for one more batch.
func (w *writer) await(mostBytes int) error {
	for w.unsyncedBytes > mostBytes || len(w.unsynced) == mostUnsyncedBatches {
		host.Await(w.host, func() bool { return len(w.outcomes) > 0 })
		if err := <-w.outcomes; err != nil {
			return err
		}
		w.unsynced, w.unsyncedBytes = w.unsynced[1:], w.unsyncedBytes-w.unsynced[0]
	}
	return nil
}

// clear deletes the records with a prefix, from a key on: all or, unless pick is nil, those that it picks. It commits what was pending too.
func (w *writer) clear(prefix, from []byte, pick func(key []byte) bool) error {
	for {
		page, err := w.handle.Scan(persistence.Range{Prefix: prefix, From: from, Limit: 4096, MaxBytes: mostUnsyncedBytes})
		if err != nil {
			return err
		}
		for _, stored := range page {
			if pick == nil || pick(stored.Key) {
				w.put(bytes.Clone(stored.Key), nil)
			}
		}
		if err := w.commit(); err != nil || len(page) == 0 {
			return err
		}
		from = persistence.After(page[len(page)-1].Key)
	}
}
