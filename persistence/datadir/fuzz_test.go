package datadir

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"

	"actormq/persistence"
	"actormq/persistence/commit"
)

// FuzzBackupBlocks gives blocks the right checksums, which else keep a fuzzer from their content.
// It holds that a backup is refused, or has only entries that a store can load, as many as it says.
func FuzzBackupBlocks(f *testing.F) {
	f.Add([]byte("\x01\x02\x01a\x011\x01b\x012"), []byte{9, 2})
	f.Fuzz(func(t *testing.T, entries, end []byte) {
		backup, sum := fmt.Appendf(nil, "%s%d\n", backupPrefix, Format), uint32(0)
		for i, payload := range [][]byte{entries, end} {
			block := append(binary.BigEndian.AppendUint64([]byte{[]byte{entriesBlock, endBlock}[i]}, uint64(len(payload))), payload...)
			sum = crc32.Update(sum, castagnoli, block)
			backup = binary.BigEndian.AppendUint32(append(backup, block...), sum)
		}
		var read persistence.Batch
		summary, err := ReadBackup(bytes.NewReader(backup), Format, func(w commit.Write) error {
			read = append(read, w.Batch...)
			return nil
		})
		if err != nil && !errors.Is(err, ErrBadBackup) || err == nil && summary.Records != int64(len(read)) {
			t.Fatalf("%+v with %d entries, %v", summary, len(read), err)
		}
		if !slices.IsSortedFunc(read, func(a, b persistence.Entry) int { return bytes.Compare(a.Key, b.Key) }) ||
			slices.ContainsFunc(read, func(e persistence.Entry) bool { return len(e.Value) == 0 || len(e.Key) > persistence.MaxKeyBytes }) {
			t.Fatalf("no store can load %q", read)
		}
	})
}
