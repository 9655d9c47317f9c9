package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Console says how operators log in to the console, and for how long. Zero leaves a figure as usual.
type Console struct {
	IdleTimeout     Duration `json:"idle_timeout,omitempty"`
	SessionLifetime Duration `json:"session_lifetime,omitempty"`
	OIDC            OIDC     `json:"oidc,omitzero"`
}

const (
	usualIdleTimeout, usualSessionLifetime = 30 * time.Minute, 12 * time.Hour
	shortestSession, longestSession        = time.Second, 90 * 24 * time.Hour
)

// Idle is how long a session lasts while its operator does nothing.
func (c *Console) Idle() time.Duration { return cmp.Or(time.Duration(c.IdleTimeout), usualIdleTimeout) }

// Lifetime is how long a session lasts at most.
func (c *Console) Lifetime() time.Duration {
	return cmp.Or(time.Duration(c.SessionLifetime), usualSessionLifetime)
}

// sessionTime refuses 0, by which its author may mean "never".
func sessionTime(d Duration, written bool) error {
	if written && (time.Duration(d) < shortestSession || time.Duration(d) > longestSession) {
		return errors.New("give a time from 1s to 90d; every session ends")
	}
	return nil
}

// complete checks the times that were written, and tries the provider's files.
func (c *Console) complete(where sources) error {
	written := func(key string) bool {
		_, ok := where["console\x00"+key]
		return ok
	}
	return cmp.Or(
		at("idle_timeout", sessionTime(c.IdleTimeout, written("idle_timeout"))),
		at("session_lifetime", sessionTime(c.SessionLifetime, written("session_lifetime"))),
		At(c.OIDC.TLS.readFiles(where, "console", "oidc", "tls"), "oidc", "tls"))
}

// OIDC is an OpenID Connect provider that vouches for operators. The zero value is none.
type OIDC struct {
	Issuer       ServiceURL   `json:"issuer,omitempty"`
	ClientID     string       `json:"client_id,omitempty"`
	ClientSecret Confidential `json:"client_secret,omitempty"`
	// RedirectURL is the console's address as browsers know it, followed by OIDCCallback.
	RedirectURL ServiceURL `json:"redirect_url,omitempty"`
	Scopes      []string   `json:"scopes,omitempty"`
	NameClaim   string     `json:"name_claim,omitempty"`
	// Label names the provider on the log-in page.
	Label string    `json:"label,omitempty"`
	TLS   ClientTLS `json:"tls,omitzero"`
	// Operators are tried in order. Whoever matches none is refused.
	Operators []OIDCOperator `json:"operators,omitempty"`
}

// OIDCCallback is where, under the console's address, the provider sends a browser back to.
const OIDCCallback = "api/v1/oidc/callback"

// On reports whether there is a provider.
func (o *OIDC) On() bool { return o.Issuer != "" }

// ConsoleURL is the console's address, with a slash at its end.
func (o *OIDC) ConsoleURL() string { return strings.TrimSuffix(string(o.RedirectURL), OIDCCallback) }

func (o *OIDC) check() error {
	issuer := o.Issuer.Parsed()
	switch {
	case reflect.ValueOf(*o).IsZero():
		return nil
	case !o.On():
		return errors.New("it needs an issuer, such as https://login.example.com/realms/ops")
	case !IsSafeURL(issuer.Scheme, issuer.Hostname()):
		return at("issuer", errors.New("expected https://HOST/PATH; http is only for loopback"))
	case issuer.RawQuery != "" || strings.Contains(issuer.Path, "/.well-known/"):
		return at("issuer", errors.New("give the issuer itself, with no query and no /.well-known/ part"))
	case o.ClientID == "":
		return errors.New("it needs the client_id that the provider gave")
	case !o.RedirectURL.is("http", "https") || !strings.HasSuffix(string(o.RedirectURL), "/"+OIDCCallback) || o.RedirectURL.Parsed().RawQuery != "":
		return at("redirect_url", fmt.Errorf("expected the console's address followed by %s, such as https://mq.example.com/%[1]s", OIDCCallback))
	case o.TLS != ClientTLS{} && !o.Issuer.is("https"):
		return at("tls", errors.New("it is only for an issuer that starts with https://"))
	case len(o.Operators) == 0:
		return errors.New("it would admit nobody; list operators, such as {claim: groups, value: mq-admins, role: admin}")
	}
	for i, scope := range o.Scopes {
		if scope == "" || strings.ContainsAny(scope, " \t\"\\") {
			return At(fmt.Errorf("%.80q is not one scope; write a list, such as [profile, groups]", scope), "scopes", strconv.Itoa(i+1))
		}
	}
	return nil
}

// IsSafeURL reports whether what is sent to a scheme and a host is kept from the network's eyes.
func IsSafeURL(scheme, host string) bool {
	address, _ := netip.ParseAddr(host) // a name is no loopback address
	return scheme == "https" || scheme == "http" && (host == "localhost" || address.IsLoopback())
}

// OIDCOperator gives a role to those whose claim is a value, or is a list that holds it.
type OIDCOperator struct {
	Claim string `json:"claim"`
	Value string `json:"value"`
	Role  Role   `json:"role"`
	Group string `json:"group"` // empty for the whole broker
}

func (o *OIDCOperator) check() error {
	switch {
	case o.Claim == "" || o.Value == "" || o.Role == "":
		return errors.New("it needs a claim, a value and a role, as in {claim: groups, value: mq-admins, role: admin}")
	case o.Group != "":
		return at("group", CheckGroupName(o.Group))
	}
	return nil
}
