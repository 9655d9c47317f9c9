package datadir

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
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
	backupFormat = Format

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

// Backup writes every record as of one commit, no earlier than the last that was confirmed.
// Writers carry on meanwhile. It leaves out a cluster's own records, so it restores to a single node.
func (s *Store) Backup(w io.Writer) (Summary, error) {
	snapshot := s.Snapshot()
	defer snapshot.Release()
	summary := Summary{Applied: snapshot.Applied}
	if _, err := fmt.Fprintf(w, "%s%d\n", backupPrefix, backupFormat); err != nil {
		return summary, err
	}
	var block []byte
	var sum uint32
	begin := func(kind byte) { block = append(block[:0], kind, 0, 0, 0, 0, 0, 0, 0, 0) }
	finish := func() error {
		binary.BigEndian.PutUint64(block[1:], uint64(len(block)-9))
		sum = crc32.Update(sum, castagnoli, block)
		block = binary.BigEndian.AppendUint32(block, sum)
		_, err := w.Write(block)
		return err
	}
	err := snapshot.Each(func(write commit.Write) error {
		if picked, err := replicated.ForBackup(write); !picked || err != nil {
			return err
		}
		begin(entriesBlock)
		block = pack.Uint(pack.Uint(block, uint64(write.Group)), uint64(len(write.Batch)))
		for _, entry := range write.Batch {
			block = pack.Text(pack.Text(block, entry.Key), entry.Value)
		}
		summary.add(write.Batch)
		return finish()
	})
	if err != nil {
		return summary, err
	}
	begin(endBlock)
	block = pack.Uint(pack.Uint(block, uint64(summary.Applied)), uint64(summary.Records))
	return summary, finish()
}

// CheckBackup reads a backup to its end, and returns an ErrBadBackup unless it is whole.
func CheckBackup(r io.Reader) (Summary, error) {
	return readBackup(r, func(commit.Write) error { return nil })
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
		summary, err = readBackup(r, l.add)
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

func readBackup(source io.Reader, visit func(commit.Write) error) (Summary, error) {
	r := backupReader{source: bufio.NewReader(source)}
	var summary Summary
	if err := r.readFormat(); err != nil {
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
	write := commit.Write{Group: persistence.GroupID(fields.Uint())}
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
	source *bufio.Reader
	offset int64
	sum    uint32
}

func (r *backupReader) bad(problem string) error {
	return fmt.Errorf("%w: %s (at byte %d)", ErrBadBackup, problem, r.offset)
}

func (r *backupReader) readFormat() error {
	line, err := r.source.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return err
	}
	var format int
	if _, err := fmt.Sscanf(string(line), backupPrefix+"%d\n", &format); err != nil || format < 1 {
		return fmt.Errorf("%w: it is not an ActorMQ backup", ErrBadBackup)
	}
	if format > backupFormat {
		return fmt.Errorf("%w: it has format %d, which is newer than this broker's %d", ErrBadBackup, format, backupFormat)
	}
	r.offset = int64(len(line))
	return nil
}

func (r *backupReader) readBlock() (kind byte, payload []byte, err error) {
	// The buffer grows as bytes arrive, since the length is not checked yet.
	var block bytes.Buffer
	if _, err = io.CopyN(&block, r.source, 9); err == nil {
		length := int64(min(binary.BigEndian.Uint64(block.Bytes()[1:]), maxBlockBytes))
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
