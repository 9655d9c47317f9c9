package badgerstore

import (
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
	"github.com/dgraph-io/ristretto/v2/z"

	"actormq/persistence/damage"
)

// manifestTables returns the paths of the tables that make up the index, oldest first.
func manifestTables(dir string) (paths []string, finding *damage.Finding) {
	path := filepath.Join(dir, badger.ManifestFilename)
	err := contained(func() error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		manifest, _, err := badger.ReplayManifestFile(file, 0, badger.Options{})
		for _, id := range slices.Sorted(maps.Keys(manifest.Tables)) {
			paths = append(paths, table.NewFilename(id, dir))
		}
		return errors.Join(err, file.Close())
	})
	if err != nil {
		return nil, damage.In(path, "the list of index files cannot be read: %s", firstLine(err.Error()))
	}
	return paths, nil
}

// contained turns the panics with which Badger meets some kinds of damage into errors.
func contained(read func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = errors.New("its structure is broken")
		}
	}()
	return read()
}

// readTable checks a table, and if visit is not nil gives it the entries of the intact blocks.
// Their bytes are only lent.
func readTable(path string, visit func(logEntry)) *damage.Finding {
	err := contained(func() (err error) {
		file, err := mapFile(path)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, z.Munmap(file.Data), file.Fd.Close()) }()
		t, err := table.OpenTable(file, table.Options{ChkMode: options.OnBlockRead, BlockSize: 4096})
		if err != nil {
			return err
		}
		if visit != nil {
			visitBlocks(t, visit)
		}
		return t.VerifyChecksum()
	})
	if err != nil {
		return damage.In(path, "the index file cannot be read in full: %s", firstLine(err.Error()))
	}
	return nil
}

func mapFile(path string) (*z.MmapFile, error) {
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return nil, errors.New("it is missing or empty")
	}
	return z.OpenMmapFile(path, os.O_RDONLY, 0)
}

// visitBlocks reads on from each block that the last run, ended by a bad block, did not reach.
func visitBlocks(t *table.Table, visit func(logEntry)) {
	var reached []byte
	for _, first := range t.KeySplits(math.MaxInt, nil) {
		if reached != nil && y.CompareKeys([]byte(first), reached) <= 0 {
			continue
		}
		it := t.NewIterator(0)
		for it.Seek([]byte(first)); it.Valid(); it.Next() {
			reached = append(reached[:0], it.Key()...)
			value := it.Value()
			visit(logEntry{bits: value.Meta, key: y.ParseKey(reached), version: y.ParseTs(reached), value: value.Value})
		}
		_ = it.Close() // only drops a reference
	}
}
