package auth

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"actormq/internal/server/auth/external"
	"actormq/internal/server/auth/session"
	"actormq/internal/server/config"
)

// This file logs operators in through OpenID Connect. Until the provider answers, all that is known of a log-in is one
// random value in a cookie, from which the state, the nonce and PKCE's verifier follow. So any node can take the answer.

const (
	attemptSeconds = 600
	maxPageBytes   = 2000
)

var errNoProvider = &Refusal{http.StatusNotFound, "this broker has no OpenID Connect provider"}

// OIDC returns the provider's settings, which are zero if there is none.
func (g *Gate) OIDC() config.OIDC { return g.Sessions.settings.Load().OIDC }

func attemptOf(secret string) external.Attempt {
	return external.Attempt{State: hashOf(secret, "state"), Nonce: hashOf(secret, "nonce"), Verifier: hashOf(secret, "verifier")}
}

// attemptCookie is Lax, since it has to come back with the provider's redirect.
func attemptCookie(settings *config.OIDC, value string, seconds int) *http.Cookie {
	cookie := &http.Cookie{
		Name: "actormq_oidc_" + hashOf(string(settings.RedirectURL))[:12], Value: value, Path: "/", MaxAge: seconds,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: settings.RedirectURL.Parsed().Scheme == "https",
	}
	if cookie.Secure {
		cookie.Name = "__Host-" + cookie.Name // which no other host of the domain can set
	}
	return cookie
}

// OIDCStep is where a browser goes next, and what has come of its log-in so far.
type OIDCStep struct {
	Location string
	// Operator is whom the provider has vouched for, if anyone, and Subject its own name for them.
	Operator Operator
	Subject  string
	// Failure is why the log-in has failed. The browser is told only its kind.
	Failure *Refusal
}

// The kinds of failure, as the log-in page knows them.
var oidcFailures = map[int]string{http.StatusForbidden: "denied", http.StatusServiceUnavailable: "unavailable", http.StatusUnauthorized: "failed"}

// backTo leads to a page of the console. The page is only ever a fragment, so it cannot lead elsewhere.
func backTo(settings *config.OIDC, page string, failure *Refusal) OIDCStep {
	step := OIDCStep{Location: settings.ConsoleURL(), Operator: Operator{Method: ByOIDC}, Failure: failure}
	if failure != nil {
		step.Location += "?oidc=" + oidcFailures[failure.Status]
	}
	if fragment, err := url.Parse("#" + page); err == nil {
		step.Location += fragment.String()
	}
	return step
}

func oidcRefusal(err error) *Refusal {
	if errors.Is(err, external.ErrProviderOutage) {
		return &Refusal{http.StatusServiceUnavailable, err.Error()}
	}
	return &Refusal{http.StatusUnauthorized, err.Error()}
}

// BeginOIDC sends a browser to the provider. The page is where in the console it is to end up.
func (g *Gate) BeginOIDC(w http.ResponseWriter, r *http.Request, page string) (OIDCStep, *Refusal) {
	settings, secret := g.Sessions.settings.Load(), rand.Text()
	if crossSite(r) {
		return OIDCStep{}, errCrossSite
	} else if settings.provider == nil {
		return OIDCStep{}, errNoProvider
	} else if len(page) > maxPageBytes {
		page = ""
	}
	location, err := settings.provider.LoginURL(r.Context(), attemptOf(secret))
	if err != nil {
		return backTo(&settings.OIDC, page, oidcRefusal(err)), nil
	}
	http.SetCookie(w, attemptCookie(&settings.OIDC, secret+"."+base64.RawURLEncoding.EncodeToString([]byte(page)), attemptSeconds))
	return OIDCStep{Location: location}, nil
}

// FinishOIDC takes the provider's answer, and begins a session if that admits an operator.
func (g *Gate) FinishOIDC(w http.ResponseWriter, r *http.Request) (OIDCStep, *Refusal) {
	settings, answer := g.Sessions.settings.Load(), r.URL.Query()
	if crossSite(r) {
		return OIDCStep{}, errCrossSite
	} else if settings.provider == nil {
		return OIDCStep{}, errNoProvider
	}
	oidc := &settings.OIDC
	var secret, encodedPage string
	if cookie, err := r.Cookie(attemptCookie(oidc, "", 0).Name); err == nil {
		secret, encodedPage, _ = strings.Cut(cookie.Value, ".")
	}
	attempt := attemptOf(secret)
	if secret == "" || subtle.ConstantTimeCompare([]byte(answer.Get("state")), []byte(attempt.State)) != 1 {
		return backTo(oidc, "", oidcRefusal(errors.New("the provider's answer is not to a log-in that this browser began in the last 10 minutes"))), nil
	}
	http.SetCookie(w, attemptCookie(oidc, "", -1))
	page, _ := base64.RawURLEncoding.DecodeString(encodedPage) // at worst, the overview
	if refused := answer.Get("error"); refused != "" {
		return backTo(oidc, string(page), oidcRefusal(fmt.Errorf("the provider answered %.80q", refused))), nil
	}
	who, err := settings.provider.Redeem(r.Context(), attempt, answer.Get("code"))
	if err != nil {
		return backTo(oidc, string(page), oidcRefusal(err)), nil
	}
	operator, refusal := g.admitIdentity(w, r, oidc, who)
	step := backTo(oidc, string(page), refusal)
	step.Operator, step.Subject = operator, who.Subject
	return step, nil
}

func (g *Gate) admitIdentity(w http.ResponseWriter, r *http.Request, settings *config.OIDC, who external.Identity) (Operator, *Refusal) {
	name := "oidc/" + who.Name // users may choose their names, and must not pass for an admin of the file
	if who.Match < 0 {
		return Operator{Name: name, Method: ByOIDC}, &Refusal{http.StatusForbidden, "no entry of console.oidc.operators fits its claims"}
	}
	entry := settings.Operators[who.Match]
	if entry.Group != "" {
		if refusal := g.awaitDirectory(); refusal != nil {
			return Operator{Name: name, Method: ByOIDC}, refusal
		}
	}
	token, id := session.NewToken()
	s := session.Session{ID: id, Name: name, Role: entry.Role, Group: entry.Group, ByOIDC: true, Basis: oidcBasis(settings, who.Match)}
	return g.beginSession(w, r, config.ServiceURL(settings.ConsoleURL()).Parsed(), token, s)
}
