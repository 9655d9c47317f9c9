//go:build interop

package node_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"actormq/internal/testkit/brokertest"
)

// Without a crlnumber, OpenSSL writes a list of version 1.
func TestInteropOpenSSLRevokesACertificate(t *testing.T) {
	t.Parallel()
	r, dir := newRevoking(t), t.TempDir()
	stolen, good := r.authority.Issue(t, "stolen"), r.authority.Issue(t, "good")
	settings, index := filepath.Join(dir, "ca.cnf"), filepath.Join(dir, "index")
	ok(t, os.WriteFile(index, nil, 0o600))
	ok(t, os.WriteFile(settings, fmt.Appendf(nil, "[ca]\ndefault_ca=d\n[d]\ndatabase=%s\ncertificate=%s\nprivate_key=%s\ndefault_md=sha256\ndefault_crl_days=1\n",
		index, r.authority.CertFile, r.authority.KeyFile), 0o600))
	program(t, "openssl", "ca", "-config", settings, "-revoke", stolen.CertFile)
	program(t, "openssl", "ca", "-config", settings, "-gencrl", "-out", r.list)
	contains(t, program(t, "openssl", "crl", "-in", r.list, "-text", "-noout"), "Version 1")
	s := secured{Broker: brokertest.Start(t, brokertest.Config(t, r.yaml))}
	ok(t, errorOf(s.try(t, stomp, r.authority.Client(good), login{})))
	if errorOf(s.try(t, stomp, r.authority.Client(stolen), login{})) == nil {
		t.Error("the revoked certificate got in")
	}
}
