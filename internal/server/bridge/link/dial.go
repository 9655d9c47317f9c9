package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/gorilla/websocket"
)

// dial connects to the bridge's URL. due counts the confirmations that are awaited.
// The connection fails once it has made no progress for the timeout.
func (o *Options) dial(ctx context.Context, due func() int) (net.Conn, error) {
	url := o.Bridge.URL
	secure, err := o.Bridge.TLS.Load()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, o.timeout())
	defer cancel()
	plain := func(ctx context.Context, _, _ string) (net.Conn, error) {
		c, err := new(net.Dialer).DialContext(ctx, "tcp", url.Address())
		if err != nil {
			return nil, err
		}
		return &watchedConn{&gatheringConn{TCPConn: c.(*net.TCPConn), due: due}, o.timeout()}, nil
	}
	if url.OverWebSocket() {
		return dialWebSocket(ctx, &websocket.Dialer{NetDialContext: plain, TLSClientConfig: secure, Subprotocols: []string{"mqtt"}}, string(url))
	}
	c, err := plain(ctx, "", "")
	if err != nil || !url.Secure() {
		return c, err
	}
	secure.ServerName = cmp.Or(secure.ServerName, url.Parsed().Hostname())
	secured := tls.Client(c, secure)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = c.Close()
		return nil, fmt.Errorf("the TLS handshake failed: %w", err)
	}
	return secured, nil
}

// watchedConn times each read and each part of a write, so that a large message may take long on a slow line.
type watchedConn struct {
	net.Conn
	timeout time.Duration
}

func (c *watchedConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.timeout)) // a closed connection fails the read
	return c.Conn.Read(p)
}

func (c *watchedConn) Write(p []byte) (written int, err error) {
	const partBytes = 16 << 10
	for written < len(p) && err == nil {
		var n int
		deadline := time.Now().Add(c.timeout)
		if _ = c.SetWriteDeadline(deadline); len(p) >= partBytes { // a ping has to wait behind this
			_ = c.SetReadDeadline(deadline)
		}
		n, err = c.Conn.Write(p[written:min(written+partBytes, len(p))])
		written += n
	}
	return written, err
}

func dialWebSocket(ctx context.Context, dialer *websocket.Dialer, url string) (net.Conn, error) {
	ws, response, err := dialer.DialContext(ctx, url, nil)
	if response != nil {
		_ = response.Body.Close()
	}
	if errors.Is(err, websocket.ErrBadHandshake) {
		return nil, fmt.Errorf("%w: the answer was %d", err, response.StatusCode)
	} else if err != nil {
		return nil, err
	}
	return &webSocketConn{Conn: ws.NetConn(), ws: ws}, nil
}

// webSocketConn is a byte stream in binary messages.
type webSocketConn struct {
	net.Conn
	ws      *websocket.Conn
	current io.Reader
}

func (c *webSocketConn) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if c.current == nil {
			if _, c.current, err = c.ws.NextReader(); err != nil {
				break
			}
		}
		if n, err = c.current.Read(p); errors.Is(err, io.EOF) {
			c.current, err = nil, nil
		}
	}
	if _, closed := errors.AsType[*websocket.CloseError](err); closed {
		err = io.EOF
	}
	return n, err
}

func (c *webSocketConn) Write(p []byte) (int, error) {
	return len(p), c.ws.WriteMessage(websocket.BinaryMessage, p)
}
