package manage

import (
	"crypto/x509"
	"fmt"
	"time"

	"actormq/actors/internal/policy"
	"actormq/actors/internal/state"
)

// CertificateInfo describes the certificate that a client has shown.
type CertificateInfo struct {
	Name    string `json:"common_name"`
	Issuer  string `json:"issuer"` // its common name
	Serial  string `json:"serial"` // as OpenSSL prints it
	Expires int64  `json:"expires"`
}

func describeCertificate(c *x509.Certificate) *CertificateInfo {
	if c == nil {
		return nil
	}
	return &CertificateInfo{c.Subject.CommonName, c.Issuer.CommonName, fmt.Sprintf("%02X", c.SerialNumber.Bytes()), c.NotAfter.UnixMilli()}
}

// addProof adds how long a client's certificate and login hold.
func (info *ClientInfo) addProof(login *state.Login) {
	info.Certificate = describeCertificate(login.Certificate)
	if lease, ok := login.Access.(policy.Expiring); ok && !lease.Expires().IsZero() {
		info.LoginExpires = lease.Expires().UnixMilli()
	}
}

// CertificateExpiries returns when the certificate of each connected client that has one ends.
func (g Group) CertificateExpiries() (all []time.Time) {
	g.state.View(func(v state.View) {
		for login := range v.Logins {
			if login.Certificate != nil {
				all = append(all, login.Certificate.NotAfter)
			}
		}
	})
	return all
}
