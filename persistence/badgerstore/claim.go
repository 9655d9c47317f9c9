package badgerstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"actormq/persistence"
)

// valueThreshold is the size from which a value goes to the value log, and not into the index.
const valueThreshold = 128

// tail follows the end of one of Badger's active logs. Badger writes them through a sparse mapping,
// where a full disk is a fatal signal, so the blocks for each write are claimed beforehand.
type tail struct {
	dir, extension string
	digits         int
	number         uint64
	end            int64 // at or beyond the last byte written
}

func (t *tail) path(number uint64) string {
	return filepath.Join(t.dir, fmt.Sprintf("%0*d%s", t.digits, number, t.extension))
}

// follow moves on to the newest log, if Badger has started one.
func (t *tail) follow() error {
	if _, err := os.Stat(t.path(t.number)); err != nil {
		logs, err := list(t.dir, t.extension)
		if err != nil || len(logs) == 0 {
			return err
		}
		t.number, t.end = logs[len(logs)-1].number, logs[len(logs)-1].allocated
	}
	for {
		info, err := os.Stat(t.path(t.number + 1))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		t.number, t.end = t.number+1, AllocatedBytes(info)
	}
}

func (t *tail) claim(bytes int64) error {
	if bytes == 0 {
		return nil
	}
	if err := t.follow(); err != nil {
		return err
	}
	file, err := os.OpenFile(t.path(t.number), os.O_WRONLY, 0)
	if err == nil {
		err = errors.Join(claimBlocks(file, t.end, bytes+4096), file.Close())
	}
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EMFILE):
		return fmt.Errorf("%w: %w", persistence.ErrFull, err)
	case err == nil:
		t.end += bytes
	case !errors.Is(err, fs.ErrNotExist): // or a collection has just filled it
		return err
	}
	return nil
}

// claim takes the disk blocks for so many bytes of each log. The caller holds committing.
func (s *State) claim(valueBytes, indexBytes int64) error {
	if err := s.valueTail.claim(valueBytes); err != nil {
		return err
	}
	return s.indexTail.claim(indexBytes)
}

// logBytes bounds what a transaction adds to the value log, and to the memtable's.
func logBytes(entries []persistence.Entry) (valueBytes, indexBytes int64) {
	const overhead, pointer, ending = 24, 12, 64
	indexBytes = ending
	for _, entry := range entries {
		if len(entry.Value) < valueThreshold {
			indexBytes += int64(overhead + len(entry.Key) + len(entry.Value))
		} else {
			indexBytes += int64(overhead + len(entry.Key) + pointer)
			valueBytes += int64(overhead + len(entry.Key) + len(entry.Value))
		}
	}
	return valueBytes, indexBytes
}
