// Package badgerstore keeps the store's long-lived entries in Badger, and gives their disk
// space back. Neighbouring messages share one Badger key, so the index stays small and a
// backlog is written and read in long runs. The journal in front makes batches atomic.
package badgerstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"go.uber.org/zap"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/damage"
)

// tableBytes is the size of an index file. A merge holds twice that in memory for each of some ten files.
const tableBytes = 2 << 20

// Options say how a State uses its disk.
type Options struct {
	Logger *zap.Logger
	// LogBytes is the size of a value log file, at least 4 MiB; MemtableBytes that of a memtable.
	LogBytes, MemtableBytes int64
	// Space is asked before Badger writes, since a full disk kills Badger or makes it lose data.
	// It returns an error wrapping persistence.ErrFull if so many bytes cannot be written.
	Space func(bytes int64) error
	// Damaged hears of damage that is found while the state is open.
	Damaged func(*damage.Finding)
	// KeepDir receives a copy of a damaged file before its space is reclaimed.
	KeepDir string
}

// State is a commit.State in a folder of Badger's files.
type State struct {
	db      *badger.DB
	dir     string
	options Options

	healthy    context.Context // ends with the first failure
	fail       context.CancelCauseFunc
	wanted     context.Context // ends with that, or with Stop
	stop       context.CancelFunc
	background sync.WaitGroup
	deadBytes  atomic.Int64 // deleted since the last sweep
	tableBytes atomic.Int64
	sawDamage  atomic.Bool
	collected  bool // a value log was collected since the last merge; the sweeper's own

	settling sync.Mutex // held by a sweep that checkpoints must wait for
	applying sync.Mutex // held by whoever changes the ledger

	committing           sync.Mutex
	valueTail, indexTail tail

	mu      sync.Mutex
	version uint64         // of the last transaction
	pins    map[uint64]int // the versions that snapshots read
	ledger  ledger
}

