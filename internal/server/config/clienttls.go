package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// ClientTLS is how the broker secures a connection that it makes. The zero value trusts the system's authorities.
type ClientTLS struct {
	Authorities string `json:"ca,omitempty"`
	Certificate string `json:"cert,omitempty"`
	Key         string `json:"key,omitempty"`
	// ServerName is the name that the other side's certificate has, if that is not the URL's.
	ServerName string `json:"server_name,omitempty"`
}

func (t *ClientTLS) check() error {
	if (t.Certificate == "") != (t.Key == "") {
		return errors.New("give both cert and key, or neither")
	}
	return nil
}

// Load reads the files. Call it for each connection, so that a renewed certificate needs no reload.
func (t ClientTLS) Load() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName}
	if t.Authorities != "" {
		authorities, err := os.ReadFile(t.Authorities)
		if err != nil {
			return nil, fmt.Errorf("cannot read the authorities: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no PEM certificate", t.Authorities)
		}
	}
	if t.Certificate != "" {
		pair, err := tls.LoadX509KeyPair(t.Certificate, t.Key)
		if err != nil {
			return nil, fmt.Errorf("cannot use the certificate %s with the key %s: %w", t.Certificate, t.Key, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// readFiles makes its paths relative to the file that gives them, and tries them.
func (t *ClientTLS) readFiles(where sources, path ...string) error {
	for _, file := range []*string{&t.Authorities, &t.Certificate, &t.Key} {
		where.resolve(file, path...)
	}
	_, err := t.Load()
	return err
}
