package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	greetingTime = 3 * time.Second
	// maxGreetings bounds the connections that have yet to prove themselves. A new one ends the oldest, so strangers cannot lock a node out.
	maxGreetings = 256
	firstRedial  = 20 * time.Millisecond
	maxRedial    = 250 * time.Millisecond
	// refusedRedial follows a refusal, which will not pass by itself.
	refusedRedial = time.Second
)

// Options say where a node is, and where the others are.
type Options struct {
	Node  string
	Peers map[string]string // every node's address, this one's included
	// Listen is the address to listen on.
	Listen      string
	Credentials *Credentials
	Log         *zap.Logger
}

// Mesh keeps a link on each lane to each other node. Of two nodes, the first by name dials.
type Mesh struct {
	options     Options
	nodes       []string
	credentials atomic.Pointer[Credentials]
	strangers   *zap.Logger
	listener    net.Listener
	handler     Handler
	slots       map[string]*[Lanes]slot
	requests    *requests

	closing context.Context
	close   context.CancelFunc
	tasks   sync.WaitGroup

	mu        sync.Mutex
	greetings []net.Conn
}

// slot is the place of one lane's link to one node.
type slot struct {
	serving sync.Mutex
	latest  atomic.Pointer[tlsLink]
}

// Listen opens the node's port. Nothing is accepted until Start.
func Listen(options Options) (*Mesh, error) {
	m := &Mesh{options: options, nodes: slices.Sorted(maps.Keys(options.Peers)), slots: map[string]*[Lanes]slot{}}
	m.closing, m.close = context.WithCancel(context.Background())
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	var err error
	if m.listener, err = config.Listen(m.closing, "tcp", options.Listen); err != nil {
		return nil, fmt.Errorf("cannot listen for the cluster on %s: %w", options.Listen, plain(err))
	}
	for _, node := range m.nodes {
		m.slots[node] = new([Lanes]slot)
	}
	m.credentials.Store(options.Credentials)
	m.requests = &requests{address: m.listener.Addr(), conns: make(chan net.Conn), closed: make(chan struct{})}
	m.strangers = options.Log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, 10*time.Second, 3, 0)
	}))
	return m, nil
}

// Address is where it listens.
func (m *Mesh) Address() net.Addr { return m.listener.Addr() }

// Replace has new links use other credentials.
func (m *Mesh) Replace(credentials *Credentials) { m.credentials.Store(credentials) }

// Start makes links, and keeps making them, until Close.
func (m *Mesh) Start(handler Handler) {
	m.handler = handler
	m.tasks.Go(m.accept)
	for _, node := range m.nodes {
		for lane := Lane(0); lane < Lanes && m.options.Node < node; lane++ {
			m.tasks.Go(func() { m.keepDialling(node, lane) })
		}
		if node < m.options.Node {
			m.tasks.Go(func() { m.keepProbing(node) })
		}
	}
}

// Close ends every link, and returns once their readers have been told.
func (m *Mesh) Close() {
	m.close()
	_ = m.listener.Close() // it fails only if it is closed already
	_ = m.requests.Close()
	m.tasks.Wait()
}

var (
	errClosed   = errors.New("this node is stopping")
	errReplaced = errors.New("it has connected again")
)

// serve runs a link until it ends.
func (m *Mesh) serve(node string, lane Lane, conn *tls.Conn) {
	conn.NetConn().(*gathering).on = true
	l, s := newLink(conn), &m.slots[node][lane]
	defer context.AfterFunc(m.closing, func() { l.Close(errClosed) })()
	if earlier := s.latest.Swap(l); earlier != nil {
		earlier.Close(errReplaced)
	}
	s.serving.Lock()
	defer s.serving.Unlock()
	l.serve(m.handler.Linked(node, lane, l))
	s.latest.CompareAndSwap(l, nil)
}

