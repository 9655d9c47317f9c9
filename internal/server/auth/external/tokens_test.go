package external

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"

	"actormq/connectors/conn"
)

const secret = "a secret, of thirty-two bytes or more"

// sign makes a good token for "sensor", but for the changes. A nil one removes its claim.
func sign(method jwt.SigningMethod, key crypto.PrivateKey, keyID string, changes object) string {
	claims := jwt.MapClaims{"sub": "sensor", "aud": "fleet", "iss": "us", "exp": epoch.Add(48 * time.Hour).Unix()}
	maps.Copy(claims, changes)
	for name, value := range changes {
		if value == nil {
			delete(claims, name)
		}
	}
	token := jwt.NewWithClaims(method, claims)
	if keyID != "" {
		token.Header["kid"] = keyID
	}
	return must(token.SignedString(key))
}

func bySecret(changes object) string {
	return sign(jwt.SigningMethodHS256, []byte(secret), "", changes)
}

func publicPEM(key crypto.Signer) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(key.Public()))}))
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func TestOnlyGoodTokensPass(t *testing.T) {
	s, _ := open(t, object{"jwt": object{"secret": secret, "audience": "fleet", "issuer": "us", "algorithms": "HS256"}})
	good, other := strings.Split(bySecret(nil), "."), strings.Split(bySecret(object{"sub": "admin"}), ".")
	for token, want := range map[string]string{
		bySecret(nil): "sensor",
		bySecret(object{"aud": []string{"x", "fleet"}, "sub": "system:sa:x"}):  "system:sa:x",
		bySecret(object{"exp": epoch.Unix()}):                                  "has expired",
		bySecret(object{"exp": nil}):                                           "no expiry",
		bySecret(object{"exp": "never"}):                                       "exp is invalid",
		bySecret(object{"nbf": epoch.Unix() + 1}):                              "not valid yet",
		bySecret(object{"aud": "other"}):                                       "another audience",
		bySecret(object{"aud": nil}):                                           "aud claim is required",
		bySecret(object{"iss": "them"}):                                        "another issuer",
		bySecret(object{"sub": nil}):                                           "not a user name",
		bySecret(object{"sub": "a\nb"}):                                        "not a user name",
		bySecret(object{"roles": 7}):                                           "not a list",
		bySecret(object{"rules": []object{{"allow": "fly", "topic": "t"}}}):    "rules cannot be read",
		bySecret(object{"pad": strings.Repeat("x", maxTokenBytes)}):            "may have",
		good[0] + "." + other[1] + "." + good[2]:                               "not signed with",
		good[0] + "." + good[1] + ".":                                          "not signed with",
		good[0] + ".!." + good[2]:                                              "is malformed",
		sign(jwt.SigningMethodHS256, []byte("another group's"), "", nil):       "not signed with",
		sign(jwt.SigningMethodHS512, []byte(secret), "", nil):                  "is not accepted",
		sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "", nil): "is unsigned",
	} {
		r := s.check(token)
		if r.expect(t, want); !IsToken([]byte(token)) || r.err != nil && !errors.Is(r.err, conn.ErrBadLogin) {
			t.Errorf("%s: it is no token, or %v is no bad login", want, r.err)
		}
	}
	if IsToken([]byte("e30.is.a-password")) {
		t.Error("a password with dots is taken for a token")
	}
}

func TestClaimsGiveTheUserItsRightsAndItsEnd(t *testing.T) {
	s, _ := open(t, object{"jwt": object{"secret": secret, "leeway": "1m", "allow_no_expiry": true, "user_claim": "https://a.example/name", "roles_claim": "realm.roles"}})
	s.check(bySecret(nil)).expect(t, "has no jwt.audience")
	claims := object{"aud": nil, "https://a.example/name": "ann", "exp": epoch.Unix() - 1, "realm": object{"roles": []string{"a b"}}, "rules": []object{{"allow": "read", "mqtt": "a/#"}}}
	g := s.check(bySecret(claims)).expect(t, "ann")
	if fmt.Sprint(len(g.Roles), g.Roles, g.Rules[0].MQTT, g.Limited, g.Expires.Sub(epoch)) != "1 [a b]a/#true 59s" {
		t.Errorf("got %+v", g)
	}
	claims["exp"] = 0
	if r := s.check(bySecret(claims)); r.err == nil {
		t.Error("an expiry of 0 is taken for none")
	}
	if claims["exp"] = nil; !s.check(bySecret(claims)).expect(t, "ann").Expires.IsZero() {
		t.Error("a token with no expiry has one")
	}
}

