package link

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
)

const (
	greetingTime = 3 * time.Second
	// maxGreetings bounds the connections that have yet to prove themselves. A new one ends the oldest, so strangers cannot lock a node out.
	maxGreetings = 256
)

var errLate = errors.New("it did not prove itself in time")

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
	conn := tls.Client(&gathering{Conn: tcp}, credentials.config(func(leaf *x509.Certificate) error { return credentials.checkName(leaf, node, m.options.Peers) }))
	var answer verdict
	if err = writeJSON(conn, hello{version, m.options.Node, node, m.nodes, m.options.Cluster(), lane}); err == nil {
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
		return conn, nil
	}
	_ = tcp.Close() // nothing more was to be sent
	return nil, err
}

// explain puts a failed handshake into an operator's words.
func explain(err error, credentials *Credentials) error {
	switch {
	case strings.Contains(err.Error(), "remote error: tls: bad certificate"): // the alert has no type that can be named
		return credentials.refused
	case errors.As(err, new(tls.RecordHeaderError)):
		return errForeign
	case errors.Is(err, net.ErrClosed):
		return errLate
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
	conn := tls.Server(&gathering{Conn: tcp}, credentials.config(nil))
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
	if err == nil {
		err = h.check(m.options.Node, m.nodes, m.options.Cluster())
	}
	if err == nil {
		err = credentials.checkName(conn.ConnectionState().PeerCertificates[0], h.From, m.options.Peers)
	}
	if err != nil {
		_ = writeJSON(conn, verdict{err.Error()}) // the refusal matters more; after a failed handshake nothing is written
		return h, err
	}
	return h, writeJSON(conn, verdict{})
}
