//go:build !linux

package datadir

import "os"

func allocate(file *os.File, from, to int64) error { return fill(file, from, to) }