func TestPublicKeysOfEachKind(t *testing.T) {
	ec, ed, r := newKey(), ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), must(rsa.GenerateKey(rand.Reader, 2048))
	keys := publicPEM(ec) + publicPEM(ed) + publicPEM(r)
	s, _ := open(t, object{"jwt": object{"public_key": keys, "audience": "fleet"}})
	s.check(sign(jwt.SigningMethodRS256, r, "", nil)).expect(t, "sensor")
	s.check(sign(jwt.SigningMethodPS384, r, "any", nil)).expect(t, "sensor")
	s.check(sign(jwt.SigningMethodES256, newKey(), "", nil)).expect(t, "not signed with")
	s.check(sign(jwt.SigningMethodHS256, []byte(keys), "", nil)).expect(t, "is not accepted")
	byEC, byEd := s.check(sign(jwt.SigningMethodES256, ec, "", nil)).expect(t, "sensor"), s.check(sign(jwt.SigningMethodEdDSA, ed, "", nil)).expect(t, "sensor")
	if later := settingsOf(t, object{"jwt": object{"public_key": publicPEM(ed), "audience": "fleet"}}); byEC.Trusted(later) || !byEd.Trusted(later) {
		t.Error("to drop a key must end its logins, and no others")
	}
}

func TestPublishedKeysRotateAndOutlastAnOutage(t *testing.T) {
	var published atomic.Pointer[[]byte]
	var fetches atomic.Int64
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		_, _ = w.Write(*published.Load())
	}))
	defer issuer.Close()
	publish := func(id string) (token string) {
		key := newKey()
		published.Store(new(must(json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: []byte(secret)}, {Key: key.Public(), KeyID: id}}}))))
		return sign(jwt.SigningMethodES256, key, id, nil)
	}
	s, clock := open(t, object{"jwt": object{"jwks_url": issuer.URL, "audience": "fleet"}})
	first := publish("1")
	s.check(first).expect(t, "sensor")
	s.check(bySecret(nil)).expect(t, "is not accepted")
	second := publish("2")
	s.check(second).expect(t, "sensor")
	for range 20 {
		s.check(first).expect(t, "not signed with")
	}
	if n := fetches.Load(); n != 1+refetchBurst {
		t.Errorf("%d fetches", n)
	}
	clock.pass(refetchInterval)
	third := publish("2")
	s.check(third).expect(t, "sensor")
	fourth := publish("4")
	clock.pass(usualRefresh)
	s.check(third).expect(t, "not signed with") // withdrawn, although no new token has been seen

	published.Store(new([]byte("<html>down</html>")))
	clock.pass(usualRefresh)
	s.check(fourth).expect(t, "sensor")
	s.check(third).expect(t, "login service is unavailable")
	clock.pass(outageGrace)
	s.check(fourth).expect(t, "login service is unavailable")
	s.check(fourth).expect(t, "login service is unavailable")
	clock.pass(retryInterval)
	s.check(publish("5")).expect(t, "sensor")
}

func FuzzToken(f *testing.F) {
	s, _ := open(f, object{"jwt": object{"secret": secret, "audience": "fleet"}})
	good := bySecret(object{"roles": "a b"})
	f.Add(good)
	f.Add("eyJhbGciOiJub25lIn0.e30.")
	f.Add("bnVsbA.bnVsbA.")
	f.Fuzz(func(t *testing.T, token string) {
		signed := good[:strings.LastIndexByte(good, '.')+1]
		if r := s.check(token); !strings.HasPrefix(token, signed) && !errors.Is(r.err, conn.ErrBadLogin) {
			t.Fatalf("got %+v", r)
		}
	})
}
