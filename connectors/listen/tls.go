package listen

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"sync/atomic"
)

// TLSFiles name a listener's PEM files.
type TLSFiles struct {
	Certificate string // with its chain
	Key         string
	// ClientCA, if set, makes clients show a certificate that one of its authorities signed.
	ClientCA string
	// ClientOptional also lets in clients that show none.
	ClientOptional bool
}

// Certificates are a listener's TLS settings, which can be replaced while it runs.
type Certificates struct {
	front   *tls.Config // defers to current, and keeps the session ticket keys
	current atomic.Pointer[tls.Config]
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
	c := new(Certificates)
	c.current.Store(config)
	c.front = &tls.Config{
		MinVersion:         tls.VersionTLS12,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return c.current.Load(), nil },
	}
	return c, nil
}

// Replace makes new connections use the fresh settings. Open ones are left alone.
func (c *Certificates) Replace(fresh *Certificates) { c.current.Store(fresh.current.Load()) }
