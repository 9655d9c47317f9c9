//go:build !linux

package journal

import "os"

func openDirect(string) *os.File { return nil }

// syncData is F_FULLFSYNC on macOS, where a plain fsync stops at the drive's cache.
func syncData(file *os.File) error { return file.Sync() }
