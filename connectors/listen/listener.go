package listen

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pires/go-proxyproto"
	"go.uber.org/zap"

	"actormq/connectors/conn"
)

// limit counts open connections.
type limit struct {
	open atomic.Int64
	most int64
}

func (l *limit) take() bool {
	if l.open.Add(1) > l.most {
		l.release()
		return false
	}
	return true
}

func (l *limit) release() { l.open.Add(-1) }

// counted is a TCP connection that holds a place under a limit until it is closed.
type counted struct {
	*net.TCPConn
	limit   *limit
	closed  atomic.Bool
	secured *underTLS // nil without TLS
	idling
}

func (c *counted) Close() error {
	if !c.closed.Swap(true) {
		if c.stopWatching(); c.secured != nil {
			c.secured.certificates.forget(c.secured)
		}
		defer c.limit.release()
	}
	return c.TCPConn.Close()
}

// listener is an open Endpoint. Its Accept fails only once it is closed.
type listener struct {
	net.Listener
	at         Endpoint
	address    string // that it got
	pollers    *pollers
	handshakes *handshakes
	limit      *limit
	log        *zap.Logger
}

// Accept returns the next client. Its PROXY header and TLS handshake are read on first use.
func (l *listener) Accept() (net.Conn, error) {
	client, err := l.acceptTCP()
	if err != nil {
		return nil, err
	}
	return l.wrap(client), nil
}

func (l *listener) acceptTCP() (*counted, error) {
	for pause := time.Duration(0); ; {
		client, err := l.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		}
		if err != nil {
			pause = l.backOff(pause, err)
			continue
		}
		pause = 0
		if !l.trusts(client.RemoteAddr()) {
			l.refused(client.RemoteAddr().String(), errors.New("it is not one of the trusted proxies"))
		} else if l.hasRoom(client.RemoteAddr().String()) {
			return &counted{TCPConn: client.(*net.TCPConn), limit: l.limit}, nil
		}
		_ = client.Close()
	}
}

// backOff waits after a failure to accept, for longer than the last pause, and returns how long.
func (l *listener) backOff(pause time.Duration, err error) time.Duration {
	l.log.Error("cannot accept a connection; trying again", zap.Error(err))
	pause = min(2*pause+5*time.Millisecond, time.Second)
	time.Sleep(pause)
	return pause
}

// hasRoom takes a place under the limit, or logs the refusal.
func (l *listener) hasRoom(address string) bool {
	if l.limit.take() {
		return true
	}
	l.refused(address, fmt.Errorf("the limit of %d connections is reached", l.limit.most))
	return false
}

// serveStreams greets each client on a goroutine of its own, until the listener is closed.
func (l *listener) serveStreams(accept Accept) {
	for {
		client, err := l.Accept()
		if err != nil {
			return
		}
		go l.greet(client, accept)
	}
}

func (l *listener) trusts(peer net.Addr) bool {
	return l.at.Proxies == nil || slices.ContainsFunc(l.at.Proxies, func(network netip.Prefix) bool {
		return network.Contains(peer.(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone(""))
	})
}

func (l *listener) wrap(tcp *counted) net.Conn {
	var client net.Conn = tcp
	if l.at.Proxies != nil {
		client = proxyproto.NewConn(client,
			proxyproto.WithPolicy(proxyproto.REQUIRE), proxyproto.SetReadHeaderTimeout(greetingTime))
	}
	if l.at.TLS != nil {
		client = l.secure(client, tcp)
	}
	return client
}

// greet reads what precedes the protocol, and then hands the client on.
func (l *listener) greet(client net.Conn, accept Accept) {
	if err := handshake(client); err != nil {
		if !errors.Is(err, io.EOF) { // a health check connects and hangs up
			l.refused(client.RemoteAddr().String(), err)
		}
		_ = client.Close()
		return
	}
	accept(newStreamSocket(netStream{client}, l.peer(client), l.pollers))
}

func handshake(client net.Conn) error {
	if err := client.SetDeadline(time.Now().Add(greetingTime)); err != nil {
		return err
	}
	// Reading nothing takes in the PROXY header and the TLS handshake, whichever are due.
	if _, err := client.Read(nil); err != nil {
		return err
	}
	return client.SetDeadline(time.Time{})
}

// peer describes a client whose handshake is over.
func (l *listener) peer(client net.Conn) conn.Peer {
	peer := conn.Peer{Address: client.RemoteAddr().String(), Transport: "tcp", Listener: l.address, Group: l.at.Group}
	certify(&peer, client)
	return peer
}

func (l *listener) refused(client string, cause error) {
	l.log.Warn("connection refused", zap.String("client", client), zap.Error(cause))
}
