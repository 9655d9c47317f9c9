package journal

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"

	"actormq/persistence"
	"actormq/persistence/commit"
)

// A file is a label block, frames, and the label again. A frame is one round: a header, then
// batches, padded to whole blocks, so that no write touches a block that holds a confirmed frame.
// docs/storage.md has the fields.
const (
	blockBytes  = 4096
	headerBytes = 48
	labelMagic  = "AMQJRNL1"
	labelBytes  = 28
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	be         = binary.BigEndian
)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

func wholeBlocks(n int) int { return (n + blockBytes - 1) / blockBytes * blockBytes }

// label is what all files of one journal say of themselves.
type label struct {
	salt      uint64 // unknown to clients, so that no message's body can pass for a frame
	fileBytes int
}

func (l label) encode() []byte {
	b := append(make([]byte, 0, blockBytes), labelMagic...)
	b = be.AppendUint64(be.AppendUint64(b, l.salt), uint64(l.fileBytes))
	return be.AppendUint32(b, checksum(b))[:blockBytes]
}

func decodeLabel(b []byte) (label, bool) {
	if len(b) < labelBytes || string(b[:8]) != labelMagic || checksum(b[:24]) != be.Uint32(b[24:]) {
		return label{}, false
	}
	return label{salt: be.Uint64(b[8:]), fileBytes: int(be.Uint64(b[16:]))}, true
}

// header starts a frame that holds the batches after index `after`, up to `last`.
type header struct {
	segment      uint64
	after, last  persistence.Index
	payloadBytes int
	payloadSum   uint32
}

// put writes the header for a frame at the given offset. It is valid nowhere else.
func (h header) put(b []byte, salt uint64, offset int) {
	for i, n := range [...]uint64{salt + uint64(offset), h.segment, uint64(h.after), uint64(h.last), uint64(h.payloadBytes)} {
		be.PutUint64(b[8*i:], n)
	}
	be.PutUint32(b[40:], h.payloadSum)
	be.PutUint32(b[44:], checksum(b[:44]))
}

func decodeHeader(b []byte, salt uint64, offset int) (header, bool) {
	if len(b) < headerBytes || be.Uint64(b) != salt+uint64(offset) || checksum(b[:44]) != be.Uint32(b[44:]) {
		return header{}, false
	}
	return header{
		segment: be.Uint64(b[8:]), after: persistence.Index(be.Uint64(b[16:])), last: persistence.Index(be.Uint64(b[24:])),
		payloadBytes: int(be.Uint64(b[32:])), payloadSum: be.Uint32(b[40:]),
	}, true
}

// resembles reports whether b has two of the three fields that are known of this header before its frame is written.
// One that an earlier segment left there has only the first.
func (h header) resembles(b []byte, salt uint64, offset int) bool {
	same := 0
	for i, n := range [...]uint64{salt + uint64(offset), h.segment, uint64(h.after)} {
		if be.Uint64(b[8*i:]) == n {
			same++
		}
	}
	return same >= 2
}

func uvarintBytes(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }

func payloadBytes(round []commit.Write) int {
	n := 0
	for _, w := range round {
		n += 4 + uvarintBytes(len(w.Batch)) + crc32.Size
		for i := range w.Batch {
			key, value := len(w.Batch[i].Key), len(w.Batch[i].Value)
			n += uvarintBytes(key) + uvarintBytes(value) + key + value
		}
	}
	return n
}

func appendPayload(b []byte, round []commit.Write) []byte {
	for _, w := range round {
		start := len(b)
		b = binary.AppendUvarint(be.AppendUint32(b, uint32(w.Group)), uint64(len(w.Batch)))
		for i := range w.Batch {
			entry := &w.Batch[i]
			b = binary.AppendUvarint(b, uint64(len(entry.Key)))
			b = binary.AppendUvarint(b, uint64(len(entry.Value)))
			b = append(append(b, entry.Key...), entry.Value...)
		}
		b = be.AppendUint32(b, checksum(b[start:]))
	}
	return b
}

// decodeEntry returns the entry that b starts with and its length, which is 0 if there is none.
func decodeEntry(b []byte) (persistence.Entry, int) {
	keyBytes, n := binary.Uvarint(b)
	if n <= 0 {
		return persistence.Entry{}, 0
	}
	valueBytes, m := binary.Uvarint(b[n:])
	if m <= 0 || keyBytes > persistence.MaxKeyBytes || valueBytes > uint64(len(b)) {
		return persistence.Entry{}, 0
	}
	key := n + m
	value := key + int(keyBytes)
	end := value + int(valueBytes)
	if end > len(b) {
		return persistence.Entry{}, 0
	}
	return persistence.Entry{Key: b[key:value:value], Value: b[value:end:end]}, end
}

// eachEntry visits the entries of the batch at an offset, each with its own offset. It returns
// where the batch ends, after its checksum, or the end of b if the batch cannot be decoded.
func eachEntry(b []byte, at int, visit func(group persistence.GroupID, entry persistence.Entry, at int)) (end int) {
	if at+4 >= len(b) {
		return len(b)
	}
	group := persistence.GroupID(be.Uint32(b[at:]))
	count, n := binary.Uvarint(b[at+4:])
	if n <= 0 {
		return len(b)
	}
	for at += 4 + n; count > 0; count-- {
		entry, n := decodeEntry(b[at:])
		if n == 0 {
			return len(b)
		}
		visit(group, entry, at)
		at += n
	}
	return min(at+crc32.Size, len(b))
}

// batchIntact checks a batch's own checksum, by which a repair saves the rest of a damaged frame.
func batchIntact(b []byte) bool {
	n := len(b) - crc32.Size
	return n > 0 && checksum(b[:n]) == be.Uint32(b[n:])
}
