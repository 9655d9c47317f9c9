package journal

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// Disk is the folder that holds the journal's files.
type Disk interface {
	// Create makes an empty file.
	Create(name string) (File, error)
	// Open opens a file, or returns an error wrapping fs.ErrNotExist.
	Open(name string) (File, error)
}

// File is one of the journal's files. It is written in whole, aligned blocks.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Name() string
	Size() (int64, error)
	Truncate(size int64) error
	// Sync returns once the file's bytes and size would survive a power cut.
	Sync() error
}

// Folder is a Disk in the real file system.
type Folder struct {
	Path     string
	ReadOnly bool
}

// Create implements Disk.
func (f Folder) Create(name string) (File, error) {
	return f.open(name, os.O_RDWR|os.O_CREATE|os.O_EXCL)
}

// Open implements Disk.
func (f Folder) Open(name string) (File, error) {
	if f.ReadOnly {
		return f.open(name, os.O_RDONLY)
	}
	return f.open(name, os.O_RDWR)
}

func (f Folder) open(name string, flags int) (File, error) {
	file, err := os.OpenFile(filepath.Join(f.Path, name), flags, 0o600)
	if err != nil {
		return nil, err
	}
	if f.ReadOnly {
		return &realFile{File: file}, nil
	}
	return &realFile{File: file, direct: openDirect(file.Name())}, nil
}

type realFile struct {
	*os.File
	direct *os.File // the same file past the page cache, where the file system offers that
}

func (f *realFile) WriteAt(b []byte, offset int64) (int, error) {
	if f.direct != nil {
		// EINVAL is a refusal of the alignment, before anything is written.
		if n, err := f.direct.WriteAt(b, offset); !errors.Is(err, syscall.EINVAL) {
			return n, err
		}
	}
	return f.File.WriteAt(b, offset)
}

func (f *realFile) Size() (int64, error) { return f.Seek(0, io.SeekEnd) }

func (f *realFile) Sync() error { return syncData(f.File) }

func (f *realFile) Close() error {
	if f.direct != nil {
		return errors.Join(f.direct.Close(), f.File.Close())
	}
	return f.File.Close()
}
