package kahadb

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// location is a journal file's number and an offset in it, and sorts as they do.
type location uint64

func locationOf(file uint32, offset int64) location {
	return location(file)<<32 | location(uint32(offset))
}
func (l location) file() uint32  { return uint32(l >> 32) }
func (l location) offset() int64 { return int64(uint32(l)) }

// journalFile is one db-N.log.
type journalFile struct {
	number   uint32
	path     string
	size     int64
	modified time.Time
}

// journalNumber returns 0 for a name that is not a journal file's.
func journalNumber(name string) uint32 {
	number, _ := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(name, "db-"), ".log"), 10, 31)
	if name != journalName(uint32(number)) {
		return 0
	}
	return uint32(number)
}

func journalName(number uint32) string { return fmt.Sprintf("db-%d.log", number) }

func listJournal(dir string) (files []journalFile, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if number := journalNumber(entry.Name()); number > 0 {
			path := filepath.Join(dir, entry.Name())
			info, err := os.Stat(path)
			if err != nil {
				return nil, err
			}
			files = append(files, journalFile{number, path, info.Size(), info.ModTime()})
		}
	}
	slices.SortFunc(files, byNumber)
	return files, nil
}

func byNumber(a, b journalFile) int { return cmp.Compare(a.number, b.number) }

// journal reads the files of one store, through a window on the one that was read last.
type journal struct {
	dir      string
	files    []journalFile
	listed   []journalFile // as they were found, without any from the archive
	progress *progress
	scratch  *scratch

	open     *os.File
	window   []byte
	windowAt location
}

func openJournal(dir string, progress *progress, scratch *scratch) (*journal, error) {
	files, err := listJournal(dir)
	return &journal{dir: dir, files: files, listed: files, progress: progress, scratch: scratch}, err
}

func (j *journal) bytes() (sum int64) {
	for _, f := range j.files {
		sum += f.size
	}
	return sum
}

// file returns nil if there is none with this number.
func (j *journal) file(number uint32) *journalFile {
	if i, found := slices.BinarySearchFunc(j.files, journalFile{number: number}, byNumber); found {
		return &j.files[i]
	}
	return nil
}

func (j *journal) place(at location) Place {
	if f := j.file(at.file()); f != nil {
		return Place{f.path, at.offset()}
	}
	return Place{filepath.Join(j.dir, journalName(at.file())), at.offset()}
}

// gaps counts the files that are absent between the first and the last.
func (j *journal) gaps() int {
	if len(j.files) == 0 {
		return 0
	}
	return int(j.files[len(j.files)-1].number-j.files[0].number) + 1 - len(j.files)
}

// isComplete reports whether no file has ever been collected.
func (j *journal) isComplete() bool {
	return len(j.files) > 0 && j.files[0].number == 1 && j.gaps() == 0
}

// fillGaps takes the absent files from the archive, if that has them all. With only some, it could bring back a message and miss its acknowledgement.
func (j *journal) fillGaps() {
	archived, _ := listJournal(filepath.Join(j.dir, archiveFolder)) // most stores have none
	archived = slices.DeleteFunc(archived, func(f journalFile) bool {
		return j.gaps() == 0 || f.number < j.files[0].number || f.number > j.files[len(j.files)-1].number || j.file(f.number) != nil
	})
	if len(archived) == j.gaps() {
		j.files = slices.SortedFunc(slices.Values(slices.Concat(j.files, archived)), byNumber)
	}
}

func (j *journal) checkUnchanged() error {
	now, err := listJournal(j.dir)
	same := func(a, b journalFile) bool {
		return a.number == b.number && a.size == b.size && a.modified.Equal(b.modified)
	}
	if err == nil && !slices.EqualFunc(now, j.listed, same) {
		return fmt.Errorf("%s changed while it was read, so it %w", j.dir, ErrRunning)
	}
	return err
}

// release closes the open file and frees the window. The journal can still be read.
func (j *journal) release() {
	if j.open != nil {
		_ = j.open.Close() // it was only read
	}
	j.open, j.window = nil, nil
}

const windowBytes = 64 << 10

// read returns n bytes of a file, or as many as there are. They are valid until the next read.
func (j *journal) read(f *journalFile, offset int64, n int) ([]byte, error) {
	if n = int(min(int64(n), f.size-offset)); n <= 0 {
		return nil, nil
	}
	if j.open == nil || j.windowAt.file() != f.number {
		file, err := os.Open(f.path)
		if err != nil {
			return nil, err
		}
		kept := j.window[:0]
		j.release()
		j.open, j.window, j.windowAt = file, kept, locationOf(f.number, 0)
	}
	if skip := offset - j.windowAt.offset(); skip >= 0 && skip+int64(n) <= int64(len(j.window)) {
		return j.window[skip:][:n], nil
	}
	length := int(min(int64(max(n, windowBytes)), f.size-offset))
	j.window, j.windowAt = slices.Grow(j.window[:0], length)[:length], locationOf(f.number, offset)
	if _, err := j.open.ReadAt(j.window, offset); err != nil {
		if j.window = nil; errors.Is(err, io.EOF) {
			err = fmt.Errorf("%s shrank while it was read", f.path)
		}
		return nil, err
	}
	return j.window[:n], nil
}

// commandAt reads the one record at a location. An error that wraps errMalformed says that there is none.
func (j *journal) commandAt(at location, c *command) error {
	f := j.file(at.file())
	if f == nil {
		return fmt.Errorf("%w: its file is missing", errMalformed)
	}
	b, err := j.read(f, at.offset(), recordHeadBytes)
	if len(b) == recordHeadBytes {
		b, err = j.read(f, at.offset(), int(min(binary.BigEndian.Uint32(b), mostBatchBytes)))
	}
	if err != nil {
		return err
	}
	body, _, ok := cutRecord(b)
	if !ok {
		return errMalformed
	}
	return c.parse(body)
}
