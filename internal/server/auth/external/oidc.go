package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"actormq/internal/server/config"
)

const (
	providerTimeout = 10 * time.Second
	// maxProviderCalls bounds the log-ins that wait for the provider. Anyone can begin one.
	maxProviderCalls = 32
	maxProviderBytes = 1 << 20
)

// ErrProviderOutage is the cause of a log-in that the provider could not be asked about.
var ErrProviderOutage = errors.New("the OpenID Connect provider cannot be used")

// Provider is an OpenID Connect provider, as the authorization code flow uses it. It keeps nothing of any one log-in.
type Provider struct {
	settings config.OIDC
	client   *http.Client
	calls    chan struct{}

	discovering sync.Mutex
	discovered  *oidc.Provider
	failure     error
	asked       time.Time
}

// NewProvider asks the provider nothing yet, so a broker starts while it is down.
func NewProvider(settings config.OIDC) *Provider {
	client := newHTTPClient(settings.TLS, maxProviderCalls)
	client.Transport, client.Timeout = providerTransport{client.Transport}, providerTimeout
	return &Provider{settings: settings, client: client, calls: make(chan struct{}, maxProviderCalls)}
}

// providerTransport guards the addresses that discovery gives, and bounds the replies, which the libraries read whole.
type providerTransport struct{ http.RoundTripper }

func (t providerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !config.IsSafeURL(r.URL.Scheme, r.URL.Hostname()) {
		return nil, errors.New("the provider names an address without https")
	}
	response, err := t.RoundTripper.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxProviderBytes)
	}
	return response, err
}

// Attempt holds the three random values that tie a provider's answer to the browser that asked.
type Attempt struct{ State, Nonce, Verifier string }

// Identity is whom a provider has vouched for.
type Identity struct {
	Name, Subject string
	// Match is the index of the first of the settings' Operators that fits, or -1.
	Match int
}

// with runs a call that needs the provider's endpoints.
func (p *Provider) with(ctx context.Context, call func(context.Context, *oidc.Provider, *oauth2.Config) error) error {
	select {
	case p.calls <- struct{}{}:
		defer func() { <-p.calls }()
	default:
		return fmt.Errorf("%w: too many log-ins are waiting for it", ErrProviderOutage)
	}
	provider, err := p.discover()
	if err != nil {
		return fmt.Errorf("%w: %.300s", ErrProviderOutage, err.Error())
	}
	s := &p.settings
	scopes := []string{oidc.ScopeOpenID, "profile", "email"}
	if s.Scopes != nil {
		scopes = append(scopes[:1], slices.DeleteFunc(slices.Clone(s.Scopes), func(scope string) bool { return scope == oidc.ScopeOpenID })...)
	}
	flow := &oauth2.Config{ClientID: s.ClientID, ClientSecret: string(s.ClientSecret), Endpoint: provider.Endpoint(), RedirectURL: string(s.RedirectURL), Scopes: scopes}
	if s.ClientSecret == "" {
		flow.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return call(oidc.ClientContext(ctx, p.client), provider, flow)
}

func (p *Provider) discover() (*oidc.Provider, error) {
	p.discovering.Lock()
	defer p.discovering.Unlock()
	if age := time.Since(p.asked); age < retryInterval || p.failure == nil && age < usualRefresh {
		return p.discovered, p.failure
	}
	p.discovered, p.failure = oidc.NewProvider(oidc.ClientContext(context.Background(), p.client), string(p.settings.Issuer))
	if p.asked = time.Now(); p.failure == nil {
		if page, err := url.Parse(p.discovered.Endpoint().AuthURL); err != nil || !config.IsSafeURL(page.Scheme, page.Hostname()) {
			p.failure = errors.New("its authorization_endpoint is no https address")
		}
	}
	return p.discovered, p.failure
}

// LoginURL returns the provider's page at which an attempt goes on.
func (p *Provider) LoginURL(ctx context.Context, a Attempt) (page string, _ error) {
	err := p.with(ctx, func(_ context.Context, _ *oidc.Provider, flow *oauth2.Config) error {
		page = flow.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier))
		return nil
	})
	return page, err
}

