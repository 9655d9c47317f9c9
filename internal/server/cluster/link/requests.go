package link

import (
	"context"
	"fmt"
	"net"
	"sync"
)

// Request is a connection over which another node passes on operators' HTTP requests.
type Request struct {
	net.Conn
	// Node has proved itself.
	Node string
}

// Requests returns the listener that accepts each *Request.
func (m *Mesh) Requests() net.Listener { return m.requests }

// DialRequests opens a connection to another node's Requests.
func (m *Mesh) DialRequests(ctx context.Context, node string) (net.Conn, error) {
	conn, err := m.dial(ctx, node, operators)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the node %s: %w", node, err)
	}
	return conn, nil
}

type requests struct {
	address net.Addr
	conns   chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

func (r *requests) offer(ctx context.Context, conn net.Conn) (taken bool) {
	select {
	case r.conns <- conn:
		return true
	case <-r.closed:
	case <-ctx.Done():
	}
	return false
}

func (r *requests) Accept() (net.Conn, error) {
	select {
	case conn := <-r.conns:
		return conn, nil
	case <-r.closed:
		return nil, net.ErrClosed
	}
}

func (r *requests) Close() error {
	r.closing.Do(func() { close(r.closed) })
	return nil
}

func (r *requests) Addr() net.Addr { return r.address }
