// Package auth decides who a client or an operator is, and what each may do.
package auth

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"net"
	"strings"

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
	local     bool
	verifier  *verifier
}

// NewGate returns a gate that admits clients to the actors that running finds, if it finds any.
// Local says that only this machine can reach the broker, which is then open while the directory is empty.
func NewGate(h host.Host, d *directory.Directory, running func(*directory.Group) *actors.Group, local bool) *Gate {
	return &Gate{directory: d, running: running, local: local, verifier: newVerifier(h)}
}

// nobody stands in for a user that does not exist, so that neither the answer nor its delay says who does.
var nobody = password.NewChecker("", "")

// Admit implements conn.Gate.
func (g *Gate) Admit(c conn.Credentials, done func(conn.Identity, error)) {
	if login := g.withoutPassword(c); login != nil {
		done(g.admit(login))
		return
	}
	if c.User == "" {
		done(conn.Identity{}, errNoLogin(c.Peer.Certificate))
		return
	}
	groupName, name := config.SplitLogin(c.User, c.Peer.Group)
	login := &Login{user: name, clientID: c.ClientID, proof: byPassword, checker: nobody}
	asker := asker{host: hostOf(c.Peer.Address)}
	if login.group, _ = g.directory.Group(groupName); login.group != nil {
		asker.group = groupName
		if user := login.group.User(name); user != nil {
			asker.user, login.checker = name, user.Checker
		}
	}
	g.verifier.verify(asker, login.checker, c.Password, func(err error) {
		if err != nil {
			done(conn.Identity{}, err)
		} else {
			done(g.admit(login))
		}
	})
}

func errNoLogin(certificate *x509.Certificate) error {
	if certificate != nil {
		return fmt.Errorf("%w: the certificate of %.100q names no user of this listener", actors.ErrDenied, certificate.Subject.CommonName)
	}
	return fmt.Errorf("%w: a login is needed", actors.ErrDenied)
}

// withoutPassword returns the login of a client that needs no password checked, or nil.
func (g *Gate) withoutPassword(c conn.Credentials) *Login {
	if c.Peer.Certificate != nil && len(c.Password) == 0 {
		if login := g.byCertificate(c); login != nil {
			return login
		}
	}
	home, err := g.directory.Group(cmp.Or(c.Peer.Group, config.DefaultGroup))
	if err != nil {
		return nil
	}
	login := &Login{group: home, clientID: c.ClientID}
	switch anonymous := home.State().AllowAnonymous; {
	case g.local && g.directory.Empty():
		login.proof = byOpenDoor
	case anonymous && c.User == "":
	// Many clients always send some name. It is ignored while there is no user that it could mean.
	case anonymous && home.UserCount() == 0 && (g.directory.Empty() || !strings.Contains(c.User, ":")):
	default:
		return nil
	}
	return login
}

// byCertificate reads the common name as a login. A listener with a group trusts its
// authority for that group alone: it may be the group's own, and could sign any name.
func (g *Gate) byCertificate(c conn.Credentials) *Login {
	groupName, name := config.SplitLogin(c.Peer.Certificate.Subject.CommonName, c.Peer.Group)
	group, err := g.directory.Group(groupName)
	if err != nil || c.Peer.Group != "" && groupName != c.Peer.Group || config.CheckUserName(name) != nil {
		return nil
	}
	login := &Login{group: group, user: name, clientID: c.ClientID, proof: byCertificate}
	if group.User(name) == nil {
		if login.proof = byUnlistedCertificate; !group.State().AllowUnlistedCertificates {
			return nil
		}
	}
	return login
}

func (g *Gate) admit(login *Login) (conn.Identity, error) {
	login.current() // before the check, so that a user who is deleted after it has rules to keep
	if err := login.Revoked(); err != nil {
		return conn.Identity{}, err
	}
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
