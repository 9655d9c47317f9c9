// Package datadir is the store of a running broker: a locked, versioned folder with a journal in
// front of Badger and a guard on its disk. It also backs up, restores, verifies and repairs one.
package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"

	"actormq/internal/base/host"
	"actormq/persistence"
	"actormq/persistence/badgerstore"
	"actormq/persistence/commit"
	"actormq/persistence/journal"
)

// Options are a store's surroundings. Each may be left out.
type Options struct {
	Logger *zap.Logger
	Host   host.Host
	Guard  Guard
	// Fatal is told, once, of a failed write or sync. The store confirms nothing after it, and the
	// process should exit. It must not call Close itself.
	Fatal func(error)
	// SyncDelay slows each of the journal's syncs, for tests.
	SyncDelay func() time.Duration
	// InCluster opens a folder that belongs to a cluster, with an empty store in place of one that is damaged or lost.
	InCluster bool
}

// Store is the persistence.Store in a data folder.
type Store struct {
	*journal.Store
	state *badgerstore.State
	guard *guard
	close func() error
}

// Open opens the data folder, creating it if it is new. Its errors are one line, for the operator.
func Open(dir string, options Options) (*Store, error) {
	f, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	s, err := f.recover(options)
	if errors.Is(err, persistence.ErrDamaged) {
		err = fmt.Errorf("%w: run `broker store verify --data %s`", err, dir)
	}
	if err != nil {
		return nil, f.unlock(err)
	}
	stopGuard := s.guard.watch(s.state)
	s.state.Start(s.guard.pressed)
	s.close = sync.OnceValue(func() error {
		s.state.Stop()
		stopGuard()
		return f.unlock(s.Store.Close())
	})
	return s, nil
}

func (f *folder) recover(options Options) (*Store, error) {
	open := func(err error) (*Store, error) {
		if err != nil {
			return nil, err
		}
		return f.open(storeDir, options)
	}
	inCluster := f.has(clusterFile)
	if inCluster && !options.InCluster {
		return nil, InCluster(f.dir)
	}
	s, err := open(f.ensureStore(options.Guard))
	if inCluster && (errors.Is(err, persistence.ErrDamaged) || err != nil && !f.has(storeDir)) {
		return open(f.replaceStore(err, options))
	}
	return s, err
}

// ensureStore creates the store if the folder never had one.
func (f *folder) ensureStore(limits Guard) error {
	switch {
	case f.has(storeDir):
		if err := f.checkFormat(); err != nil {
			return err
		}
		return os.RemoveAll(f.path(repairing)) // half a copy, if a repair was interrupted
	case f.has(restoring):
		return fmt.Errorf("a restore into %s was interrupted: run `broker restore` again", f.dir)
	case f.has(repairing):
		return fmt.Errorf("a repair of %s was interrupted: run `broker store repair` again", f.dir)
	case f.has(formatFile) && !f.has(creating):
		return cmp.Or(f.checkFormat(), fmt.Errorf("the data folder %s has lost its %s folder: restore a backup, or start with an empty folder", f.dir, storeDir))
	}
	// A format file without a store must mean a loss, so an interrupted first start leaves none.
	if err := os.RemoveAll(f.path(formatFile)); err != nil {
		return err
	}
	if err := f.build(creating, limits, func(*loader) (persistence.Index, error) { return 0, nil }); err != nil {
		return fmt.Errorf("cannot create a store in %s: %w", f.dir, err)
	}
	return f.install(creating)
}

// open recovers the store of the given name, and starts neither its guard nor its sweeps.
func (f *folder) open(name string, options Options) (*Store, error) {
	options.Logger = cmp.Or(options.Logger, zap.NewNop())
	if options.Host == nil {
		options.Host = host.Real{}
	}
	g, err := newGuard(f, options.Guard, options.Logger)
	if err != nil {
		return nil, err
	}
	state, err := badgerstore.Open(f.path(name, stateDir), g.stateOptions())
	if err != nil {
		return nil, err
	}
	front := commit.Options{Host: options.Host, Room: g.room, Admit: g.admit, Fatal: options.Fatal}
	if options.SyncDelay != nil {
		front.BeforeSync = commit.Delay(options.Host, options.SyncDelay)
	}
	store, err := journal.OpenAfter(journal.Folder{Path: f.path(name, journalDir)}, state, front, func(tornBytes int) error {
		if name != storeDir {
			return nil // it gets its format when it is installed
		}
		if tornBytes > 0 && (options.InCluster || f.has(clusterFile)) {
			if err := f.mark(tornFile, true); err != nil {
				return err
			}
		}
		return f.writeFormat()
	})
	if err != nil {
		return nil, cmp.Or(err, state.Close())
	}
	state.OnFailure(store.Fail)
	g.journaled = store.PendingBytes
	if store.TornBytes > 0 {
		options.Logger.Warn("cut off the journal's last write, which was never finished", zap.Int("bytes", store.TornBytes))
	}
	return &Store{Store: store, state: state, guard: g}, nil
}

// openOffline is open for a command, which fails rather than waits if there is no room.
func (f *folder) openOffline(name string) (*journal.Store, error) {
	s, err := f.open(name, Options{})
	if err != nil {
		return nil, err
	}
	s.state.Stop()
	// Nothing watches the disk meanwhile, and a batch that outgrows the journal is let in only if it is known to fit.
	if disk, err := measureDisk(f.dir); err == nil {
		s.guard.verdict.Store(&verdict{stats: Stats{FreeBytes: disk.freeBytes}})
	}
	return s.Store, nil
}

// Close implements persistence.Store.
func (s *Store) Close() error { return s.close() }

// Stats describes a store and its disk. The sizes are at most a few seconds old.
type Stats struct {
	AllocatedBytes int64 // what the folder takes of the disk
	ApparentBytes  int64 // the sum of its files' sizes, some of which are sparse
	LiveBytes      int64 // the records that had not been deleted by the last checkpoint
	FreeBytes      int64
	TotalBytes     int64 // of the file system
	FreeInodes     int64
	TotalInodes    int64 // 0 if the file system has no fixed number
	Syncs          uint64
	// Usage is the share of the nearest limit that is used. At 1, new messages are kept out.
	Usage float64
	Alarm Alarm
	// Damage is the first damage that was found while running, or empty.
	Damage string
}

// Stats is cheap: it reads no file.
func (s *Store) Stats() Stats {
	stats := s.guard.stats()
	stats.LiveBytes, stats.Syncs = s.state.LiveBytes(), s.Syncs()
	return stats
}
