package journal

import (
	"errors"
	"fmt"
	"sync/atomic"

	"actormq/persistence"
)

// fileCount is how many files take turns: one is written, one is checkpointed, and one is
// slack, which lets a checkpoint wait until most of its messages have been consumed.
const fileCount = 3

func fileName(i int) string { return fmt.Sprintf("%d.journal", i) }

// segment is one file's turn. Segment n lives in file n mod fileCount.
type segment struct {
	file   File
	image  []byte      // the file's bytes, at the file's offsets, until the checkpoint
	memory *mapping    // that of the image, if it is not on the heap
	lent   atomic.Bool // a snapshot refers to the image, so it cannot be used again
	end    int         // where the next frame goes
	last   persistence.Index
	leaves []*leaf // those that it wrote to
	costs  costs
}

func (s *segment) empty() bool { return s.end == blockBytes }

// entry returns the entry at an offset. Its bytes are the image's.
func (s *segment) entry(at int) persistence.Entry {
	entry, _ := decodeEntry(s.image[at:])
	return entry
}

// reserve makes room in an empty segment for a frame of any size. A file that must grow does
// so durably before its closing label is overwritten: recovery expects none in a grown file.
func (s *segment) reserve(frameBytes int, l label) error {
	size := max(l.fileBytes, frameBytes+2*blockBytes)
	switch {
	case len(s.image) >= size:
	case size < mappedBytes || size > l.fileBytes:
		s.image, s.memory = make([]byte, size), nil
	default:
		memory, err := newMapping(size)
		if err != nil {
			return err
		}
		s.image, s.memory = memory.bytes, memory
	}
	if size == l.fileBytes {
		return nil
	}
	if err := s.file.Truncate(int64(size)); err != nil {
		return err
	}
	return s.file.Sync()
}

// recycle empties the segment. Its old frames stay in the file, known as stale by their number.
func (s *segment) recycle(l label) error {
	if s.lent.Swap(false) || len(s.image) != l.fileBytes || s.memory == nil && l.fileBytes >= mappedBytes {
		s.image, s.memory = nil, nil
	}
	clear(s.leaves)
	s.end, s.leaves = blockBytes, s.leaves[:0]

	size, err := s.file.Size()
	if err != nil || size == int64(l.fileBytes) {
		return err
	}
	if _, err := s.file.WriteAt(l.encode(), int64(l.fileBytes-blockBytes)); err != nil {
		return err
	}
	if err := s.file.Sync(); err != nil {
		return err
	}
	if err := s.file.Truncate(int64(l.fileBytes)); err != nil {
		return err
	}
	return s.file.Sync()
}

// Create makes the files of an empty journal, each of fileBytes, rounded up to whole blocks.
// The salt should be random.
func Create(disk Disk, fileBytes int, salt uint64) error {
	l := label{salt: salt, fileBytes: max(wholeBlocks(fileBytes), 3*blockBytes)}
	for i := range fileCount {
		if err := createFile(disk, fileName(i), l); err != nil {
			return err
		}
	}
	return nil
}

// createFile writes every block, so that later syncs have no allocation to record.
func createFile(disk Disk, name string, l label) (err error) {
	file, err := disk.Create(name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	zeros := make([]byte, min(l.fileBytes, 256<<10))
	for at := 0; at < l.fileBytes; at += len(zeros) {
		if _, err := file.WriteAt(zeros[:min(len(zeros), l.fileBytes-at)], int64(at)); err != nil {
			return err
		}
	}
	for _, at := range []int{0, l.fileBytes - blockBytes} {
		if _, err := file.WriteAt(l.encode(), int64(at)); err != nil {
			return err
		}
	}
	return file.Sync()
}
