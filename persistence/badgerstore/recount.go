package badgerstore

import (
	"slices"

	"github.com/dgraph-io/badger/v4"
)

// recount makes the ledger exact again after damaged packs were rewritten, and deletes the blobs
// that their lost records named. It reads every pack of one snapshot while writes carry on.
func (s *State) recount() error {
	v := s.view()
	defer v.Release()
	if v.ledger.guesses == 0 {
		return nil
	}
	var counted ledger
	var named []uint64
	err := v.walk(packTable, func(item *badger.Item) error {
		p, err := v.pack(nil, item, nil)
		counted.count(1, p.records, len(item.Key())+p.size)
		for _, r := range p.records {
			if r.isBlob() {
				named = append(named, r.blob)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	slices.Sort(named)

	var orphans [][]byte
	var orphanBytes int64
	err = v.walk(partTable, func(item *badger.Item) error {
		blob := be.Uint64(item.Key()[1:])
		if _, found := slices.BinarySearch(named, blob); !found && blob < v.ledger.nextBlob {
			orphans, orphanBytes = append(orphans, item.KeyCopy(nil)), orphanBytes+item.ValueSize()
		}
		return nil
	})
	if err != nil {
		return err
	}

	s.applying.Lock()
	defer s.applying.Unlock()
	a := applier{state: s, ledger: s.books(), dead: orphanBytes}
	for _, key := range orphans {
		a.stage(key, nil)
		if err := a.flushIfFull(); err != nil {
			return err
		}
	}
	a.ledger.entries += counted.entries - v.ledger.entries
	a.ledger.liveBytes += counted.liveBytes - v.ledger.liveBytes
	a.ledger.guesses -= v.ledger.guesses
	return a.flush()
}
