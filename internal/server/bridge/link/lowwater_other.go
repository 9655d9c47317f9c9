//go:build !linux

package link

import "net"

// setLowWater does nothing, since other systems may not wake the reader when the mark is lowered.
func setLowWater(*net.TCPConn, int) {}
