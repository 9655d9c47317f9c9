package kahadb

import (
	"errors"
	"os"
	"syscall"
	"unsafe"
)

// usualHeapBytes holds the entries of over a million messages.
const usualHeapBytes = 64 << 20

// scratch gives the tables their memory: from the heap at first, and then from a temporary file that is
// mapped, and that the system can page out. So no backlog is too long for the machine's memory.
type scratch struct {
	heapBytes int64 // that are left
	file      *os.File
	fileBytes int64
	mapped    [][]byte
	// err is why the file failed, after which all comes from the heap.
	err error
}

// allocate returns so many zero values, which last until the scratch is closed. They must have no pointers.
func allocate[T entry | slot](s *scratch, count int) []T {
	const leastMappedBytes = 64 << 10
	bytes := count * int(unsafe.Sizeof(*new(T)))
	if s.heapBytes -= int64(bytes); s.heapBytes < 0 && s.err == nil && bytes >= leastMappedBytes {
		var mapped []byte
		if mapped, s.err = s.extend(bytes); s.err == nil {
			return unsafe.Slice((*T)(unsafe.Pointer(&mapped[0])), count)
		}
	}
	return make([]T, count)
}

func (s *scratch) extend(bytes int) (mapped []byte, err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "actormq-import-"); err != nil {
			return nil, err
		}
		if err := os.Remove(s.file.Name()); err != nil { // so that a crash leaves nothing behind
			return nil, err
		}
	}
	// The blocks are written first, since a full disk would otherwise show as SIGBUS.
	from, zeros := s.fileBytes, make([]byte, os.Getpagesize()*8)
	for ; s.fileBytes < from+int64(bytes); s.fileBytes += int64(len(zeros)) {
		if _, err := s.file.Write(zeros); err != nil {
			return nil, err
		}
	}
	if mapped, err = syscall.Mmap(int(s.file.Fd()), from, bytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED); err == nil {
		s.mapped = append(s.mapped, mapped)
	}
	return mapped, err
}

func (s *scratch) close() (err error) {
	for _, mapped := range s.mapped {
		err = errors.Join(err, syscall.Munmap(mapped))
	}
	if s.file != nil {
		err = errors.Join(err, s.file.Close())
	}
	s.file, s.mapped = nil, nil
	return err
}
