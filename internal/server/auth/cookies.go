package auth

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"actormq/internal/server/auth/session"
)

// This file logs operators in to the console and out of it, and finds a request's session by its cookie.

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

func sessionCookies(r *http.Request) (cookies []*http.Cookie) {
	for _, cookie := range r.Cookies() {
		if strings.HasPrefix(cookie.Name, cookiePrefix) {
			cookies = append(cookies, cookie)
		}
	}
	return cookies
}

// sessionsIn returns those that a request has a cookie for, ended or not.
func (g *Gate) sessionsIn(r *http.Request) []presented {
	cookies := sessionCookies(r)
	look := func() (known []presented) {
		for _, cookie := range cookies {
			if s, ok := g.Sessions.Get(session.IDOf(cookie.Value)); ok {
				known = append(known, presented{s, cookie.Name})
			}
		}
		return known
	}
	if cookies != nil && g.Sessions.CatchUp != nil {
		g.Sessions.CatchUp(r, look() == nil)
	}
	return look()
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
	g.Sessions.Begin(s)
	http.SetCookie(w, &http.Cookie{
		Name: cookiePrefix + hashOf(console.Scheme, console.Host, s.CookiePath)[:12], Value: token, Path: s.CookiePath,
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: console.Scheme == "https" || overTLS(r),
	})
	return g.operatorOf(s), nil
}

var errSessionElsewhere = &Refusal{http.StatusServiceUnavailable, "this node does not know the session, and cannot reach every node that may; log out through another"}

// LogOut ends the request's sessions, and returns the operators of those that still held. knowsAll is false while another node is out of reach.
func (g *Gate) LogOut(w http.ResponseWriter, r *http.Request, knowsAll bool) ([]Operator, *Refusal) {
	if crossSite(r) {
		return nil, errCrossSite
	} else if !knowsAll && sessionCookies(r) != nil && g.sessionsIn(r) == nil {
		return nil, errSessionElsewhere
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
