// Package badgerstore keeps the store's long-lived entries in Badger, and gives their disk
// space back. Neighbouring messages share one Badger key, so the index stays small and a
// backlog is written and read in long runs. The journal in front makes batches atomic.
package badgerstore

import (
	"cmp"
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
	logger  *logger

	stop       chan struct{}
	stopOnce   sync.Once
	background sync.WaitGroup
	deadBytes  atomic.Int64 // deleted since the last sweep
	tableBytes atomic.Int64
	sawDamage  atomic.Bool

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
	s := &State{dir: dir, options: o, logger: &logger{log: o.Logger}, stop: make(chan struct{}), pins: map[uint64]int{}}
	if err := s.measureTables(); err != nil {
		return nil, err
	}
	if err := s.space(0); err != nil {
		return nil, err
	}
	// With two levels, every flush merges into the last, which drops tombstones and tells
	// the value log what is dead. Versions are ours, so that reads never wait for a sync.
	db, err := badger.OpenManaged(badger.DefaultOptions(dir).WithLogger(s.logger).WithMetricsEnabled(false).
		WithSyncWrites(true).WithDetectConflicts(false).
		WithValueThreshold(valueThreshold).WithValueLogFileSize(o.LogBytes).WithVerifyValueChecksum(true).
		WithMemTableSize(o.MemtableBytes).WithNumMemtables(4).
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
	case <-s.stop:
		return false
	case <-time.After(d):
		return true
	}
}

func (s *State) stopping() bool {
	select {
	case <-s.stop:
		return true
	default:
		return false
	}
}

// Stop ends the work in the background, and makes Apply return ErrFull rather than wait for space.
func (s *State) Stop() { s.stopOnce.Do(func() { close(s.stop) }) }

// Close implements commit.State.
func (s *State) Close() error {
	s.Stop()
	s.background.Wait()
	if err := s.space(0); err != nil {
		// Closing flushes. Everything is durable without that, as after a crash.
		s.options.Logger.Warn("the store is left unflushed, for lack of space", zap.Error(err))
		return nil
	}
	return s.db.Close()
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
	if err := s.logger.syncFailure(); err != nil {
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
	defer txn.Discard()
	for _, entry := range entries {
		if entry.Value == nil {
			err = txn.Delete(entry.Key)
		} else {
			err = txn.Set(entry.Key, entry.Value)
		}
		if err != nil {
			return err
		}
	}
	// Badger does not sync the folder for the log files that it starts.
	if err := cmp.Or(txn.CommitAt(version, nil), s.logger.syncFailure(), SyncPath(s.dir)); err != nil {
		s.logger.failure.CompareAndSwap(nil, &err)
		return err
	}
	return nil
}

// logger passes Badger's complaints on, and catches the failed sync that Badger only logs.
type logger struct {
	log     *zap.Logger
	failure atomic.Pointer[error]
}

func (l *logger) syncFailure() error {
	if err := l.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (l *logger) Errorf(format string, args ...any) {
	text := firstLine(fmt.Sprintf(format, args...))
	if strings.Contains(format, "curlf sync") {
		err := errors.New(text)
		l.failure.CompareAndSwap(nil, &err)
	}
	l.log.Error("Badger reports an error", zap.String("cause", text))
}

func (l *logger) Warningf(format string, args ...any) {
	l.log.Warn("Badger warns", zap.String("cause", firstLine(fmt.Sprintf(format, args...))))
}

func (*logger) Infof(string, ...any) {}

func (*logger) Debugf(string, ...any) {}
