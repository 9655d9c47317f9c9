package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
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
	// peersEvery parts the looks at which nodes there are.
	peersEvery = 100 * time.Millisecond
)

// Options say who a node is.
type Options struct {
	Node string
	// Listen is the address to listen on.
	Listen      string
	Credentials *Credentials
	Log         *zap.Logger
}

// Mesh keeps a link on each lane to each other node. Of two nodes, the first by name dials.
type Mesh struct {
	options     Options
	credentials atomic.Pointer[Credentials]
	strangers   *zap.Logger
	listener    net.Listener
	handler     Handler
	requests    *requests

	closing context.Context
	close   context.CancelFunc
	tasks   sync.WaitGroup

	mu        sync.Mutex
	greetings []net.Conn
	peers     map[string]*peer
}

// peer is kept for each node that has been a member since this one started.
type peer struct {
	slots     [Lanes]slot
	reachedAt atomic.Pointer[string]
}

func (m *Mesh) peer(node string) *peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.peers[node] == nil {
		m.peers[node] = new(peer)
	}
	return m.peers[node]
}

// slot is the place of one lane's link to one node.
type slot struct {
	serving sync.Mutex
	latest  atomic.Pointer[tlsLink]
}

// Listen opens the node's port. Nothing is accepted until Start.
func Listen(options Options) (*Mesh, error) {
	m := &Mesh{options: options, peers: map[string]*peer{}}
	m.closing, m.close = context.WithCancel(context.Background())
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	var err error
	if m.listener, err = config.Listen(m.closing, "tcp", options.Listen); err != nil {
		return nil, fmt.Errorf("cannot listen for the cluster on %s: %w", options.Listen, plain(err))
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
	m.tasks.Go(m.followPeers)
}

func (m *Mesh) followPeers() {
	followed := map[string]context.CancelFunc{}
	for wait := time.Duration(0); pause(m.closing, wait); wait = peersEvery {
		peers := m.handler.Peers()
		for node := range peers {
			if followed[node] == nil {
				followed[node] = m.follow(node)
			}
		}
		for node, stop := range followed {
			if _, listed := peers[node]; !listed {
				stop()
				delete(followed, node)
			}
		}
	}
}

// follow keeps the links to a node, and returns what ends them.
func (m *Mesh) follow(node string) (stop func()) {
	ctx, cancel := context.WithCancel(m.closing)
	for lane := Lane(0); lane < Lanes && m.options.Node < node; lane++ {
		m.tasks.Go(func() { m.keepDialling(ctx, node, lane) })
	}
	if node < m.options.Node {
		m.tasks.Go(func() { m.keepProbing(ctx, node) })
	}
	return func() {
		cancel()
		for lane := range Lanes {
			if l := m.peer(node).slots[lane].latest.Load(); l != nil {
				l.Close(errNoPeer)
			}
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
func (m *Mesh) serve(ctx context.Context, node string, lane Lane, conn *tls.Conn) {
	conn.NetConn().(*gathering).on = true
	l, s := newLink(conn), &m.peer(node).slots[lane]
	defer context.AfterFunc(ctx, func() { l.Close(errClosed) })()
	if earlier := s.latest.Swap(l); earlier != nil {
		earlier.Close(errReplaced)
	}
	s.serving.Lock()
	defer s.serving.Unlock()
	l.serve(m.handler.Linked(node, lane, l))
	s.latest.CompareAndSwap(l, nil)
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (m *Mesh) keepDialling(ctx context.Context, node string, lane Lane) {
	for wait := time.Duration(0); pause(ctx, wait); {
		conn, err := m.dial(ctx, node, lane)
		if err == nil {
			m.serve(ctx, node, lane, conn)
			wait = firstRedial
			continue
		}
		if wait = min(max(2*wait, firstRedial), maxRedial); errors.As(err, new(refusal)) {
			wait = refusedRedial
		}
		if lane == Control && ctx.Err() == nil {
			m.handler.Unreachable(node, err)
		}
	}
}

func (m *Mesh) keepProbing(ctx context.Context, node string) {
	for pause(ctx, refusedRedial) {
		if m.peer(node).slots[Control].latest.Load() != nil {
			continue
		}
		if conn, err := m.dial(ctx, node, probe); err == nil {
			_ = conn.NetConn().Close() // nothing was to be sent
		} else if ctx.Err() == nil {
			m.handler.Unreachable(node, err)
		}
	}
}
