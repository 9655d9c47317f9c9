package badgerstore

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4"

	"actormq/persistence"
	"actormq/persistence/commit"
)

// Apply implements commit.State. It waits while the disk has no space.
func (s *State) Apply(writes []commit.Write, mark commit.Mark) error {
	s.applying.Lock()
	defer s.applying.Unlock()
	a := applier{state: s, view: s.view(), patient: true}
	defer a.view.Release()
	a.cursor.view = a.view
	defer a.cursor.close()
	a.ledger, a.nextBlob = a.view.ledger, a.view.ledger.nextBlob
	for _, w := range writes {
		for batch := w.Batch; len(batch) > 0; {
			stem, n := commit.Stem(batch[0].Key), 1
			if len(stem) < len(batch[0].Key) {
				for n < len(batch) && bytes.HasPrefix(batch[n].Key, stem) {
					n++
				}
			}
			if err := a.applyStem(w.Group, stem, batch[:n]); err != nil {
				return err
			}
			batch = batch[n:]
		}
	}
	a.ledger.mark = mark
	return a.flush()
}

// applier turns sorted writes into transactions. Each leaves the packs, the blobs that they name
// and the ledger in agreement, so a crash between two costs nothing but doing the rest again.
type applier struct {
	state    *State
	view     *view
	cursor   cursor
	patient  bool   // it waits for space
	ledger   ledger // as of the staged writes
	nextBlob uint64
	staged   []persistence.Entry
	bytes    int64 // what the staged writes put on the disk
	weight   int64 // what Badger counts against its limit on a transaction
	dead     int64

	// Scratch.
	packs           []pack
	decoded, merged []record
}

// applyStem sends each change to the first pack that ends at or after it, and the rest to new packs.
func (a *applier) applyStem(group persistence.GroupID, stem []byte, changes persistence.Batch) error {
	packs, err := a.packsFor(group, stem, changes)
	if err != nil {
		return err
	}
	for _, old := range packs {
		_, last := splitPackKey(old.key)
		n := reaching(changes, last)
		if err := a.rewrite(group, stem, old, changes[:n]); err != nil {
			return err
		}
		changes = changes[n:]
	}
	return a.rewrite(group, stem, pack{}, changes)
}

// reaching counts the changes up to a pack's last slot.
func reaching(changes persistence.Batch, last []byte) int {
	n := 0
	for n < len(changes) && bytes.Compare(slot(changes[n].Key), last) <= 0 {
		n++
	}
	return n
}

// packsFor returns the packs that the changes fall into. They are valid until the next call.
func (a *applier) packsFor(group persistence.GroupID, stem []byte, changes persistence.Batch) ([]pack, error) {
	a.packs, a.decoded = a.packs[:0], a.decoded[:0]
	read := func(item *badger.Item) error {
		a.decoded = slices.Grow(a.decoded, 256)
		old, err := a.view.pack(a.decoded[len(a.decoded):], item, nil)
		a.decoded = a.decoded[:min(len(a.decoded)+len(old.records), cap(a.decoded))]
		old.key = item.KeyCopy(nil)
		a.packs = append(a.packs, old)
		return err
	}
	start := packKey(group, slot(changes[0].Key))
	if len(stem) == len(changes[0].Key) {
		err := a.cursor.at(start, read)
		return a.packs, err
	}
	err := a.cursor.each(start[:len(start)-1], start, func(item *badger.Item) (more bool, err error) {
		_, last := splitPackKey(item.Key())
		if n := reaching(changes, last); n > 0 {
			changes, err = changes[n:], read(item)
		}
		return len(changes) > 0, err
	})
	return a.packs, err
}

