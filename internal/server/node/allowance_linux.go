package node

import (
	"fmt"
	"os"
	"syscall"
)

// resourceLimits returns what is left of RLIMIT_AS and RLIMIT_DATA. They count
// mappings, and Go reserves much address space that it never fills.
func resourceLimits() (limits []allowance) {
	var allPages, dataPages, other int64
	if statm, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(statm), &allPages, &other, &other, &other, &other, &dataPages) // unread, the whole limit counts
	}
	add := func(resource int, name string, mappedPages int64) {
		var limit syscall.Rlimit
		if syscall.Getrlimit(resource, &limit) == nil {
			limits = append(limits, allowance{max(signed(limit.Cur)-mappedPages*int64(os.Getpagesize()), 1), name})
		}
	}
	add(syscall.RLIMIT_AS, "RLIMIT_AS", allPages)
	add(syscall.RLIMIT_DATA, "RLIMIT_DATA", dataPages)
	return limits
}
