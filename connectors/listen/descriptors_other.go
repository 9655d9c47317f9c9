//go:build !unix

package listen

// descriptorLimit stands in for a limit on systems that set none.
func descriptorLimit() int { return 1 << 20 }
