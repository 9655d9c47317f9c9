//go:build !linux

package transfer

import "context"

// pageOutValueLogs leaves that to the system.
func pageOutValueLogs(context.Context) {}
