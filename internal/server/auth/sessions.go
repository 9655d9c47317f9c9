package auth

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"sync/atomic"

	"actormq/internal/server/auth/external"
	"actormq/internal/server/auth/session"
	"actormq/internal/server/config"
)

// This file logs operators in to the console and out of it, and says for how long a session holds.

// Sessions is the part of a Gate that the console's log-in uses.
type Sessions struct {
	session.Table
	// Revoked, if set, is told of each session that has ended because its operator's rights have changed.
	Revoked func(session.Session)
	// CatchUp, if set, returns once the table has what the other nodes that are up know. Set it before the first request.
	CatchUp func(r *http.Request, unknown bool)

	settings    atomic.Pointer[consoleSettings]
	hadProvider atomic.Bool
}

type consoleSettings struct {
	config.Console
	provider *external.Provider // nil if there is none
}

// Configure puts the console's settings in force, and ends the sessions that they or the directory no longer allow.
func (g *Gate) Configure(console config.Console) {
	g.ReviewSessions() // or a longer timeout would bring back one that has just run out
	next := &consoleSettings{Console: console}
	if old := g.Sessions.settings.Load(); old != nil && reflect.DeepEqual(old.OIDC, console.OIDC) {
		next.provider = old.provider
	} else if console.OIDC.On() {
		next.provider = external.NewProvider(console.OIDC)
		g.Sessions.hadProvider.Store(true)
	}
	g.Sessions.settings.Store(next)
	g.ReviewSessions()
}

// HasAdmins reports whether the HTTP port needs a login. Once it does, it goes on doing so.
func (g *Gate) HasAdmins() bool { return g.directory.HasAdmins() || g.Sessions.hadProvider.Load() }

// Why a session ends, if not for a change of rights.
const (
	loggedOut  = "it was logged out"
	wentIdle   = "it was not used for too long"
	tooOld     = "it has lasted as long as a session may"
	superseded = "another log-in took its place"
)

// ReviewSessions ends those that no longer hold. A request checks its own, but a change that is undone must not bring one back.
func (g *Gate) ReviewSessions() {
	for _, s := range g.Sessions.Review(g.millis(), g.whyOver) {
		if s.Ended != wentIdle && s.Ended != tooOld && g.Sessions.Revoked != nil {
			g.Sessions.Revoked(s)
		}
	}
}

func (g *Gate) millis() int64 { return g.host.Now().UnixMilli() }

// deadlines says when a session ends if it is left alone, and when in any case.
func (g *Gate) deadlines(s session.Session) (idle, last int64) {
	settings := g.Sessions.settings.Load()
	return s.Active + settings.Idle().Milliseconds(), min(s.Expires, s.Began+settings.Lifetime().Milliseconds())
}

// whyOver returns "" for a session that holds.
func (g *Gate) whyOver(s session.Session) string {
	switch idle, last := g.deadlines(s); {
	case s.Ended != "":
		return s.Ended
	case g.millis() >= last:
		return tooOld
	case g.millis() >= idle:
		return wentIdle
	}
	if s.Group != "" {
		if group, err := g.directory.Group(s.Group); err != nil || group.ID != s.GroupID {
			return "its group was deleted"
		}
	}
	if s.ByOIDC {
		settings := &g.Sessions.settings.Load().OIDC
		for i := range settings.Operators {
			if s.Basis == oidcBasis(settings, i) {
				return ""
			}
		}
		return "the settings of OpenID Connect that admitted it were changed"
	}
	now, checker := g.account(s.Name)
	return whyRevoked(Operator{Role: s.Role, Group: s.Group}, now, checker != nil, s.Basis != g.passwordBasis(s.ID, s.Name))
}

// passwordBasis is the same on every node, for as long as the login's password is.
func (g *Gate) passwordBasis(id, login string) string {
	var secret config.Secret
	if admin := g.directory.Admin(login); admin != nil {
		secret = admin.Secret
	} else if user := g.listedUser(login); user != nil {
		secret = user.Secret
	}
	return hashOf(id, secret.Password, string(secret.Hash))
}

