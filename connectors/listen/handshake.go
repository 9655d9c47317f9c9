package listen

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"runtime"
	"sync/atomic"
	"time"

	"actormq/connectors/conn"
)

// A handshake's arithmetic takes as long as hundreds of messages, so only a few connections at once may be at it.
// A connection holds its slot while it computes and never while it waits for its client, so slow clients keep nobody out.

const (
	maxWaitingHandshakes = 8192 // of one listener
	// maxHandshakeWait leaves the rest of greetingTime to finish in.
	maxHandshakeWait = greetingTime / 2
)

var errTooManyHandshakes = errors.New("too many TLS handshakes at once")

func handshakeSlots() chan struct{} { return make(chan struct{}, max(2, runtime.GOMAXPROCS(0)/2)) }

// handshakes is one listener's line for the slots, which all listeners share.
type handshakes struct {
	slots chan struct{}
	// front has those that wait for a slot itself. It is short, so listeners take turns, and handshakes that have begun go first.
	front   chan struct{}
	waiting limit
}

func newHandshakes(slots chan struct{}) *handshakes {
	return &handshakes{slots: slots, front: make(chan struct{}, 1), waiting: limit{most: maxWaitingHandshakes}}
}

// begin takes a slot for a new handshake.
func (h *handshakes) begin(patience time.Duration) error {
	if !h.waiting.take() {
		return errTooManyHandshakes
	}
	defer h.waiting.release()
	late := time.NewTimer(patience)
	defer late.Stop()
	select {
	case h.front <- struct{}{}:
		h.slots <- struct{}{}
		<-h.front
		return nil
	case <-late.C:
		return errTooManyHandshakes
	}
}

// underTLS is the layer beneath a client's TLS. It paces the handshake, and cuts the client off if its certificate is revoked.
type underTLS struct {
	net.Conn
	tcp          *counted
	certificates *Certificates
	line         *handshakes

	shaking, hasSlot atomic.Bool
	// The handshake sets these.
	nameFrom string
	chains   [][]*x509.Certificate

	revoked atomic.Pointer[error]
	socket  atomic.Pointer[streamSocket] // nil for a client of the HTTP port
}

func (l *listener) secure(client net.Conn, tcp *counted) net.Conn {
	tcp.secured = &underTLS{Conn: client, tcp: tcp, certificates: l.at.TLS, line: l.handshakes}
	return tls.Server(tcp.secured, l.at.TLS.front)
}

func (u *underTLS) NetConn() net.Conn { return u.Conn }

// greeted is called once the client's hello has come whole.
func (u *underTLS) greeted() (*tls.Config, error) {
	if err := u.line.begin(maxHandshakeWait); err != nil {
		return nil, err
	}
	u.hasSlot.Store(true)
	u.shaking.Store(true)
	settings := u.certificates.current.Load()
	config := settings.config.Clone()
	u.nameFrom, config.VerifyConnection = settings.nameFrom, u.verify
	return config, nil
}

// verify is called for a resumed session too.
func (u *underTLS) verify(state tls.ConnectionState) error {
	u.shaking.Store(false)
	u.freeSlot()
	if u.chains = state.VerifiedChains; u.chains == nil {
		return nil
	}
	return u.certificates.admit(u)
}

func (u *underTLS) freeSlot() {
	if u.hasSlot.Load() && u.hasSlot.Swap(false) {
		<-u.line.slots
	}
}

func (u *underTLS) Read(p []byte) (int, error) {
	u.freeSlot()
	n, err := u.Conn.Read(p)
	if n > 0 && u.shaking.Load() {
		u.line.slots <- struct{}{}
		u.hasSlot.Store(true)
	}
	return n, err
}

func (u *underTLS) Write(p []byte) (int, error) {
	u.freeSlot()
	return u.Conn.Write(p)
}

func (u *underTLS) Close() error {
	u.freeSlot()
	return u.Conn.Close()
}

// goodbyeTime is how long a protocol has to tell a client that its certificate is revoked.
const goodbyeTime = time.Second

func (u *underTLS) cutOff(cause error) {
	u.revoked.Store(&cause)
	if socket := u.socket.Load(); socket != nil {
		_ = u.tcp.CloseRead() // which wakes its reader, unless it is closed already
		time.AfterFunc(goodbyeTime, socket.abort)
	} else {
		_ = u.tcp.Close()
	}
}

// revocation says why the client has been cut off, or is nil.
func (c *counted) revocation() error {
	if c.secured != nil {
		if cause := c.secured.revoked.Load(); cause != nil {
			return *cause
		}
	}
	return nil
}

// certify adds to a peer what its handshake has shown.
func certify(peer *conn.Peer, client net.Conn) {
	if secure, ok := client.(*tls.Conn); ok {
		peer.Transport = "tls"
		if u, ok := secure.NetConn().(*underTLS); ok && len(u.chains) > 0 {
			peer.Certificate, peer.NameFrom = u.chains[0][0], u.nameFrom
		}
	}
}

type connKey struct{}

// WithConn is the ConnContext of an HTTP server that serves a listener from ListenHTTP.
func WithConn(ctx context.Context, client net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, client)
}

// NameFrom returns conn.Peer's NameFrom for a request to such a server.
func NameFrom(request context.Context) string {
	var peer conn.Peer
	if client, ok := request.Value(connKey{}).(net.Conn); ok {
		certify(&peer, client)
	}
	return peer.NameFrom
}
