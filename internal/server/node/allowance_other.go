//go:build !linux

package node

// resourceLimits are read only on Linux.
func resourceLimits() []allowance { return nil }
