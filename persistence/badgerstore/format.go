package badgerstore

import (
	"encoding/binary"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/keys"
)

// A Badger key starts with its table. docs/storage.md has the layouts.
const (
	packTable = 'p' // group, slot of the last entry: entries of one stem
	partTable = 'v' // blob, number: a part of a large value
	// packBytes ends a pack, which is read and rewritten whole.
	packBytes = 64 << 10
	// inlineBytes is the largest value that stands in its pack. A larger one is a blob.
	inlineBytes = 8 << 10
	partBytes   = 256 << 10
)

var (
	be        = binary.BigEndian
	ledgerKey = []byte("ledger")
)

// slot cuts a message's key, or a longer one that starts with it, to the message's.
// The keys of one slot are always in one pack.
func slot(key []byte) []byte {
	if len(commit.Stem(key)) < len(key) {
		return key[:keys.MessageKeyBytes]
	}
	return key
}

func packKey(group persistence.GroupID, key []byte) []byte {
	return append(be.AppendUint32(append(make([]byte, 0, 5+len(key)), packTable), uint32(group)), key...)
}

func splitPackKey(key []byte) (group persistence.GroupID, last []byte) {
	return persistence.GroupID(be.Uint32(key[1:])), key[5:]
}

func partKey(blob uint64, number int) []byte {
	return be.AppendUint32(be.AppendUint64([]byte{partTable}, blob), uint32(number))
}

// record is an entry of a pack.
type record struct {
	suffix []byte // the key after its stem
	value  []byte // nil for a blob
	size   int
	blob   uint64
}

func (r record) parts() int { return (r.size + partBytes - 1) / partBytes }

func (r record) isBlob() bool { return r.value == nil }

func (r record) append(b []byte) []byte {
	b = append(binary.AppendUvarint(b, uint64(len(r.suffix))), r.suffix...)
	if r.isBlob() {
		return be.AppendUint64(binary.AppendUvarint(b, uint64(r.size)<<1|1), r.blob)
	}
	return append(binary.AppendUvarint(b, uint64(r.size)<<1), r.value...)
}

// decodePack appends a pack's records, which refer to its bytes.
func decodePack(records []record, b []byte) ([]record, bool) {
	for len(b) > 0 {
		length, n := binary.Uvarint(b)
		if n <= 0 || length > uint64(len(b)-n) {
			return records, false
		}
		r := record{suffix: b[n : n+int(length)]}
		b = b[n+int(length):]
		tag, n := binary.Uvarint(b)
		if n <= 0 {
			return records, false
		}
		b, r.size = b[n:], int(tag>>1)
		switch {
		case tag&1 == 1 && len(b) >= 8:
			r.blob, b = be.Uint64(b), b[8:]
		case tag&1 == 0 && r.size <= len(b):
			r.value, b = b[:r.size:r.size], b[r.size:]
		default:
			return records, false
		}
		records = append(records, r)
	}
	return records, true
}

// ledger is written with every transaction. Its counts expose what Badger might lose in silence.
type ledger struct {
	mark      commit.Mark
	packs     int64
	entries   int64
	liveBytes int64
	nextBlob  uint64
}

func (l ledger) encode() []byte {
	var b []byte
	for _, n := range []uint64{l.mark.Segment, uint64(l.mark.Applied), uint64(l.packs), uint64(l.entries), uint64(l.liveBytes), l.nextBlob} {
		b = be.AppendUint64(b, n)
	}
	return b
}

func decodeLedger(b []byte) (ledger, bool) {
	if len(b) < 48 {
		return ledger{}, false
	}
	at := func(i int) uint64 { return be.Uint64(b[8*i:]) }
	return ledger{
		mark:  commit.Mark{Segment: at(0), Applied: persistence.Index(at(1))},
		packs: int64(at(2)), entries: int64(at(3)), liveBytes: int64(at(4)), nextBlob: at(5),
	}, true
}
