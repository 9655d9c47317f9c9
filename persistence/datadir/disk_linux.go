package datadir

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func allocate(file *os.File, from, to int64) error {
	err := unix.Fallocate(int(file.Fd()), 0, from, to-from)
	if errors.Is(err, unix.EOPNOTSUPP) {
		return fill(file, from, to)
	}
	return err
}
