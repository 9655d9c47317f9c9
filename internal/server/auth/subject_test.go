package auth

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"

	"actormq/connectors/conn"
)

func TestAUserMayDemandAWholeSubjectOrItsPassword(t *testing.T) {
	g := newGate(t, parse(t, `users:
  any: {}
  pinned: {certificate: 'O="Acme, Inc.", CN=pinned'}
  escaped: {certificate: 'CN=escaped,O=Acme\, Inc.'}
  typed: {password: x, certificate: none}`, ""), true)
	for shown, want := range map[[2]string]bool{
		{"any", "Globex"}: true, {"pinned", "Acme, Inc."}: true, {"escaped", "Acme, Inc."}: true,
		{"pinned", "Acme"}: false, {"typed", "Acme, Inc."}: false,
	} {
		sequence, certificate := pkix.Name{CommonName: shown[0], Organization: shown[1:]}.ToRDNSequence(), new(x509.Certificate)
		certificate.Subject.FillFromRDNSequence(&sequence)
		var credentials conn.Credentials
		credentials.Peer.Certificate = certificate
		if got := g.withoutPassword(credentials) != nil; got != want {
			t.Errorf("%q is let in: %v", shown, got)
		}
	}
}
