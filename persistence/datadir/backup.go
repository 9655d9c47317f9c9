package datadir

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"

	"actormq/internal/base/pack"
	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/replicated"
)

// A backup is a line that names its format, then blocks: a kind, a length, a payload, and a
// checksum that runs on from the previous block's, so that none can be left out or moved.
const (
	backupPrefix = "ActorMQ backup format "

	entriesBlock = 'E' // group, count, then pairs of key and value
	endBlock     = 'Z' // the last batch's index, and the number of entries
)

// ErrBadBackup says that a file is not a whole, intact backup.
var ErrBadBackup = errors.New("the backup cannot be used")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Summary says what a backup or a store holds.
type Summary struct {
	Records int64
	Bytes   int64             // of their keys and values
	Applied persistence.Index // the last batch that they reflect
}

func (s *Summary) add(batch persistence.Batch) {
	for _, entry := range batch {
		s.Records++
		s.Bytes += int64(len(entry.Key) + len(entry.Value))
	}
}

// BackupWriter makes a backup of the records that it is given. Without Finish, what it has written is refused as cut short.
type BackupWriter struct {
	to      io.Writer
	summary Summary
	block   []byte
	sum     uint32
}

// NewBackupWriter writes the first line, which names the format of the records.
func NewBackupWriter(to io.Writer, format int) (*BackupWriter, error) {
	_, err := fmt.Fprintf(to, "%s%d\n", backupPrefix, format)
	return &BackupWriter{to: to}, err
}

// Add writes a page of a group's records, which are in key order.
func (w *BackupWriter) Add(page commit.Write) error {
	w.begin(entriesBlock)
	w.block = pack.Uint(pack.Uint(w.block, uint64(page.Group)), uint64(len(page.Batch)))
	for _, entry := range page.Batch {
		w.block = pack.Text(pack.Text(w.block, entry.Key), entry.Value)
	}
	w.summary.add(page.Batch)
	return w.end()
}

// Finish ends the backup. A store that is restored from it numbers its batches on from applied.
func (w *BackupWriter) Finish(applied persistence.Index) (Summary, error) {
	w.summary.Applied = applied
	w.begin(endBlock)
	w.block = pack.Uint(pack.Uint(w.block, uint64(applied)), uint64(w.summary.Records))
	return w.summary, w.end()
}

func (w *BackupWriter) begin(kind byte) { w.block = append(w.block[:0], kind, 0, 0, 0, 0, 0, 0, 0, 0) }

func (w *BackupWriter) end() error {
	binary.BigEndian.PutUint64(w.block[1:], uint64(len(w.block)-9))
	w.sum = crc32.Update(w.sum, castagnoli, w.block)
	w.block = binary.BigEndian.AppendUint32(w.block, w.sum)
	_, err := w.to.Write(w.block)
	return err
}

// CheckBackup reads a backup to its end, and returns an ErrBadBackup unless it is whole.
func CheckBackup(r io.Reader) (Summary, error) {
	return ReadBackup(r, Format, func(commit.Write) error { return nil })
}

// Restore makes a data folder from a backup. The folder must be new or empty, and
// holds no store unless all of the backup was intact.
func Restore(r io.Reader, dir string) (summary Summary, err error) {
	if err := checkEmpty(dir); err != nil {
		return summary, err
	}
	f, err := lockFolder(dir)
	if err != nil {
		return summary, err
	}
	if err := checkEmpty(dir); err != nil { // a broker may have come and gone before the lock
		return summary, f.unlock(err)
	}
	if err := os.RemoveAll(f.path(formatFile)); err != nil {
		return summary, f.unlock(err)
	}
	err = f.build(restoring, Guard{}, func(l *loader) (_ persistence.Index, err error) {
		summary, err = ReadBackup(r, Format, l.add)
		return summary.Applied, err
	})
	if err == nil {
		err = f.install(restoring)
	}
	return summary, f.unlock(err)
}

// checkEmpty allows what a new volume has, and what an interrupted restore left.
func checkEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	f := &folder{dir: dir}
	if f.has(clusterFile) {
		return fmt.Errorf("the data folder %s %w: restore into a new folder, which can then be the start of a new cluster", dir, ErrInCluster)
	}
	interrupted := f.has(restoring)
	for _, entry := range entries {
		if name := entry.Name(); name != lockFile && name != "lost+found" && name != restoring && (name != formatFile || !interrupted) {
			return fmt.Errorf("the folder %s already holds data (%s): restore into a new or empty folder", dir, name)
		}
	}
	return nil
}

