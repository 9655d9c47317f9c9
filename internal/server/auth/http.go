package auth

import (
	"cmp"
	"crypto/x509/pkix"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"actormq/connectors/conn"
	"actormq/connectors/listen"
	"actormq/internal/server/config"
	"actormq/internal/server/directory"
	"actormq/internal/server/password"
)

// Refusal is why a request has no Operator. Its text is fit for the client.
type Refusal struct {
	Status int
	Text   string
}

// Error implements error.
func (r *Refusal) Error() string { return r.Text }

var (
	errNeedLogin = &Refusal{http.StatusUnauthorized, "log in as an admin"}
	errBadLogin  = &Refusal{http.StatusUnauthorized, conn.ErrBadLogin.Error()}
	errNoAccount = &Refusal{http.StatusUnauthorized, conn.ErrBadLogin.Error() + "; until an admin is defined, this machine may also give no login"}
	errBusy      = &Refusal{http.StatusServiceUnavailable, conn.ErrBusy.Error()}
	errCrossSite = &Refusal{http.StatusForbidden, "requests from other sites' pages are refused"}
	errNotLocal  = &Refusal{http.StatusForbidden,
		"until an admin is defined, this port answers only to localhost; set ACTORMQ_ADMIN_PASSWORD, or add admins to the configuration file"}
)

// Operator finds out who made a request. On a refusal it sets the headers that go with it, and leaves the reply to the caller.
// The operator then has no role. If a login was tried it has that Method, and the Name and Group if there is such a login.
func (g *Gate) Operator(w http.ResponseWriter, r *http.Request) (Operator, *Refusal) {
	if crossSite(r) {
		return Operator{}, errCrossSite
	}
	operator, found, ended := g.bySession(r)
	if found {
		return operator, ended
	}
	operator, refusal := g.identify(r)
	if operator.gate = g; refusal == errNeedLogin && ended != nil {
		refusal = ended
	}
	if !FromConsole(r) { // a challenge would make the browser prompt
		return operator, challenge(w, refusal)
	} else if refusal == errNotLocal && !g.closedTo(r) { // a group's user may have a role
		refusal = cmp.Or(ended, errNeedLogin)
	}
	return operator, refusal
}

// Visitor is Operator for the console's files, which hold the log-in page and so need no login. One that a program gives is checked.
func (g *Gate) Visitor(w http.ResponseWriter, r *http.Request) (Operator, *Refusal) {
	switch _, _, offered := r.BasicAuth(); {
	case crossSite(r):
		return Operator{}, errCrossSite
	case offered && !FromConsole(r) && !mayBeFromAPage(r):
		return g.Operator(w, r)
	case g.closedTo(r):
		return Operator{}, errNotLocal
	}
	return Operator{}, nil
}

// closedTo reports whether a request comes from elsewhere to a broker that has no login to give it.
func (g *Gate) closedTo(r *http.Request) bool {
	return !g.HasAdmins() && !isLocal(r) && g.directory.Empty()
}

