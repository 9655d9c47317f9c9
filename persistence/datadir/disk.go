package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"actormq/persistence/badgerstore"
)

func inUnits(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// disk is a file system's space.
type disk struct {
	freeBytes, usedBytes, totalBytes int64
	freeInodes, totalInodes          int64
}

func measureDisk(dir string) (disk, error) {
	var s unix.Statfs_t
	if err := unix.Statfs(dir, &s); err != nil {
		return disk{}, fmt.Errorf("measure the disk of %s: %w", dir, err)
	}
	bytes := func(blocks uint64) int64 { return int64(blocks * uint64(s.Bsize)) }
	return disk{
		freeBytes: bytes(s.Bavail), usedBytes: bytes(s.Blocks - s.Bfree), totalBytes: bytes(s.Blocks),
		freeInodes: int64(s.Ffree), totalInodes: int64(s.Files),
	}, nil
}

// lacks says what to free, if there are not so many bytes and inodes.
func (d disk) lacks(bytes, inodes int64) string {
	switch {
	case d.freeBytes < bytes:
		return "free at least " + inUnits(bytes-d.freeBytes)
	case d.totalInodes > 0 && d.freeInodes < inodes:
		return fmt.Sprintf("free at least %d inodes", inodes-d.freeInodes)
	}
	return ""
}

// lacksDescriptors says what to do if the process is near its limit of open files.
// A duplicate gets the lowest free number.
func lacksDescriptors(open *os.File) string {
	var limit unix.Rlimit
	lowest, err := unix.FcntlInt(open.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		err = errors.Join(unix.Close(lowest), unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	}
	if err != nil || uint64(lowest)+workInodes > limit.Cur {
		return "raise the limit on open files"
	}
	return ""
}

type folderUsage struct{ allocatedBytes, apparentBytes int64 }

// measureFolder passes over what it cannot read: files come and go under it.
func measureFolder(dir string) (usage folderUsage) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				usage.allocatedBytes += badgerstore.AllocatedBytes(info)
				usage.apparentBytes += info.Size()
			}
		}
		return nil
	})
	return usage
}

const reserveInodes = 2 * workInodes

// reserve is space and inodes that the store holds, to give up when another program has filled the disk.
type reserve struct {
	dir   string
	bytes int64
	whole bool // it has its inodes
}

func openReserve(dir string) reserve {
	entries, _ := os.ReadDir(dir) // there may be none
	return reserve{dir: dir, bytes: measureFolder(dir).allocatedBytes, whole: len(entries) > reserveInodes}
}

func (r *reserve) held() bool { return r.whole || r.bytes > 0 }

func (r *reserve) release() error {
	r.bytes, r.whole = 0, false
	return os.RemoveAll(r.dir)
}

func (r *reserve) resize(bytes int64) (err error) {
	for i := 0; !r.whole && i < reserveInodes; i++ {
		if err := errors.Join(os.MkdirAll(r.dir, 0o700), os.WriteFile(filepath.Join(r.dir, strconv.Itoa(i)), nil, 0o600)); err != nil {
			return err
		}
	}
	if r.whole = true; bytes == r.bytes {
		return nil
	}
	file, err := os.OpenFile(filepath.Join(r.dir, "space"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if bytes > r.bytes {
		err = allocate(file, r.bytes, bytes)
	}
	if err == nil {
		r.bytes, err = bytes, file.Truncate(bytes)
	}
	return err
}

// fill takes space by writing it.
func fill(file *os.File, from, to int64) error {
	_, err := file.WriteAt(make([]byte, to-from), from)
	return err
}