// Redeem trades the code that a browser has brought back for its operator's identity.
func (p *Provider) Redeem(ctx context.Context, a Attempt, code string) (who Identity, _ error) {
	err := p.with(ctx, func(ctx context.Context, provider *oidc.Provider, flow *oauth2.Config) error {
		tokens, err := flow.Exchange(ctx, code, oauth2.VerifierOption(a.Verifier))
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.Response.StatusCode < http.StatusInternalServerError {
			return fmt.Errorf("the provider refused the code: %.80s", cmp.Or(refusal.ErrorCode, refusal.Response.Status))
		} else if err != nil { // whose text may repeat the provider's reply
			return fmt.Errorf("%w: its token endpoint gave no tokens", ErrProviderOutage)
		}
		claims, err := p.claimsIn(ctx, provider, tokens, a.Nonce)
		if err == nil {
			who, err = p.identify(claims)
		}
		return err
	})
	return who, err
}

func (p *Provider) claimsIn(ctx context.Context, provider *oidc.Provider, tokens *oauth2.Token, nonce string) (claims map[string]any, _ error) {
	text, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: p.settings.ClientID}).Verify(ctx, text)
	if err == nil {
		err = token.Claims(&claims)
	}
	switch party, named := claims["azp"]; {
	case err != nil:
		return nil, fmt.Errorf("the ID token is not valid: %.200s", err.Error())
	case token.Nonce != nonce:
		return nil, errors.New("the ID token is from another log-in")
	case named && party != p.settings.ClientID:
		return nil, errors.New("the ID token was issued to another client")
	}
	if provider.UserInfoEndpoint() == "" || p.suffice(claims) {
		return claims, nil
	}
	// Some providers keep the ID token short, and tell the rest only here.
	var more map[string]any
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil || info.Claims(&more) != nil || info.Subject != token.Subject {
		return nil, fmt.Errorf("%w: its userinfo endpoint did not describe the token's subject", ErrProviderOutage)
	}
	// Each source vouches only for the address that it gives itself.
	if address, given := claims["email"].(string); !given {
		delete(claims, "email_verified")
	} else if more["email"] != address {
		delete(more, "email_verified")
	}
	for name, value := range more {
		if claims[name] == nil {
			claims[name] = value
		}
	}
	return claims, nil
}

// suffice reports whether no further claim could change an operator's name or role.
func (p *Provider) suffice(claims map[string]any) bool {
	if p.nameIn(claims) == "" {
		return false
	}
	for _, o := range p.settings.Operators {
		if fits(claims, o) {
			return true
		} else if claimAt(claims, o.Claim) == nil || o.Claim == "email" && claims["email_verified"] == nil {
			return false
		}
	}
	return true
}

// fits takes only an address that is verified, since many providers let a user type any.
func fits(claims map[string]any, o config.OIDCOperator) bool {
	return holds(claimAt(claims, o.Claim), o.Value) && (o.Claim != "email" || holds(claims["email_verified"], "true"))
}

func (p *Provider) nameIn(claims map[string]any) string {
	if p.settings.NameClaim != "" {
		return textAt(claims, p.settings.NameClaim)
	}
	return cmp.Or(textAt(claims, "preferred_username"), textAt(claims, "email"))
}

func textAt(claims map[string]any, claim string) string {
	text, _ := claimAt(claims, claim).(string)
	return text
}

func (p *Provider) identify(claims map[string]any) (who Identity, _ error) {
	who.Subject, who.Name = textAt(claims, "sub"), p.nameIn(claims)
	if p.settings.NameClaim == "" {
		who.Name = cmp.Or(who.Name, who.Subject)
	}
	if who.Subject == "" || !config.IsPrintableName(who.Name) {
		return Identity{}, fmt.Errorf("the ID token lacks a subject, or a name of 1 to 256 bytes in %s", cmp.Or(p.settings.NameClaim, "preferred_username, email or sub"))
	}
	who.Match = slices.IndexFunc(p.settings.Operators, func(o config.OIDCOperator) bool { return fits(claims, o) })
	return who, nil
}

// holds reports whether a claim is a value, or is a list that holds it.
func holds(claim any, value string) bool {
	switch claim := claim.(type) {
	case string:
		return claim == value
	case bool:
		return strconv.FormatBool(claim) == value
	case float64:
		return strconv.FormatFloat(claim, 'f', -1, 64) == value
	case []any:
		return slices.ContainsFunc(claim, func(item any) bool { return holds(item, value) })
	}
	return false
}
