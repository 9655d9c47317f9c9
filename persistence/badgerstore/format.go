package badgerstore

import (
	"encoding/binary"
	"hash/crc32"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/keys"
)

// A Badger key starts with its table. docs/storage.md has the layouts.
const (
	packTable = 'p' // group, last slot: entries of one stem, after those of the pack before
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

// lastSlot returns the slot that names a new pack. A small one at the end of its stem leaves room for
// the next few messages. Else a queue that gets one at a time, as in a wide fan-out, would cost the index a key for each.
func lastSlot(lastUsed byte, smallTail bool) byte {
	if smallTail {
		return lastUsed | 0x0f
	}
	return lastUsed
}

func packKey(group persistence.GroupID, key []byte) []byte {
	return append(be.AppendUint32(append(make([]byte, 0, 6+len(key)), packTable), uint32(group)), key...)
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

// append ends the record with a checksum of its own, by which a repair saves the rest of a damaged pack.
func (r record) append(b []byte) []byte {
	start := len(b)
	b = append(binary.AppendUvarint(b, uint64(len(r.suffix))), r.suffix...)
	if r.isBlob() {
		b = be.AppendUint64(binary.AppendUvarint(b, uint64(r.size)<<1|1), r.blob)
	} else {
		b = append(binary.AppendUvarint(b, uint64(r.size)<<1), r.value...)
	}
	return be.AppendUint32(b, crc32.Checksum(b[start:], castagnoli))
}

// decodeRecord returns the record that b starts with and its length, or 0. It leaves the checksum unchecked.
func decodeRecord(b []byte) (record, int) {
	length, at := binary.Uvarint(b)
	if at <= 0 || length > persistence.MaxKeyBytes || at+int(length) > len(b) {
		return record{}, 0
	}
	r := record{suffix: b[at : at+int(length)]}
	at += int(length)
	tag, n := binary.Uvarint(b[at:])
	rest := b[at+max(n, 0):]
	switch r.size = int(tag >> 1); {
	case n <= 0 || r.size == 0:
	case tag&1 == 1 && 8+crc32.Size <= len(rest):
		r.blob = be.Uint64(rest)
		return r, at + n + 8 + crc32.Size
	case tag&1 == 0 && r.size <= len(rest)-crc32.Size:
		r.value = rest[:r.size:r.size]
		return r, at + n + r.size + crc32.Size
	}
	return record{}, 0
}

// decodePack appends the records of a pack that Badger has checked. They refer to its bytes.
func decodePack(records []record, b []byte) ([]record, bool) {
	for len(b) > 0 {
		r, n := decodeRecord(b)
		if n == 0 {
			return records, false
		}
		records, b = append(records, r), b[n:]
	}
	return records, true
}

// intactRecord is decodeRecord for bytes that Badger has not checked.
func intactRecord(b []byte) (record, int) {
	r, n := decodeRecord(b)
	if n == 0 || crc32.Checksum(b[:n-crc32.Size], castagnoli) != be.Uint32(b[n-crc32.Size:]) {
		return record{}, 0
	}
	return r, n
}

// siftPack returns the intact records among the bytes of a damaged pack.
func siftPack(b []byte) (records []record) {
	for len(b) > 0 {
		r, n := intactRecord(b)
		if n > 0 {
			records = append(records, r)
		}
		b = b[max(n, 1):]
	}
	return records
}

// ledger is written with every transaction. Its counts expose what Badger might lose in silence.
type ledger struct {
	mark      commit.Mark
	packs     int64
	entries   int64
	liveBytes int64
	nextBlob  uint64
	// guesses counts the damaged packs that were struck out with their content unknown.
	// Until a recount, entries and liveBytes are then estimates.
	guesses uint64
}

// count enters a pack, or with a sign of -1 strikes it out.
func (l *ledger) count(sign int64, records []record, size int) {
	for _, r := range records {
		if r.isBlob() && !r.isLost() {
			size += r.size
		}
	}
	l.packs += sign
	l.entries += sign * int64(len(records))
	l.liveBytes += sign * int64(size)
}

func (l ledger) encode() []byte {
	var b []byte
	for _, n := range []uint64{l.mark.Segment, uint64(l.mark.Applied), uint64(l.packs), uint64(l.entries), uint64(l.liveBytes), l.nextBlob, l.guesses} {
		b = be.AppendUint64(b, n)
	}
	return b
}

func decodeLedger(b []byte) (ledger, bool) {
	if len(b) < 48 {
		return ledger{}, false
	}
	b = append(b[:len(b):len(b)], make([]byte, 8)...) // format 1 has no guesses
	at := func(i int) uint64 { return be.Uint64(b[8*i:]) }
	return ledger{
		mark:  commit.Mark{Segment: at(0), Applied: persistence.Index(at(1))},
		packs: int64(at(2)), entries: int64(at(3)), liveBytes: int64(at(4)), nextBlob: at(5), guesses: at(6),
	}, true
}
