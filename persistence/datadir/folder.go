package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"actormq/persistence/badgerstore"
	"actormq/persistence/damage"
)

// Format is the version of the data folder that this broker writes, and the newest that it reads.
const Format = 2

// The names in a data folder. A store is built under one of the unfinished names, and renamed when whole.
const (
	formatFile = "FORMAT"
	lockFile   = "LOCK"
	storeDir   = "store"
	journalDir = "journal" // within the store
	stateDir   = "state"   // within the store
	reserveDir = "reserve"
	damagedDir = "damaged"

	creating  = "store.creating"
	restoring = "store.restoring"
	repairing = "store.repairing"

	formatPrefix = "ActorMQ data format "
)

// ErrLocked says that another process uses the data folder.
var ErrLocked = errors.New("is in use by another broker")

// folder is a data folder whose lock is held.
type folder struct {
	dir  string
	lock *os.File
}

func (f *folder) path(names ...string) string {
	return filepath.Join(append([]string{f.dir}, names...)...)
}

func (f *folder) has(names ...string) bool {
	_, err := os.Lstat(f.path(names...))
	return !errors.Is(err, fs.ErrNotExist)
}

// lockFolder makes the folder if need be, and takes its lock, which ends with the process.
func lockFolder(dir string) (*folder, error) {
	f := &folder{dir: dir}
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		f.lock, err = os.OpenFile(f.path(lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err != nil {
		var cause *fs.PathError
		if errors.As(err, &cause) {
			err = cause.Err
		}
		return nil, fmt.Errorf("cannot write to the data folder %s: %w", dir, err)
	}
	if err := syscall.Flock(int(f.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, f.unlock(fmt.Errorf("the data folder %s %w", dir, ErrLocked))
	} else if err != nil {
		return nil, f.unlock(fmt.Errorf("cannot lock the data folder %s: %w", dir, err))
	}
	return f, nil
}

// unlock releases the folder, and returns the error that it was given, or else its own.
func (f *folder) unlock(err error) error {
	// Closing alone would leave the lock with any child process that has been forked and has yet to exec.
	return cmp.Or(err, syscall.Flock(int(f.lock.Fd()), syscall.LOCK_UN), f.lock.Close())
}

// checkFormat refuses a folder from a later version, before anything in it is read or changed.
func (f *folder) checkFormat() error {
	_, err := f.format()
	return err
}

func (f *folder) format() (int, error) {
	text, err := os.ReadFile(f.path(formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, damage.In(f.path(formatFile), "the file is missing")
	} else if err != nil {
		return 0, err
	}
	digits, found := strings.CutPrefix(strings.TrimSpace(string(text)), formatPrefix)
	version, err := strconv.Atoi(digits)
	switch {
	case !found || err != nil || version < 1:
		return 0, damage.In(f.path(formatFile), "the file names no format that this broker knows")
	case version > Format:
		return 0, fmt.Errorf("the data folder %s has format %d, which is newer than this broker's %d: use a newer broker", f.dir, version, Format)
	}
	return version, nil
}

// writeFormat durably gives the folder this broker's format. It overwrites the file, which needs no
// free space; from an earlier format one digit changes, so a power cut leaves the one or the other.
func (f *folder) writeFormat() error {
	file, err := os.OpenFile(f.path(formatFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	n, err := fmt.Fprintf(file, "%s%d\n", formatPrefix, Format)
	if err == nil {
		err = cmp.Or(file.Truncate(int64(n)), file.Sync())
	}
	return cmp.Or(err, file.Close())
}

// install makes a store that was built under an unfinished name the folder's own.
func (f *folder) install(unfinished string) error {
	if err := f.writeFormat(); err != nil {
		return err
	}
	if err := badgerstore.SyncPath(f.dir); err != nil {
		return err
	}
	if err := os.Rename(f.path(unfinished), f.path(storeDir)); err != nil {
		return err
	}
	// The folder's own name may be new too. A parent that we may not read is not one that we wrote to.
	if err := badgerstore.SyncPath(f.path("..")); err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return badgerstore.SyncPath(f.dir)
}
