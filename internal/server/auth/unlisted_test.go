package auth

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/message"
	"actormq/internal/server/config"
)

func tokenOf(user string, roles ...string) string {
	claims := jwt.MapClaims{"sub": user, "exp": time.Now().Add(time.Hour).Unix()}
	if roles != nil {
		claims["roles"] = roles
	}
	return must(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte("s")))
}

const tokenFleets = `
allow_anonymous: true
jwt: {secret: s}
groups:
  acme: {jwt: {secret: s}, users: {listed: {}}, roles: {writers: [{allow: write, topic: t}]}}
  plain: {}
`

func TestTheUserNameOfATokenPicksOnlyItsGroup(t *testing.T) {
	ann := tokenOf("ann")
	expect(t, newGate(t, parse(t, tokenFleets, ""), false), map[offer]string{
		{}:                                           "default:",
		{user: "ann", password: "no token"}:          "bad login",
		{password: ann}:                              "default:ann",
		{password: ann + "AAAA"}:                     "bad login",
		{user: "acme", password: ann}:                "default:ann",
		{user: "acme:", password: ann}:               "acme:ann",
		{user: "acme:listed", password: ann}:         "acme:ann",
		{password: ann, listenerGroup: "acme"}:       "acme:ann",
		{user: "plain:ann", password: ann}:           "bad login",
		{user: "missing:", password: ann}:            "bad login",
		{password: tokenOf("acme:listed")}:           "default:acme:listed",
		{user: "acme:", password: tokenOf("listed")}: "denied",
	})
}

func TestATokenWithNoRoleHasNoRightsWhereRolesGiveThem(t *testing.T) {
	g := newGate(t, parse(t, tokenFleets, ""), false)
	for o, want := range map[offer]bool{
		{password: tokenOf("a")}: true, {password: tokenOf("a", "unknown")}: false,
		{user: "acme:", password: tokenOf("a")}: false, {user: "acme:", password: tokenOf("a", "unknown", "writers")}: true,
	} {
		if got := must(o.to(g)).Allows(actors.Write, message.TopicNamed("t")); got != want {
			t.Errorf("%+v may write: %v", o, got)
		}
	}
}

func TestATokenOrAnEmptyNameOpensNothingElseOnTheHTTPPort(t *testing.T) {
	for _, file := range []*config.Config{config.Default(), parse(t, "allow_anonymous: true", ""), parse(t, "{allow_anonymous: true, jwt: {secret: another}}", "")} {
		for _, authorization := range []string{"Bearer " + tokenOf("ann"), "Basic Ong="} { // ":x"
			r := httptest.NewRequest(http.MethodPost, "/api/message/t", nil) // from another machine
			r.Header.Set("Authorization", authorization)
			if who, refusal := newGate(t, file, true).Messenger(httptest.NewRecorder(), r); refusal == nil {
				t.Errorf("%.10s got in as %+v", authorization, who)
			}
		}
	}
	r := httptest.NewRequest(http.MethodGet, "/api/v1/queues", nil)
	r.SetBasicAuth("ann", tokenOf("ann"))
	if who, refusal := newGate(t, parse(t, tokenFleets, ""), true).Operator(httptest.NewRecorder(), r); refusal == nil {
		t.Errorf("a token made the operator %+v", who)
	}
}

func TestACertificateIsNamedByTheListenersChoice(t *testing.T) {
	g := newGate(t, parse(t, "groups: {acme: {allow_unlisted_certificates: true}, spiffe: {allow_unlisted_certificates: true}}", ""), false)
	whole := &x509.Certificate{
		Subject: pkix.Name{CommonName: "00:1a:2b:3c:4d:5e"}, DNSNames: []string{"a.example", "b.example"},
		EmailAddresses: []string{"a@example.com"}, URIs: []*url.URL{must(url.Parse("spiffe://acme/a"))},
	}
	for from, want := range map[string]string{"": "00:1a:2b:3c:4d:5e", "san-dns": "a.example", "san-email": "a@example.com", "san-uri": "spiffe://acme/a"} {
		peer := conn.Peer{Group: "acme", Certificate: whole, NameFrom: from}
		if login := g.byCertificate(conn.Credentials{Peer: peer}); login == nil || login.group.Name != "acme" || login.user != want {
			t.Errorf("%s: got %+v", from, login)
		}
		if peer.Certificate = (&x509.Certificate{Subject: whole.Subject}); from != "" && g.byCertificate(conn.Credentials{Peer: peer}) != nil {
			t.Errorf("%s: a certificate without one got in", from)
		}
	}
}

func TestAGroupsPasswordDoesNotReachAnothersService(t *testing.T) {
	endpoint := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the default group's endpoint was asked") }))
	defer endpoint.Close()
	g := newGate(t, parse(t, "http_auth: {url: '"+endpoint.URL+"'}\ngroups: {acme: {users: {ann: {password: hush}}}}", ""), false)
	for _, secret := range []string{"Ann:hush", "hush"} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/api/message/t", nil)
		r.SetBasicAuth("acme", secret)
		if _, refusal := g.Messenger(httptest.NewRecorder(), r); refusal == nil {
			t.Errorf("acme:%s was let in", secret)
		}
	}
}
