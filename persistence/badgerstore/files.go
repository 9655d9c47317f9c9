package badgerstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/dgraph-io/badger/v4/y"
	"github.com/dgraph-io/ristretto/v2/z"
)

// This file reads Badger's logs directly. Badger takes the first bad entry of a log for its end,
// and cuts off or deletes whatever follows; only a reader of our own can tell that from a torn write.

const (
	logHeaderBytes = 20
	valueLog       = ".vlog"
	memtableLog    = ".mem"
	tableFile      = ".sst"

	// Badger's bits in an entry's first byte.
	bitDelete  = 1 << 0
	bitPointer = 1 << 1
	bitTxn     = 1 << 6
	bitTxnEnd  = 1 << 7
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// SyncPath makes a file's bytes, or a folder's names, durable.
func SyncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// AllocatedBytes returns the disk space that a file takes, which for a sparse one is less than its size.
func AllocatedBytes(info fs.FileInfo) int64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Blocks * 512
	}
	return info.Size()
}

// numbered is one of Badger's numbered files.
type numbered struct {
	number          uint64
	path            string
	size, allocated int64
}

// list returns the files with an extension, oldest first.
func list(dir, extension string) ([]numbered, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files []numbered
	for _, entry := range entries {
		digits, found := strings.CutSuffix(entry.Name(), extension)
		number, err := strconv.ParseUint(digits, 10, 64)
		if !found || err != nil {
			continue
		}
		if info, err := entry.Info(); err == nil { // or Badger has just removed it
			files = append(files, numbered{number, filepath.Join(dir, entry.Name()), info.Size(), AllocatedBytes(info)})
		}
	}
	slices.SortFunc(files, func(a, b numbered) int { return int(a.number) - int(b.number) })
	return files, nil
}

func allocated(files []numbered) (total int64) {
	for _, file := range files {
		total += file.allocated
	}
	return total
}

func valueLogPath(dir string, number uint64) string {
	return filepath.Join(dir, fmt.Sprintf("%06d%s", number, valueLog))
}

func (s *State) measureTables() error {
	tables, err := list(s.dir, tableFile)
	s.tableBytes.Store(allocated(tables))
	return err
}

// logEntry is an entry of a value log, or of a memtable's log.
type logEntry struct {
	bits       byte
	key, value []byte
	version    uint64
}

// decodeLogEntry returns the intact entry that b starts with and its length, or 0.
// Of an entry that only fails its checksum it still returns the key and version.
func decodeLogEntry(b []byte) (logEntry, int) {
	if len(b) < 2 || b[0]&^(bitDelete|bitPointer|bitTxn|bitTxnEnd) != 0 || b[1] != 0 {
		return logEntry{}, 0
	}
	var fields [3]uint64 // the lengths of key and value, and an expiry that we never set
	at := 2
	for i := range fields {
		field, n := binary.Uvarint(b[at:])
		if n <= 0 || field > uint64(len(b)) {
			return logEntry{}, 0
		}
		fields[i], at = field, at+n
	}
	value := at + int(fields[0])
	end := value + int(fields[1])
	// A version's first bytes are all ones, which spares a checksum at most places that are no entry.
	if fields[0] <= 8 || fields[2] != 0 || end+4 > len(b) || be.Uint16(b[value-8:]) != 0xffff {
		return logEntry{}, 0
	}
	entry := logEntry{bits: b[0], key: y.ParseKey(b[at:value]), version: y.ParseTs(b[at:value])}
	if crc32.Checksum(b[:end], castagnoli) != be.Uint32(b[end:]) {
		return entry, 0
	}
	entry.value = b[value:end]
	return entry, end + 4
}

// logContent is what a log file holds.
type logContent struct {
	entries  []logEntry // those before the first bad byte
	stranded []logEntry // those after it
	badAt    int        // where that byte is, or 0
	bad      logEntry   // what can be made out of the entry there
}

// countEntries counts a finished log's entries, without holding them, and reports whether it has nothing else.
func countEntries(path string) (entries int64, sound bool, err error) {
	file, err := mapFile(path)
	if err != nil {
		return 0, false, err
	}
	rest := file.Data[min(logHeaderBytes, len(file.Data)):]
	for _, n := decodeLogEntry(rest); n > 0; _, n = decodeLogEntry(rest) {
		entries, rest = entries+1, rest[n:]
	}
	return entries, len(rest) == 0, errors.Join(z.Munmap(file.Data), file.Fd.Close())
}

// readLog reads a log file, and returns its bytes too.
func readLog(path string) (logContent, []byte, error) {
	b, written, err := readWritten(path)
	var content logContent
	for at := logHeaderBytes; at < written && err == nil; {
		entry, n := decodeLogEntry(b[at:])
		switch {
		case n == 0 && content.badAt == 0:
			content.bad, content.badAt = entry, at
		case n > 0 && content.badAt == 0:
			content.entries = append(content.entries, entry)
		case n > 0:
			content.stranded = append(content.stranded, entry)
		}
		at += max(n, 1)
	}
	return content, b, err
}

// readWritten reads a file, but not the long run of zeros that ends a log which is in use.
// It also returns where that run starts.
func readWritten(path string) (b []byte, written int, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, 0, err
	}
	const step = 64 << 10
	chunk, zeros := make([]byte, step), make([]byte, step)
	for end := int(size); end > 0 && written == 0; end -= step {
		start := max(end-step, 0)
		if _, err := file.ReadAt(chunk[:end-start], int64(start)); err != nil {
			return nil, 0, err
		}
		if !bytes.Equal(chunk[:end-start], zeros[:end-start]) {
			written = start + len(bytes.TrimRight(chunk[:end-start], "\x00"))
		}
	}
	length := min(int(size), written+crc32.Size) // the last checksum may end in zeros
	b = make([]byte, length)
	_, err = file.ReadAt(b, 0)
	return b, written, err
}
