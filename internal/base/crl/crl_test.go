package crl

import (
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/internal/testkit/testcert"
)

func pemOf(p testcert.Pair) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.Leaf.Raw})
}

func TestListsRevokeOnlyWhatTheyName(t *testing.T) {
	authority := testcert.Authority(t)
	stolen, lost, good := authority.Issue(t, "a"), authority.Issue(t, "b"), authority.Issue(t, "a")
	first := authority.Revoke(t, stolen)
	block, _ := pem.Decode(first)
	for name, c := range map[string]struct {
		content []byte
		want    []bool
	}{
		"DER":       {block.Bytes, []bool{true, false, false}},
		"two lists": {slices.Concat(pemOf(authority), first, authority.Revoke(t, lost)), []bool{true, true, false}},
		"authority": {authority.Revoke(t, authority), []bool{true, true, true}},
	} {
		lists, err := Parse(c.content, pemOf(authority), time.Now().Add(2*time.Hour))
		if err != nil || !strings.Contains(lists.Doubts[0].Error(), "it still applies") {
			t.Fatal(name, lists, err)
		}
		for i, pair := range []testcert.Pair{stolen, lost, good} {
			if got := lists.Revoked([][]*x509.Certificate{{pair.Leaf, authority.Leaf}}) != nil; got != c.want[i] {
				t.Errorf("%s: certificate %d is revoked: %v", name, i, got)
			}
		}
	}
	for want, content := range map[string][]byte{
		"not a revocation list": nil, "cut short": slices.Concat(first, first[:100]), "is not signed by": testcert.Authority(t).Revoke(t),
	} {
		if _, err := Parse(content, pemOf(authority), time.Now()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	authority := testcert.Authority(f)
	good := authority.Issue(f, "good")
	block, _ := pem.Decode(authority.Revoke(f, authority.Issue(f, "stolen")))
	f.Add(block.Bytes)
	f.Add(pem.EncodeToMemory(block))
	f.Fuzz(func(t *testing.T, content []byte) {
		lists, err := Parse(content, pemOf(authority), time.Now())
		if (lists == nil) == (err == nil) || lists.Revoked([][]*x509.Certificate{{good.Leaf}}) != nil {
			t.Fatalf("a list that the authority did not sign counts, or there is no error: %v", err)
		}
	})
}
