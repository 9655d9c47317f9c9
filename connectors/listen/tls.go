package listen

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"actormq/connectors/conn"
	"actormq/internal/base/crl"
)

// TLSFiles name a listener's PEM files.
type TLSFiles struct {
	Certificate string // with its chain
	Key         string
	// ClientCA, if set, makes clients show a certificate that one of its authorities signed.
	ClientCA string
	// ClientOptional also lets in clients that show none.
	ClientOptional bool
	// CRL, if set, holds revocation lists.
	CRL string
	// NameFrom is passed on in conn.Peer.
	NameFrom string
}

// Certificates are a listener's TLS settings, which can be replaced while it runs.
type Certificates struct {
	front   *tls.Config // defers to current, and keeps the session ticket keys
	current atomic.Pointer[tlsSettings]

	mu      sync.Mutex
	holders map[*underTLS]struct{} // the open connections that have shown a certificate
}

type tlsSettings struct {
	config   *tls.Config
	revoked  *crl.Lists
	nameFrom string
}

// LoadCertificates reads the files.
func LoadCertificates(files TLSFiles) (*Certificates, error) {
	pair, err := tls.LoadX509KeyPair(files.Certificate, files.Key)
	if err != nil {
		return nil, fmt.Errorf("cannot use the certificate %s with the key %s: %w", files.Certificate, files.Key, err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	if files.ClientCA != "" {
		authorities, err := os.ReadFile(files.ClientCA)
		if err != nil {
			return nil, fmt.Errorf("cannot read the clients' authorities: %w", err)
		}
		config.ClientCAs = x509.NewCertPool()
		if !config.ClientCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no PEM certificate", files.ClientCA)
		}
		config.ClientAuth = tls.RequireAndVerifyClientCert
		if files.ClientOptional {
			config.ClientAuth = tls.VerifyClientCertIfGiven
		}
	}
	settings := &tlsSettings{config: config, nameFrom: files.NameFrom}
	if files.CRL != "" {
		if settings.revoked, err = crl.Read(files.CRL, files.ClientCA, time.Now()); err != nil {
			return nil, err
		}
	}
	c := &Certificates{holders: map[*underTLS]struct{}{}}
	c.current.Store(settings)
	c.front = &tls.Config{
		MinVersion:         tls.VersionTLS12,
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) { return hello.Conn.(*underTLS).greeted() },
	}
	return c, nil
}

// Replace makes new connections use the fresh settings. Open ones are left alone, unless their certificate is now revoked.
func (c *Certificates) Replace(fresh *Certificates) {
	c.mu.Lock()
	c.current.Store(fresh.current.Load())
	c.mu.Unlock()
	c.CutOffRevokedBy(fresh)
}

// CutOffRevokedBy ends the open connections whose certificates are on the lists of these settings, or of another listener's.
func (c *Certificates) CutOffRevokedBy(other *Certificates) {
	c.mu.Lock()
	holders := slices.Collect(maps.Keys(c.holders))
	c.mu.Unlock()
	for _, u := range holders {
		if err := other.current.Load().check(u); err != nil {
			u.cutOff(err)
		}
	}
}

// HasHolders reports whether any open connection has shown a certificate.
func (c *Certificates) HasHolders() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.holders) > 0
}

func (s *tlsSettings) check(u *underTLS) error {
	if c := s.revoked.Revoked(u.chains); c != nil {
		return fmt.Errorf("%w: %.200q, with the serial %02X", conn.ErrCertificateRevoked, c.Subject, c.SerialNumber.Bytes())
	}
	return nil
}

// admit refuses a revoked certificate, and keeps the holder of any other for a later list.
func (c *Certificates) admit(u *underTLS) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.current.Load().check(u)
	if err == nil && !u.tcp.closed.Load() {
		c.holders[u] = struct{}{}
	}
	return err
}

func (c *Certificates) forget(u *underTLS) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.holders, u)
}
