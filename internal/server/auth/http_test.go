package auth

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
)

type request struct{ line, from, login, commonName, headers string }

func expectOperators(t *testing.T, g *Gate, outcomes map[request]string) {
	t.Helper()
	for c, want := range outcomes {
		method, target, _ := strings.Cut(cmp.Or(c.line, "GET http://localhost:8161/"), " ")
		r, w := httptest.NewRequestWithContext(t.Context(), method, target, nil), httptest.NewRecorder()
		r.RemoteAddr = cmp.Or(c.from, "127.0.0.1:9")
		if at := strings.LastIndex(c.login, " "); at >= 0 {
			r.SetBasicAuth(c.login[:at], c.login[at+1:])
		}
		if c.commonName != "" {
			r.TLS = &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{{Subject: pkix.Name{CommonName: c.commonName}}}}}
		}
		for header := range strings.FieldsSeq(c.headers) {
			name, value, _ := strings.Cut(header, "=")
			r.Header.Set(name, value)
		}
		operator, refusal := g.Operator(w, r)
		got := fmt.Sprintf("%s of %q", operator.Role, operator.Group)
		if refusal != nil {
			got = fmt.Sprint(refusal.Status)
		}
		if got != want || (got == "401") != (w.Header().Get("WWW-Authenticate") != "") {
			t.Errorf("%+v: got %s with %v, want %s", c, got, w.Header(), want)
		}
	}
}

const (
	post     = "POST http://localhost:8161/api/v1/groups"
	jolokia  = "POST http://localhost:8161/api/jolokia/read"
	root     = `admin of ""`
	stranger = "192.0.2.9:9"
)

func TestPortIsOpenOnlyToThisMachineUntilAnAdminExists(t *testing.T) {
	expectOperators(t, newGate(t, parse(t, "", ""), true), map[request]string{
		{}:                                       root,
		{login: "admin admin"}:                   "401",
		{from: stranger}:                         "403",
		{from: stranger, login: "admin admin"}:   "403",
		{line: "GET http://rebound.example/"}:    "403",
		{headers: "X-Forwarded-For=192.0.2.9"}:   "403",
		{headers: "Origin=http://other.example"}: "403",
		{headers: "Sec-Fetch-Site=same-site"}:    "403",
		{headers: "Sec-Fetch-Site=cross-site Sec-Fetch-Mode=navigate Sec-Fetch-Dest=document"}:                          root,
		{line: post, headers: "Sec-Fetch-Site=cross-site Sec-Fetch-Mode=navigate Sec-Fetch-Dest=document"}:              "403",
		{line: post, headers: "Origin=http://localhost:8161"}:                                                           root,
		{line: post, headers: "Origin=http://localhost:3000"}:                                                           "403",
		{line: post, headers: "Origin=null"}:                                                                            "403",
		{line: jolokia, headers: "Origin=http://telegraf.example Content-Type=application/json"}:                        root,
		{line: jolokia, headers: "Origin=http://other.example Content-Type=text/plain;application/json"}:                "403",
		{line: jolokia, headers: "Origin=http://other.example Content-Type=application/json Sec-Fetch-Site=cross-site"}: "403",
		{line: post, headers: "Origin=http://other.example Content-Type=application/json"}:                              "403",
		{line: "GET http://127.0.0.1:8161/api/jolokia/read/x", headers: "Origin=http://keda.example"}:                   root,
	})
}

func TestALoginGivenOnLoopbackIsChecked(t *testing.T) {
	const scrape = "GET http://localhost:8161/admin/xml/queues.jsp"
	g := newGate(t, parse(t, "", ""), true)
	expectOperators(t, g, map[request]string{{line: scrape, login: "admin admin"}: root})
	must(g.directory.CreateGroup("acme", []byte(`{}`)))
	must(g.directory.AddUser("acme", "alice", []byte(`{"password": "p", "role": "read-only"}`)))
	must(g.directory.AddUser("acme", "device", []byte(`{"password": "p"}`)))
	expectOperators(t, g, map[request]string{
		{}:                                   root,
		{login: "acme:alice p"}:              `read-only of "acme"`,
		{login: "acme:alise p"}:              "401",
		{login: "acme:device p"}:             "401",
		{line: scrape, login: "admin admin"}: "401",
		{commonName: "acme:alice"}:           `read-only of "acme"`,
		{commonName: "acme:alise"}:           "401",
	})
	if err := g.directory.DeleteUser("acme", "alice"); err != nil {
		t.Fatal(err)
	}
	expectOperators(t, g, map[request]string{{login: "acme:alice p"}: "401", {commonName: "acme:alice"}: "401"})
}

func TestRoles(t *testing.T) {
	expectOperators(t, newGate(t, parse(t, `
admins:
  ops: {password: "a:b"}
  watcher: {password: w, role: read-only}
  acme: {password: own, group: acme}
groups:
  acme:
    users:
      alice: {password: "p:q", role: read-only}
      device: {password: d}
      typed: {password: t, role: admin, certificate: none}
      pinned: {role: admin, certificate: "CN=acme:pinned, O=Acme"}
      former: {password: f, role: admin, suspended: true}
`, ""), true), map[request]string{
		{}:                          "401",
		{login: "ops wrong"}:        "401",
		{login: "nobody x"}:         "401",
		{login: "watcher w"}:        `read-only of ""`,
		{login: "acme own"}:         `admin of "acme"`,
		{login: "acme:alice p:q"}:   `read-only of "acme"`,
		{login: "acme:device d"}:    "401",
		{login: "acme:former f"}:    "401",
		{login: "acme:typed t"}:     `admin of "acme"`,
		{commonName: "acme:typed"}:  "401",
		{commonName: "acme:pinned"}: "401",
		{login: "ops a:b", from: stranger, line: "GET http://mq.example/"}:   root,
		{login: "ops a:b", line: post, headers: "Sec-Fetch-Site=cross-site"}: "403",
	})
}
