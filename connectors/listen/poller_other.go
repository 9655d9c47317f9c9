//go:build !linux

package listen

import "actormq/connectors/conn"

// pollers has nothing to do without epoll: each connection gets a goroutine.
type pollers struct{}

func startPollers() (*pollers, error) { return new(pollers), nil }

func (*pollers) adopt(client *counted, peer conn.Peer) (conn.Socket, error) {
	return newStreamSocket(netStream{client}, peer), nil
}

func (*pollers) stop() {}
