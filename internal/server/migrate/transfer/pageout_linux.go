package transfer

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// pageOutValueLogs gives the system back the pages of the value logs that the store has mapped, until ctx ends.
// An import never reads them again, and they would make its resident memory as large as the backlog.
func pageOutValueLogs(ctx context.Context) {
	looks := time.NewTicker(50 * time.Millisecond)
	defer looks.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-looks.C:
		}
		mappings, _ := os.ReadFile("/proc/self/maps") // without it they only stay until the system needs them
		for line := range strings.Lines(string(mappings)) {
			var from, to uintptr
			if !strings.HasSuffix(line, ".vlog\n") {
				continue
			} else if _, err := fmt.Sscanf(line, "%x-%x", &from, &to); err == nil {
				// This advice changes no content, so it does no harm if the range has since been mapped anew.
				_, _, _ = unix.Syscall(unix.SYS_MADVISE, from, to-from, unix.MADV_PAGEOUT)
			}
		}
	}
}
