//go:build !linux

package badgerstore

import "os"

// claimBlocks cannot fill a file's holes here, so the check of free space is all there is.
func claimBlocks(*os.File, int64, int64) error { return nil }