// ReadBackup gives visit each page of a backup, to keep, and refuses a format after the latest. Only its end shows that the backup is whole.
func ReadBackup(source io.Reader, latest int, visit func(commit.Write) error) (Summary, error) {
	return ReadBackupWithin(source, latest, maxBlockBytes, visit)
}

// ReadBackupWithin refuses a page of more bytes before it reads any, so that a damaged length takes no memory.
func ReadBackupWithin(source io.Reader, latest int, pageBytes uint64, visit func(commit.Write) error) (Summary, error) {
	r := backupReader{source: bufio.NewReader(source), blockBytes: pageBytes}
	var summary Summary
	if err := r.readFormat(latest); err != nil {
		return summary, err
	}
	for {
		kind, payload, err := r.readBlock()
		if err != nil {
			return summary, err
		}
		if kind == endBlock {
			fields := pack.NewReader(payload)
			summary.Applied = persistence.Index(fields.Uint())
			if _, err := r.source.ReadByte(); fields.Uint() != uint64(summary.Records) || fields.Err() != nil || !errors.Is(err, io.EOF) {
				return summary, r.bad("its end does not match its content")
			}
			return summary, nil
		}
		write, ok := decodeEntries(payload)
		if kind != entriesBlock || !ok {
			return summary, r.bad("it holds a block that this broker cannot read")
		}
		summary.add(write.Batch)
		if err := visit(write); err != nil {
			return summary, err
		}
	}
}

func decodeEntries(payload []byte) (commit.Write, bool) {
	fields := pack.NewReader(payload)
	write := commit.Write{Group: persistence.GroupID(min(fields.Uint(), math.MaxUint32))}
	for range fields.Count() {
		entry, n := persistence.Entry{Key: fields.Bytes(), Value: fields.Bytes()}, len(write.Batch)
		if len(entry.Value) == 0 || len(entry.Key) > persistence.MaxKeyBytes || n > 0 && bytes.Compare(write.Batch[n-1].Key, entry.Key) >= 0 {
			return write, false
		}
		write.Batch = append(write.Batch, entry)
	}
	return write, fields.Err() == nil && !replicated.Reserved(write.Group)
}

type backupReader struct {
	source     *bufio.Reader
	blockBytes uint64 // at most
	offset     int64
	sum        uint32
}

func (r *backupReader) bad(problem string) error {
	return fmt.Errorf("%w: %s (at byte %d)", ErrBadBackup, problem, r.offset)
}

func (r *backupReader) readFormat(latest int) error {
	line, err := r.source.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return err
	}
	var format int
	if _, err := fmt.Sscanf(string(line), backupPrefix+"%d\n", &format); err != nil || format < 1 {
		return fmt.Errorf("%w: it is not an ActorMQ backup", ErrBadBackup)
	}
	if format > latest {
		return fmt.Errorf("%w: it has format %d, which is newer than this broker's %d", ErrBadBackup, format, latest)
	}
	r.offset = int64(len(line))
	return nil
}

func (r *backupReader) readBlock() (kind byte, payload []byte, err error) {
	// The buffer grows as bytes arrive, since the length is not checked yet.
	var block bytes.Buffer
	if _, err = io.CopyN(&block, r.source, 9); err == nil {
		if binary.BigEndian.Uint64(block.Bytes()[1:]) > r.blockBytes {
			return 0, nil, r.bad(fmt.Sprintf("a block's length is damaged, or it has a record of over %s", inUnits(int64(r.blockBytes))))
		}
		length := int64(binary.BigEndian.Uint64(block.Bytes()[1:]))
		block.Grow(int(min(length, 2<<20)) + 4 + bytes.MinRead)
		_, err = io.CopyN(&block, r.source, length+4)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return 0, nil, r.bad("it is cut short")
	} else if err != nil {
		return 0, nil, err
	}
	b, end := block.Bytes(), block.Len()-4
	if r.sum = crc32.Update(r.sum, castagnoli, b[:end]); r.sum != binary.BigEndian.Uint32(b[end:]) {
		return 0, nil, r.bad("a block fails its checksum")
	}
	r.offset += int64(len(b))
	return b[0], b[9:end], nil
}

// maxBlockBytes is beyond a page of entries that ends in the largest value a broker stores.
const maxBlockBytes = 2 << 30
