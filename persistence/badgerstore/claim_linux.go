package badgerstore

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func claimBlocks(file *os.File, offset, bytes int64) error {
	for {
		err := unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, offset, bytes)
		if errors.Is(err, unix.EOPNOTSUPP) {
			return nil // the check of free space is all there is
		}
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