// oidcBasis covers the entry that matched and those before it, any of which might match once changed.
func oidcBasis(settings *config.OIDC, match int) string {
	entries, _ := json.Marshal(settings.Operators[:match+1]) // strings always encode
	return hashOf(string(settings.Issuer), settings.ClientID, string(entries))
}

func hashOf(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])
}

// ConsoleHeader is on each of the console's requests. It is "active" if the operator has done something since the last.
const ConsoleHeader = "Actormq-Console"

// FromConsole reports whether a request is the console's, which shows its own log-in page.
func FromConsole(r *http.Request) bool {
	return r.Header.Get(ConsoleHeader) != "" || r.Header.Get("Sec-Fetch-Site") == "same-origin"
}

// cookiePrefix goes on with a hash of the console's address. Browsers share cookies
// among a host's ports, and one broker's must not overwrite another's.
const cookiePrefix = "actormq_session_"

// presented is a cookie whose session this broker knows.
type presented struct {
	session.Session
	cookie string
}

// sessionsIn returns those that a request has a cookie for, ended or not.
func (g *Gate) sessionsIn(r *http.Request) (known []presented) {
	look := func() (offered bool) {
		known = nil
		for _, cookie := range r.Cookies() {
			if strings.HasPrefix(cookie.Name, cookiePrefix) {
				offered = true
				if s, ok := g.Sessions.Get(session.IDOf(cookie.Value)); ok {
					known = append(known, presented{s, cookie.Name})
				}
			}
		}
		return offered
	}
	if look() && g.Sessions.CatchUp != nil {
		g.Sessions.CatchUp(r, known == nil)
		look()
	}
	return known
}

// bySession returns the operator of the request's newest session that holds. If all have ended, it says why.
func (g *Gate) bySession(r *http.Request) (_ Operator, found bool, _ *Refusal) {
	var newest, newestOver session.Session
	for _, p := range g.sessionsIn(r) {
		if p.Group != "" && p.Ended == "" {
			if refusal := g.awaitDirectory(); refusal != nil {
				return Operator{}, true, refusal
			}
		}
		if p.Ended = g.whyOver(p.Session); p.Ended == "" && p.Began > newest.Began {
			newest = p.Session
		} else if p.Ended != "" && p.Began > newestOver.Began {
			newestOver = p.Session
		}
	}
	if newest.ID == "" && newestOver.ID != "" {
		return Operator{}, false, sessionEnded(newestOver.Ended)
	} else if newest.ID == "" {
		return Operator{}, false, nil
	}
	if r.Header.Get(ConsoleHeader) == "active" || r.Method != http.MethodGet && r.Method != http.MethodHead {
		newest.Active = g.millis()
		g.Sessions.Merge(newest.Active, newest)
	}
	return g.operatorOf(newest), true, nil
}

func sessionEnded(reason string) *Refusal {
	return &Refusal{http.StatusUnauthorized, "the session has ended: " + reason}
}

func (g *Gate) operatorOf(s session.Session) Operator {
	o := Operator{Name: s.Name, Role: s.Role, Group: s.Group, Method: ByPassword, gate: g, session: s.ID}
	if s.ByOIDC {
		o.Method = ByOIDC
	}
	return o
}

// SessionEnds is when the operator's session ends if it is left alone, in epoch ms; 0 if it has none.
func (o Operator) SessionEnds() int64 {
	if s, ok := o.ownSession(); ok {
		return min(o.gate.deadlines(s))
	}
	return 0
}

// LoggedOut refuses an operator whose session this node knows to have ended. The node that vouches for it may not know yet.
func (o Operator) LoggedOut() *Refusal {
	if s, _ := o.ownSession(); s.Ended != "" {
		return sessionEnded(s.Ended)
	}
	return nil
}

func (o Operator) ownSession() (session.Session, bool) {
	if o.session == "" {
		return session.Session{}, false
	}
	return o.gate.Sessions.Get(o.session)
}

// Credentials are what the log-in page sends.
type Credentials struct {
	User     string `json:"user"`
	Password string `json:"password"`
	// ConsoleURL is the page's own address, which a proxy keeps from the broker. It decides only where the cookie is sent.
	ConsoleURL string `json:"console_url"`
}