// rewrite replaces a pack, or nothing, with the packs that the changes make of it, in one transaction.
func (a *applier) rewrite(group persistence.GroupID, stem []byte, old pack, changes persistence.Batch) error {
	var dropped []record
	records, kept, added := a.merged[:0], old.records, 0
	for _, change := range changes {
		suffix := change.Key[len(stem):]
		for len(kept) > 0 && bytes.Compare(kept[0].suffix, suffix) < 0 {
			records, kept = append(records, kept[0]), kept[1:]
		}
		if len(kept) > 0 && bytes.Equal(kept[0].suffix, suffix) {
			dropped, kept = append(dropped, kept[0]), kept[1:]
		}
		if len(change.Value) == 0 {
			continue
		}
		r, err := a.newRecord(suffix, change.Value)
		if err != nil {
			return err
		}
		records = append(records, r)
		added++
	}
	if added+len(dropped) == 0 {
		return nil
	}
	records = append(records, kept...)

	if a.merged = records; !a.stagePacks(group, stem, records, old.key) && old.key != nil {
		a.stage(old.key, nil)
	}
	if old.key != nil {
		a.ledger.count(-1, old.records, len(old.key)+old.size)
		a.dead += int64(len(old.key) + old.size)
	}
	if old.damaged {
		a.ledger.guesses++
	}
	for _, r := range dropped {
		for number := 0; r.isBlob() && !r.isLost() && number < r.parts(); number++ {
			a.stage(partKey(r.blob, number), nil)
			a.dead += int64(min(partBytes, r.size-number*partBytes))
		}
	}
	a.ledger.nextBlob = a.nextBlob
	return a.flushIfFull()
}

// newRecord writes a large value's parts, ahead of the pack that will name them.
func (a *applier) newRecord(suffix, value []byte) (record, error) {
	if len(value) <= inlineBytes {
		return record{suffix: suffix, value: value, size: len(value)}, nil
	}
	r := record{suffix: suffix, size: len(value), blob: a.nextBlob}
	a.nextBlob++
	for number := range r.parts() {
		a.stage(partKey(r.blob, number), value[number*partBytes:min(len(value), (number+1)*partBytes)])
		if err := a.flushIfFull(); err != nil {
			return r, err
		}
	}
	return r, nil
}

// stagePacks writes the records in place of the pack with the old key, if any, and reports whether that key is still in use.
func (a *applier) stagePacks(group persistence.GroupID, stem []byte, records []record, old []byte) (kept bool) {
	for len(records) > 0 {
		n, size := 0, 0
		for ; n < len(records) && (size < packBytes || records[n].suffix[0] == records[n-1].suffix[0]); n++ {
			size += len(records[n].suffix) + len(records[n].value) + 20
		}
		value := make([]byte, 0, size)
		for _, r := range records[:n] {
			value = r.append(value)
		}
		key := old
		if kept = n == len(records) && old != nil; !kept {
			key = packKey(group, stem)
			if last := records[n-1].suffix; len(last) > 0 {
				key = append(key, lastSlot(last[0], n == len(records) && len(value) < valueThreshold))
			}
		}
		a.stage(key, value)
		a.ledger.count(1, records[:n], len(key)+len(value))
		records = records[n:]
	}
	return kept
}

func (a *applier) stage(key, value []byte) {
	a.staged = append(a.staged, persistence.Entry{Key: key, Value: value})
	a.bytes += int64(2*len(key) + len(value) + 64)
	a.weight += int64(len(key) + min(len(value), valueThreshold) + 100)
}

// flushIfFull stays well inside Badger's limit, and inside the mapping of the log file,
// which Badger would otherwise move under its readers.
func (a *applier) flushIfFull() error {
	if a.bytes < a.state.options.LogBytes/4 && a.weight < a.state.db.MaxBatchSize()/2 {
		return nil
	}
	return a.flush()
}

func (a *applier) flush() error {
	err := a.commit()
	for errors.Is(err, persistence.ErrFull) && a.patient && a.awaitSpace() {
		err = a.commit()
	}
	a.state.deadBytes.Add(a.dead + valueThreshold) // the last ledger is dead too
	clear(a.staged)
	a.staged, a.bytes, a.weight, a.dead = a.staged[:0], 0, 0, 0
	return err
}

func (a *applier) commit() error {
	a.state.settling.Lock()
	defer a.state.settling.Unlock()
	return a.state.commit(&a.ledger, a.staged...)
}

// awaitSpace pauses, and reports whether to try again. An open cursor would keep reclaimed files on the disk.
func (a *applier) awaitSpace() bool {
	a.cursor.close()
	return a.state.pause(100 * time.Millisecond)
}

// dropOrphans deletes the parts of blobs that a crash left without a pack.
func (s *State) dropOrphans() error {
	a := applier{state: s, view: s.view()}
	defer a.view.Release()
	a.ledger = a.view.ledger
	err := a.view.each([]byte{partTable}, partKey(a.ledger.nextBlob, 0), func(item *badger.Item) (bool, error) {
		a.stage(item.KeyCopy(nil), nil)
		return true, a.flushIfFull()
	})
	if err != nil || len(a.staged) == 0 {
		return err
	}
	return a.flush()
}
