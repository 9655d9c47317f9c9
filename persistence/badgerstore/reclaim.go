package badgerstore

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.uber.org/zap"

	"actormq/persistence"
)

// Left alone, Badger learns that a value is dead only when a flush happens to merge its
// tombstone, and never collects its newest log. A sweep forces both with plain commits,
// so writers carry on, but for the collection of one log at a time.

const (
	reclaimTick = 250 * time.Millisecond
	// slackBytes is the dead space that is not worth a sweep, unless the disk is short.
	slackBytes = 4 << 20
	// sweepBytes of dead space, or a quarter of the live data, start a sweep at once.
	sweepBytes = 32 << 20
	// sweepRest is how long less than that waits, in case more follows.
	sweepRest = 5 * time.Second
)

var errStopping = errors.New("the state is closing")

func (s *State) reclaim(pressed func() bool) {
	if logs, err := list(s.dir, valueLog); err == nil {
		s.deadBytes.Add(max(allocated(logs)-s.LiveBytes(), 0))
	}
	// The last run's collections count as merged only once Badger has caught up.
	s.collected = s.settle() != nil
	rested, recounted := time.Now().Add(sweepRest), time.Now()
	for tick := 0; s.pause(reclaimTick); tick++ {
		if tick%8 == 0 {
			_ = s.measureTables() // the last figure serves until the next try
		}
		if !s.collected { // else it takes a merge
			s.releaseVersions()
		}
		if s.books().guesses > 0 && time.Now().After(recounted) {
			started := time.Now()
			if err := s.recount(); err != nil && !errors.Is(err, errStopping) {
				s.options.Logger.Warn("the store could not be recounted after damage; trying again soon", zap.Error(err))
			}
			recounted = time.Now().Add(max(time.Second, 4*time.Since(started)))
		}
		dead, short := s.deadBytes.Load(), pressed()
		due := dead >= max(sweepBytes, s.LiveBytes()/4) || short && dead >= slackBytes ||
			time.Now().After(rested) && (dead >= max(slackBytes, s.tableBytes.Load()/4) || short && dead > 0) // a sweep rewrites the index
		if !due {
			continue
		}
		started := time.Now()
		err := s.Sweep()
		rested = time.Now().Add(max(sweepRest, min(4*time.Since(started), 4*sweepRest)))
		if err != nil && !errors.Is(err, errStopping) {
			s.options.Logger.Warn("disk space could not be reclaimed; trying again soon", zap.Error(err))
			s.pause(sweepRest)
		}
	}
}

// Sweep gives back the disk space of what has been deleted. One may run at a time.
func (s *State) Sweep() error {
	dead := s.deadBytes.Load()
	if err := s.merge(); err != nil {
		return err
	}
	for sealed, merged := false, s.tableBytes.Load(); !s.stopping(); {
		logs, err := list(s.dir, valueLog)
		if err != nil {
			return err
		}
		log, deadBytes, err := s.deadest(logs)
		if err != nil {
			return err
		}
		live := s.LiveBytes()
		over := allocated(logs) > live+live/2+slackBytes+s.deadBytes.Load()-dead
		active := deadBytes > 0 && log.number == logs[len(logs)-1].number
		// The active log hides from Badger every log that is less dead than it.
		worthwhile := over || deadBytes >= log.allocated/2 && (!active || deadBytes >= slackBytes)
		switch {
		case deadBytes == 0 || !worthwhile || active && sealed:
			s.deadBytes.Add(-dead)
			return nil
		case s.measureTables() == nil && s.tableBytes.Load() > merged+max(merged/4, tableBytes):
			return nil // old versions are piling up in the index: the next sweep drops them, and goes on
		case active:
			sealed, err = true, s.seal(log)
		default:
			err = s.collect(log, max(log.allocated-deadBytes, 0))
		}
		if err != nil {
			return err
		}
	}
	return errStopping
}

// merge has Badger drop every version that no snapshot needs, and count its value as dead.
//
// Collecting a log writes its entries again under their old versions, even those that a tombstone
// hides. Were that tombstone dropped first, the entry would come back to life. So Badger may drop
// newer tombstones only from a moment at which all such entries are merged, or in the next flush.
func (s *State) merge() error {
	if err := s.settle(); err != nil {
		return err
	}
	s.releaseVersions()
	if err := s.flushMemtable(); err != nil {
		return err
	}
	if err := s.settle(); err != nil {
		return err
	}
	s.collected = false
	// Badger syncs its counts of dead bytes only when it closes.
	return errors.Join(s.must(SyncPath(filepath.Join(s.dir, discardFile))), s.measureTables())
}

