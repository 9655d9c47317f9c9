package auth

import (
	"sync/atomic"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/message"
	"actormq/internal/server/auth/external"
	"actormq/internal/server/directory"
	"actormq/internal/server/password"
)

// proof is how a client came in.
type proof uint8

const (
	anonymously proof = iota
	// byOpenDoor is a local client of a broker that had no users. It may stay when the first is added.
	byOpenDoor
	byPassword
	byCertificate
	byUnlistedCertificate
	byToken
	byService // an HTTP endpoint or LDAP
)

// way is what a group may demand of a client's connection.
type way struct{ secure, ownListener bool }

func wayOf(peer conn.Peer, group *directory.Group) way {
	return way{secure: peer.Transport == "tls" || peer.Transport == "wss", ownListener: peer.Group == group.Name}
}

// Login is one admitted client. It is the actors.Access that a Gate hands out, and follows the directory as that changes.
type Login struct {
	group    *directory.Group
	user     string
	clientID string
	proof    proof
	way      way
	checker  *password.Checker // of the password that it gave
	rights   atomic.Pointer[rights]
	// These are set if another system has vouched for it.
	gate  *Gate
	grant atomic.Pointer[external.Grant]
}

// Revoked implements actors.Revocable: it says why the client could no longer come in the way it did.
func (l *Login) Revoked() error {
	state, user := l.group.State(), l.group.User(l.user)
	grant, why := l.grant.Load(), l.shutOut(state)
	switch {
	case why != "":
	case user != nil && user.Suspended:
		why = "the user is suspended"
	case grant != nil:
		why = l.lapsed(grant, state, user != nil)
	case user == nil && (l.proof == byPassword || l.proof == byCertificate):
		why = "the user was deleted"
	case l.proof == byPassword && user.Checker != l.checker:
		why = "the user's password was changed"
	case l.proof == byUnlistedCertificate && user == nil && !state.AllowUnlistedCertificates:
		why = "the certificate names no user"
	case l.proof == anonymously && !state.AllowAnonymous:
		why = "a login is needed"
	case l.current().barred:
		why = "the user's role is read-only, and no rule of its own allows it anything"
	}
	if why == "" {
		return nil
	}
	return denied(why)
}

// shutOut says why the group takes nobody that comes this way, or is empty.
func (l *Login) shutOut(state *directory.State) string {
	switch {
	case state.Suspended:
		return "the group is suspended"
	case state.RequireTLS && !l.way.secure:
		return "the group demands TLS"
	case state.RequireOwnListener && !l.way.ownListener:
		return "the group takes clients only on a listener of its own"
	}
	return ""
}

// check says why a login that has been proved may not enter.
func (l *Login) check() error {
	l.current() // first, so that a user who is deleted after the check has rules to keep
	return l.Revoked()
}

// HasUser implements actors.UserList. A suspended user may come back, and a certificate or a token may bear any name.
func (l *Login) HasUser(name string) bool {
	state := l.group.State()
	return l.group.User(name) != nil || state.AllowUnlistedCertificates || state.External()
}

// as returns the same login under another client id.
func (l *Login) as(clientID string) actors.Access {
	renamed := &Login{group: l.group, user: l.user, clientID: clientID, proof: l.proof, checker: l.checker, way: l.way, gate: l.gate}
	renamed.grant.Store(l.grant.Load())
	renamed.current()
	return renamed
}

// current returns the rights that are in force, working them out again after any change to the group.
func (l *Login) current() *rights {
	state, grant, last := l.group.State(), l.grant.Load(), l.rights.Load()
	if last != nil && last.state == state && last.grant == grant {
		return last
	}
	var next rights
	if user := l.group.User(l.user); grant != nil {
		next = rightsOfUnlisted(state, grant, l.clientID)
	} else if user == nil && last != nil && (l.proof == byPassword || l.proof == byCertificate) {
		next = *last // to lose its user must not free a login of the user's rules
	} else {
		next = rightsOf(state, user, l.user, l.clientID)
	}
	next.state, next.grant = state, grant
	l.rights.Store(&next)
	return &next
}

// Allows implements actors.Access.
func (l *Login) Allows(action actors.Action, to message.Destination) bool {
	return l.current().decide(action, to, message.Overlaps, message.Matches)
}

// AllowsAll implements actors.Access.
func (l *Login) AllowsAll(action actors.Action, pattern message.Destination) bool {
	return l.current().decide(action, pattern, message.Matches, message.Overlaps)
}
