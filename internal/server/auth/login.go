package auth

import (
	"fmt"
	"sync/atomic"

	"actormq/actors"
	"actormq/internal/base/message"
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
)

// Login is one admitted client. It is the actors.Access that a Gate hands out, and follows the directory as that changes.
type Login struct {
	group    *directory.Group
	user     string
	clientID string
	proof    proof
	checker  *password.Checker // of the password that it gave
	rights   atomic.Pointer[rights]
}

// Revoked implements actors.Revocable: it says why the client could no longer come in the way it did.
func (l *Login) Revoked() error {
	state, user := l.group.State(), l.group.User(l.user)
	var why string
	switch {
	case state.Suspended:
		why = "the group is suspended"
	case user != nil && user.Suspended:
		why = "the user is suspended"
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
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", actors.ErrDenied, why)
}

// check says why a login that has been proved may not enter.
func (l *Login) check() error {
	l.current() // first, so that a user who is deleted after the check has rules to keep
	return l.Revoked()
}

// HasUser implements actors.UserList. A suspended user may come back, and a certificate may bear any name.
func (l *Login) HasUser(name string) bool {
	return l.group.User(name) != nil || l.group.State().AllowUnlistedCertificates
}

// as returns the same login under another client id.
func (l *Login) as(clientID string) actors.Access {
	renamed := &Login{group: l.group, user: l.user, clientID: clientID, proof: l.proof, checker: l.checker}
	renamed.current()
	return renamed
}

// current returns the rights that are in force, working them out again after any change to the group.
func (l *Login) current() *rights {
	state, last := l.group.State(), l.rights.Load()
	if last != nil && last.state == state {
		return last
	}
	var next rights
	if user := l.group.User(l.user); user == nil && last != nil && (l.proof == byPassword || l.proof == byCertificate) {
		next = *last // to lose its user must not free a login of the user's rules
	} else {
		next = rightsOf(state, user, l.user, l.clientID)
	}
	next.state = state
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
