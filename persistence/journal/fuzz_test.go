package journal

import (
	"bytes"
	"testing"

	"actormq/persistence"
	"actormq/persistence/commit"
)

// FuzzBatch reads bytes as a repair does, with no checksum in front. It holds that entries lie where they are
// said to, within their frame, and that they are the same, and intact, when written again.
func FuzzBatch(f *testing.F) {
	f.Add(appendPayload(nil, []commit.Write{{Group: 7, Batch: persistence.Batch{{Key: []byte("k"), Value: []byte("value")}, {Key: []byte("gone")}}}}))
	f.Add([]byte{0, 0, 0, 1, 0xff, 0xff, 0xff, 0xff, 0x7f, 1, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1})
	f.Fuzz(func(t *testing.T, payload []byte) {
		read := func(b []byte) (round []commit.Write, end int) {
			round = make([]commit.Write, 1)
			return round, eachEntry(b, 0, func(group persistence.GroupID, entry persistence.Entry, at int) {
				if there, _ := decodeEntry(b[at:]); !bytes.Equal(there.Key, entry.Key) || len(entry.Key) > persistence.MaxKeyBytes {
					t.Fatalf("the key %q is not at %d", entry.Key, at)
				}
				round[0].Group, round[0].Batch = group, append(round[0].Batch, entry)
			})
		}
		round, end := read(payload)
		if end > len(payload) || end == 0 && len(payload) > 0 {
			t.Fatalf("a batch in %d bytes ends at %d", len(payload), end)
		}
		written := appendPayload(nil, round)
		again, end := read(append(written, payload...))
		if end != len(written) || end != payloadBytes(round) || !batchIntact(written) || !bytes.Equal(appendPayload(nil, again), written) {
			t.Fatalf("%v came back as %v, from %d of %d bytes", round, again, end, len(written))
		}
	})
}

// FuzzHeader holds that a frame's header and a file's label read back, and only where they were written and as they were.
func FuzzHeader(f *testing.F) {
	f.Add(uint64(1<<64-1), uint32(blockBytes), uint64(3), uint64(9), uint32(100), uint8(40), uint8(1))
	f.Fuzz(func(t *testing.T, salt uint64, offset uint32, segment, last uint64, size uint32, at, flip uint8) {
		h, l := header{segment, persistence.Index(last - 1), persistence.Index(last), int(size), ^size}, label{salt, int(size)}
		frame, file := make([]byte, headerBytes), l.encode()
		h.put(frame, salt, int(offset))
		if _, ok := decodeHeader(frame, salt, int(offset)+blockBytes); ok {
			t.Fatal("a header passed in another place")
		}
		frame[at%headerBytes] ^= flip
		file[at%labelBytes] ^= flip
		if got, ok := decodeHeader(frame, salt, int(offset)); ok != (flip == 0) || ok && got != h {
			t.Fatalf("%+v came back as %+v, %t", h, got, ok)
		}
		if got, ok := decodeLabel(file); ok != (flip == 0) || ok && got != l {
			t.Fatalf("%+v came back as %+v, %t", l, got, ok)
		}
	})
}