// challenge asks for a login, if that is what a refusal calls for.
func challenge(w http.ResponseWriter, refusal *Refusal) *Refusal {
	if refusal != nil && refusal.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="ActorMQ", charset="UTF-8"`)
	}
	return refusal
}

// awaitDirectory waits until a node of a cluster knows the users.
func (g *Gate) awaitDirectory() *Refusal {
	if g.Cluster == nil {
		return nil
	}
	loaded := make(chan error, 1)
	g.Cluster.AwaitDirectory(func(err error) { loaded <- err })
	if err := <-loaded; err != nil {
		return &Refusal{http.StatusServiceUnavailable, "this login cannot be checked yet: " + err.Error()}
	}
	return nil
}

func (g *Gate) identify(r *http.Request) (Operator, *Refusal) {
	name, secret, offered := r.BasicAuth()
	peer := peerOf(r)
	certified := !offered && peer.Certificate != nil
	if certified {
		name = CertificateLogin(peer)
	}
	if (offered || certified) && g.directory.Admin(name) == nil { // admins come from the node's own file
		if refusal := g.awaitDirectory(); refusal != nil {
			return Operator{}, refusal
		}
	}
	if certified {
		if operator, checker := g.account(name); checker != nil && g.acceptsSubject(name, peer.Certificate.Subject) {
			operator.Method = ByCertificate
			return operator.ifActive()
		} else if !g.directory.Empty() && FromConsole(r) { // a browser may show its certificate unasked
			return Operator{}, errNeedLogin
		} else if !g.directory.Empty() {
			return Operator{Method: ByCertificate}, errNeedLogin
		}
	}
	// Basic authentication parts name from password at the first colon, which in GROUP:USER is too early.
	operator, checker := g.account(name)
	if user, rest, ok := strings.Cut(secret, ":"); ok {
		if inGroup, theirs := g.account(name + ":" + user); theirs != nil {
			operator, checker, secret = inGroup, theirs, rest
		}
	}
	open, wrong := !g.HasAdmins(), errBadLogin
	if open && isLocal(r) {
		wrong = errNoAccount
	}
	switch {
	case checker != nil:
	// Some monitoring tools must be given a login. It is ignored while there is no user that it could mean.
	case open && isLocal(r) && (!offered || isMonitoring(r) && g.directory.Empty()):
		return Operator{Role: config.RoleAdmin}, nil
	case open && !isLocal(r) && (!offered || g.directory.Empty()):
		return Operator{}, errNotLocal
	case !offered:
		return Operator{}, errNeedLogin
	}
	operator.Method = ByBasic
	return g.checkPassword(r, operator, checker, secret, wrong)
}

// checkPassword takes what account has found, and waits for its turn among all logins.
func (g *Gate) checkPassword(r *http.Request, operator Operator, checker *password.Checker, secret string, wrong *Refusal) (Operator, *Refusal) {
	verdict := make(chan error, 1)
	// No group has ":" in its name, so operators wait behind no client.
	who := asker{group: ":" + operator.Group, user: operator.Name, host: hostOf(r.RemoteAddr)}
	g.verifier.verify(who, cmp.Or(checker, nobody), []byte(secret), func(err error) { verdict <- err })
	if err := <-verdict; errors.Is(err, conn.ErrBusy) {
		return operator.refused(), errBusy
	} else if err != nil {
		return operator.refused(), wrong
	}
	operator.checker = checker
	return operator.ifActive()
}

func peerOf(r *http.Request) conn.Peer {
	peer := conn.Peer{Address: r.RemoteAddr, Transport: "tcp"}
	if r.TLS != nil {
		if peer.Transport = "tls"; len(r.TLS.VerifiedChains) > 0 {
			peer.Certificate, peer.NameFrom = r.TLS.VerifiedChains[0][0], listen.NameFrom(r.Context())
		}
	}
	return peer
}

// account finds an admin, or a user with a role. The checker is nil
// if there is neither, and the role is empty for a user that is suspended.
func (g *Gate) account(login string) (Operator, *password.Checker) {
	if admin := g.directory.Admin(login); admin != nil {
		return Operator{Name: login, Role: cmp.Or(admin.Role, config.RoleAdmin), Group: admin.Group}, admin.Checker
	}
	groupName, name := config.SplitLogin(login, "")
	group, err := g.directory.Group(groupName)
	if err != nil {
		return Operator{}, nil
	}
	user := group.User(name)
	if user == nil || user.Role == "" {
		return Operator{}, nil
	}
	operator := Operator{Name: groupName + ":" + name, Role: user.Role, Group: groupName}
	if user.Suspended || group.State().Suspended {
		operator.Role = ""
	}
	return operator, user.Checker
}

// acceptsSubject applies a user's demand on its certificate. An admin makes none.
func (g *Gate) acceptsSubject(login string, shown pkix.Name) bool {
	if g.directory.Admin(login) != nil {
		return true
	}
	user := g.listedUser(login)
	return user != nil && user.Certificate.Accepts(shown)
}

// listedUser returns nil unless USER or GROUP:USER is in the directory.
func (g *Gate) listedUser(login string) *directory.User {
	groupName, name := config.SplitLogin(login, "")
	group, err := g.directory.Group(groupName)
	if err != nil {
		return nil
	}
	return group.User(name)
}

func (o Operator) refused() Operator { return Operator{Name: o.Name, Group: o.Group, Method: o.Method} }

func (o Operator) ifActive() (Operator, *Refusal) {
	if o.Role == "" {
		return o.refused(), &Refusal{http.StatusUnauthorized, "this user or its group is suspended"}
	}
	return o, nil
}

// isLocal reports whether a request comes from this machine and was meant for it. A foreign Host
// is a page that has pointed its own name at 127.0.0.1; a forwarding header, a proxy that lets others in.
func isLocal(r *http.Request) bool {
	forwarded := r.Header.Get("Forwarded") + r.Header.Get("X-Forwarded-For") + r.Header.Get("X-Real-Ip")
	return listen.IsLoopback(r.RemoteAddr) && listen.IsLoopback(r.Host) && forwarded == ""
}

func isMonitoring(r *http.Request) bool {
	return r.URL.Path == "/metrics" || strings.HasPrefix(r.URL.Path, "/api/jolokia") || strings.HasPrefix(r.URL.Path, "/admin/xml/")
}

// crossSite reports whether another site's page made the request. A browser would add the operator's login to it.
func crossSite(r *http.Request) bool {
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "": // a program, or an old browser
	default:
		followsLink := r.Header.Get("Sec-Fetch-Mode") == "navigate" && r.Header.Get("Sec-Fetch-Dest") == "document"
		return !reads || !followsLink
	}
	origin := r.Header.Get("Origin")
	// KEDA's GET and Telegraf's POST carry any Origin that they are given. No page can post JSON without a preflight, and we grant none.
	if origin == "" || (reads || postsJSON(r)) && strings.HasPrefix(r.URL.Path, "/api/jolokia") {
		return false
	}
	page, err := url.Parse(origin)
	return err != nil || !strings.EqualFold(page.Host, r.Host)
}

func postsJSON(r *http.Request) bool {
	kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return r.Method == http.MethodPost && kind == "application/json"
}
