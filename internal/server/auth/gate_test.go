package auth

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/host"
	"actormq/internal/server/config"
	"actormq/internal/server/directory"
	"actormq/internal/server/password"
	"actormq/persistence/memstore"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// parse loads a configuration, beside which stands a file named acl.
func parse(t *testing.T, yaml, acl string) *config.Config {
	dir := t.TempDir()
	file := filepath.Join(dir, "broker.yaml")
	if err := errors.Join(os.WriteFile(file, []byte(yaml), 0o600), os.WriteFile(filepath.Join(dir, "acl"), []byte(acl), 0o600)); err != nil {
		t.Fatal(err)
	}
	return must(config.Load(nil, func(name string) string { return map[string]string{"ACTORMQ_CONFIG": file}[name] }))
}

func newGate(t *testing.T, file *config.Config, local bool) *Gate {
	d := must(directory.Open(host.Real{}, memstore.New(host.Real{}), file, zap.NewNop()))
	t.Cleanup(d.Close)
	return NewGate(host.Real{}, d, func(*directory.Group) *actors.Group { return new(actors.Group) }, local)
}

// offer is a client's credentials in short.
type offer struct{ user, password, clientID, listenerGroup, commonName string }

func (o offer) to(g *Gate) (*Login, error) {
	c := conn.Credentials{User: o.user, Password: []byte(o.password), ClientID: o.clientID, Peer: conn.Peer{Address: "127.0.0.1:9", Group: o.listenerGroup}}
	if o.commonName != "" {
		c.Peer.Certificate = &x509.Certificate{Subject: pkix.Name{CommonName: o.commonName}}
	}
	var login *Login
	verdict := make(chan error, 1)
	g.Admit(c, func(id conn.Identity, err error) {
		login, _ = id.Access.(*Login)
		verdict <- err
	})
	err := <-verdict
	return login, err
}

func (o offer) outcome(g *Gate) string {
	switch login, err := o.to(g); {
	case errors.Is(err, conn.ErrBadLogin):
		return "bad login"
	case errors.Is(err, actors.ErrDenied):
		return "denied"
	default:
		return login.group.Name + ":" + login.user
	}
}

func expect(t *testing.T, g *Gate, outcomes map[offer]string) {
	t.Helper()
	for offer, want := range outcomes {
		if got := offer.outcome(g); got != want {
			t.Errorf("%+v: got %q, want %q", offer, got, want)
		}
	}
}

func TestLocalBrokerIsOpenUntilAGroupOrUserExists(t *testing.T) {
	anyone := offer{user: "acme:someone", password: "guess"}
	expect(t, newGate(t, config.Default(), false), map[offer]string{{}: "denied", anyone: "bad login"})
	expect(t, newGate(t, parse(t, "allow_anonymous: true", ""), false), map[offer]string{{}: "default:", anyone: "default:"})

	g := newGate(t, config.Default(), true)
	expect(t, g, map[offer]string{{}: "default:", anyone: "default:"})
	early := must(offer{}.to(g))
	must(g.directory.CreateGroup("acme", []byte(`{}`)))
	expect(t, g, map[offer]string{{}: "denied", anyone: "bad login"})
	if err := g.directory.DeleteGroup("acme"); err != nil {
		t.Fatal(err)
	}
	expect(t, g, map[offer]string{{}: "denied", anyone: "bad login"})
	expect(t, newGate(t, parse(t, "password_file: acl", ""), true), map[offer]string{{}: "denied"}) // an empty file
	if err := early.Revoked(); err != nil {
		t.Fatal(err)
	}
}

const fleets = `
users:
  alice: {password: d}
groups:
  acme:
    users:
      alice: {password: a}
      sensor:
      barred: {password: b, suspended: true}
  globex:
    allow_unlisted_certificates: true
    users:
      lost: {suspended: true}
  lobby: {allow_anonymous: true}
  late: {suspended: true, users: {alice: {password: l}}}
`

