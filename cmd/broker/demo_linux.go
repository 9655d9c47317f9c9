package main

import "syscall"

// childAttributes keep the terminal's Ctrl-C from a node, and end it if the demo is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
