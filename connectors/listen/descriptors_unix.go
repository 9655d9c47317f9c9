//go:build unix

package listen

import "syscall"

// descriptorLimit returns how many files the process may hold open.
// Go has already raised the soft limit as far as it goes.
func descriptorLimit() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 1024
	}
	return int(min(limit.Cur, 1<<30))
}
