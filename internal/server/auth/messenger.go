package auth

import (
	"errors"
	"net/http"
	"strings"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/server/config"
)

// This file admits the requests that send and consume messages. They are open to a group's users, under their rules.

var errPageConsumes = &Refusal{http.StatusForbidden, "a browser's GET may have been caused by another site's page, so it cannot consume; use DELETE"}

// Messenger is Operator for a request that sends or consumes. A group's user is admitted as its clients are, and is given no role.
func (g *Gate) Messenger(w http.ResponseWriter, r *http.Request) (Operator, *Refusal) {
	switch {
	case crossSite(r):
		return Operator{}, errCrossSite
	case r.Method == http.MethodGet && mayBeFromAPage(r):
		return Operator{}, errPageConsumes
	}
	credentials, isUser, refusal := g.userIn(r)
	if refusal != nil {
		return Operator{}, refusal
	} else if !isUser {
		return g.Operator(w, r)
	}
	var login *Login
	verdict := make(chan error, 1)
	g.prove(credentials, func(proved *Login, err error) {
		login = proved
		verdict <- err
	})
	switch err := <-verdict; {
	case errors.Is(err, conn.ErrBusy):
		return Operator{}, errBusy
	case err != nil:
		return Operator{}, challenge(w, errBadLogin)
	}
	if err := login.check(); err != nil {
		return Operator{}, &Refusal{http.StatusForbidden, err.Error()}
	}
	return Operator{Name: login.group.Name + ":" + login.user, Group: login.group.Name, gate: g, checker: login.checker, login: login}, nil
}

// mayBeFromAPage is true of any browser's request that is not known to be the console's. A link, an image or a redirect
// makes a GET without an Origin, and over plain HTTP without Sec-Fetch-Site too. But no page can change the User-Agent.
func mayBeFromAPage(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin"
	}
	return strings.HasPrefix(r.UserAgent(), "Mozilla/") && !strings.Contains(r.UserAgent(), "PowerShell/")
}

// userIn returns a request's credentials if they name a user that some group lists.
func (g *Gate) userIn(r *http.Request) (c conn.Credentials, isUser bool, _ *Refusal) {
	name, secret, offered := r.BasicAuth()
	if c.Peer.Address = r.RemoteAddr; !offered && r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		c.Peer.Certificate = r.TLS.VerifiedChains[0][0]
		name = c.Peer.Certificate.Subject.CommonName
	}
	if name == "" {
		return c, false, nil
	} else if refusal := g.awaitDirectory(); refusal != nil {
		return c, false, refusal
	}
	if user, rest, ok := strings.Cut(secret, ":"); ok && g.listedUser(name+":"+user) != nil { // as in identify
		c.User, c.Password = name+":"+user, []byte(rest)
		return c, true, nil
	}
	c.User, c.Password = name, []byte(secret)
	return c, g.directory.Admin(name) == nil && g.listedUser(name) != nil, nil
}

// honourUser takes another node's word for a user. It returns nil if this node does not know it.
func (g *Gate) honourUser(p Pass) *Login {
	group, err := g.directory.Group(p.Group)
	if err != nil {
		return nil
	}
	_, name := config.SplitLogin(p.Name, "")
	login := &Login{group: group, user: name, proof: byCertificate}
	if user := group.User(name); user == nil {
		return nil
	} else if p.ByPassword {
		login.proof, login.checker = byPassword, user.Checker
	}
	login.current()
	return login
}

// IsUser reports whether it was admitted by Messenger as a group's user.
func (o Operator) IsUser() bool { return o.login != nil }

// AsClient returns the name and the rights under which it sends and consumes.
func (o Operator) AsClient() (user string, _ actors.Access) {
	if o.login != nil {
		return o.login.user, o.login
	}
	return o.Name, o
}
