package badgerstore

import (
	"bytes"
	"errors"
	"math"

	"github.com/dgraph-io/badger/v4"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/damage"
)

// view is a commit.Snapshot.
type view struct {
	state   *State
	version uint64
	ledger  ledger
}

// Snapshot implements commit.State.
func (s *State) Snapshot() commit.Snapshot { return s.view() }

func (s *State) view() *view {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pins[s.version]++
	return &view{state: s, version: s.version, ledger: s.ledger}
}

func (v *view) Release() {
	s := v.state
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pins[v.version]--; s.pins[v.version] == 0 {
		delete(s.pins, v.version)
	}
}

// each visits the Badger keys under a prefix, from a start, while visit returns true.
// Log files are not removed meanwhile.
func (v *view) each(prefix, start []byte, visit func(*badger.Item) (bool, error)) error {
	txn := v.state.db.NewTransactionAt(v.version, false)
	defer txn.Discard()
	it := txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
	defer it.Close()
	for it.Seek(start); it.Valid(); it.Next() {
		if more, err := visit(it.Item()); err != nil || !more {
			return err
		}
	}
	return nil
}

// walk visits a whole table, unless the state is stopped. It goes by short iterations,
// since an open one keeps reclaimed files on the disk.
func (v *view) walk(table byte, visit func(*badger.Item) error) error {
	for next := []byte{table}; next != nil; {
		if v.state.stopping() {
			return errStopping
		}
		from, left := next, 1024
		next = nil
		err := v.each([]byte{table}, from, func(item *badger.Item) (bool, error) {
			if left--; left < 0 {
				next = item.KeyCopy(nil)
				return false, nil
			}
			return true, visit(item)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// value returns a Badger key's value: nil if there is none, and empty if it cannot be read.
func (v *view) value(key []byte) ([]byte, error) { return v.appendValue(nil, key) }

func (v *view) appendValue(b, key []byte) ([]byte, error) {
	txn := v.state.db.NewTransactionAt(v.version, false)
	defer txn.Discard()
	// A value that fails its checksum reads as empty, with no error. So does one whose file was
	// reclaimed between the look-up and the read, and a second look-up finds that in its new place.
	for range 2 {
		item, err := txn.Get(key)
		if errors.Is(err, badger.ErrKeyNotFound) {
			return b, nil
		} else if err != nil {
			return nil, err
		}
		before := len(b)
		if err := item.Value(func(value []byte) error { b = append(b, value...); return nil }); err != nil || len(b) > before {
			return b, err
		}
	}
	if b == nil {
		b = []byte{}
	}
	return b, nil
}

// pack is a stored pack, decoded.
type pack struct {
	key     []byte // nil for none; only lent, if it came from an iterator
	size    int
	records []record
	damaged bool // the records are what could be salvaged
}

// pack reads the pack that an iterator stands on, and appends its records to the given ones.
// The value is copied to room, if it fits.
func (v *view) pack(records []record, item *badger.Item, room []byte) (pack, error) {
	value, err := item.ValueCopy(room)
	if err == nil && len(value) == 0 {
		value, err = v.value(item.Key())
	}
	if err != nil {
		return pack{}, err
	}
	return v.decode(records, item.Key(), value)
}

// isInline reports whether an item's value is in the index, and so has passed its block's checksum.
func isInline(item *badger.Item) bool {
	const margin = 16 // Badger only estimates the size of a value in its log
	return item.ValueSize() > 0 && item.ValueSize() < valueThreshold-margin
}

// chunks are memory that a scan cuts small keys and values from, to spare an allocation for each.
type chunks []byte

// take returns an empty slice with room for n bytes.
func (c *chunks) take(n int) []byte {
	const mostBytes = 16 << 10
	if n > cap(*c)-len(*c) {
		*c = make([]byte, 0, max(n, min(2*cap(*c), mostBytes)))
	}
	start := len(*c)
	*c = (*c)[:start+n]
	return (*c)[start : start : start+n]
}

// packAt reads the pack of a record that has one to itself.
func (v *view) packAt(key []byte) (pack, error) {
	value, err := v.value(key)
	if value == nil {
		return pack{}, err
	}
	return v.decode(nil, key, value)
}

func (v *view) decode(records []record, key, value []byte) (pack, error) {
	records, ok := decodePack(records, value)
	if !ok || len(records) == 0 {
		return v.salvage(key)
	}
	return pack{key: key, size: len(value), records: records}, nil
}

func describePack(key []byte) string {
	group, last := splitPackKey(key)
	if len(commit.Stem(last)) < len(last) {
		return "the run of messages up to " + damage.Record(group, last)
	}
	return damage.Record(group, last)
}

// content returns a record's value, or false if a part of it is missing.
func content(r record, appendPart func(b, key []byte) ([]byte, error)) ([]byte, bool, error) {
	if !r.isBlob() {
		return r.value, true, nil
	}
	value := make([]byte, 0, r.size)
	for number := range r.parts() {
		var err error
		if value, err = appendPart(value, partKey(r.blob, number)); err != nil {
			return nil, false, err
		}
	}
	return value, len(value) == r.size, nil
}

// content returns the value of a pack's record, or nil and an ErrDamaged.
func (v *view) content(p pack, key []byte, r record) ([]byte, error) {
	value, whole, err := content(r, v.appendValue)
	if err == nil && !whole {
		return nil, v.unreadableRecord(p.key, key, r)
	}
	return value, err
}

func (v *view) Scan(group persistence.GroupID, r persistence.Range) ([]persistence.Entry, error) {
	page, start := commit.Page{Range: r}, commit.Start(r)
	var p pack
	var small chunks
	err := v.each(packKey(group, commit.Stem(r.Prefix)), packKey(group, slot(start)), func(item *badger.Item) (_ bool, err error) {
		var room []byte
		if isInline(item) {
			room = small.take(int(item.ValueSize()))
		}
		if p, err = v.pack(p.records[:0], item, room); err != nil {
			return false, err
		}
		_, last := splitPackKey(item.Key())
		stem := commit.Stem(last)
		slab := small.take(len(p.records) * len(last))
		for _, rec := range p.records {
			slab = append(append(slab, stem...), rec.suffix...)
			key := slab[len(slab)-len(stem)-len(rec.suffix) : len(slab) : len(slab)]
			if bytes.Compare(key, start) < 0 {
				continue
			}
			if !bytes.HasPrefix(key, r.Prefix) {
				return false, nil
			}
			value, err := v.content(p, key, rec)
			if r.PastDamage && errors.Is(err, persistence.ErrDamaged) {
				err = nil
			}
			if err != nil || !page.Add(persistence.Entry{Key: key, Value: value}) {
				return false, err
			}
		}
		return true, nil
	})
	if err != nil {
		return nil, err
	}
	return page.Entries, nil
}

func (v *view) Get(group persistence.GroupID, key []byte) ([]byte, error) {
	if len(commit.Stem(key)) < len(key) {
		entries, err := v.Scan(group, persistence.Range{Prefix: key, Limit: 1})
		if len(entries) == 0 || len(entries[0].Key) != len(key) {
			return nil, err
		}
		return entries[0].Value, nil
	}
	p, err := v.packAt(packKey(group, key))
	if err != nil || p.key == nil {
		return nil, err
	}
	return v.content(p, key, p.records[0])
}

func (v *view) Groups() ([]persistence.GroupID, error) {
	var groups []persistence.GroupID
	for next, found := persistence.GroupID(0), true; found; {
		found = false
		err := v.each([]byte{packTable}, packKey(next, nil), func(item *badger.Item) (bool, error) {
			group, _ := splitPackKey(item.Key())
			groups, next, found = append(groups, group), group+1, group < math.MaxUint32
			return false, nil
		})
		if err != nil {
			return nil, err
		}
	}
	return groups, nil
}
