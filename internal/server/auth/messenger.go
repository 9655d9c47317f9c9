package auth

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/server/auth/external"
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
	err := <-verdict
	if err == nil && login.user == "" {
		err = conn.ErrBadLogin // this port takes no anonymous client
	} else if err == nil {
		err = login.check()
	}
	if err != nil {
		g.reportRefusal(r, &credentials, err)
	}
	switch {
	case errors.Is(err, conn.ErrBusy):
		return Operator{}, errBusy
	case errors.Is(err, conn.ErrLoginOutage):
		return Operator{}, &Refusal{http.StatusServiceUnavailable, err.Error()}
	case errors.Is(err, conn.ErrBadLogin):
		return Operator{}, challenge(w, &Refusal{http.StatusUnauthorized, err.Error()})
	case err != nil && (login != nil || credentials.User != "" && len(credentials.Password) > 0):
		return Operator{}, &Refusal{http.StatusForbidden, err.Error()}
	case err != nil:
		return Operator{}, challenge(w, errBadLogin)
	}
	return Operator{Name: login.group.Name + ":" + login.user, Group: login.group.Name, gate: g, checker: login.checker, login: login}, nil
}

func (g *Gate) reportRefusal(r *http.Request, c *conn.Credentials, cause error) {
	if g.Refused == nil {
		return
	}
	refusal := actors.Refusal{
		Kind: actors.RefusalKind{Request: actors.LoggingIn, Reason: conn.ReasonFor(cause)}, At: g.host.Now().UnixMilli(), Cause: cause.Error(),
		User: c.User, Protocol: c.Protocol, Address: c.Peer.Address,
	}
	if listener, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr); ok {
		refusal.Listener = listener.String()
	}
	g.Refused(refusal, c)
}

// mayBeFromAPage is true of any browser's request that is not known to be the console's. A link, an image or a redirect
// makes a GET without an Origin, and over plain HTTP without Sec-Fetch-Site too. But no page can change the User-Agent.
func mayBeFromAPage(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin"
	}
	return strings.HasPrefix(r.UserAgent(), "Mozilla/") && !strings.Contains(r.UserAgent(), "PowerShell/")
}

// userIn returns a request's credentials if they name a user that some group lists, or that another system may vouch for.
func (g *Gate) userIn(r *http.Request) (c conn.Credentials, isUser bool, _ *Refusal) {
	name, secret, offered := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		if group, token := config.SplitLogin(token, ""); external.IsToken([]byte(token)) {
			if refusal := g.awaitDirectory(); refusal != nil {
				return c, false, refusal
			}
			c = conn.Credentials{User: group + ":", Password: []byte(token), Protocol: "http", Peer: peerOf(r)}
			return c, g.takesUnlisted(group), nil
		}
	}
	if c.Protocol, c.Peer = "http", peerOf(r); offered {
		c.Peer.Certificate = nil
	} else {
		name = CertificateLogin(c.Peer)
	}
	if name == "" && secret == "" {
		return c, false, nil
	} else if refusal := g.awaitDirectory(); refusal != nil {
		return c, false, refusal
	}
	c.User, c.Password = name, []byte(secret)
	user, rest, inGroup := strings.Cut(secret, ":") // as in identify
	switch {
	case inGroup && g.listedUser(name+":"+user) != nil:
		c.User, c.Password = name+":"+user, []byte(rest)
	case g.directory.Admin(name) != nil:
		return c, false, nil
	case g.listedUser(name) != nil:
	case inGroup && g.isGroup(name):
		c.User, c.Password = name+":"+user, []byte(rest)
	case g.takesUnlisted(name) && external.IsToken(c.Password):
		c.User += ":"
	default: // what is meant for one group must not reach another's service
		return c, offered && g.takesUnlisted(config.DefaultGroup) && !g.isGroup(name), nil
	}
	return c, true, nil
}

func (g *Gate) isGroup(name string) bool {
	_, err := g.directory.Group(name)
	return err == nil
}

func (g *Gate) takesUnlisted(name string) bool {
	group, err := g.directory.Group(name)
	return err == nil && group.State().External()
}

// honourUser takes another node's word for a user. It returns nil if this node does not know it.
func (g *Gate) honourUser(p Pass) *Login {
	group, err := g.directory.Group(p.Group)
	if err != nil {
		return nil
	}
	name := strings.TrimPrefix(p.Name, p.Group+":")
	login := &Login{group: group, user: name, proof: byCertificate, way: way{secure: p.Secure}}
	switch user := group.User(name); {
	case p.Grant != nil:
		login.proof, login.gate = byService, g
		login.grant.Store(p.Grant)
	case user == nil:
		return nil
	case p.ByPassword:
		login.proof, login.checker = byPassword, user.Checker
	}
	login.current()
	return login
}

// Expires is when its login ends; zero if it does not.
func (o Operator) Expires() time.Time {
	if o.login == nil {
		return time.Time{}
	}
	return o.login.Expires()
}

// Renew gives what an earlier request has left running the rights and the expiry of the same user's latest.
func (o Operator) Renew(latest Operator) {
	if o.login != nil && latest.login != nil && o.login.grant.Load() != nil && latest.login.grant.Load() != nil {
		o.login.grant.Store(latest.login.grant.Load())
	}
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