// LogIn checks a password as Basic authentication does, and sets the cookie of a new session. On a refusal, the operator
// is the one that was tried, if there is such a login.
func (g *Gate) LogIn(w http.ResponseWriter, r *http.Request, c Credentials) (Operator, *Refusal) {
	console, err := url.Parse(cmp.Or(c.ConsoleURL, "http://"+r.Host+"/"))
	switch {
	case crossSite(r):
		return Operator{}, errCrossSite
	case !postsJSON(r): // which no other site's form can
		return Operator{}, &Refusal{http.StatusUnsupportedMediaType, "a log-in must be sent as application/json"}
	case err != nil || console.Host == "" || len(c.ConsoleURL) > 1024 || strings.Contains(console.EscapedPath(), ";"):
		return Operator{}, &Refusal{http.StatusBadRequest, "console_url must be the console's address"}
	case g.closedTo(r):
		return Operator{}, errNotLocal
	}
	if admin := g.directory.Admin(c.User); admin == nil || admin.Group != "" {
		if refusal := g.awaitDirectory(); refusal != nil {
			return Operator{}, refusal
		}
	}
	token, id := session.NewToken()
	basis := g.passwordBasis(id, c.User) // before the check, so that a change during it ends the session
	operator, checker := g.account(c.User)
	operator, refusal := g.checkPassword(r, operator, checker, c.Password, errBadLogin)
	if operator.Method = ByPassword; refusal != nil {
		return operator, refusal
	}
	return g.beginSession(w, r, console, token, session.Session{ID: id, Name: operator.Name, Role: operator.Role, Group: operator.Group, Basis: basis})
}

func (g *Gate) beginSession(w http.ResponseWriter, r *http.Request, console *url.URL, token string, s session.Session) (Operator, *Refusal) {
	if s.Group != "" {
		group, err := g.directory.Group(s.Group)
		if err != nil {
			return g.operatorOf(s), &Refusal{http.StatusForbidden, "this login is for the group " + s.Group + ", which does not exist"}
		}
		s.GroupID = group.ID
	}
	s.Began, s.CookiePath = g.millis(), cmp.Or(console.EscapedPath(), "/")
	s.Active, s.Expires = s.Began, s.Began+g.Sessions.settings.Load().Lifetime().Milliseconds()
	g.endSessions(w, r, superseded)
	g.Sessions.Merge(s.Began, s)
	g.ReviewSessions()
	http.SetCookie(w, &http.Cookie{
		Name: cookiePrefix + hashOf(console.Scheme, console.Host, s.CookiePath)[:12], Value: token, Path: s.CookiePath,
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: console.Scheme == "https" || overTLS(r),
	})
	return g.operatorOf(s), nil
}

// LogOut ends the request's sessions, and returns the operators of those that still held.
func (g *Gate) LogOut(w http.ResponseWriter, r *http.Request) ([]Operator, *Refusal) {
	if crossSite(r) {
		return nil, errCrossSite
	}
	return g.endSessions(w, r, loggedOut), nil
}

func (g *Gate) endSessions(w http.ResponseWriter, r *http.Request, reason string) (ended []Operator) {
	for _, p := range g.sessionsIn(r) {
		if g.whyOver(p.Session) == "" {
			ended = append(ended, g.operatorOf(p.Session))
		}
		p.Ended = reason
		g.Sessions.Merge(g.millis(), p.Session)
		http.SetCookie(w, &http.Cookie{Name: p.cookie, Path: p.CookiePath, MaxAge: -1, HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: overTLS(r)})
	}
	return ended
}

// overTLS believes a proxy's headers, since a false one only keeps its sender's own cookie from being sent.
func overTLS(r *http.Request) bool {
	forwarded := strings.ToLower(strings.ReplaceAll(r.Header.Get("Forwarded"), `"`, ""))
	return r.TLS != nil || strings.HasPrefix(strings.ToLower(r.Header.Get("X-Forwarded-Proto")), "https") || strings.Contains(forwarded, "proto=https")
}