// releaseVersions lets merges drop every version that no snapshot needs.
func (s *State) releaseVersions() {
	s.mu.Lock()
	oldest := s.version
	for version := range s.pins {
		oldest = min(oldest, version)
	}
	s.mu.Unlock()
	s.db.SetDiscardTs(oldest)
}

// settle waits until no flush or merge is under way or due. If checkpoints fill memtables
// so fast that this might never be, they wait meanwhile.
func (s *State) settle() error {
	var first uint64
	for holding := false; ; {
		logs, err := list(s.dir, memtableLog)
		if err != nil || len(logs) == 1 && s.db.Levels()[0].NumTables == 0 {
			return err
		}
		if len(logs) > 0 && !holding {
			active := logs[len(logs)-1].number
			if first = cmp.Or(first, active); active > first {
				holding = true
				s.settling.Lock()
				defer s.settling.Unlock()
			}
		}
		if !s.pause(10 * time.Millisecond) {
			return cmp.Or(s.failure(), errStopping)
		}
	}
}

// flushMemtable fills the memtable's log with deletes of long, unused keys, since Badger has no
// call for a flush. They stand at both ends of the key space, so that the merge covers every key,
// and have the first version, so that they replace each other and the merge drops them.
func (s *State) flushMemtable() error {
	const keyBytes = 30_000
	var filler []persistence.Entry
	for i := range byte(s.db.MaxBatchSize() / keyBytes * 3 / 4) {
		key := bytes.Repeat([]byte{0xff * (i % 2)}, keyBytes)
		key[1] = i
		filler = append(filler, persistence.Entry{Key: key})
	}
	for first := uint64(0); ; {
		s.committing.Lock()
		err := cmp.Or(s.write(1, filler), s.indexTail.follow())
		current := s.indexTail.number
		s.committing.Unlock()
		if first = cmp.Or(first, current); err != nil || current > first {
			return err
		}
	}
}

// seal fills the active value log with dead values, until Badger starts the next.
func (s *State) seal(active numbered) error {
	key, filler := []byte("filler"), make([]byte, 1<<20)
	for {
		if err := s.commit(nil, persistence.Entry{Key: key, Value: filler}); err != nil {
			return err
		}
		if _, err := os.Stat(valueLogPath(s.dir, active.number+1)); err == nil {
			break
		}
	}
	if err := s.commit(nil, persistence.Entry{Key: key}); err != nil {
		return err
	}
	return s.merge()
}

// discardFile is Badger's list of pairs: a value log's number, and its dead bytes.
const discardFile = "DISCARD"

// deadest returns the log that Badger would collect next, and its dead bytes.
func (s *State) deadest(logs []numbered) (log numbered, deadBytes int64, err error) {
	pairs, err := os.ReadFile(filepath.Join(s.dir, discardFile))
	for ; len(pairs) >= 16 && be.Uint64(pairs) != 0; pairs = pairs[16:] {
		i, found := slices.BinarySearchFunc(logs, be.Uint64(pairs), func(f numbered, n uint64) int { return int(f.number) - int(n) })
		if dead := int64(be.Uint64(pairs[8:])); found && dead > deadBytes {
			log, deadBytes = logs[i], dead
		}
	}
	return log, deadBytes, err
}

// collect moves a log's live values, and removes it.
func (s *State) collect(log numbered, liveBytes int64) error {
	if err := s.space(liveBytes); err != nil {
		return err
	}
	entries, sound, err := countEntries(log.path)
	if err == nil && !sound {
		var content logContent
		if content, _, err = readLog(log.path); err == nil && content.badAt > 0 {
			err = s.rescue(log, content)
		}
	}
	if err == nil {
		err = s.rewrite(liveBytes, entries*liveBytes/max(log.allocated, 1)*64)
	}
	if err != nil {
		return err
	}
	return s.must(SyncPath(s.dir))
}

// rewrite has Badger collect its deadest log. Checkpoints wait meanwhile, because Badger
// begins by reading the memtable's newest version without the lock that a commit would need.
func (s *State) rewrite(valueBytes, indexBytes int64) error {
	s.committing.Lock()
	defer s.committing.Unlock()
	if err := s.claim(valueBytes, indexBytes); err != nil {
		return err
	}
	s.collected = true
	return s.await(func() error { return s.db.RunValueLogGC(math.SmallestNonzeroFloat64) })
}