func TestTheLoginPicksTheGroup(t *testing.T) {
	expect(t, newGate(t, parse(t, fleets, ""), true), map[offer]string{
		{user: "alice", password: "d"}:                                "default:alice",
		{user: "alice", password: "a"}:                                "bad login",
		{user: "acme:alice", password: "a"}:                           "acme:alice",
		{user: "acme:alice", password: "d"}:                           "bad login",
		{user: "alice", password: "a", listenerGroup: "acme"}:         "acme:alice",
		{user: "default:alice", password: "d", listenerGroup: "acme"}: "default:alice",
		{user: "acme:sensor"}:                                         "bad login",
		{user: "acme:barred", password: "wrong"}:                      "bad login",
		{user: "acme:barred", password: "b"}:                          "denied",
		{user: "late:alice", password: "l"}:                           "denied",
		{user: "nowhere:alice", password: "a"}:                        "bad login",
		{listenerGroup: "acme"}:                                       "denied",
		{listenerGroup: "nowhere"}:                                    "denied",
		{listenerGroup: "lobby"}:                                      "lobby:",
		{listenerGroup: "lobby", user: "guest", password: "guest"}:    "lobby:",
		{listenerGroup: "lobby", user: "acme:alice", password: "x"}:   "bad login",
	})
}

func TestCertificateStandsInForTheLogin(t *testing.T) {
	expect(t, newGate(t, parse(t, fleets, ""), true), map[offer]string{
		{commonName: "acme:sensor"}:                               "acme:sensor",
		{commonName: "sensor", listenerGroup: "acme"}:             "acme:sensor",
		{commonName: "acme:sensor", user: "alice"}:                "acme:sensor",
		{commonName: "acme:sensor", user: "alice", password: "d"}: "default:alice",
		{commonName: "acme:sensor", listenerGroup: "globex"}:      "denied",
		{commonName: "acme:stranger"}:                             "denied",
		{commonName: "globex:stranger"}:                           "globex:stranger",
		{commonName: "globex:lost"}:                               "denied",
		{commonName: "globex:"}:                                   "denied",
	})
}

func TestAGroupCanPreferACertificateToThePasswordBesideIt(t *testing.T) {
	expect(t, newGate(t, parse(t, `{prefer_certificates: on, users: {lamp: {}, ann: {password: a}}}`, ""), true), map[offer]string{
		{commonName: "lamp", user: "ann", password: "junk"}: "default:lamp",
		{commonName: "other", user: "ann", password: "a"}:   "default:ann",
	})
}

func TestWhatRevokesALogin(t *testing.T) {
	byPassword, byCertificate, anonymous := offer{user: "acme:a", password: "1"}, offer{commonName: "acme:a"}, offer{listenerGroup: "acme"}
	for change, want := range map[string]string{
		`{allow_anonymous: on, users: {a: {password: 1}, b: {}}, quota: {max_disk: 1}}`: "false false false",
		`{allow_anonymous: on, users: {a: {password: 2}}}`:                              "true false false",
		`{allow_anonymous: on, users: {a: {password: 1, suspended: on}}}`:               "true true false",
		`{allow_anonymous: on}`:       "true true false",
		`{users: {a: {password: 1}}}`: "false false true",
		`{allow_anonymous: on, users: {a: {password: 1}}, suspended: on}`: "true true true",
	} {
		g := newGate(t, parse(t, `groups: {acme: {allow_anonymous: on, users: {a: {password: 1}}}}`, ""), true)
		logins := []*Login{must(byPassword.to(g)), must(byCertificate.to(g)), must(anonymous.to(g))}
		if err := g.directory.Declare(parse(t, "groups: {acme: "+change+"}", "")); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(logins[0].Revoked() != nil, logins[1].Revoked() != nil, logins[2].Revoked() != nil); got != want {
			t.Errorf("%s: got %s, want %s", change, got, want)
		}
	}
}

func TestAStormOfGuessesDelaysOnlyItsOwnKind(t *testing.T) {
	v := &verifier{host: host.Real{}} // with no worker, so that the test takes the checks itself
	var busy int
	ask := func(who asker, label string) {
		v.verify(who, nobody, []byte(label), func(err error) {
			if errors.Is(err, conn.ErrBusy) {
				busy++
			}
		})
	}
	for range maxPerAsker + 5 {
		ask(asker{group: "acme", host: "storm"}, "storm")
	}
	ask(asker{group: "acme", user: "alice", host: "storm"}, "alice")
	ask(asker{group: "globex", host: "storm"}, "globex")
	var order []string
	for range 4 {
		c, _ := v.dequeue()
		order = append(order, string(c.guess))
	}
	if got := strings.Join(order, " "); got != "storm globex alice storm" || busy != 5 {
		t.Fatalf("served %q, and turned %d away", got, busy)
	}
	var admitted bool
	v.verify(asker{group: "acme", host: "storm"}, password.NewChecker("known", ""), []byte("known"), func(err error) { admitted = err == nil })
	if !admitted {
		t.Fatal("a password that was seen before had to wait")
	}
}
