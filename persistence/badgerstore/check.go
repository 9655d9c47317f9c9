package badgerstore

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/dgraph-io/badger/v4"
	"go.uber.org/zap"

	"actormq/persistence/damage"
)

// prepare looks for what Badger's own start would skip, cut off or crash on.
func prepare(dir string) error {
	tables, finding := manifestTables(dir)
	for i := 0; finding == nil && i < len(tables); i++ {
		finding = readTable(tables[i], nil)
	}
	if finding != nil {
		return finding
	}
	logs, err := list(dir, memtableLog)
	if err != nil {
		return err
	}
	logged := false
	for _, file := range logs {
		content, _, err := readLog(file.path)
		if err != nil {
			return err
		}
		if finding := judgeMemtableLog(file.path, content); finding != nil {
			return finding
		}
		logged = logged || len(content.entries) > 0
	}
	if len(tables) == 0 && !logged {
		return damage.In(dir, "the state has no index")
	}
	values, err := list(dir, valueLog)
	if err != nil {
		return err
	}
	if err := shieldLastLog(dir, values); err != nil {
		return err
	}
	// A crash can leave a log that was created and never sized, which Badger fails on.
	for _, file := range append(logs, values...) {
		if file.size == 0 {
			err = os.Remove(file.path)
		} else if file.size >= logHeaderBytes {
			err = clearKeyID(file.path)
		}
		if err != nil {
			return err
		}
	}
	return dropBadKeyRegistry(dir)
}

// clearKeyID mends the start of a log, which names its encryption key. Nothing is encrypted, so that must be zero.
func clearKeyID(path string) (err error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	var id, none [8]byte
	if _, err := file.ReadAt(id[:], 0); err != nil || id == none {
		return err
	}
	_, err = file.WriteAt(none[:], 0)
	return err
}

// dropBadKeyRegistry has Badger write a new one. It holds no key, yet Badger does not start if it is damaged.
func dropBadKeyRegistry(dir string) error {
	if _, err := badger.OpenKeyRegistry(badger.KeyRegistryOptions{Dir: dir, ReadOnly: true}); err != nil {
		return os.Remove(filepath.Join(dir, badger.KeyRegistryFileName))
	}
	return nil
}

// judgeMemtableLog tells damage from a torn write, which is all within one transaction.
func judgeMemtableLog(path string, content logContent) *damage.Finding {
	ended := false
	for _, entry := range content.stranded {
		if ended && entry.bits&(bitTxn|bitTxnEnd) != 0 {
			return damage.In(path, "the index's log is unreadable at byte %d, before its end", content.badAt)
		}
		ended = ended || entry.bits&bitTxnEnd != 0
	}
	return nil
}

// shieldLastLog starts a new value log if the last has a bad entry, be it torn or damaged:
// Badger would cut off all from there on, but it looks only at the last log.
func shieldLastLog(dir string, logs []numbered) error {
	if len(logs) == 0 {
		return nil
	}
	last := logs[len(logs)-1]
	content, written, err := readLog(last.path)
	if err != nil || content.badAt == 0 {
		return err
	}
	if err := os.WriteFile(valueLogPath(dir, last.number+1), make([]byte, logHeaderBytes), 0o600); err != nil {
		return err
	}
	return os.Truncate(last.path, int64(len(written))) // only the zeros that were never written
}

// auditBytes is how much of the values an audit reads. Of a larger state, it takes an even sample.
const auditBytes = 64 << 20

// The audit of a state with so many packs waits this long, and leaves the processors to the groups that are loading.
const (
	manyPacks  = 500_000
	auditDelay = 10 * time.Second
)

// audit counts the packs against the ledger, and reads values, to report damage before a consumer meets it.
func (s *State) audit() {
	if s.books().packs > manyPacks && !s.pause(auditDelay) {
		return
	}
	v := s.view()
	defer v.Release()
	stride, packs := v.ledger.liveBytes/auditBytes+1, int64(0)
	var seen int64
	for _, table := range []byte{packTable, partTable} {
		err := v.walk(table, func(item *badger.Item) error {
			if table == packTable {
				packs++
			}
			if seen++; seen%stride != 0 || isInline(item) {
				return nil
			}
			value, err := v.value(item.Key())
			if err == nil && len(value) == 0 {
				return v.unreadable(item.Key(), describeKey(item.Key()))
			}
			return err
		})
		if err != nil {
			s.options.Logger.Debug("the store's audit ended early", zap.Error(err))
			return
		}
	}
	if packs != v.ledger.packs {
		s.options.Damaged(damage.In(s.dir, "the index holds %d keys where %d were stored", packs, v.ledger.packs))
	}
}

func describeKey(key []byte) string {
	if key[0] == packTable {
		return describePack(key)
	}
	return "a part of a large value"
}
