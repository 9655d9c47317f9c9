package link

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
)

// Credentials prove a node to the others, and them to it. Every link is TLS 1.3 with a certificate at both ends.
type Credentials struct {
	own tls.Certificate
	// trusts checks the other end's chain, which is not empty.
	trusts func(chain []*x509.Certificate) error
	// named says that a certificate has to name its node.
	named bool
	// refused is what it means if the other end turns ours down.
	refused error
}

// secretRounds make it slow to guess a secret from the public key, which anyone who connects is shown.
const secretRounds = 200_000

var errOtherSecret = errors.New("the two nodes do not have the same cluster secret")

// FromSecret derives one key from the secret. Only a node that has it can complete a handshake.
func FromSecret(secret string) (*Credentials, error) {
	seed, err := pbkdf2.Key(sha256.New, secret, []byte("ActorMQ cluster"), secretRounds, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	trusts := func(chain []*x509.Certificate) error {
		if !key.Public().(ed25519.PublicKey).Equal(chain[0].PublicKey) {
			return errOtherSecret
		}
		return nil
	}
	return &Credentials{own: tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: key}, trusts: trusts, refused: errOtherSecret}, nil
}

// FromFiles reads a node's certificate and key, and the authorities that sign those of all nodes.
func FromFiles(certificate, key, authorities string) (*Credentials, error) {
	own, err := tls.LoadX509KeyPair(certificate, key)
	if err != nil {
		return nil, fmt.Errorf("cannot use the certificate %s with the key %s: %w", certificate, key, err)
	}
	text, err := os.ReadFile(authorities)
	if err != nil {
		return nil, fmt.Errorf("cannot read the nodes' authorities: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", authorities)
	}
	trusts := func(chain []*x509.Certificate) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
		for _, intermediate := range chain[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		if _, err := chain[0].Verify(options); err != nil {
			return fmt.Errorf("its certificate is not accepted: %w", err)
		}
		return nil
	}
	return &Credentials{own: own, trusts: trusts, named: true, refused: errors.New("it does not accept this node's certificate")}, nil
}

// config serves both ends. The usual checks of a server's name are left out, since a node is known by more than one.
// also, if not nil, is given the other end's certificate once that is trusted.
func (c *Credentials) config(also func(*x509.Certificate) error) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{c.own}, ClientAuth: tls.RequireAnyClientCert,
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true, InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 {
				return errors.New("it showed no certificate")
			}
			if err := c.trusts(state.PeerCertificates); err != nil || also == nil {
				return err
			}
			return also(state.PeerCertificates[0])
		},
	}
}

// checkName accepts a certificate that is for a node's name, or for the host in one of its addresses and not for another node.
func (c *Credentials) checkName(leaf *x509.Certificate, node string, nodes map[string][]string) error {
	name := leaf.Subject.CommonName
	if !c.named || name == node || leaf.VerifyHostname(node) == nil {
		return nil
	} else if _, taken := nodes[name]; taken {
		return fmt.Errorf("the certificate that %.80s shows is that of %s", node, name)
	}
	host := "the host of any member by that name"
	for _, address := range nodes[node] {
		if host, _, _ = net.SplitHostPort(address); leaf.VerifyHostname(host) == nil {
			return nil
		}
	}
	return fmt.Errorf("the certificate of %.80s names neither it nor %s", node, host)
}
