// Package crl reads certificate revocation lists.
package crl

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

// Lists are the revocations in one file. A nil one revokes nothing.
type Lists struct {
	issuersBySerial map[string][]string
	// Doubts say what is odd about lists that apply all the same.
	Doubts []error
}

// Read reads a file of lists, and checks them against the PEM file of the authorities.
func Read(file, authoritiesFile string, now time.Time) (*Lists, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the revocation list: %w", err)
	}
	authorities, err := os.ReadFile(authoritiesFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read the clients' authorities: %w", err)
	}
	lists, err := Parse(content, authorities, now)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return lists, nil
}

// Parse reads any number of lists in PEM, or one in DER.
func Parse(content, authoritiesPEM []byte, now time.Time) (*Lists, error) {
	var authorities []*x509.Certificate
	for _, der := range blocksOf(authoritiesPEM, "CERTIFICATE") {
		if authority, err := x509.ParseCertificate(der); err == nil { // TLS passes over the others too
			authorities = append(authorities, authority)
		}
	}
	all := blocksOf(content, "X509 CRL")
	if begun := bytes.Count(content, []byte("-----BEGIN X509 CRL")); begun > len(all) {
		return nil, errors.New("a revocation list in it is damaged or cut short")
	} else if begun == 0 {
		all = [][]byte{content}
	}
	l := &Lists{issuersBySerial: map[string][]string{}}
	for _, der := range all {
		if err := l.add(der, authorities, now); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func blocksOf(content []byte, kind string) (all [][]byte) {
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == kind {
			all = append(all, block.Bytes)
		}
	}
	return all
}

//nolint:staticcheck // x509.ParseRevocationList refuses version 1, which "openssl ca -gencrl" writes unless it is given a crlnumber
func (l *Lists) add(der []byte, authorities []*x509.Certificate, now time.Time) error {
	list, err := x509.ParseDERCRL(der)
	if err != nil {
		return errors.New("it is not a revocation list in PEM or DER")
	}
	var name pkix.Name
	name.FillFromRDNSequence(&list.TBSCertList.Issuer)
	issuer := name.String()
	named := slices.DeleteFunc(slices.Clone(authorities), func(a *x509.Certificate) bool { return a.Subject.String() != issuer })
	if len(named) == 0 {
		l.Doubts = append(l.Doubts, fmt.Errorf("the revocation list of %.200q is by no authority in client_ca, so it counts only if that is an intermediate one", issuer))
	} else if !slices.ContainsFunc(named, func(a *x509.Certificate) bool { return a.CheckCRLSignature(list) == nil }) {
		return fmt.Errorf("the revocation list of %.200q is not signed by the authority of that name in client_ca", issuer)
	}
	if due := list.TBSCertList.NextUpdate; !due.IsZero() && due.Before(now) {
		l.Doubts = append(l.Doubts, fmt.Errorf("the revocation list of %.200q was to be replaced by %s; it still applies", issuer, due.Format(time.DateOnly)))
	}
	for _, entry := range list.TBSCertList.RevokedCertificates {
		serial := entry.SerialNumber.Text(16)
		l.issuersBySerial[serial] = append(l.issuersBySerial[serial], issuer)
	}
	return nil
}

// Revoked returns a certificate of these chains that is on a list, or nil.
func (l *Lists) Revoked(chains [][]*x509.Certificate) *x509.Certificate {
	if l == nil {
		return nil
	}
	for _, chain := range chains {
		for _, c := range chain {
			if issuers := l.issuersBySerial[c.SerialNumber.Text(16)]; issuers != nil && slices.Contains(issuers, c.Issuer.String()) {
				return c
			}
		}
	}
	return nil
}
