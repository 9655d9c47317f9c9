// Package listen accepts clients over TCP, TLS and WebSocket, and hands each on as a conn.Socket.
//
// Its sockets report their end exactly once, whichever side ends the connection: from Poll, or else
// by Events.Closed, which none of their own methods calls. The owner must call Close even if the peer hung up
// first: until then it can still write, and the socket counts towards the connection limit.
package listen

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"actormq/connectors/conn"
)

const (
	// greetingTime bounds all that precedes the protocol: PROXY header, TLS handshake, WebSocket upgrade.
	greetingTime = 10 * time.Second
	// closeTime bounds how long a closed socket goes on sending, and waiting for the peer to hang up.
	closeTime = 5 * time.Second
	// maxOperators bounds the connections to the HTTP port. They are counted
	// apart, so that an operator can reach a broker that is full.
	maxOperators = 512
)

// Endpoint says where and how to listen.
type Endpoint struct {
	Name    string // for errors and the log, such as "mqtt"
	Address string // host:port
	Group   string // passed on in conn.Peer
	// TLS is nil for a plain listener.
	TLS *Certificates
	// Proxies, if there are any, are the only peers accepted. Each connection must start with a PROXY header.
	Proxies []netip.Prefix
	// Origins are the web pages that may open a WebSocket; see allowsOrigin.
	Origins []string
}

// Accept takes over a new client. It must not block.
type Accept func(conn.Socket)

// Server is a set of listeners that share one limit on connections.
type Server struct {
	log            *zap.Logger
	clients        *limit
	operators      *limit
	pollers        *pollers
	handshakeSlots chan struct{}

	mu        sync.Mutex
	listeners map[string][]io.Closer // by address; nil once it has stopped accepting
}

// NewServer returns a server that holds at most maxConnections clients, or fewer if the
// process's descriptor limit calls for it. Zero leaves the choice to that limit.
func NewServer(maxConnections int, log *zap.Logger) (*Server, error) {
	pollers, err := startPollers()
	if err != nil {
		return nil, fmt.Errorf("cannot watch sockets: %w", err)
	}
	// A quarter of the descriptors is kept from clients: a store that cannot open a file loses data.
	descriptors := descriptorLimit()
	safe := descriptors - descriptors/4
	if maxConnections > safe {
		log.Warn("max_connections is lowered to fit the limit on open files; raise that with ulimit -n",
			zap.Int("max_connections", safe), zap.Int("open_files", descriptors))
	}
	if maxConnections <= 0 || maxConnections > safe {
		maxConnections = safe
	}
	// Strangers cause all that this package logs, so they must not be able to fill the disk with it.
	sampled := log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, time.Second, 10, 0)
	}))
	return &Server{
		log:            sampled,
		clients:        &limit{most: int64(maxConnections)},
		operators:      &limit{most: int64(min(maxOperators, descriptors/16))},
		pollers:        pollers,
		handshakeSlots: handshakeSlots(),
		listeners:      make(map[string][]io.Closer),
	}, nil
}

// Listen opens the endpoint, and returns the address that it got.
func (s *Server) Listen(at Endpoint, accept Accept) (net.Addr, error) {
	l, err := s.open(at, s.clients)
	if err != nil {
		return nil, err
	}
	if at.TLS != nil || at.Proxies != nil {
		go l.serveStreams(accept)
	} else if err := s.servePlain(l, accept); err != nil {
		return nil, fmt.Errorf("cannot listen for %s on %s: %w", at.Name, at.Address, err)
	}
	return l.Addr(), nil
}

// ListenHTTP opens the endpoint for the operators' HTTP server.
func (s *Server) ListenHTTP(at Endpoint) (net.Listener, error) {
	l, err := s.open(at, s.operators)
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (s *Server) open(at Endpoint, limit *limit) (*listener, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // its sockets do not reliably pass their options on to those that they accept
	tcp, err := config.Listen(context.Background(), "tcp", at.Address)
	if err != nil {
		if failed, ok := errors.AsType[*net.OpError](err); ok {
			err = failed.Err // without the address, which would stand twice
		}
		return nil, fmt.Errorf("cannot listen for %s on %s: %w", at.Name, at.Address, err)
	}
	l := &listener{Listener: tcp, at: at, address: tcp.Addr().String(), pollers: s.pollers, limit: limit, log: s.log.With(zap.String("listener", at.Name))}
	l.handshakes = newHandshakes(s.handshakeSlots)
	s.keep(l.address, l)
	return l, nil
}

// keep has StopListening and StopAccepting close a listener.
func (s *Server) keep(address string, l io.Closer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listeners == nil {
		closeAll(l)
	} else {
		s.listeners[address] = append(s.listeners[address], l)
	}
}

func closeAll(listeners ...io.Closer) {
	for _, l := range listeners {
		_ = l.Close() // it fails only if it is closed already
	}
}

// StopListening closes the listener that got this address. Its clients carry on.
func (s *Server) StopListening(address net.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	closeAll(s.listeners[address.String()]...)
	delete(s.listeners, address.String())
}

// Connections returns how many clients' sockets are open, and how many may be.
func (s *Server) Connections() (open, most int) {
	return int(s.clients.open.Load()), int(s.clients.most)
}

// StopAccepting closes the listeners. Connected clients carry on.
func (s *Server) StopAccepting() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, listeners := range s.listeners {
		closeAll(listeners...)
	}
	s.listeners = nil
}

// Close stops accepting, and releases what watches the sockets. Close the sockets
// first: those that are still open are cut off, and may not report it.
func (s *Server) Close() {
	s.StopAccepting()
	s.pollers.stop()
}
