package link

import (
	"cmp"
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

// Answered reports whether the cause that Unreachable was given came from something that listens at the node's address.
func Answered(cause error) bool { return errors.As(cause, new(refusal)) }

var errNoPeer = errors.New("it is not among the peers")

// dial tries a node's addresses, starting with the one that worked last. Of their errors, a refusal says the most.
func (m *Mesh) dial(ctx context.Context, node string, lane Lane) (_ *tls.Conn, failure error) {
	addresses, p := m.handler.Peers()[node], m.peer(node)
	if last := p.reachedAt.Load(); last != nil && slices.Contains(addresses, *last) {
		i := slices.Index(addresses, *last)
		addresses = slices.Concat(addresses[i:], addresses[:i])
	}
	for _, address := range addresses {
		conn, err := m.dialAt(ctx, node, address, lane)
		if err == nil {
			p.reachedAt.Store(&address)
			return conn, nil
		}
		if failure == nil || !errors.As(failure, new(refusal)) && errors.As(err, new(refusal)) {
			failure = err
		}
	}
	return nil, cmp.Or(failure, errNoPeer)
}

func (m *Mesh) dialAt(ctx context.Context, node, address string, lane Lane) (*tls.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, greetingTime)
	defer cancel()
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, plain(err)
	}
	credentials, stop := m.credentials.Load(), context.AfterFunc(ctx, func() { _ = tcp.Close() })
	conn := tls.Client(&gathering{Conn: tcp}, credentials.config(func(leaf *x509.Certificate) error { return m.checkName(credentials, leaf, node) }))
	var answer verdict
	if err = writeJSON(conn, hello{version, oldestVersion, m.options.Node, node, lane, m.handler.Introduction()}); err == nil {
		answer, err = readJSON[verdict](conn)
	}
	var unwelcome error
	if err == nil {
		unwelcome = m.handler.Meet(node, answer.Introduction)
	}
	switch {
	case !stop():
		err = errors.New("it does not answer")
	case err != nil:
		err = refusal{explain(err, credentials)}
	case answer.Refusal != "":
		err = refusal{fmt.Errorf("it refuses this node: %.1000s", answer.Refusal)}
	case unwelcome != nil:
		err = refusal{unwelcome}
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
		} else if !pause(m.closing, maxRedial) { // it may be out of descriptors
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
		m.serve(m.closing, h.From, h.Lane, conn)
	case m.requests.offer(ctx, &Request{conn, h.From}):
		return
	}
	_ = tcp.Close() // all has been said
}

func (m *Mesh) judge(conn *tls.Conn, credentials *Credentials) (hello, error) {
	h, err := readJSON[hello](conn)
	if err == nil {
		err = h.check(m.options.Node)
	}
	if err == nil {
		err = m.checkName(credentials, conn.ConnectionState().PeerCertificates[0], h.From)
	}
	var answer verdict
	if err == nil {
		answer.Introduction, err = m.handler.Introduction(), m.handler.Meet(h.From, h.Introduction)
	}
	if err != nil {
		answer.Refusal = err.Error()
		_ = writeJSON(conn, answer) // the refusal matters more; after a failed handshake nothing is written
		return h, err
	}
	return h, writeJSON(conn, answer)
}

func (m *Mesh) checkName(credentials *Credentials, leaf *x509.Certificate, node string) error {
	nodes := m.handler.Peers()
	nodes[m.options.Node] = nil
	return credentials.checkName(leaf, node, nodes)
}
