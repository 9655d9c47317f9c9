package auth

import (
	"fmt"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/server/auth/external"
	"actormq/internal/server/config"
	"actormq/internal/server/password"
)

// Operator is who made an HTTP request. It is also the actors.Access of that operator's receivers.
type Operator struct {
	Name  string      // empty while the port is open
	Role  config.Role // config.RoleAdmin or config.RoleReadOnly
	Group string      // the only group that it may see; empty for the whole broker
	// Method is how it has proved who it is; empty while the port is open. Where a login is refused, it is what was tried.
	Method Method

	session string // the ID of its session in the console, if any
	gate    *Gate
	checker *password.Checker // of the password that it gave, if any
	login   *Login            // of a group's user that only sends and consumes: see Gate.Messenger
}

// Method is a way for an operator to log in.
type Method string

// The methods. The last two begin a session.
const (
	ByBasic       Method = "basic"
	ByCertificate Method = "certificate"
	ByPassword    Method = "password"
	ByOIDC        Method = "oidc"
)

// Pass is an Operator as the node that admitted it tells another.
type Pass struct {
	Name       string      `json:"name"`
	Role       config.Role `json:"role,omitempty"` // a user has none
	Group      string      `json:"group"`
	ByPassword bool        `json:"by_password"`
	IsUser     bool        `json:"is_user,omitempty"`
	Method     Method      `json:"method,omitempty"`
	Session    string      `json:"session,omitempty"`
	// These are a user's.
	Secure bool            `json:"secure,omitempty"`
	Grant  *external.Grant `json:"grant,omitempty"`
}

// Pass holds no secret, and is worth something only on the cluster's own port.
func (o Operator) Pass() Pass {
	p := Pass{Name: o.Name, Role: o.Role, Group: o.Group, ByPassword: o.checker != nil, IsUser: o.IsUser(), Method: o.Method, Session: o.session}
	if p.IsUser {
		p.Secure, p.Grant = o.login.way.secure, o.login.grant.Load()
	}
	return p
}

// Honour takes another node's word for an operator.
func (g *Gate) Honour(p Pass) Operator {
	o := Operator{Name: p.Name, Role: p.Role, Group: p.Group, Method: p.Method, gate: g, session: p.Session}
	if p.IsUser {
		o.login = g.honourUser(p)
	} else if p.ByPassword {
		_, o.checker = g.account(p.Name)
	}
	return o
}

// Sees reports whether the operator may know of the group.
func (o Operator) Sees(group string) bool { return o.Group == "" || o.Group == group }

// MayChange reports whether the operator may change what it sees.
func (o Operator) MayChange() bool { return o.Role == config.RoleAdmin }

// Allows implements actors.Access. Rules do not bind operators.
func (o Operator) Allows(actors.Action, message.Destination) bool { return o.MayChange() }

// AllowsAll implements actors.Access.
func (o Operator) AllowsAll(actors.Action, message.Destination) bool { return o.MayChange() }

// Revoked implements actors.Revocable: it says why the same request would no longer be from the same operator.
func (o Operator) Revoked() error {
	var why string
	switch now, checker := o.gate.account(o.Name); {
	case o.session != "":
		why = "the session has ended"
		if s, known := o.ownSession(); known {
			why = o.gate.whyOver(s)
		}
	case o.Name != "":
		why = whyRevoked(o, now, checker != nil, o.checker != nil && checker != o.checker)
	case o.gate.HasAdmins():
		why = "an admin was defined, so a login is needed"
	}
	if why == "" {
		return nil
	}
	return fmt.Errorf("%w: %s", actors.ErrDenied, why)
}

// whyRevoked compares a login as it was admitted with what it is now. It returns "" if it still holds.
func whyRevoked(admitted, now Operator, exists, newPassword bool) string {
	switch {
	case !exists:
		return "the login was deleted, or lost its role"
	case now.Role == "":
		return "the user or its group is suspended"
	case newPassword:
		return "the login's password was changed"
	case now.Role != admitted.Role || now.Group != admitted.Group:
		return "the login's role or group was changed"
	}
	return ""
}
