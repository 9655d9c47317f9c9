package badgerstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/y"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/damage"
)

// A pack that fails Badger's checksum is read as its intact records, with a lost record for each
// message that its unreadable bytes may have held. Reading a lost record is an error; it can be
// deleted or replaced like any other, and stays in its pack until then.

// lostBlob is the blob that a lost record names. It never exists.
const lostBlob = math.MaxUint64

func lostRecord(suffix []byte) record { return record{suffix: suffix, size: 1, blob: lostBlob} }

func (r record) isLost() bool { return r.blob == lostBlob }

// pointer is where a value stands in the value logs.
type pointer struct{ file, length, offset uint32 }

func decodePointer(b []byte) (pointer, bool) {
	if len(b) != 12 {
		return pointer{}, false
	}
	at := binary.NativeEndian.Uint32
	return pointer{file: at(b), length: at(b[4:]), offset: at(b[8:])}, true
}

// pointerOf returns the place of an item's value, unless it is in the index. Badger has no call for it.
func pointerOf(item *badger.Item) (pointer, bool) {
	fields := reflect.ValueOf(item).Elem()
	if fields.FieldByName("meta").Uint()&bitPointer == 0 {
		return pointer{}, false
	}
	return decodePointer(fields.FieldByName("vptr").Bytes())
}

// valueBytes returns the size of the value, which is the entry's less a header, the key and a checksum.
func (p pointer) valueBytes(key []byte) int {
	varint := func(n int) int { return len(binary.AppendUvarint(nil, uint64(n))) }
	const flags, expiry, version = 2, 1, 8
	withLength := int(p.length) - flags - varint(len(key)+version) - expiry - len(key) - version - crc32.Size
	return withLength - varint(withLength-varint(withLength))
}

// fileOf names the file that holds a Badger key's value, or else the folder.
func (v *view) fileOf(key []byte) string {
	txn := v.state.db.NewTransactionAt(v.version, false)
	defer txn.Discard()
	if item, err := txn.Get(key); err == nil {
		if p, found := pointerOf(item); found {
			return valueLogPath(v.state.dir, uint64(p.file))
		}
	}
	return v.state.dir
}

// unreadable reports damage in the value of a Badger key.
func (v *view) unreadable(key []byte, what string) *damage.Finding {
	finding := damage.In(v.fileOf(key), "%s cannot be read", what)
	v.state.sawDamage.Store(true)
	v.state.options.Damaged(finding)
	return finding
}

// unreadableRecord reports a record of a pack whose value is lost, or has an unreadable part.
func (v *view) unreadableRecord(pack, key []byte, r record) *damage.Finding {
	group, _ := splitPackKey(pack)
	culprit := pack
	for number := 0; !r.isLost() && number < r.parts(); number++ {
		if part, _ := v.value(partKey(r.blob, number)); len(part) == 0 {
			culprit = partKey(r.blob, number)
			break
		}
	}
	return v.unreadable(culprit, damage.Record(group, key))
}

// salvage reads a pack that Badger cannot.
func (v *view) salvage(key []byte) (p pack, err error) {
	_ = v.unreadable(key, describePack(key)) // reported; only the readers of lost records fail
	p = pack{key: bytes.Clone(key), damaged: true}
	_, last := splitPackKey(p.key)
	stem := commit.Stem(last)
	prefix, first := p.key[:len(p.key)-len(last)+len(stem)], 0
	var value []byte
	err = v.each(prefix, prefix, func(item *badger.Item) (more bool, err error) {
		if bytes.Equal(item.Key(), p.key) {
			value, p.size, err = v.state.rawValue(item)
			return false, err
		}
		if earlier := item.Key(); len(earlier) > len(prefix) {
			first = int(earlier[len(prefix)]) + 1
		}
		return true, nil
	})
	if len(stem) < len(last) {
		p.records = siftRun(value, first, int(last[len(stem)]))
	} else if r, n := intactRecord(value); n > 0 && n == len(value) {
		p.records = []record{r}
	} else {
		p.records = []record{lostRecord(nil)}
	}
	return p, err
}

// rawValue returns the unchecked bytes of an item's value, or nil if they are gone, and their size.
func (s *State) rawValue(item *badger.Item) (value []byte, size int, err error) {
	p, found := pointerOf(item)
	if !found {
		return nil, int(item.ValueSize()), nil
	}
	size, path := p.valueBytes(item.Key()), valueLogPath(s.dir, uint64(p.file))
	entry, err := readEntry(path, p)
	if entry == nil && err == nil {
		// The log was collected. A copy of that name may also be from an earlier store.
		entry, err = readEntry(filepath.Join(s.options.KeepDir, filepath.Base(path)), p)
		if !bytes.Contains(entry, y.KeyWithTs(item.Key(), item.Version())) {
			entry = nil
		}
	}
	if entry == nil {
		return nil, size, err
	}
	return entry[len(entry)-crc32.Size-size : len(entry)-crc32.Size], size, nil
}

// readEntry returns a log's entry, with zeros for what cannot be read, or nil if there is no such log.
func readEntry(path string, p pointer) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, errors.Join(persistence.ErrDamaged, err)
	}
	entry := make([]byte, p.length)
	_, _ = file.ReadAt(entry, int64(p.offset)) // a short read leaves records that fail their checksums
	return entry, file.Close()
}

// siftRun returns the intact records of a damaged pack that covers the slots from first to last,
// and lost records for the slots that fall where bytes are unreadable.
func siftRun(b []byte, first, last int) (records []record) {
	next, gap := first, len(b) == 0
	loseBefore := func(end int) {
		for ; gap && next < end; next++ {
			records = append(records, lostRecord([]byte{byte(next)}))
		}
	}
	var previous []byte
	for len(b) > 0 {
		r, n := intactRecord(b)
		// Whatever does not fit the pack's order was a part of some body.
		if n == 0 || bytes.Compare(r.suffix, previous) <= 0 || int(r.suffix[0]) < first || int(r.suffix[0]) > last {
			b, gap = b[1:], true
			continue
		}
		slot := int(r.suffix[0])
		loseBefore(slot + min(len(r.suffix)-1, 1)) // a longer key follows its slot's message
		records, b = append(records, r), b[n:]
		previous, next, gap = r.suffix, slot+1, false
	}
	loseBefore(last + 1)
	return records
}
