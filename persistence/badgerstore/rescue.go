package badgerstore

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"

	"actormq/persistence"
	"actormq/persistence/damage"
)

// rescue readies a log with a bad entry for its collection. It moves the live values that Badger
// would not reach, and keeps a copy of the file, unless the bad entry is only a torn write.
func (s *State) rescue(log numbered, content logContent) error {
	if err := s.space(2 * log.allocated); err != nil {
		return err
	}
	damaged := s.sawDamage.Load()
	for _, entry := range append(content.stranded, content.bad) {
		live, err := s.moveIfLive(entry)
		if err != nil {
			return err
		}
		damaged = damaged || live
	}
	if !damaged {
		return nil
	}
	kept := filepath.Join(s.options.KeepDir, filepath.Base(log.path))
	if err := copyFile(log.path, kept); err != nil {
		return err
	}
	s.options.Damaged(damage.In(log.path, "the value log is unreadable at byte %d; a copy is kept as %s", content.badAt, kept))
	return nil
}

// moveIfLive writes a log's entry again if it is its key's latest, and has a value.
func (s *State) moveIfLive(entry logEntry) (live bool, err error) {
	s.committing.Lock()
	defer s.committing.Unlock()
	txn := s.db.NewTransactionAt(s.version, false)
	defer txn.Discard()
	item, err := txn.Get(entry.key)
	switch {
	case errors.Is(err, badger.ErrKeyNotFound), errors.Is(err, badger.ErrEmptyKey):
		return false, nil
	case err != nil || item.Version() != entry.version:
		return false, err
	case entry.value == nil:
		return true, nil
	}
	return true, s.commitLocked(nil, persistence.Entry{Key: entry.key, Value: entry.value})
}

func copyFile(from, to string) (err error) {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Sync(), target.Close(), SyncPath(filepath.Dir(to)))
}
