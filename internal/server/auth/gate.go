// Package auth decides who a client or an operator is, and what each may do.
package auth

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"strings"
	"sync/atomic"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/host"
	"actormq/internal/server/config"
	"actormq/internal/server/directory"
	"actormq/internal/server/password"
)

// Gate checks logins against a directory. It is the conn.Gate of every protocol, and guards the HTTP routes.
type Gate struct {
	directory *directory.Directory
	running   func(*directory.Group) *actors.Group
	verifier  *verifier
	host      host.Host
	// Log is told why a login service fails.
	Log *zap.Logger
	// Refused, if set, is told of each login of a group's user that the HTTP port refuses.
	Refused func(actors.Refusal, *conn.Credentials)
	// Local says that only this machine can reach the broker, which is then open while the directory is empty.
	Local atomic.Bool
	// Cluster is nil on a single node.
	Cluster Cluster
	// Sessions are the console's.
	Sessions Sessions
}

// Cluster is what a Gate needs of the one that it stands in. Each method calls done once, perhaps before it returns.
type Cluster interface {
	// AwaitDirectory waits until this node has the groups and users. An empty directory would let anyone in.
	AwaitDirectory(done func(error))
	// Route waits until some node runs the group, and gives the way to it, or nil if it is this one.
	Route(g *directory.Group, c conn.Credentials, done func(conn.Upstream, error))
	// Verified tells the other nodes of a password that took the slow hash to check.
	Verified(g *directory.Group, user string)
}

// NewGate returns a gate that admits clients to the actors that running finds, if it finds any.
func NewGate(h host.Host, d *directory.Directory, running func(*directory.Group) *actors.Group, local bool) *Gate {
	g := &Gate{directory: d, running: running, verifier: newVerifier(h), host: h, Log: zap.NewNop()}
	g.Local.Store(local)
	g.Sessions.settings.Store(new(consoleSettings))
	return g
}

// nobody stands in for a user that does not exist, so that neither the answer nor its delay says who does.
var nobody = password.NewChecker("", "")

// Admit implements conn.Gate.
func (g *Gate) Admit(c conn.Credentials, done func(conn.Identity, error)) {
	if g.Cluster == nil {
		g.check(c, done)
		return
	}
	c.Password = bytes.Clone(c.Password)
	g.Cluster.AwaitDirectory(func(err error) {
		if err != nil {
			done(conn.Identity{}, err)
		} else {
			g.check(c, done)
		}
	})
}

func (g *Gate) check(c conn.Credentials, done func(conn.Identity, error)) {
	g.prove(c, func(login *Login, err error) {
		if err != nil {
			done(conn.Identity{}, err)
		} else {
			g.admit(login, c, done)
		}
	})
}

// prove finds out whose credentials they are.
func (g *Gate) prove(c conn.Credentials, done func(*Login, error)) {
	if login := g.withoutPassword(c); login != nil {
		login.way = wayOf(c.Peer, login.group)
		done(login, nil)
		return
	}
	groupName, name := config.SplitLogin(c.User, c.Peer.Group)
	login := &Login{user: name, clientID: c.ClientID, proof: byPassword, checker: nobody}
	asker := asker{host: hostOf(c.Peer.Address)}
	if login.group, _ = g.directory.Group(groupName); login.group != nil {
		if login.way = wayOf(c.Peer, login.group); g.proveElsewhere(login, c, done) {
			return
		}
		asker.group = groupName
		if user := login.group.User(name); user != nil {
			asker.user, login.checker = name, user.Checker
		}
	}
	if c.User == "" {
		done(nil, errNoLogin(c.Peer))
		return
	}
	known := login.checker.Known()
	g.verifier.verify(asker, login.checker, c.Password, func(err error) {
		if err != nil {
			done(nil, err)
			return
		}
		if g.Cluster != nil && login.checker.Known() != known {
			g.Cluster.Verified(login.group, name)
		}
		done(login, nil)
	})
}

