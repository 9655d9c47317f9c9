// Package brokers holds the scripts that start ActorMQ or one of its peers on loopback.
package brokers

import "embed"

// Scripts are start, and what it needs beside it.
//
//go:embed start classpath ActiveMq.java
var Scripts embed.FS
