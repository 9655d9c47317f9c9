package bench

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/gorilla/websocket"
)

// transport opens a connection on which MQTT can be spoken.
type transport func(*broker) (*socket, error)

func overTCP(b *broker) (*socket, error) { return dial(b.mqttAddr()) }

// overTLS needs listenForTLS.
func overTLS(b *broker) (*socket, error) {
	s, err := dial(b.addr(tlsPort))
	if err == nil {
		s.conn = tls.Client(s.tcp, b.tls)
	}
	return s, err
}

func overWebSocket(b *broker) (*socket, error) {
	addr := b.addr(webSocketPort)
	s, err := dial(addr)
	if err != nil {
		return nil, err
	}
	dialer := websocket.Dialer{
		Subprotocols: []string{"mqtt"}, HandshakeTimeout: replyTimeout,
		NetDialContext: func(context.Context, string, string) (net.Conn, error) { return s.tcp, nil },
	}
	ws, reply, err := dialer.DialContext(b.ctx, "ws://"+addr+"/mqtt", nil)
	if err != nil {
		return nil, err
	}
	s.conn = &messages{ws: ws}
	return s, reply.Body.Close()
}

// messages is a WebSocket as a run of bytes.
type messages struct {
	ws     *websocket.Conn
	unread []byte
}

func (m *messages) Read(p []byte) (n int, err error) {
	if len(m.unread) == 0 {
		_, m.unread, err = m.ws.ReadMessage()
	}
	n = copy(p, m.unread)
	m.unread = m.unread[n:]
	return n, err
}

func (m *messages) Write(p []byte) (int, error) {
	return len(p), m.ws.WriteMessage(websocket.BinaryMessage, p)
}

// listenForTLS gives ActorMQ a listener for MQTT over TLS, with a new P-256 certificate.
func listenForTLS(b *broker) error {
	if b.name == SelfCluster {
		return errors.New("the workload needs a single node")
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	b.tls = &tls.Config{ServerName: "localhost", RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS13}
	b.tls.RootCAs.AppendCertsFromPEM(text)

	path := filepath.Join(b.scripts, "server.pem")
	if err := os.WriteFile(path, append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes})...), 0o600); err != nil {
		return err
	}
	return b.configure(fmt.Sprintf("listeners: [{protocol: mqtt, address: '127.0.0.1:%d', tls: {cert: %q, key: %[2]q}}]", b.Port+tlsPort, path))
}