func errNoLogin(peer conn.Peer) error {
	if peer.Certificate != nil {
		return fmt.Errorf("%w: the certificate of %.100q names no user of this listener", actors.ErrDenied, cmp.Or(CertificateLogin(peer), peer.Certificate.Subject.CommonName))
	}
	return fmt.Errorf("%w: a login is needed", actors.ErrDenied)
}

// withoutPassword returns the login of a client that needs no password checked, or nil.
func (g *Gate) withoutPassword(c conn.Credentials) *Login {
	if c.Peer.Certificate != nil {
		if login := g.byCertificate(c); login != nil && (len(c.Password) == 0 || login.group.State().PreferCertificates) {
			return login
		}
	}
	home, err := g.directory.Group(cmp.Or(c.Peer.Group, config.DefaultGroup))
	if err != nil {
		return nil
	}
	login := &Login{group: home, clientID: c.ClientID}
	switch anonymous := home.State().AllowAnonymous; {
	case g.Local.Load() && g.directory.Empty():
		login.proof = byOpenDoor
	case anonymous && c.User == "" && !offersToken(home, c.Password):
	// Many clients always send some name. It is ignored while there is no user that it could mean.
	case anonymous && home.UserCount() == 0 && !home.State().External() && (g.directory.Empty() || !strings.Contains(c.User, ":")):
	default:
		return nil
	}
	return login
}

// CertificateLogin returns the USER or GROUP:USER that a peer's certificate names, or "".
func CertificateLogin(peer conn.Peer) string {
	switch c, from := peer.Certificate, config.NameSource(peer.NameFrom); {
	case c == nil:
	case from == "" || from == config.CommonName:
		return c.Subject.CommonName
	case from == config.DNSName && len(c.DNSNames) > 0:
		return c.DNSNames[0]
	case from == config.EmailName && len(c.EmailAddresses) > 0:
		return c.EmailAddresses[0]
	case from == config.URIName && len(c.URIs) > 0: // whose scheme is no group
		return cmp.Or(peer.Group, config.DefaultGroup) + ":" + c.URIs[0].String()
	}
	return ""
}

// byCertificate reads the certificate's name as a login. A listener with a group trusts its
// authority for that group alone: it may be the group's own, and could sign any name.
func (g *Gate) byCertificate(c conn.Credentials) *Login {
	groupName, name := config.SplitLogin(CertificateLogin(c.Peer), c.Peer.Group)
	group, err := g.directory.Group(groupName)
	if err != nil || c.Peer.Group != "" && groupName != c.Peer.Group || config.CheckUserName(name) != nil {
		return nil
	}
	login := &Login{group: group, user: name, clientID: c.ClientID, proof: byCertificate}
	if user := group.User(name); user == nil {
		if login.proof = byUnlistedCertificate; !group.State().AllowUnlistedCertificates {
			return nil
		}
	} else if !user.Certificate.Accepts(c.Peer.Certificate.Subject) {
		return nil
	}
	return login
}

func (g *Gate) admit(login *Login, c conn.Credentials, done func(conn.Identity, error)) {
	switch err := login.check(); {
	case err != nil:
		done(conn.Identity{}, err)
	case g.Cluster == nil:
		done(g.identity(login))
	default:
		g.routeLogin(login, c, done)
	}
}

func (g *Gate) routeLogin(login *Login, c conn.Credentials, done func(conn.Identity, error)) {
	g.Cluster.Route(login.group, c, func(upstream conn.Upstream, err error) {
		if upstream != nil || err != nil {
			done(conn.Identity{Upstream: upstream}, err)
		} else {
			done(g.identity(login))
		}
	})
}

func (g *Gate) identity(login *Login) (conn.Identity, error) {
	running := g.running(login.group)
	if running == nil {
		return conn.Identity{}, fmt.Errorf("%w: the group is not running", actors.ErrInternal)
	}
	return conn.Identity{Group: running, User: login.user, Access: login, AccessAs: login.as}, nil
}

func hostOf(address string) string {
	if name, _, err := net.SplitHostPort(address); err == nil {
		return name
	}
	return address
}
