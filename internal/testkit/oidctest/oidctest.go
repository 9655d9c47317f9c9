// Package oidctest is an OpenID Connect provider on loopback, for tests. It holds a client to PKCE, and takes each code once.
package oidctest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"
)

// The provider's one client.
const ClientID, ClientSecret = "console", "the-client-secret"

// Claims are those of an ID token.
type Claims = jwt.MapClaims

// User is who is logged in at the provider.
type User struct {
	// Claims are laid over the ID token's usual ones, and Info is what only the userinfo endpoint tells.
	Claims, Info Claims
	// Forged has the token signed with a key that is not published.
	Forged bool
}

// Provider vouches for whichever User it was last given.
type Provider struct {
	*httptest.Server
	// Issuer names localhost, which to a browser is another site than 127.0.0.1.
	Issuer string

	key, otherKey *ecdsa.PrivateKey
	mu            sync.Mutex
	user          User
	codes         map[string]url.Values
}

// Start serves a provider until the test ends.
func Start(t testing.TB) *Provider {
	p, mux := &Provider{codes: map[string]url.Values{}}, http.NewServeMux()
	for _, key := range []**ecdsa.PrivateKey{&p.key, &p.otherKey} {
		var err error
		if *key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			t.Fatal(err)
		}
	}
	p.Server = httptest.NewUnstartedServer(mux)
	p.Issuer = "http://" + strings.Replace(p.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
	for path, handle := range map[string]http.HandlerFunc{
		"/.well-known/openid-configuration": p.discovery, "/keys": p.keys, "/authorize": p.authorize, "/token": p.token, "/userinfo": p.userInfo,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			p.mu.Lock()
			defer p.mu.Unlock()
			handle(w, r)
		})
	}
	p.Start()
	t.Cleanup(p.Close)
	return p
}

// Become decides whom the next log-ins are for.
func (p *Provider) Become(user User) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.user = user
}

// Config is the YAML of a broker's console.oidc, for a console at this address and with these operators.
func (p *Provider) Config(consoleURL, operators string) string {
	return fmt.Sprintf("{issuer: %q, client_id: %s, client_secret: %s, redirect_url: %q, label: Example ID, operators: %s}",
		p.Issuer, ClientID, ClientSecret, consoleURL+"api/v1/oidc/callback", operators)
}

func answer[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the broker reports what it cannot read
}

func (p *Provider) discovery(w http.ResponseWriter, _ *http.Request) {
	answer(w, http.StatusOK, Claims{
		"issuer": p.Issuer, "authorization_endpoint": p.Issuer + "/authorize", "token_endpoint": p.Issuer + "/token", "jwks_uri": p.Issuer + "/keys",
		"userinfo_endpoint": p.Issuer + "/userinfo", "id_token_signing_alg_values_supported": []string{"ES256"},
	})
}

func (p *Provider) keys(w http.ResponseWriter, _ *http.Request) {
	answer(w, http.StatusOK, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: p.key.Public(), Use: "sig"}}})
}

// authorize shows a link back to the client, which a program finds in the header Location.
func (p *Provider) authorize(w http.ResponseWriter, r *http.Request) {
	asked, code := r.URL.Query(), rand.Text()
	if asked.Get("client_id") != ClientID || asked.Get("response_type") != "code" || asked.Get("code_challenge_method") != "S256" || !strings.Contains(asked.Get("scope"), "openid") {
		http.Error(w, "this is not the code flow with PKCE", http.StatusBadRequest)
		return
	}
	p.codes[code] = asked
	back := asked.Get("redirect_uri") + "?" + url.Values{"code": {code}, "state": {asked.Get("state")}}.Encode()
	w.Header().Set("Location", back)
	fmt.Fprintf(w, `<!doctype html><a href="%s">Allow</a>`, html.EscapeString(back))
}

func (p *Provider) token(w http.ResponseWriter, r *http.Request) {
	asked := p.codes[r.FormValue("code")]
	delete(p.codes, r.FormValue("code"))
	if id, secret, _ := r.BasicAuth(); id != ClientID || secret != ClientSecret || asked == nil ||
		oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != asked.Get("code_challenge") || r.FormValue("redirect_uri") != asked.Get("redirect_uri") {
		answer(w, http.StatusBadRequest, Claims{"error": "invalid_grant"})
		return
	}
	claims, key := Claims{"iss": p.Issuer, "aud": ClientID, "sub": "u-1", "nonce": asked.Get("nonce"), "exp": time.Now().Add(time.Minute).Unix()}, p.key
	if maps.Copy(claims, p.user.Claims); p.user.Forged {
		key = p.otherKey
	}
	signed, _ := jwt.NewWithClaims(jwt.SigningMethodES256, claims).SignedString(key) // the key fits the method
	answer(w, http.StatusOK, Claims{"access_token": "access", "token_type": "Bearer", "id_token": signed})
}

func (p *Provider) userInfo(w http.ResponseWriter, _ *http.Request) {
	info := Claims{"sub": "u-1"}
	maps.Copy(info, p.user.Info)
	answer(w, http.StatusOK, info)
}
