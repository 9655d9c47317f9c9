package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	firstRedial = 20 * time.Millisecond
	maxRedial   = 250 * time.Millisecond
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
	// Cluster returns the name of the node's cluster, or "" until it is part of one. It is not called before Start.
	Cluster func() string
	Log     *zap.Logger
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