// Create makes an empty state in a new folder. Nothing runs in its background.
func Create(dir string, o Options) (*State, error) {
	s, err := open(dir, o)
	if err != nil {
		return nil, err
	}
	if err := s.Apply(nil, commit.Mark{}); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Open opens the state that Create made. Damage that would make Badger discard
// anything is a *damage.Finding, and changes no file.
func Open(dir string, o Options) (*State, error) {
	if err := prepare(dir); err != nil {
		return nil, err
	}
	s, err := open(dir, o)
	if err != nil {
		return nil, err
	}
	if err := s.load(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func open(dir string, o Options) (*State, error) {
	s := &State{dir: dir, options: o, pins: map[uint64]int{}}
	s.healthy, s.fail = context.WithCancelCause(context.Background())
	s.wanted, s.stop = context.WithCancel(s.healthy)
	if err := s.measureTables(); err != nil {
		return nil, err
	}
	if err := s.space(0); err != nil {
		return nil, err
	}
	// With two levels, every flush merges into the last, which drops tombstones and tells
	// the value log what is dead. Versions are ours, so that reads never wait for a sync.
	// The data folder's lock keeps other processes out, and unlike Badger's it is released at once.
	db, err := badger.OpenManaged(badger.DefaultOptions(dir).WithLogger(logger{o.Logger, s.fail}).WithMetricsEnabled(false).
		WithSyncWrites(true).WithDetectConflicts(false).WithBypassLockGuard(true).
		WithValueThreshold(valueThreshold).WithValueLogFileSize(o.LogBytes).WithVerifyValueChecksum(true).
		WithMemTableSize(o.MemtableBytes).WithNumMemtables(1).
		WithMaxLevels(2).WithNumLevelZeroTables(1).WithNumLevelZeroTablesStall(200).
		WithBaseTableSize(tableBytes).WithNumCompactors(2).WithChecksumVerificationMode(options.OnBlockRead).
		WithCompactL0OnClose(true).WithCompression(options.None).WithBlockCacheSize(0))
	if err != nil {
		return nil, fmt.Errorf("open %s: %s", dir, firstLine(err.Error()))
	}
	s.db, s.version = db, db.MaxVersion()
	s.valueTail = tail{dir: dir, extension: valueLog, digits: 6}
	s.indexTail = tail{dir: dir, extension: memtableLog, digits: 5}
	return s, nil
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func (s *State) load() error {
	view := s.view()
	defer view.Release()
	value, err := view.value(ledgerKey)
	if err != nil {
		return err
	}
	var ok bool
	if s.ledger, ok = decodeLedger(value); !ok {
		return damage.In(s.dir, "the state's ledger is missing")
	}
	return s.dropOrphans()
}

// Start begins the work in the background: one audit, and reclaiming.
// pressed says whether the disk is short of space, which makes reclaiming eager.
func (s *State) Start(pressed func() bool) {
	s.background.Go(s.audit)
	s.background.Go(func() { s.reclaim(pressed) })
}

// Mark implements commit.State.
func (s *State) Mark() commit.Mark { return s.books().mark }

// LiveBytes returns the size of the entries.
func (s *State) LiveBytes() int64 { return s.books().liveBytes }

func (s *State) books() ledger {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ledger
}

// FlushBytes is the free space that Badger may need at any write: a flush, and a merge of its index.
func (s *State) FlushBytes() int64 { return 2 * (s.options.MemtableBytes + s.tableBytes.Load()) }

func (s *State) space(bytes int64) error {
	if s.options.Space == nil {
		return nil
	}
	return s.options.Space(bytes + s.FlushBytes())
}

// pause waits, and reports whether the state is still wanted.
func (s *State) pause(d time.Duration) bool {
	select {
	case <-s.wanted.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (s *State) stopping() bool { return s.wanted.Err() != nil }

// Stop ends the work in the background, and makes Apply return ErrFull rather than wait for space.
func (s *State) Stop() { s.stop() }

// Close implements commit.State. Closing flushes, but everything is durable without that, as after a crash.
func (s *State) Close() error {
	s.Stop()
	s.background.Wait()
	if err := s.failure(); err != nil {
		return err
	}
	if err := s.space(0); err != nil {
		s.options.Logger.Warn("the store is left unflushed, for lack of space", zap.Error(err))
		return nil
	}
	return cmp.Or(s.await(s.db.Close), s.failure())
}

// commit makes the writes in one durable transaction, and shows them to readers together with
// the ledger, if any. An entry with no value is a delete. ErrFull says that nothing was written.
func (s *State) commit(next *ledger, entries ...persistence.Entry) error {
	s.committing.Lock()
	defer s.committing.Unlock()
	return s.commitLocked(next, entries...)
}

func (s *State) commitLocked(next *ledger, entries ...persistence.Entry) error {
	if next != nil {
		entries = append(entries, persistence.Entry{Key: ledgerKey, Value: next.encode()})
	}
	if err := s.write(s.version+1, entries); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	if next != nil {
		s.ledger = *next
	}
	return nil
}

// write is one transaction at a version. After one that failed in Badger, all fail.
func (s *State) write(version uint64, entries []persistence.Entry) (err error) {
	if err := s.failure(); err != nil {
		return err
	}
	valueBytes, indexBytes := logBytes(entries)
	if err := s.space(valueBytes + indexBytes); err != nil {
		return err
	}
	if err := s.claim(valueBytes, indexBytes); err != nil {
		return err
	}
	txn := s.db.NewTransactionAt(s.version, true)
	for _, entry := range entries {
		if entry.Value == nil {
			err = txn.Delete(entry.Key)
		} else {
			err = txn.Set(entry.Key, entry.Value)
		}
		if err != nil {
			txn.Discard()
			return err
		}
	}
	// Badger does not sync the folder for the log files that it starts.
	return s.must(cmp.Or(s.await(func() error { return txn.CommitAt(version, nil) }), SyncPath(s.dir)))
}