func (m *Mesh) pause(d time.Duration) bool {
	select {
	case <-m.closing.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (m *Mesh) keepDialling(node string, lane Lane) {
	for wait := time.Duration(0); m.pause(wait); {
		conn, err := m.dial(m.closing, node, lane)
		if err == nil {
			m.serve(node, lane, conn)
			wait = firstRedial
			continue
		}
		if wait = min(max(2*wait, firstRedial), maxRedial); errors.As(err, new(refusal)) {
			wait = refusedRedial
		}
		if lane == Control && m.closing.Err() == nil {
			m.handler.Unreachable(node, err)
		}
	}
}

func (m *Mesh) keepProbing(node string) {
	for m.pause(refusedRedial) {
		if m.slots[node][Control].latest.Load() != nil {
			continue
		}
		if conn, err := m.dial(m.closing, node, probe); err == nil {
			_ = conn.NetConn().Close() // nothing was to be sent
		} else if m.closing.Err() == nil {
			m.handler.Unreachable(node, err)
		}
	}
}

// refusal is the error of a node that answered.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func (m *Mesh) dial(ctx context.Context, node string, lane Lane) (*tls.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, greetingTime)
	defer cancel()
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", m.options.Peers[node])
	if err != nil {
		return nil, plain(err)
	}
	credentials, stop := m.credentials.Load(), context.AfterFunc(ctx, func() { _ = tcp.Close() })
	conn := tls.Client(&gathering{Conn: tcp}, credentials.config())
	var answer verdict
	if err = writeJSON(conn, hello{version, m.options.Node, node, m.nodes, lane}); err == nil {
		answer, err = readJSON[verdict](conn)
	}
	switch {
	case !stop():
		err = errors.New("it does not answer")
	case err != nil:
		err = refusal{explain(err, credentials)}
	case answer.Refusal != "":
		err = refusal{fmt.Errorf("it refuses this node: %.1000s", answer.Refusal)}
	default:
		if err = m.checkName(conn, credentials, node); err == nil {
			return conn, nil
		}
	}
	_ = tcp.Close() // nothing more was to be sent
	return nil, err
}

func (m *Mesh) checkName(conn *tls.Conn, credentials *Credentials, node string) error {
	host, _, _ := net.SplitHostPort(m.options.Peers[node]) // the configuration has checked it
	return credentials.checkName(conn.ConnectionState(), node, host)
}

// explain puts a failed handshake into an operator's words.
func explain(err error, credentials *Credentials) error {
	switch {
	case strings.Contains(err.Error(), "remote error: tls: bad certificate"): // the alert has no type that can be named
		return credentials.refused
	case errors.As(err, new(tls.RecordHeaderError)):
		return errors.New("it is not the cluster port of an ActorMQ node")
	}
	return plain(err)
}

func (m *Mesh) accept() {
	for {
		tcp, err := m.listener.Accept()
		if err == nil {
			m.noteGreeting(tcp)
			m.tasks.Go(func() { m.greet(tcp) })
		} else if !m.pause(maxRedial) { // it may be out of descriptors
			return
		}
	}
}

func (m *Mesh) noteGreeting(tcp net.Conn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.greetings) == maxGreetings {
		_ = m.greetings[0].Close() // nothing was to be sent
		m.greetings = slices.Delete(m.greetings, 0, 1)
	}
	m.greetings = append(m.greetings, tcp)
}

func (m *Mesh) greet(tcp net.Conn) {
	ctx, cancel := context.WithTimeout(m.closing, greetingTime)
	defer cancel()
	credentials, stop := m.credentials.Load(), context.AfterFunc(ctx, func() { _ = tcp.Close() })
	conn := tls.Server(&gathering{Conn: tcp}, credentials.config())
	h, err := m.judge(conn, credentials)
	m.mu.Lock()
	m.greetings = slices.DeleteFunc(m.greetings, func(other net.Conn) bool { return other == tcp })
	m.mu.Unlock()
	switch inTime := stop(); {
	case err != nil && m.closing.Err() == nil:
		m.strangers.Warn("refused a connection to the cluster port", zap.Stringer("address", tcp.RemoteAddr()), zap.Error(explain(err, credentials)))
	case err != nil || !inTime || h.Lane == probe:
	case h.Lane != operators:
		m.serve(h.From, h.Lane, conn)
	case m.requests.offer(ctx, &Request{conn, h.From}):
		return
	}
	_ = tcp.Close() // all has been said
}

func (m *Mesh) judge(conn *tls.Conn, credentials *Credentials) (hello, error) {
	h, err := readJSON[hello](conn)
	if err != nil {
		return h, err
	}
	if err = h.check(m.options.Node, m.nodes); err == nil {
		err = m.checkName(conn, credentials, h.From)
	}
	if err != nil {
		_ = writeJSON(conn, verdict{err.Error()}) // the refusal matters more
		return h, err
	}
	return h, writeJSON(conn, verdict{})
}
